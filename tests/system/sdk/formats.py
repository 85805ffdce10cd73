# SPDX-License-Identifier: LGPL-2.1-or-later
"""Seeded properties of the Python SDK's parsers: how the bytes are cut up changes nothing."""

import contextlib
import random

from support import SEED, raises, same, server_frame

from croft import ConnectionLostError, ProtocolError, _frames, _wire

rng = random.Random(SEED)
PIECES = [each.encode() for each in ("a", "\n", "é", "日", "😀")] + [b"\xff", b"\xf0\x9f", b"\0"]


def cut_up(data):
    places = sorted(rng.choices(range(len(data) + 1), k=rng.randrange(12)))
    return [data[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


def parse_frames(data):
    frames, messages = _frames.Frames(), []
    for piece in cut_up(data):
        frames.feed(piece)
        messages += iter(frames.take, None)
    return messages, bool(frames.take_pong())


for _ in range(200):
    first, second = (rng.randbytes(rng.choice([0, 1, 125, 126, 65535, 65536])) for _ in range(2))
    same(parse_frames(server_frame(1, "日本".encode()) + server_frame(2, first, False)
                      + server_frame(9, b"p") + server_frame(0, second)),
         (["日本", first + second], True))
    with contextlib.suppress(ProtocolError, ConnectionLostError):
        parse_frames(rng.randbytes(40))

    text = b"".join(rng.choices(PIECES, k=30))
    decoder = _wire.OutputDecoder(7, hold=True)
    outputs = [each for piece in cut_up(text) for each in decoder.feed("stdout", piece)]
    outputs += decoder.flush()
    same(b"".join(each.data for each in outputs), text)
    stop = rng.randrange(len(outputs)) + 1
    reattached = text[outputs[stop - 1].end - 7:].decode(errors="replace")
    if b"\xf0\x9f" not in text.replace("😀".encode(), b""):
        same("".join(each.text for each in outputs[:stop]) + reattached,
             text.decode(errors="replace"))
    same("".join(each.text for each in outputs), text.decode(errors="replace"))

    parser = _wire.EventParser()
    stream = ":\n\nid: 4\n\nid:5\nevent: e\nx: y\ndata: 日\u2028\n:c\ndata\n\ndata: cut"
    data = stream.replace("\n", rng.choice(["\n", "\r\n"])).encode()
    same([event for piece in cut_up(data) for event in parser.feed(piece)],
         [("4", "message", ""), ("5", "e", "日\u2028\n")])

with raises(ProtocolError):
    parse_frames(b"\x82\x7f" + b"\xff" * 8)
with raises(ProtocolError, "too large"):
    parse_frames(server_frame(2, bytes(9 << 20), False) + server_frame(0, bytes(9 << 20), False))
with raises(ProtocolError):
    _wire.EventParser().feed(bytes(17 << 20))
