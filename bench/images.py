# SPDX-License-Identifier: LGPL-2.1-or-later
"""Pulls from registry.test beside skopeo, the space that images share, and a build's cache."""

import gzip
import io
import json
import os
import secrets
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from . import crowd, host, plain
from .client import LABEL, Client
from .figures import MIB, TEMPLATE_SPACE_MIB, Figures, say

MINBASE = Path("/opt/croft/supplies/slow-minbase/root.tar")
REPOSITORY = f"registry.test/open/{LABEL}"
PUSHER = "tester:correct-horse-battery"
BUILT = f"{LABEL}-built"
STEPS = 5
POLL_SECONDS = 20


def add_random_file(archive: Path, size: int) -> None:
    header = tarfile.TarInfo(secrets.token_hex(4))
    header.size = size
    with tarfile.open(archive, "a") as tar:
        tar.addfile(header, io.BytesIO(os.urandom(size)))


@contextmanager
def new_base() -> Iterator[Path]:
    """A layer that differs from every other in one small file, so that no cache has it."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        root, layer = Path(folder, "root.tar"), Path(folder, "root.tar.gz")
        shutil.copy(MINBASE, root)
        add_random_file(root, 16)
        with root.open("rb") as source, gzip.open(layer, "wb", compresslevel=6) as target:
            shutil.copyfileobj(source, target)
        yield layer


def push(base: Path) -> str:
    """An image of that base and 1 MiB of its own."""
    tag = secrets.token_hex(4)
    top = base.with_name(f"{tag}.tar")
    add_random_file(top, MIB)
    host.output("skopeo", "copy", "--quiet", f"--dest-creds={PUSHER}", f"tarball:{base}:{top}",
                f"docker://{REPOSITORY}:{tag}")
    return f"{REPOSITORY}:{tag}"


def finish(client: Client, build: Any) -> None:
    log: Any = {"lines": [], "done": False}
    after = 0
    while not log["done"]:
        log = client.rest("GET",
                          f"/builds/{build['id']}/log?after={after}&waitSeconds={POLL_SECONDS}")
        after = max((line["number"] for line in log["lines"]), default=after)
    if log["build"]["state"] != "ready":
        raise RuntimeError(f"{build['name']} was not made: {log['build']}")


def pull(client: Client, reference: str) -> None:
    finish(client, client.rest("POST", "/images/pull", reference=reference))


def remove_images(client: Client, but: str | None = None) -> None:
    client.delete_all()
    for image in client.rest("GET", "/images?limit=1000")["images"]:
        if image["own"] and LABEL in image["name"] and image["name"] != but:
            client.rest("DELETE", f"/images/{quote(image['name'], safe='')}")


def time_pull(client: Client, figures: Figures) -> str:
    with new_base() as base:
        reference = push(base)
        copy = ("skopeo", "copy", "--quiet", f"docker://{reference}")
        client.settle()
        with figures.timing("plain.skopeo"):
            host.output(*copy, f"oci:{base.parent}/copy")

    sandbox = client.create_and_run(image="builder")
    client.settle()
    with figures.timing("plain.skopeo.guest"):
        client.run(sandbox, *copy, "oci:/var/tmp/copy")
    client.delete(sandbox)

    client.settle()
    with figures.timing("images.pull"):
        with figures.timing("images.pull.stored"):
            pull(client, reference)
        client.create_and_run(image=reference)
    client.delete_all()
    return reference


def time_creates(client: Client, figures: Figures, reference: str) -> None:
    for _ in figures.rounds(seconds=60):
        for key, image in ("images.create.base", "base"), ("images.create", reference):
            client.settle()
            with figures.timing(key):
                sandbox = client.create_and_run(image=image)
            client.delete(sandbox)


def space_since(before: dict[tuple[Path, int], float]) -> tuple[float, float]:
    """The MiB of the store's new files: of those that are no template's, and of those that are."""
    with closing(crowd.open_records()) as records:
        items = {item for row in records.execute("SELECT disk_item, memory_item FROM templates")
                 for item in row}
    new = {file: size for file, size in host.stored_files().items() if file not in before}
    templates = sum(size for (path, _), size in new.items() if items.intersection(path.parts))
    return sum(new.values()) - templates, templates


def measure_space(client: Client, figures: Figures, count: int) -> None:
    with new_base() as base:
        references = [push(base) for _ in range(count)]
    client.settle()
    before = host.stored_files()
    pull(client, references[0])
    client.settle()
    figures.add("images.one", space_since(before)[0])
    if any(path.name == "kernel" for path, _ in host.stored_files().keys() - before.keys()):
        raise RuntimeError("the first image's space includes the kernel that all images share")
    for reference in references[1:]:
        with figures.timing("images.pull.shared"):
            pull(client, reference)
        client.settle()
    figures.add("images.many", space_since(before)[0])

    with host.settings(TemplateSpace=TEMPLATE_SPACE_MIB * MIB):
        for number, reference in enumerate(references, 1):
            client.delete(client.create_and_run(image=reference))
            say(f"  {number} of them have been used")
            if number == 1:
                figures.add("images.template", space_since(before)[1])
        client.settle()
        figures.add("images.templates", space_since(before)[1])


def build_and_read(client: Client, figures: Figures, key: str, base: str, last: str) -> list[str]:
    """What each step wrote, which is different each time that it runs."""
    steps = ["RUN cat /proc/sys/kernel/random/uuid >>/steps"] * STEPS
    dockerfile = "\n".join([f"FROM {base}", *steps]) + f"; echo {last}\n"
    client.settle()
    with figures.timing(key), client.open("POST", f"/images/build?name={BUILT}",
                                          dockerfile.encode(), "application/octet-stream") as reply:
        finish(client, json.loads(reply.read()))
    sandbox = client.create(image=BUILT)
    written = client.run(sandbox, "cat", "/steps").split()
    client.delete(sandbox)
    if len(written) != STEPS:
        raise RuntimeError(f"the image shows {len(written)} steps, not {STEPS}")
    return written


def measure_builds(client: Client, figures: Figures, base: str) -> None:
    first = build_and_read(client, figures, "images.build", base, "first")
    again = build_and_read(client, figures, "images.rebuild", base, "again")
    if first[-1] == again[-1]:
        raise RuntimeError("the step that changed did not run")
    figures.add("images.rebuild.steps", len(set(again) - set(first)))


def measure(client: Client, figures: Figures, count: int) -> None:
    figures.facts["images.baseMiB"] = round(MINBASE.stat().st_size / MIB)
    if "plain.boot" not in figures.samples:
        with plain.booted(client, figures):
            pass
    try:
        # A host's first pull also boots the builder, and stores the kernel that images share.
        # That image stays, or the kernel would go with it and count as part of the next one.
        with new_base() as base:
            first = push(base)
        pull(client, first)
        for _ in figures.few_rounds():
            remove_images(client, but=first)
            reference = time_pull(client, figures)
        time_creates(client, figures, reference)
        measure_builds(client, figures, reference)
        remove_images(client, but=first)
        measure_space(client, figures, count)
    finally:
        remove_images(client)
