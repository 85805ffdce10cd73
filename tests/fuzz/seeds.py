# SPDX-License-Identifier: LGPL-2.1-or-later
"""seeds.py FOLDER: writes each target's first inputs to FOLDER/NAME."""
import re
import struct
import sys
import tarfile
from hashlib import sha256
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]


def channel():
    def field(name, value):
        return name + b"\0" + struct.pack("<I", len(value)) + value + b"\0"

    def frame(kind, payload=b""):
        return struct.pack("<II", kind | len(payload) << 8, 7) + payload + b"epoc"

    greeting = b"\0\0\xc7CROFTW\1\0\0\0\0epochabc"
    fields = field(b"op", b"exec") + field(b"status", b"-9223372036854775808")
    yield greeting + frame(1, fields) + frame(2) + frame(3, b"bytes") + frame(9, fields)
    yield greeting + frame(33, b"\0\0\2\0") + frame(5, fields)[:20] + bytes(60) + greeting
    yield b"\1\1\0\0" + struct.pack("<I", len(fields)) + fields


def join_token():
    yield b"croft1_192.0.2.1_" + b"0a" * 32 + b"_" + b"1b" * 16
    yield b'\xef\xbb\xbf "croft1_2001:db8::1_' + b"0a" * 32 + b"\r\n_" + b"1b" * 16 + b'"\n'


def json():
    yield b'\xef\xbb\xbf[1, -0.5e+3, 9223372036854775808, true, false, null, {"a": [[]], "b": {}}]'
    yield '"\\u0000\\ud83d\\ude00\\n\\/\\u009b é日😀"'.encode()
    yield (b'{"name":"a","command":["a","b"],"env":{"A":"b"},"stdin":"\\u0000","offset":1.0,'
           b'"follow":true,"signal":"SIGTERM","encoding":"base64","mode":null}')
    yield b"name=a+b&path=%2Fa%ff&to=b&labels=a=b\\,c,d=e&mode=644&offset=9&follow&signal=9"


def redact():
    yield b"git clone https://u:p@a/r; A_TOKEN='b c' curl -su me:d -H 'Authorization: Bearer e'"
    yield b"docker\0login\0-p\0a\0--password\0b c\0{\"secret\": \"d\"}\0ghp_0123456789abcdefghijkl"


def request():
    token = b"_token=" + b"0123456789" * 4
    host = b"Host: 0123456789abcdef0123-8080.croft.localhost:443\r\n"
    yield (b"GET /a?_token=c&" + token + b" HTTP/1.1\r\n" + host
           + b"Cookie: a=b; __Host-croft_auth=def\r\n"
           b"Referer: /?%5ftoken=abc\r\nSec-Fetch-Site: same-site\r\nSec-Fetch-Mode: navigate\r\n"
           b"Sec-Fetch-Dest: document\r\n\r\n")
    yield (b"POST https://a//b HTTP/1.1\r\n" + host + b"Origin: null\r\nX-Croft-Token: abc\r\n"
           b"Transfer-Encoding: chunked\r\n\r\n3;a=b\r\nabc\r\n0\r\nA: b\r\n\r\nGET")
    yield (b"PUT / HTTP/1.0\nHost: 80-0123456789abcdef0123.a\nContent-Length: 3\n"
           b"Keep-Alive: 1\n\nabcd")
    yield b"GET / HTTP/1.1\r\n" + host + b"Referer: /a ?" + token + b"\r\n\r\n"
    yield (b"HEAD * HTTP/1.1\r\n" + host + b"Connection: a, Upgrade\r\nUpgrade: websocket\r\n"
           b"E2B-Traffic-Access-Token: abc\r\n\r\n")
    yield (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
           b"a \r\n0123456789\r\n0\r\nContent-Length: 1\r\nConnection: close\r\n\r\n")


def dns():
    def message(flags, question, answers=(), additional=()):
        counts = (1, len(answers), 0, len(additional))
        head = struct.pack(">6H", 0x4142, flags, *counts)
        return head + question + b"".join([*answers, *additional])

    def record(kind, data):
        return b"\xc0\x0c" + struct.pack(">HHIH", kind, 1, 3600, len(data)) + data

    edns = b"\0" + struct.pack(">HHIH", 41, 4096, 0x8000, 0)
    address = record(1, bytes([192, 0, 2, 1]))
    for kind, answers in ((1, [record(5, b"\1b\xc0\x0c"), address]), (28, [record(28, bytes(16))]),
                          (16, [record(16, b"\3abc")]), (1, [address] * 129)):
        question = b"\3WWW\7example\3org\0" + struct.pack(">HH", kind, 1)
        query = message(0x100, question, additional=[edns] * (kind == 1))
        yield bytes([len(query)]) + query + message(0x8180, question, answers)
    yield b"\0" + message(0x100, (b"\x3f" + b"a" * 63) * 3 + b"\x3d" + b"a" * 61 + b"\0\0\1\0\1")


def multipart():
    yield (b'preamble\r\n---b-b\r\nContent-Disposition: form-data; name="file"; '
           b'filename="a%22%0D%0A"\r\nContent-Type: text/plain\r\n\r\n'
           b"one\r\n---b-\r\n---b-b \r\n\r\n\r\n---b-b--\r\nend")
    yield b"a file\r\n---b\r\n--"


def member(name, data=b"", form=tarfile.USTAR_FORMAT, **fields):
    """One entry of a tar file."""
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for key, value in fields.items():
        setattr(info, key, value)
    return info.tobuf(form) + data + bytes(-len(data) % 512)


END = bytes(1024)


def tar():
    def pax(records, data):
        return member("a", data, tarfile.PAX_FORMAT, pax_headers=records)

    def sparse(data, **records):
        return pax({"GNU.sparse." + key: value for key, value in records.items()}, data)

    gnu = bytearray(member("a", b"abcd", tarfile.GNU_FORMAT, type=tarfile.GNUTYPE_SPARSE))
    gnu[386:410] = b"%011o\0%011o\0" % (8, 2)
    gnu[482:495] = b"\1%011o\0" % 99
    gnu[512:512] = (b"%011o\0%011o\0" % (20, 2)).ljust(512, b"\0")
    for entries in (
        member("d/", type=tarfile.DIRTYPE) + member("d/" * 60 + "a", b"abc"),
        member("n" * 120, form=tarfile.GNU_FORMAT, type=tarfile.SYMTYPE, linkname="l" * 120,
               mtime=-1),
        pax({"path": "b", "linkpath": "c", "size": "3", "mtime": "1.5"}, b"abc"),
        sparse(b"abcd", size="99", offset="8", numbytes="4"),
        sparse(b"abcd", size="99", map="8,2,20,2", name="b"),
        sparse(b"2\n8\n2\n20\n2\n".ljust(512, b"\0") + b"abcd", major="1", realsize="99"),
        bytes(gnu),
    ):
        yield entries + END[:512]


def dockerignore():
    yield b"a/b/c.go\0# a note\r\n*\n! /a/../a/**/*.go\n**.log\n[^a-c[:digit:]]?\\*\nb/**"


def env():
    text = ('# a note\r\nexport A=b c # d\nB = "x\\n\\"y\\$\nz"\nC=\'#1\'\nD=\nLC_ALL\n'
            "E=https://example.org/#é")
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        yield text.encode(encoding)


def assignment():
    yield b'# a note\nA="x\\"\\$\ny" z\nB=\'#1\'\n1C=2\nD=a b\nE="'


def settings():
    """Every key with its default, which the manual has."""
    manual = (TOP / "man/croft.conf.5.rst").read_text()
    for pair in re.findall(r"(?m)(?:^|, )([A-Z]\w+=[^,\s]*)", manual):
        yield pair.encode()
    yield (b"\xef\xbb\xbf[Croft]\r\n; a\r\nDefaultTTL = '1h \\\r\n30min'\r\nDiskReserve=1.5 GiB\r\n"
           b"NetworkExceptions=10.0.0.0/8 [fd00::1]:80, 192.0.2.1:443\nIPv6Prefix=fd00::/48\n"
           b"GuestProxy=http://a.example:3128\nTrustedProxies=::1\nHostedListen=*:443\n"
           b"PriceTiny=0.05\nTLSCertificate=/a")


def item():
    def record(kind, number, data):
        return struct.pack(">IIQ", kind, len(data), number) + data

    stream = (b"CROFTIT1" + record(1, 0, b'{"kind":"memory"}') + record(2, 9000, b"ram")
              + record(3, 4096, b"r") + record(2, 0, b"devices") + record(4, 0, b""))
    yield stream + sha256(stream).digest()


def wire():
    request = b'{"version":1,"open":"stream","from":"node1","token":"00"}'
    yield b"M" + len(request).to_bytes(3, "big") + request + b"D\0\0\3abcE\0\0\0C\0\0\0"


def snapshot():
    disk = {"kernel": b"k", "modules.cpio": b"m", "disk.raw": b"d"}
    for parts in (disk, disk | {"memory/ram": b"r"}):
        manifest = ('[Snapshot]\nVersion=1\nImage="a"\nNotes={"name":"b"}\nProperties={"c":"d"}\n'
                    'Signature="00"\n[Sizes]\n' + "".join(f"{name}=9000\n" for name in parts))
        hashed = {"manifest": manifest.encode()} | {
            name: struct.pack(">QQ", 4096, len(data)) + data for name, data in parts.items()}
        sums = "".join(f"{sha256(data).hexdigest()}  {name}\n" for name, data in hashed.items())
        yield (member("manifest", manifest.encode())
               + b"".join(member(f"{name}/{4096:016x}", data) for name, data in parts.items())
               + member("checksums", sums.encode()) + END)


def image():
    def blob(data):
        digest = sha256(data).hexdigest()
        return member(f"blobs/sha256/{digest}", data), b'{"digest":"sha256:%s"}' % digest.encode()

    shell = member("bin/sh", b"#")
    config = b'{"os":"linux","config":{"Env":["A=b"],"User":"app:0","WorkingDir":"/a"}}'
    accounts = member("etc/passwd", b"root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/a:/bin/sh\n")
    yield (shell + accounts + member("etc/group", b"root:x:0:\nsudo:x:27:app\n")
           + member("lib", type=tarfile.SYMTYPE, linkname="usr/lib")
           + member("usr/lib/systemd/systemd")
           + member("a", type=tarfile.LNKTYPE, linkname="bin/sh")
           + member("b", form=tarfile.PAX_FORMAT, pax_headers={"SCHILY.xattr.user.a": "b"}) + END)
    yield (member("manifest.json", b'[{"Config":"c","Layers":["l","m"]}]') + member("c", config)
           + member("l", shell + accounts + member("d/e"))
           + member("m", member("d/.wh..wh..opq") + member(".wh.f")) + END)
    (layer, to_layer), (settings, to_settings) = blob(shell + accounts), blob(config)
    manifest, to_manifest = blob(b'{"config":%s,"layers":[%s]}' % (to_settings, to_layer))
    index = member("index.json", b'{"manifests":[%s]}' % to_manifest)
    yield index + manifest + settings + layer + END
    layers = [shell + member("d/e", b"e") + member("l", type=tarfile.SYMTYPE, linkname="d"),
              member("l/h", type=tarfile.LNKTYPE, linkname="d/e") + member("d/.wh.e")]
    ids = b",".join(b'"sha256:%s"' % sha256(data).hexdigest().encode() for data in layers)
    yield (member("manifest.json", b'[{"Config":"c","Layers":["l","m"]}]')
           + member("c", b'{"rootfs":{"diff_ids":[%s]}}' % ids)
           + member("l", layers[0]) + member("m", layers[1]))


def bus():
    def padded(data):
        return data + bytes(-len(data) % 8)

    def text(value):
        return struct.pack("<I", len(value)) + value + b"\0"

    fields = padded(b"\7\1s\0" + text(b":1.7")) + b"\10\1g\0\5a{sv}\0"
    entry = text(b"env") + b"\2as\0" + struct.pack("<I", 6) + text(b"A")
    body = padded(struct.pack("<I", len(entry))) + entry
    yield padded(b"l\1\0\1" + struct.pack("<III", len(body), 1, len(fields)) + fields) + body


def build_log():
    yield b"\x1b[1;31mcaf\xc3\xa9\x1b[0m\r\n10%\r100%\n" + b"\xe6\x97\xa5" * 700


def code():
    yield (b'{"type":"started"}\n{"type":"stdout","text":"a\\u0000"}\n'
           b'{"type":"result","main":true,"png":"YQ==","json":[1.0,{"a":null}],"data":{}}\n'
           b'{"type":"end","error":{"name":"E","value":"v","traceback":""},"context":"c",'
           b'"executionCount":1,"timedOut":false,"restarted":false,"truncated":false}\n')
    yield b'{"type":"contexts","contexts":[{"name":"n","language":"l","cwd":"/","busy":true}]}\n'
    yield b'{"type":"refused","code":"not_found","message":"m"}\n'


def image_name():
    yield b"Example.org:5000/team/a__b-c.d:V_1@sha256:" + b"0f" * 32
    yield b"index.docker.io/library/python:latest"


def steps():
    yield b"Team/A__b:Latest\nCOPY\n" + b"0f" * 32 + b"\nsrc/*.py\n$HOME/a\nroot\n0755"
    yield b"01234567-89ab-cdef-0123-000000000000\nENV\n\nA\n${B:-`c`}$(d)"
    yield b"a\nRUN\n\n" + "é".encode() * 300 + b"\nroot"


def filter_query():
    yield b"::ffff:10.213.0.3 2001:db8::1 443 Example.org.:443"


def volume():
    def request(opcode, inode, body, kind=1):
        payload = struct.pack("<IIQQ16x", 0, opcode, opcode, inode) + body
        return struct.pack("<IIQ", kind, len(payload), 7) + payload

    create = request(35, 1, struct.pack("<II8x", 0o2002, 0o644) + b"f\0")
    write = request(16, 2, struct.pack("<QQI12xI4x", 1, 5000, 2, 0o2000) + b"ab")
    yield (create + write + request(16, 2, write[56:], kind=2)
           + request(4, 2, struct.pack("<I12xQ64x", 0x2f, 9000))
           + request(15, 2, struct.pack("<QQI20x", 0, 1, 99))
           + request(43, 2, struct.pack("<QQQ8x", 0, 0, 200000))
           + request(32, 2, struct.pack("<QQQQII8x", 2, 9, 10, 99, 1, 5))
           + struct.pack("<IIQQQQQQIHH", 4, 48, 0, 2, 9, 2, 20, 30, 5, 0, 0)
           + request(10, 1, b"f\0") + struct.pack("<IIQQQ", 3, 16, 0, 2, 1) + request(18, 2, b""))
    yield (create + request(9, 1, struct.pack("<I4x", 0o2755) + b"d\0")
           + request(6, 3, b"l\0../f\0")
           + request(13, 3, struct.pack("<Q", 2) + b"h\0") + request(5, 4, b"")
           + request(45, 1, struct.pack("<QI4x", 3, 0) + b"f\0l\0") + request(1, 3, b"h\0")
           + request(44, 3, struct.pack("<QQI20x", 0, 0, 4096)) + request(11, 1, b"d\0")
           + request(14, 2, bytes(8)) + request(17, 1, b""))


def main():
    for source in Path(__file__).parent.glob("fuzz-*.c"):
        name = source.stem.removeprefix("fuzz-")
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(globals()[name.replace("-", "_")]()):
            (folder / str(number)).write_bytes(seed)


if __name__ == "__main__":
    main()
