# SPDX-License-Identifier: LGPL-2.1-or-later
"""Building Dockerfiles. Each RUN takes an emulated guest some seconds, so they are few."""

import gzip
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import archive, packages, registry, run, wait_for
from harness.builds import Build, Traces, build, image_path, log_in, pull
from harness.client import Laptop
from harness.network import PRIVATE, network_settings

GUEST_CA = Path("/usr/local/share/ca-certificates/registry.crt")
PUBLIC_CA = GUEST_CA.with_name("standins.crt")
MINBASE = "/opt/croft/supplies/slow-minbase/root.tar"
STAGES = """\
# syntax=docker/dockerfile:1
ARG FROM
FROM $FROM AS base
ARG TARGETARCH
RUN <<END
echo "ran $((1 + 1))"; echo only-in-the-cache-$((1 + 1)) >/left
echo $TARGETARCH >/made
grep -cF '{ca}' "$SSL_CERT_FILE" >>/made
grep -rls auths /run /root /etc /dev/.croft >>/made || true
END
FROM $FROM
COPY --link --from=base /made /
COPY . /app
"""


@pytest.fixture(scope="module")
def base():
    return registry.push(registry.unique_name())


def tar(files):
    return archive.tar((name, text.encode()) for name, text in files.items())


def ran(each):
    return [line.removeprefix("ran ") for line in each.lines() if line.startswith("ran ")]


def read(alice, command, image="app"):
    return alice.croft("run", "--image", image, "--", command).text


def test_a_dockerfile_from_a_laptop_and_again_with_its_last_step_changed(alice):
    layer = registry.unique_layer()
    private = registry.push(registry.unique_name("team"), layer)
    key, traces = alice.key(), Traces()
    log_in(key)
    with Laptop() as laptop:
        laptop.login(key)
        context = laptop.home / "context"
        context.mkdir()
        (context / "Dockerfile").write_text(STAGES.format(ca=GUEST_CA.read_text().split("\n")[1]),
                                            encoding="utf-8-sig", newline="\r\n")
        (context / ".dockerignore").write_text("*.secret\n.dockerignore\n")
        (context / "my.secret").touch()
        builds = []
        for version in "first", "second":
            (context / "version").write_text(version)
            fetches = registry.Fetches()
            made = laptop.croft("image", "build", "app", context, "--build-arg", f"FROM={private}",
                                timeout=400)
            builds.append(Build(key, {"id": made.json["build"], "name": "app"}))
            assert b"COPY . /app" in made.stderr

    assert [ran(each) for each in builds] == [["2"], []] and fetches.paths() == []
    assert read(alice, "cat /made /app/version; echo; ls -A /app; env | grep -c /dev/.croft; :"
                ).split() == ["amd64", "1", "second", "Dockerfile", "version", "0"]
    assert traces.have("only-in-the-cache-2")
    traces.assert_lack_the_login(*builds)


def test_a_failure_names_the_step_and_shows_its_output(alice, base):
    step = f"RUN wget -qO- public.test; wget -qO- {PRIVATE}; echo \"it's $((6 * 7))\"; exit 3"
    each = build(alice, f"FROM {base}\n{step}\n")
    failed = each.assert_fails("invalid_request", "status 3", "public.test", "refused", "it's 42")
    assert failed["step"] == step
    each.assert_left_nothing()


@pytest.mark.slow
def test_steps_before_a_failure_stay_cached_and_their_layers_are_shared(alice, bob, base):
    start = f"FROM {base}\nRUN echo ran big; head -c 4000000 /dev/urandom >/big\n"
    failed = build(alice, f"{start}COPY absent /\n")
    assert failed.assert_fails("invalid_request", "no such file")["step"] == "COPY absent /"
    first = build(alice, f"{start}RUN echo ran one\n")
    first.image()
    second = build(alice, f"{start}RUN echo ran two\n", "other")
    second.image()
    assert [ran(each) for each in (failed, first, second)] == [["big"], ["one"], ["two"]]
    assert "Layers to export: 1" in second.lines()

    bobs = build(bob, start)
    bobs.image()
    assert ran(bobs) == ["big"]


@pytest.mark.slow
def test_a_moved_tag_is_followed_after_a_pull_or_without_the_cache(alice):
    def build_after_push(version, pulled=False, **options):
        registry.push(name, {"version": f"ran {version}\n"})
        if pulled:
            pull(alice, name).image()
        each = build(alice, f"FROM {name}\nRUN cat /version\n", **options)
        each.image()
        return ran(each)

    name = registry.unique_name()
    assert build_after_push("1") == ["1"]
    assert build_after_push("2", pulled=True) == ["2"]
    assert build_after_push("3") == []
    assert build_after_push("4", noCache="true") == ["4"]


@pytest.mark.slow
def test_what_docker_does_with_shells_triggers_mounts_and_targets(alice, base):
    text = f"""\
FROM {base} AS parent
SHELL ["/bin/env", "WORD=shell", "/bin/sh", "-c"]
ONBUILD COPY . /app
FROM parent AS wanted
ARG TEXT=default
RUN --mount=type=cache,target=/cache echo "ran $WORD $TEXT" $(ls /cache /app); touch /cache/kept
USER 1234
ENTRYPOINT ["/bin/sleep"]
FROM absent.test/unused
"""
    context = gzip.compress(tar({"sub/My File": text, "sub/My File.dockerignore": "sub\r\n",
                                 ".dockerignore": "here", "here": ""}))
    options = {"file": "sub/My File", "target": "wanted"}
    first = build(alice, context, **options)
    assert first.image()["entrypoint"] == ["/bin/sleep"]
    assert ran(first) == ["shell default /app: here /cache:"]
    second = build(alice, context, buildArgs="TEXT=it's $(x)=\"", **options)
    second.image()
    assert ran(second) == ["shell it's $(x)=\" /app: here /cache: kept"]
    assert read(alice, "id -u; ls /cache/kept 2>/dev/null; :") == "1234"


@pytest.mark.slow
def test_from_names_an_own_image_but_a_stage_comes_first(alice):
    context = tar({"Containerfile": "ARG NAME=mine\nFROM ${NAME} AS base\nFROM base\n"
                                    "RUN echo ran $(cat /version) $WORD\n"})
    outputs = []
    for version in "one", None, "two":
        if version:
            alice.croft("image", "import", "mine", "-",
                        input=registry.archive({"version": version}, config={"Env": ["WORD=kept"]}))
        each = build(alice, context)
        each.image()
        outputs.append(ran(each))
        assert not any("image base" in line for line in each.lines())
    assert outputs == [["one kept"], [], ["two kept"]]

    alice.rest("DELETE", image_path("mine"), expect=200)
    build(alice, context).assert_fails("not_found", "mine")


@pytest.mark.slow
def test_a_short_name_is_docker_hubs_whatever_the_cache_has(alice):
    other = registry.push(registry.unique_name(), {"who": "ran other\n"})
    short = other.reference.rpartition("/")[2]
    registry.push(f"{registry.HOST}/library/{short}", {"who": "ran hub\n"})
    each = build(alice, f"FROM {other} AS first\nFROM {short}\nCOPY --from=first /who /first\n"
                        f"COPY --from={short} /who /second\nRUN cat /who /first /second\n")
    each.image()
    assert ran(each) == ["hub", "other", "hub"]


@pytest.mark.slow
def test_a_bad_context_or_dockerfile_is_refused(alice, base):
    whole = tar({"Dockerfile": f"FROM {base}\n", "zeros": "\0" * 2048, "last": "x"})
    link = tarfile.TarInfo("Dockerfile")
    link.type, link.linkname = tarfile.SYMTYPE, "/etc/passwd"
    for context, words in [(whole[:3584], "cut short"), (gzip.compress(whole)[:-9], "cut short"),
                           (tar({"other": ""}), "no file Dockerfile"),
                           (archive.tar([link]), "no file Dockerfile"),
                           ("Hello", "FROM"), (f"FROM {base}\nRNU true\n", "RNU")]:
        each = build(alice, context)
        each.assert_fails("invalid_request", words)
    build(alice, f"FROM {registry.unique_name('team')}").assert_fails("forbidden", "needs a login")
    each.assert_left_nothing()


@pytest.mark.slow
def test_a_build_is_under_its_owners_egress_and_keeps_no_proxy(alice, base):
    fetches = registry.Fetches()
    build(alice, f"FROM {base}", egress="none").assert_fails("unavailable", "egress")
    assert fetches.paths() == []
    text = f"FROM {base}\nRUN echo ran $(wget -qO- http://public.test/ || echo blocked)\n"
    each = build(alice, text, egress=registry.HOST)
    each.image()
    assert ran(each) == ["blocked"]
    with network_settings(GuestProxy="http://other.test:3128"):
        each = build(alice, text, noCache="true")
        each.image()
    assert ran(each) == ["proxied http://public.test/"]
    assert not re.search("proxy", read(alice, "env"), re.IGNORECASE)


@pytest.fixture
def mirror():
    """public.test has packages, and guests trust it as they would a company's mirror."""
    both = packages.FILES / "both.crt"
    both.write_text(GUEST_CA.read_text() + PUBLIC_CA.read_text())
    with network_settings(GuestCA=both):
        yield packages.FILES_URL


@pytest.mark.slow
def test_apt_installs_in_a_step(alice, mirror):
    debian = registry.unique_name()
    run("skopeo", "copy", "--quiet", f"tarball:{MINBASE}", f"docker://{debian}")
    packages.write_apt_repository(packages.FILES, "by-apt")
    build(alice, f"""\
FROM {debian}
RUN echo 'deb [trusted=yes] {mirror} ./' >/etc/apt/sources.list \\
 && apt-get update && apt-get install -y by-apt && rm -rf /var/lib/apt/lists/*
USER nobody
""").image()
    assert read(alice, "by-apt; whoami").split() == ["by-apt", "nobody"]


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_pip_installs_in_a_step_on_the_default_image(alice, mirror):
    wheel = packages.write_wheel(packages.FILES, "by_pip")
    alice.croft("image", "build", "app", "-", timeout=1100,
                input=f"FROM base\nRUN pip install {mirror}/{wheel.name}\n")
    assert read(alice, "by_pip; whoami").split() == ["by_pip", "root"]


@pytest.mark.slow
def test_a_build_outlives_its_client(alice, base):
    def find():
        return [each for each in alice.call("ListBuilds") if each["name"] == base.reference]

    with alice.popen("croft", "image", "build", base, "-", stdin=subprocess.PIPE,
                     stderr=subprocess.DEVNULL) as client:
        try:
            client.stdin.write(f"FROM {base}\nRUN echo ran alone\n".encode())
            client.stdin.close()
            wait_for(find, "the build")
        finally:
            client.kill()
    followed = alice.croft("image", "logs", "--follow", find()[0]["id"], timeout=400).lines
    assert "ran alone" in [each.get("text") for each in followed]
    assert followed[-1]["state"] == "ready"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["cancel", "panic", "croft-machined.service"])
def test_a_build_that_is_ended_in_a_step_leaves_nothing(alice, root, base, journal, how):
    each = build(alice.key(), f"FROM {base}\nRUN echo ran on; sleep 1h\n")
    each.wait_until(lambda _: ran(each), "its output")
    assert [each.describe()[field] for field in ("done", "total", "unit")] == [1, 2, "steps"]
    if how == "cancel":
        assert each.cancel()["state"] == "cancelled"
    elif how == "panic":
        root.rest("POST", f"/sandboxes/{each.id}/exec",
                  {"command": "echo c >/proc/sysrq-trigger", "user": "root"})
        each.assert_fails("interrupted")
        assert any("Kernel panic" in line for line in each.lines())
    else:
        journal.kill(how)
        wait_for(lambda: "endedAt" in alice.call("DescribeBuild", each.id), "its end")
        each.assert_fails("interrupted")
    each.assert_left_nothing()


@pytest.mark.slow
def test_a_cache_over_its_limit_keeps_only_the_last_stage(alice, base):
    text = (f"FROM {base}\nRUN echo ran first\n"
            "RUN --mount=type=cache,target=/c ! ls /c/big && fallocate -l 9G /c/big && echo ran {}")
    for word, expected in ("one", ["first", "one"]), ("two", ["two"]):
        each = build(alice, text.format(word))
        each.image()
        assert ran(each) == expected and any("over its limit" in line for line in each.lines())


@pytest.mark.slow
def test_a_build_that_fills_its_disk_leaves_nothing(alice, base):
    each = build(alice, f"FROM {base}\nRUN fallocate -l 2G /big\n", disk="1G")
    assert "fallocate" in each.assert_fails("disk_full", "larger")["step"]
    each.assert_left_nothing()
