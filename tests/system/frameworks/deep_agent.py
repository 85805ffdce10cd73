# SPDX-License-Identifier: LGPL-2.1-or-later
"""deep_agent.py blocking|asyncio PROMPT: deepagents with langchain-e2b."""

import asyncio
import sys

from deepagents import create_deep_agent
from e2b import AsyncSandbox, Sandbox
from langchain_e2b import AsyncE2BSandbox, E2BSandbox

UPLOADS = [("/data/bytes", b"\0\xff"), ("/etc", b"")]
DOWNLOADS = ["/data/bytes", "/etc", "/missing"]
question = {"messages": [("user", sys.argv[2])]}


def check_transfers(uploaded, downloaded):
    assert [each.error for each in uploaded] == [None, "is_directory"], uploaded
    assert [(each.content, each.error) for each in downloaded] == [
        (b"\0\xff", None), (None, "is_directory"), (None, "file_not_found")], downloaded


def run_blocking():
    with Sandbox.create() as sandbox:
        backend = E2BSandbox(sandbox=sandbox)
        check_transfers(backend.upload_files(UPLOADS), backend.download_files(DOWNLOADS))
        return create_deep_agent("openai:gpt-5", backend=backend).invoke(question)


async def run_asyncio():
    async with await AsyncSandbox.create() as sandbox:
        backend = AsyncE2BSandbox(sandbox=sandbox)
        check_transfers(await backend.aupload_files(UPLOADS),
                        await backend.adownload_files(DOWNLOADS))
        return await create_deep_agent("openai:gpt-5", backend=backend).ainvoke(question)


state = run_blocking() if sys.argv[1] == "blocking" else asyncio.run(run_asyncio())
print(state["messages"][-1].text)
