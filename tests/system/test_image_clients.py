# SPDX-License-Identifier: LGPL-2.1-or-later
"""Images from croft, the SDKs and MCP. test_pulls.py and test_builds.py have what the host does."""

import gzip
import json
import signal
import subprocess

import pytest

from harness import registry, sdk, systemctl
from harness.client import HTTPS_URL, LOCAL_CA, Laptop
from harness.terminal import Terminal

PROGRAMS = {"typescript": [sdk.NODE, "images.mjs"], "asyncio": [*sdk.PYTHON, "images.py"],
            "blocking": [*sdk.PYTHON, "images_blocking.py"]}
DOCKERFILE = """FROM {}
ARG WORDS=none
WORKDIR /app
COPY . .
RUN printf 'got %s in %s\\n' "$WORDS" "$(ls -A)"
CMD ["sleep", "1000"]
"""


@pytest.fixture(scope="module")
def project():
    with sdk.scenarios() as folder:
        yield folder


@pytest.fixture(scope="module")
def base():
    return registry.push(f"{registry.unique_name()}:1", config={"Cmd": ["sleep", "999"]})


@pytest.fixture
def files(folder, base):
    (folder / "root.tar").write_bytes(gzip.decompress(registry.busybox().blob))
    (folder / "app").mkdir()
    for name, text in {"Dockerfile": DOCKERFILE.format(base), ".dockerignore": "*\n!kept",
                       ".env": "A=secret", "kept": ""}.items():
        (folder / "app" / name).write_text(text)
    return folder


@pytest.fixture
def remote(alice):
    return {"CROFT_API_URL": HTTPS_URL, "CROFT_TOKEN": alice.key().text,
            "CROFT_CA_FILE": str(LOCAL_CA)}


@pytest.fixture
def laptop(remote):
    with Laptop(env=remote) as laptop:
        yield laptop


def newest_build(user):
    return user.croft("image", "builds").json["builds"][-1]


def test_images_are_imported_named_and_deleted(alice, laptop, files):
    name = "example.test:5000/team/app:v1"
    image = laptop.croft("image", "import", name, "-", input=(files / "root.tar").read_bytes()).json
    assert (image["type"], image["name"]) == ("image", name)
    assert laptop.croft("image", "show", name).json == image
    assert laptop.croft("image", "tag", name, "app").json["id"] == image["id"]
    assert alice.croft("--complete", "new", "--image", "example.test:").text == name

    shown = Terminal(alice, "croft", "image", "list").finish()
    assert [name, "yes", "import"] in [line.split()[:3] for line in shown.splitlines()]
    removed = laptop.croft("image", "rm", name, "missing", "app", check=False)
    assert (removed.status, [line["image"] for line in removed.lines]) == (3, [name, "app"])
    assert not any(each["own"] for each in laptop.croft("image", "list").json["images"])


def test_a_password_is_typed_unseen_or_piped(alice, laptop):
    terminal = Terminal(alice, "croft", "registry", "login", "typed.test")
    for prompt, answer in ("User name: ", "me"), ("Password: ", "sesame"):
        terminal.wait_for(prompt)
        terminal.type(f"{answer}\n")
    assert "sesame" not in terminal.finish()

    laptop.croft("registry", "login", "piped.test:5000", "-u", "ci", "--password-stdin",
                 input="p\n")
    listed = laptop.croft("registry", "list").json["registries"]
    assert sorted((each["name"], each["username"]) for each in listed) == [
        ("piped.test:5000", "ci"), ("typed.test", "me")]
    for each in listed:
        laptop.croft("registry", "logout", each["name"])
    assert laptop.croft("registry", "list").json["registries"] == []


@pytest.mark.slow
def test_a_build_from_a_laptop(laptop, files):
    built = laptop.croft("image", "build", "app:v1", files / "app", "--build-arg", "WORDS",
                         "--allow", registry.HOST, "--timeout", "10m", env={"WORDS": "a,b=\\"})
    assert (built.json["type"], built.json["name"]) == ("image", "app:v1")
    assert "got a,b=\\ in kept" in built.stderr.decode().splitlines()

    *lines, build = laptop.croft("image", "logs", built.json["build"]).lines
    assert [line["number"] for line in lines] == list(range(1, built.stderr.count(b"\n") + 1))
    assert (build["type"], build["state"]) == ("build", "ready")


@pytest.mark.slow
def test_a_failure_names_its_step(alice, base):
    dockerfile = f"FROM {base}\nRUN echo b''ad; exit 3"
    failed = alice.croft("image", "build", "app", "-", input=dockerfile, check=False)
    assert (failed.status != 0, failed.stdout) == (True, b"")
    assert b"\nbad\n" in failed.stderr and "RUN echo b''ad; exit 3" in failed.error["message"]
    followed = alice.croft("image", "logs", "-f", newest_build(alice)["id"], check=False)
    assert (followed.status, followed.error) == (failed.status, failed.error)


@pytest.mark.slow
def test_a_terminal_shows_the_pull_of_a_new_sandboxs_image(alice):
    layer = registry.unique_layer(1 << 20)
    image = registry.push(f"{registry.unique_name('private')}:1", layer,
                          config={"Cmd": ["sleep", "999"]})
    alice.croft("registry", "login", registry.HOST, "-u", registry.USER, input=registry.PASSWORD)
    with registry.fault("stall", layer):
        terminal = Terminal(alice, "croft", "new", "web", "--image", image, "--entrypoint")
        terminal.wait_for("Pulling...")
        terminal.wait_for("Downloading")
        assert "iB  Downloading" in terminal.text
        terminal.type("\x03")
        assert "cancelled" in terminal.finish(-signal.SIGINT)
    assert newest_build(alice)["state"] == "cancelled"

    shown = Terminal(alice, "croft", "new", "web", "--image", image, "--entrypoint").finish()
    assert "is running" in shown
    [process] = alice.croft("exec", "web", "--list").json["processes"]
    assert process["command"] == ["sleep", "999"]
    assert alice.croft("run", "--image", image, "--", "wc -c </unique").text == str(1 << 20)
    alice.croft("registry", "logout", registry.HOST)


@pytest.mark.slow
def test_a_build_outlives_its_client_and_its_log_the_gateway(alice, laptop, base, files):
    (files / "Count").write_text(
        f"FROM {base}\nRUN for n in $(seq 1000); do echo count $n; sleep 0.3; done")

    def read_counts(stream, last):
        counts = []
        while last not in counts:
            assert (line := stream.readline()), counts
            counts += [int(line.split()[1])] if line.startswith(b"count ") else []
        return counts

    with laptop.background("croft", "image", "build", "app", files / "app", "-f",
                           files / "Count") as client:
        before = read_counts(client.stderr, 3)
        systemctl("restart", "croft-gatewayd@edge.service")
        assert before + read_counts(client.stderr, 40) == list(range(1, 41))

    build = newest_build(alice)
    with alice.popen("croft", "image", "logs", "--follow", build["id"], stdout=subprocess.PIPE,
                     stderr=subprocess.PIPE) as follower:
        while json.loads(follower.stdout.readline())["text"] != "count 50":
            pass
        assert laptop.croft("image", "cancel", build["id"]).json["state"] == "cancelled"
        assert b"cancelled" in follower.communicate()[1] and follower.returncode == 1


@pytest.mark.slow
def test_a_detached_pull_is_followed_later(alice, base):
    build = alice.croft("image", "pull", base, "mine", "--detach").json
    assert (build["type"], build["source"]) == ("build", base.reference)
    shown = Terminal(alice, "croft", "image", "logs", "-f", build["id"]).finish()
    assert "of mine is ready" in shown
    assert base.digest in Terminal(alice, "croft", "image", "show", "mine").finish()
    assert alice.croft("image", "clear-cache").json["buildCache"]


@pytest.mark.parametrize("language, scenario", [
    pytest.param(language, scenario, marks=() if scenario == "names" else pytest.mark.slow)
    for language in PROGRAMS for scenario in ("names", "builds", "failures")])
def test_an_sdk(alice, project, files, base, remote, language, scenario):
    env = {"FOLDER": str(files), "REFERENCE": base.reference, "DIGEST": base.digest,
           **sdk.PYTHON_ENV, **({} if language == "blocking" else remote)}
    alice.run(*PROGRAMS[language], scenario, cwd=project, env=env, timeout=600)


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_model_builds_an_image_and_uses_it(alice, base, transport):
    def call(tool, /, **arguments):
        message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                              "params": {"name": tool, "arguments": arguments}})
        program = ["croft", "mcp"] if transport == "stdio" else [
            "curl", "-sS", "--unix-socket", "/run/croft/api.sock", "-d@-", "http://localhost/mcp"]
        result = alice.run(*program, input=message).json["result"]
        text = result["content"][0]["text"]
        return text if result.get("isError") else json.loads(text)

    def start(command):
        build = call("build_image", name="tool", dockerfile=f"FROM {base}\nRUN {command}",
                     allow=[registry.HOST], waitSeconds=0)
        assert build["state"] in ("waiting", "running")
        return build["id"]

    assert call("cancel_build", build=start("sleep 1000"))["state"] == "cancelled"
    failure = call("wait_for_build", build=start("seq 5000; exit 3"), waitSeconds=200)
    assert "\n5000\n" in failure and "\n1000\n" not in failure and "exit 3" in failure
    assert call("wait_for_build", build=start("touch /made"), waitSeconds=200)["state"] == "ready"
    assert {"name": "tool", "entrypoint": ["sleep", "999"]}.items() <= next(
        each for each in call("list_images")["images"] if each["own"]).items()

    sandbox = call("create_sandbox", image=base.reference, entrypoint=True)
    assert "999" in json.dumps(call("list_jobs", sandbox=sandbox["id"]))
