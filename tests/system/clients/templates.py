# SPDX-License-Identifier: LGPL-2.1-or-later
"""E2B's unmodified Python SDK builds templates: templates.py IMAGE, in an empty folder."""

import asyncio
import sys
from pathlib import Path

from e2b import (AsyncSandbox, AsyncTemplate, BuildException, Sandbox, Template,
                 TemplateBuildStatus, wait_for_file)

IMAGE = sys.argv[1]
DOCKERFILE = f"""FROM {IMAGE}
ARG WORD=hello
WORKDIR /app
COPY --chmod=755 say.sh .
RUN <<END
./say.sh $WORD >said
END
"""


def everything(pages):
    items = []
    while pages.has_next:
        items += pages.next_items()
    return items


def blocking():
    template = Template(file_context_path=".").from_dockerfile(DOCKERFILE)
    first = Template.build(template, "Py__Task", cpu_count=1, memory_mb=256)
    sandbox = Sandbox.create(first.template_id, request_timeout=200)
    assert sandbox.commands.run("cat said; id -un").stdout == "hello\nuser\n"
    sandbox.kill()

    second = Template.build(template, "py__task:v2", tags=["stable"])
    Template.build(template, "py-other")
    assert sorted(Template.assign_tags("py__task:v2", "next").tags) == ["next"]
    assert {tag.tag: tag.build_id for tag in Template.get_tags("py__task")} == {
        "default": first.build_id, "v2": second.build_id, "stable": second.build_id,
        "next": second.build_id}
    assert [each.names for each in everything(Template.list(limit=1))] == [
        ["py-other"], ["py__task"]]
    default = Template.get_info("py__task").default_build
    assert (default.build_id, default.memory_mb) == (first.build_id, 256)
    builds = [each.build_id for each in everything(Template.list_builds("py__task", limit=1))]
    assert builds[:2] == [second.build_id, first.build_id]
    assert [each.build_id for each in everything(Template.list_builds("py__task", tags=["next"]))
            ] == [second.build_id]

    try:
        Template.build(template, "py__task", max_cpu_count=2)
        raise AssertionError("maxCpuCount was accepted")
    except BuildException as error:
        assert "maxCpuCount" in str(error)
    assert Template.delete("py__task") and not Template.delete("py__task")
    assert not Template.exists("py__task") and Template.exists("py-other")


async def in_the_background():
    template = (AsyncTemplate(file_context_path=".").from_image(IMAGE).copy("say.sh", ".")
                .set_start_cmd("sh say.sh up >up; sleep 9999", wait_for_file("up")))
    build = await AsyncTemplate.build_in_background(template, "py-async", memory_mb=256)
    while (status := await AsyncTemplate.get_build_status(build, logs_offset=1000)).status in (
            TemplateBuildStatus.WAITING, TemplateBuildStatus.BUILDING):
        await asyncio.sleep(0.5)
    assert status.status == TemplateBuildStatus.READY, status.reason
    sandbox = await AsyncSandbox.create("py-async", request_timeout=200)
    assert await sandbox.files.read("up") == "up\n"
    assert len(await sandbox.commands.list()) == 1
    await sandbox.kill()


Path("say.sh").write_text('#!/bin/sh\necho "$1"\n')
blocking()
asyncio.run(in_the_background())
