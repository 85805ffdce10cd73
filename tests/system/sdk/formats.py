# SPDX-License-Identifier: LGPL-2.1-or-later
"""Seeded properties of the Python SDK's parsers: how the bytes are cut up changes nothing."""

import contextlib
import random

from support import SEED, raises, same

from croft import ProtocolError, _wire

rng = random.Random(SEED)
PIECES = [each.encode() for each in ("a", "\n", "é", "日", "😀")] + [b"\xff", b"\xf0\x9f", b"\0"]


def cut_up(data):
    places = sorted(rng.choices(range(len(data) + 1), k=rng.randrange(12)))
    return [data[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


def unmasked(opcode, payload, is_last=True):
    """What a server would send, made from a client's frame."""
    data = _wire.frame(opcode, payload)
    start = len(data) - len(payload)
    same(bytes(byte ^ data[start - 4 + i % 4] for i, byte in enumerate(data[start:][:300])),
         payload[:300])
    return bytes([opcode | 0x80 * is_last, data[1] & 0x7F]) + data[2:start - 4] + payload


def parse_frames(data):
    parser, messages = _wire.FrameParser(), []
    for piece in cut_up(data):
        parser.feed(piece)
        messages += iter(parser.take, None)
    return messages


for _ in range(200):
    first, second = (rng.randbytes(rng.choice([0, 1, 125, 126, 65535, 65536])) for _ in range(2))
    same(parse_frames(unmasked(2, first) + unmasked(1, first, False) + unmasked(9, b"p")
                      + unmasked(0, second)), [(2, first), (9, b"p"), (1, first + second)])
    with contextlib.suppress(ProtocolError):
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
with raises(ProtocolError):
    _wire.EventParser().feed(bytes(17 << 20))
