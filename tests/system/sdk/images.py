# SPDX-License-Identifier: LGPL-2.1-or-later
"""Images from the Python SDK. test_image_clients.py gives the folder and the references."""

import os
import pickle
import sys
from contextlib import aclosing
from pathlib import Path

from support import async_run, raises, same

from croft import AsyncCroft, BuildError, InvalidRequestError, NotFoundError

client = AsyncCroft()
FOLDER, REFERENCE = Path(os.environ["FOLDER"]), os.environ["REFERENCE"]
ARCHIVE = (FOLDER / "root.tar").read_bytes()


async def names():
    image = await client.images.import_archive([ARCHIVE], "sdk/app:v1")
    same((image.name, image.own, image.kind), ("sdk/app:v1", True, "import"))
    same((await client.images.tag("sdk/app:v1", "sdk:v2")).id, image.id)
    same((await client.images.get("sdk/app:v1")).created_at, image.created_at)
    await client.images.delete("sdk/app:v1")
    same([each.name for each in await client.images.list() if each.own], ["sdk:v2"])
    await client.images.delete("sdk:v2")
    with raises(NotFoundError):
        await client.images.get("sdk:v2")

    await client.registries.login("example.test:5000", username="me", password="p")
    same([(each.name, each.username) for each in await client.registries.list()],
         [("example.test:5000", "me")])
    await client.registries.logout("example.test:5000")
    same(await client.registries.list(), [])

    with raises(InvalidRequestError, "Give a folder"):
        await client.images.build("sdk")
    with raises(InvalidRequestError, "not both"):
        await client.images.build("sdk", FOLDER, file="a", dockerfile="b")


async def builds():
    pulled = await client.images.pull(REFERENCE, "sdk-base")
    same((pulled.source, pulled.digest), (REFERENCE, os.environ["DIGEST"]))

    lines = []
    image = await client.images.build("sdk", FOLDER / "app", build_args={"WORDS": "a,b=\\"},
                                      egress=["registry.test"], on_log=lines.append)
    assert "got a,b=\\ in kept" in [line.text for line in lines], lines
    build = await client.builds.get(image.build)
    same([line async for line in build.logs(after=1, follow=False)], lines[1:])
    assert build.id in [each.id for each in await client.builds.list()]
    async with await client.create(image="sdk", entrypoint=True) as sandbox:
        same([each.command for each in await sandbox.processes()], [["sleep", "1000"]])


async def failures():
    with raises(BuildError, "exit 3") as caught:
        await client.images.build("sdk", dockerfile=f"FROM {REFERENCE}\nRUN echo b''ad; exit 3")
    same(caught.error.build.state, "failed")
    assert "bad" in pickle.loads(pickle.dumps(caught.error)).log

    build = await client.images.start_build(
        "sdk", dockerfile=f"FROM {REFERENCE}\nRUN echo be''gun; sleep 1000")
    async with aclosing(build.logs()) as lines:
        async for line in lines:
            if line.text == "begun":
                break
    same((await build.refresh()).state, "running")
    same((await build.cancel()).state, "cancelled")
    with raises(BuildError, "cancelled"):
        await build.wait()
    await client.builds.clear_cache()


async_run(globals()[sys.argv[1]])
