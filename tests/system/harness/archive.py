# SPDX-License-Identifier: LGPL-2.1-or-later
"""Small archives, written as the documents describe them. No guest can boot from one."""

import hashlib
import io
import json
import struct
import tarfile

PARTS = {"kernel": b"no kernel", "modules.cpio": b"no modules", "disk.raw": b"no disk " * 512}
NOTES = {"name": "crafted", "image": "crafted", "cpus": "1", "memory": str(1 << 30),
         "isolated": "0", "noEnv": "0"}


def tar(members):
    """Each member is a TarInfo, or a name with its bytes."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                archive.addfile(member)
            else:
                header = tarfile.TarInfo(member[0])
                header.size = len(member[1])
                archive.addfile(header, io.BytesIO(member[1]))
    return output.getvalue()


def image(**parts):
    return tar({"manifest": b"[Image]\nVersion=1\n", **PARTS, **parts}.items())


def snapshot_members(parts=None, notes=None, sizes=None, **fields):
    """The keywords add to a valid archive's parts, notes, sizes and manifest, or replace them."""
    parts = PARTS | (parts or {})
    fields = {"Version": 1, "Image": "crafted", "Notes": NOTES | (notes or {}), **fields}
    sizes = {name: len(data) for name, data in parts.items()} | (sizes or {})
    lines = ["[Snapshot]", *(f"{key}={json.dumps(value)}" for key, value in fields.items()),
             "[Sizes]", *(f"{name}={size}" for name, size in sizes.items())]
    manifest = "\n".join(lines).encode()
    hashed = {"manifest": manifest,
              **{name: struct.pack(">QQ", 0, len(data)) + data for name, data in parts.items()}}
    checksums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n"
                        for name, data in hashed.items())
    return [("manifest", manifest), *((f"{name}/{0:016x}", data) for name, data in parts.items()),
            ("checksums", checksums.encode())]


def snapshot(**changes):
    return tar(snapshot_members(**changes))
