# SPDX-License-Identifier: LGPL-2.1-or-later
"""The image "full": its tools, and Docker in a sandbox."""

import pytest

from harness import images, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

# There is no registry to pull from, so the image is made of the guest's own programs.
PROJECT = r"""
mkdir -p project/root/tmp && cd project
programs="/bin/sh /bin/sleep /bin/cat /usr/bin/getent"
cp --parents -L $programs $(ldd $programs | grep -o '/[^ :]*\.so[^ ]*' | sort -u) root
cat >Dockerfile <<'END'
FROM scratch
COPY root /
RUN echo built >/note
ENV GREETING=hello
WORKDIR /tmp
CMD ["/bin/sh", "-c", "n=0; while sleep 0.2; do n=$((n + 1)); echo $n >>count; done"]
END
cat >compose.yaml <<'END'
services:
  counter: {build: ., image: counter, stop_signal: SIGKILL}
  asker: {image: counter, command: getent hosts counter, depends_on: [counter]}
END
docker build -q -t counter .
"""


def sh(sandbox, script):
    return sandbox.exec(f"set -e; {script}", timeout=900).text


@pytest.fixture(scope="module")
def computer(alice):
    with images.full() as image:
        yield alice.new(image=image, memory="2G")


@pytest.fixture(scope="module")
def docker(computer):
    sh(computer, PROJECT)
    return computer


def test_the_tools_run(computer):
    programs = "node npm pnpm uv rustc cargo gcc make gh".split()
    commands = [f"{name} --version" for name in programs]
    for command in [*commands, "go version", "tmux -V", "ffmpeg -version"]:
        assert any(character.isdigit() for character in sh(computer, command)), command


def test_bun_runs(computer):
    assert sh(computer, "bun -e 'console.log(6 * 7)'") == "42"


def test_loop_mounts_work(computer):
    assert sh(computer, """truncate -s 8M disk; /sbin/mkfs.ext4 -q disk; sudo mount disk /mnt
                           findmnt -no SOURCE /mnt; sudo umount /mnt""") == "/dev/loop0"


def test_limits_of_systemd_run_hold(computer):
    def status(limit, code):
        return computer.exec(f"sudo systemd-run -q --scope -p {limit} python3 -c '{code}'",
                             check=False).status

    assert status("MemoryMax=64M", 'b"x" * 2**20') == 0
    assert status("MemoryMax=64M", 'b"x" * 2**27') == 137
    assert status("TasksMax=2", "import os; os.fork()") == 0
    assert status("TasksMax=1", "import os; os.fork()") == 1


def test_docker_runs_what_it_built_and_a_container_resolves_names(docker):
    printed = sh(docker, "docker run --rm counter sh -c 'cat /note; getent ahostsv4 public.test'")
    assert printed.split()[:2] == ["built", "203.0.113.10"]


def test_compose_builds_and_joins_services(docker):
    printed = sh(docker, """cd project; docker compose build -q; docker compose run -T --rm asker
                            docker compose down >&2""")
    assert printed.split()[-1] == "counter"


def test_containers_run_on_across_a_stop_and_a_fork(docker):
    def count(sandbox):
        return int(sh(sandbox, f"sudo tail -n 1 /proc/{pid}/root/tmp/count || echo 0") or 0)

    def assert_counts_on(sandbox):
        first = count(sandbox)
        wait_for(lambda: count(sandbox) > first, "the container to count on")
        assert "203.0.113.11" in sh(sandbox, "docker exec ticker getent ahostsv4 other.test")

    sh(docker, "docker run -d --name ticker counter")
    pid = sh(docker, "docker inspect -f '{{.State.Pid}}' ticker")
    docker.call("Stop")
    assert docker.call("Resume")["memoryRestored"]
    assert_counts_on(docker)
    [copy] = docker.fork()
    assert_counts_on(copy)
    assert_counts_on(docker)
    sh(docker, "docker rm -f ticker")


def test_what_docker_saved_becomes_an_image(docker, alice, folder):
    sh(docker, "docker save -o saved.tar counter")
    alice.croft("cp", f"{docker.id}:saved.tar", folder / "saved.tar")
    with images.imported("saved", folder / "saved.tar") as image:
        assert sh(alice.new(image=image), "echo $GREETING $PWD; cat /note") == "hello /tmp\nbuilt"
