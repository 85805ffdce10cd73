# SPDX-License-Identifier: LGPL-2.1-or-later
"""Tiny images in registry.test, and its faults. ../standins/registry.py is its other half."""

import contextlib
import gzip
import hashlib
import io
import json
import secrets
import tarfile
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .process import run

HOST, USER, PASSWORD = "registry.test", "tester", "correct-horse-battery"
FAULTS, LOG = Path("/run/standins/registry-faults"), Path("/run/standins/registry.log")
OCI = "application/vnd.oci.image."


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Layer:
    """From {path: contents}: text or bytes, None for a folder, or ("link", target)."""

    def __init__(self, files):
        output = io.BytesIO()
        with tarfile.open(fileobj=output, mode="w") as archive:
            for path, contents in files.items():
                header, data = tarfile.TarInfo(path), b""
                header.mode = 0o1777 if path == "tmp" else 0o755
                if contents is None:
                    header.type = tarfile.DIRTYPE
                elif isinstance(contents, tuple):
                    header.type, header.linkname = tarfile.SYMTYPE, contents[1]
                else:
                    data = contents.encode() if isinstance(contents, str) else contents
                header.size = len(data)
                archive.addfile(header, io.BytesIO(data))
        self.diff_id = digest_of(output.getvalue())
        self.blob = gzip.compress(output.getvalue(), compresslevel=1, mtime=0)
        self.digest = digest_of(self.blob)


@cache
def busybox():
    programs = set(run("busybox", "--list").text.split()) - {"busybox"}
    return Layer({"bin": None, "etc": None, "root": None, "tmp": None,
                  "etc/passwd": "root:x:0:0::/root:/bin/sh\n", "etc/group": "root:x:0:\n",
                  "bin/busybox": Path("/bin/busybox").read_bytes(),
                  **{f"bin/{name}": ("link", "busybox") for name in sorted(programs)}})


def unique_layer(size=1 << 16):
    """One that no host has seen, with the file /unique."""
    return Layer({"unique": secrets.token_bytes(size)})


def unique_name(folder="open"):
    """Outside open/ and library/, a pull needs the login. The latter is also docker.io's."""
    return f"{HOST}/{folder}/test-{secrets.token_hex(4)}"


@dataclass(frozen=True)
class Image:
    reference: str
    digest: str

    def __str__(self):
        return self.reference


@contextlib.contextmanager
def oci_layout(*layers, base=True, config=None, platforms=None):
    """A folder with busybox, unless base is false, and the layers, each a Layer or its files.

    config is an OCI config's "config". With platforms, such as ["arm64", "amd64/v3"], the result is
    an index, and /platform tells its images apart.
    """
    layers = [busybox()] * base + [each if isinstance(each, Layer) else Layer(each)
                                   for each in layers]
    with tempfile.TemporaryDirectory() as name:
        layout = Path(name)
        (layout / "blobs/sha256").mkdir(parents=True)

        def add(kind, data):
            data = data if isinstance(data, bytes) else json.dumps(data).encode()
            (layout / "blobs" / digest_of(data).replace(":", "/")).write_bytes(data)
            return {"mediaType": OCI + kind, "digest": digest_of(data), "size": len(data)}

        def add_list(kind, **fields):
            return add(kind, {"schemaVersion": 2, "mediaType": OCI + kind, **fields})

        def add_image(layers, platform):
            platform = dict(zip(("os", "architecture", "variant"), f"linux/{platform}".split("/")))
            document = {**platform, "config": config or {}, "created": "2020-01-01T00:00:00Z",
                        "history": [{"created": "2020-01-01T00:00:00Z"} for _ in layers],
                        "rootfs": {"type": "layers", "diff_ids": [each.diff_id for each in layers]}}
            return {"platform": platform, **add_list(
                "manifest.v1+json", config=add("config.v1+json", document),
                layers=[add("layer.v1.tar+gzip", each.blob) for each in layers])}

        top = add_image(layers, "amd64") if platforms is None else add_list(
            "index.v1+json",
            manifests=[add_image([*layers, Layer({"platform": each})], each) for each in platforms])
        (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [top]}))
        (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
        yield layout


def archive(*layers, **options):
    """The bytes of an OCI archive, with the arguments of oci_layout."""
    with oci_layout(*layers, **options) as layout:
        return run("tar", "-C", layout, "-c", ".").stdout


def push(reference, *layers, docker=False, **options):
    """With the arguments of oci_layout. docker asks for Docker's media types."""
    with oci_layout(*layers, **options) as layout:
        run("skopeo", "copy", "--quiet", "--all", f"--dest-creds={USER}:{PASSWORD}",
            *["--format=v2s2"] * docker, f"--digestfile={layout}/digest", f"oci:{layout}",
            f"docker://{reference}")
        return Image(reference, (layout / "digest").read_text())


@contextlib.contextmanager
def fault(kind, layer):
    """Halfway through that layer: "cut" the connection, "stall" until the end, or "corrupt" it."""
    (FAULTS / layer.digest).write_text(kind)
    try:
        yield
    finally:
        (FAULTS / layer.digest).unlink()


class Fetches:
    """`layer in fetches` tells whether it has been asked for since this was made."""

    def __init__(self):
        self.start = LOG.stat().st_size

    def paths(self, method="GET"):
        lines = LOG.read_bytes()[self.start:].decode().splitlines()
        return [line.split()[1] for line in lines if line.startswith(f"{method} ")]

    def __contains__(self, layer):
        return any(path.endswith(f"/blobs/{layer.digest}") for path in self.paths())
