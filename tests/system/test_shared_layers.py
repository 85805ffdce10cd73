# SPDX-License-Identifier: LGPL-2.1-or-later
"""Container images on one base keep it once, as disks that a guest reads through."""

import contextlib
import hashlib
import secrets

import pytest

from harness import images, run
from harness.leftovers import STORE, assert_nothing_is_left_over, image_items
from harness.registry import Layer, archive, unique_layer

KIB, MIB = 1 << 10, 1 << 20
MANAGER = ["org.croft.Snapshot1", "/org/croft/Snapshot1", "org.croft.Snapshot1.Manager"]


def imported(folder, *layers):
    """Busybox and those layers."""
    name = f"shared-{secrets.token_hex(4)}"
    (folder / name).write_bytes(archive(*layers))
    return images.imported(name, folder / name)


def files_of(root, name):
    [listed] = root.busctl("call", *MANAGER, "ListImages")
    [image] = [each for each in listed if each["name"] == name]
    return image["chain"]


def test_a_further_image_takes_little_more_than_its_own_layer(root, folder):
    base = unique_layer(8 * MIB)
    with imported(folder, base, Layer({"own": secrets.token_bytes(MIB)})) as first:
        before = image_items()
        with imported(folder, base, Layer({"own": secrets.token_bytes(MIB)})) as second:
            own, *shared = files_of(root, second)
            assert shared == files_of(root, first)[1:] and len(shared) == 3
            [added] = image_items() - before
            assert own == str(STORE / added / "disk.qcow2")
            used = sum(file.stat().st_blocks * 512 for file in (STORE / added).iterdir())
            assert MIB < used < MIB + 200 * KIB


@pytest.mark.slow
def test_a_guest_reads_writes_and_grows_the_deepest_chain(root, alice, folder):
    data = secrets.token_bytes(3 * MIB)
    layers = [Layer({"data": data, "gone": data})]
    with contextlib.ExitStack() as stack:
        for _ in range(4):
            layers += [Layer({f"layers/{len(layers) + i}": "x"}) for i in range(7)]
            name = stack.enter_context(imported(folder, *layers, Layer({".wh.gone": ""})))
        assert len(files_of(root, name)) == 14
        sandbox = alice.new(image=name, disk="40G")

    read = "sync; echo 3 >/proc/sys/vm/drop_caches; sha256sum </data; ls /layers | wc -l; ls /gone"
    assert sandbox.exec(read, check=False).text.split() == [
        hashlib.sha256(data).hexdigest(), "-", "28"]
    assert int(sandbox.sh("df -m /").splitlines()[1].split()[1]) > 39_000
    sandbox.sh("modprobe overlay; yes | head -c 60000000 >/large; mv /layers /moved; sync")
    [copy] = sandbox.fork()
    copy.call("Stop")
    assert alice.croft("cp", f"{copy}:/data", "-").stdout == data

    sandbox.sh("mount -o remount,ro /")
    sandbox.call("Snapshot", name="deep")
    alice.croft("snapshot", "export", "deep", folder / "deep.tar")
    alice.croft("snapshot", "rm", "deep")
    before = image_items()
    alice.croft("snapshot", "import", folder / "deep.tar")
    [disk] = [file for item in image_items() - before for file in (STORE / item).glob("disk.raw")]
    run("e2fsck", "-fn", disk)
    assert alice.new(fromSnapshot="deep").sh("ls /moved | wc -l; wc -c </large").split() == [
        "28", "60000000"]


def test_layers_go_with_their_last_image(root, folder):
    with imported(folder, unique_layer(), unique_layer()) as name:
        _, layer, *_ = files_of(root, name)
    assert_nothing_is_left_over()
    assert layer not in map(str, STORE.glob("*/disk.qcow2"))
