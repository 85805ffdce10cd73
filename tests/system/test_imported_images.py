# SPDX-License-Identifier: LGPL-2.1-or-later
"""Sandboxes of images that croft-build-image did not make. Each needs a boot."""

import pytest

from harness import IMAGE_ARCHIVE, images, run, wait_for

pytestmark = pytest.mark.slow

PROGRAMS = "/bin/sh /bin/cat /bin/sleep /bin/df /bin/id /bin/tty /bin/getent /bin/kmod /bin/kill"
CONFIG = {"User": "4321:99", "WorkingDir": "/srv/app",
          "Env": ["PATH=/bin", "A=it's $(a)", "B=image"]}


@pytest.fixture(scope="module")
def container(alice, tmp_path_factory):
    """Has no systemd and no kernel: only a few of the test host's programs."""
    folder = tmp_path_factory.mktemp("oci")
    layer = run("sh", "-ec", f"""mkdir -p root/sbin root/etc; ln -s /bin/kmod root/sbin/modprobe
        echo '# Left to the runtime' >root/etc/hosts; cp /etc/profile root/etc
        cp --parents -L {PROGRAMS} $(ldd {PROGRAMS} | grep -o '/[^ :]*[.]so[^ ]*' | sort -u) root
        tar -C root -cz .""", cwd=folder).stdout
    images.write_oci(folder / "image.tar", CONFIG, layer)
    with images.imported("container", folder / "image.tar") as image:
        yield alice.new(image=image, env={"B": "sandbox"})


def test_commands_get_the_images_variables_user_and_folder(container):
    assert container.exec('echo "$A|$B|$PWD|$(id -u):$(id -g)"').text == (
        "it's $(a)|sandbox|/srv/app|4321:99")
    assert container.exec("id -un; pwd", flags=["--user", "user", "--cwd", "~"]).text == (
        "user\n/home/user")


def test_a_login_shell_gets_the_same(container):
    assert container.exec("sh", "-lc", 'echo "$A|$B|$PATH"', flags=["-e", "A=own"]).text == (
        "own|sandbox|/bin")


def test_files_start_in_the_images_folder(alice, container):
    alice.croft("cp", "-", f"{container}:f", "--user", "root", input="text")
    assert container.exec("cat f").text == "text"
    container.call("Stop")
    assert alice.croft("cp", f"{container}:f", "-").text == "text"
    container.call("Resume")


def test_it_has_what_a_container_runtime_would_supply(container):
    assert container.sh("getent ahostsv4 localhost").startswith("127.0.0.1")
    assert container.sh("getent hosts ip6-localhost").startswith("::1")
    assert container.sh(f"getent ahostsv4 {container.name}").startswith("127.0.1.1")
    assert " / ext4 " in container.sh("cat /etc/mtab")
    assert container.sh("ulimit -n") == "65536"


def test_it_is_a_whole_sandbox_without_systemd(container):
    assert int(container.sh("df --output=size -BG /").split()[1][:-1]) >= 9
    assert container.sh("getent ahostsv4 public.test").startswith("203.0.113.10")
    assert container.exec("tty", flags=["-t"]).text.startswith("/dev/pts/")
    assert "overlay" in container.sh("/sbin/modprobe overlay; cat /proc/filesystems", user="root")
    assert container.exec("sleep 100", flags=["--timeout", "1"], check=False).status == 124


def test_it_forks_stops_and_reboots(container):
    container.sh("echo memory >/dev/shm/note; echo disk >/tmp/note")
    [copy] = container.fork()
    copy.call("Stop")
    assert copy.call("Resume")["memoryRestored"]
    assert copy.sh("cat /dev/shm/note; echo later >>/tmp/note") == "memory"
    copy.call("Reboot")
    assert copy.sh("cat /tmp/note; test ! -e /dev/shm/note") == "disk\nlater"


def test_an_agent_that_dies_is_started_again(container):
    old = container.sh("echo $PPID")
    container.exec(f"kill -9 {old}", flags=["--user", "root"], check=False)
    wait_for(lambda: container.exec("echo $PPID", check=False).text not in ("", old), "a new agent")


def test_a_root_tarball_boots_its_own_kernel_and_systemd(alice, folder):
    run("sh", "-ec", f"""tar -xf {IMAGE_ARCHIVE} disk.raw; mkdir root
        debugfs -R 'rdump / root' disk.raw; echo 'LABEL=gone /data ext4 defaults' >root/etc/fstab
        touch root/.dockerenv; tar -C root -cf root.tar .""", cwd=folder)
    with images.imported("tarball", folder / "root.tar") as image:
        sandbox = alice.new(image=image)
    assert sandbox.sh("systemctl is-system-running; id -un; pwd").split() == [
        "running", "user", "/home/user"]


def test_allow_nesting_gives_a_guest_kvm(alice, sandbox, settings):
    assert sandbox.sh("ls /dev/kvm 2>/dev/null || true") == ""
    settings(AllowNesting="yes", PoolMax=0)
    # 12 is the answer to KVM_GET_API_VERSION.
    ask = "import fcntl; print(fcntl.ioctl(open('/dev/kvm', 'wb'), 0xAE00))"
    assert alice.new().exec("python3", "-c", ask).text == "12"
