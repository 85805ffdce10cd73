# SPDX-License-Identifier: LGPL-2.1-or-later
"""Images other than the test host's own."""

import contextlib
import hashlib
import io
import json
import tarfile

from .user import User

FULL_ARCHIVE = "/opt/croft/supplies/slow-full/image.tar"
ADMINISTRATOR = User("root")


def write_oci(path, config, *layers):
    """An OCI archive of those tars. config has User, Env and their like."""
    with tarfile.open(path, "w") as archive:
        def add(name, data):
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))

        def blob(data):
            digest = hashlib.sha256(data).hexdigest()
            add(f"blobs/sha256/{digest}", data)
            return {"digest": f"sha256:{digest}", "size": len(data)}

        whole = {"architecture": "amd64", "os": "linux", "config": config}
        manifest = {"config": blob(json.dumps(whole).encode()), "layers": list(map(blob, layers))}
        add("index.json", json.dumps({"manifests": [blob(json.dumps(manifest).encode())]}).encode())


@contextlib.contextmanager
def imported(name, archive, *flags):
    ADMINISTRATOR.croftctl("image", "import", name, archive, *flags, timeout=900)
    try:
        yield name
    finally:
        ADMINISTRATOR.croftctl("image", "rm", name)


def full():
    """The image full-agents. Importing it by hand beforehand saves each run some minutes."""
    names = [image["name"] for image in ADMINISTRATOR.croftctl("image", "list").json["images"]]
    if "full-agents" in names:
        return contextlib.nullcontext("full-agents")
    return imported("full-agents", FULL_ARCHIVE)
