# SPDX-License-Identifier: LGPL-2.1-or-later
# The test host as a virtual machine. tools/testhost says what this file must define.
#
# QEMU's emulator has AMD-V, so the host gets a working /dev/kvm on any machine. The machine's own
# KVM is not used: with it, a guest of the host would need nesting, which many machines lack.
# shellcheck shell=bash disable=SC2034,SC2154

readonly BOOT_SECONDS=900 POOL_SECONDS=1200 HALT_SECONDS=900 POLL_SECONDS=5
# Other files run only when they are named.
readonly PYTEST_OPTIONS=(-m 'real_host or vm' --timeout=1800
    -o 'python_files=test_real_host.py test_privilege.py test_vm_*.py')
# The first processor stays all but idle: see configure.
readonly MEMORY_MIB=6144 PROCESSORS=3 ROOT_DISK_SIZE=24G STATE_DISK_SIZE=48G
readonly here=$parts/vm
# A kernel patches itself when its first guest starts and its last one ends. QEMU can then go on
# running the old code on another processor, and Debian 12's does so far more often.
readonly QEMU_SUITE=trixie
readonly qemu_root=$cache/root-qemu-$QEMU_SUITE

# Without versions, which would make a new system for each new symbol that Croft uses.
list_dependencies() {
    local package
    for package in "$tree"/packages/*.deb; do
        # shellcheck disable=SC2016
        dpkg-deb --show --showformat='${Depends},${Recommends}\n' "$package"
    done | tr , '\n' | sed 's/ *([^)]*)//g; s/^ *//; /^$/d; /^croft/d' | LC_ALL=C sort -u
}

# build_disk ROOT FOLDER: the root disk, its kernel and initrd, and the keys for ssh.
build_disk() (
    work=$2.new root=$2.new/root
    rm -rf --one-file-system "$work" && mkdir -m 700 "$work" &&
        cp -a --reflink=auto "$1" "$root" &&
        chroot "$root" /bin/sh -s <"$here/configure" &&
        ssh-keygen -q -t ed25519 -N '' -C testhost -f "$work/key" &&
        install -D -m 600 "$work/key.pub" "$root/root/.ssh/authorized_keys" &&
        echo "testhost $(<"$root/etc/ssh/ssh_host_ed25519_key.pub")" >"$work/known_hosts" &&
        cp "$root"/boot/vmlinuz-* "$work/kernel" && cp "$root"/boot/initrd.img-* "$work/initrd" &&
        mkfs.ext4 -q -d "$root" -E lazy_itable_init=0,lazy_journal_init=0 "$work/root.raw" \
            $ROOT_DISK_SIZE &&
        rm -rf --one-file-system "$root" && mv "$work" "$2"
)

prepare_system() {
    local need
    for need in qemu-img mkfs.xfs ssh ss; do
        command -v $need >/dev/null || fail "$need is missing: run tools/install-deps --vm"
    done
    cached "$qemu_root" "the emulator" bootstrap $QEMU_SUITE "$qemu_root" qemu-system-x86
}

finish_system() {
    local root dependencies
    dependencies=$(list_dependencies)
    root=$cache/root-vm-$suite-$(digest "$here/build-root" - <<<"$dependencies")
    disk=$root-disk-$(digest "$here/configure")
    [[ -e $disk ]] || cached "$root" "the virtual machine's system" \
        "$here/build-root" "$suite" "$root" "$dependencies"
    cached "$disk" "the virtual machine's disk" build_disk "$root" "$disk"
}

made_from() { echo "$disk"; }

create() {
    ln -s "$disk" "$state/system"
    qemu-img create -q -f qcow2 -F raw -b "$disk/root.raw" "$state/root.qcow2"
    truncate -s $STATE_DISK_SIZE "$state/state.raw"
    mkfs.xfs -q "$state/state.raw"
}

emulator() {
    local pid
    pid=$(cat "$state/pid" 2>/dev/null) &&
        grep -qzxF -- "$state/pid" "/proc/$pid/cmdline" 2>/dev/null && echo "$pid"
}

is_up() { emulator >/dev/null; }

# Replaces this process. One connection is shared, since a new one takes seconds.
enter() {
    local terminal=-T words=(env -i --chdir=/root "${ENVIRONMENT[@]}" "$@")
    need_host
    [[ ! -t 0 || ! -t 1 ]] || terminal=-t
    exec ssh -F none $terminal -p "$(<"$state/port")" -i "$state/system/key" -o BatchMode=yes \
        -o IdentitiesOnly=yes -o HostKeyAlias=testhost -o "UserKnownHostsFile=$state/system/known_hosts" \
        -o ConnectTimeout=60 -o LogLevel=ERROR -o ControlMaster=auto -o ControlPersist=yes \
        -o "ControlPath=$state/ssh" root@127.0.0.1 "exec ${words[*]@Q}"
}

# The kernel chooses the port, so that hosts do not collide.
note_port() {
    local pid
    pid=$(emulator) && ss --no-header --listening --tcp --numeric --processes |
        sed -n "s/.* 127.0.0.1:\([0-9]*\) .*pid=$pid,.*/\1/p" | grep . >"$state/port"
}

# The disks' own flushes are skipped. A power cut loses the host's page cache, not this machine's.
boot() {
    local drive=if=virtio,cache=unsafe,discard=unmap share=security_model=none,readonly=on
    local parameters='root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 norandmaps panic=-1'
    local libraries=$qemu_root/usr/lib/x86_64-linux-gnu
    QEMU_MODULE_DIR=$libraries/qemu detach "$libraries/ld-linux-x86-64.so.2" \
        --library-path "$libraries" "$qemu_root/usr/bin/qemu-system-x86_64" \
        -L "$qemu_root/usr/share/qemu" -L "$qemu_root/usr/share/seabios" \
        -name "croft-testhost-$name" -pidfile "$state/pid" -nodefaults \
        -display none -serial stdio -monitor "unix:$state/monitor,server,nowait" -no-reboot \
        -accel tcg,thread=multi,tb-size=1024 -machine q35 \
        -cpu "${CROFT_VM_CPU:-EPYC,+svm,+npt}" -smp $PROCESSORS -m $MEMORY_MIB \
        -kernel "$state/system/kernel" -initrd "$state/system/initrd" \
        -append "$parameters ${CROFT_VM_KERNEL:-mitigations=off}" \
        -drive "file=$state/root.qcow2,format=qcow2,$drive" \
        -drive "file=$state/state.raw,format=raw,$drive" \
        -virtfs "local,path=$cache/images,mount_tag=images,$share" \
        -virtfs "local,path=$cache/supplies,mount_tag=supplies,$share" \
        -netdev user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:0-:22 \
        -device virtio-net-pci,netdev=net,romfile= -device virtio-rng-pci >"$state/log" 2>&1
    within 30 note_port || fail_with_journal "the test host did not start"
}

# Its command line goes before its locks on the disks do.
has_exited() { ! grep -qs '^State:.[^Z]' "/proc/$1"/task/*/status; }

shut_down() {
    local pid
    pid=$(emulator) || return 0
    # The connection may end before the answer comes.
    inside systemctl poweroff </dev/null || true
    within $HALT_SECONDS has_exited "$pid" || fail_with_journal "the test host did not stop"
}

cut_power() {
    local pid
    pid=$(emulator) || return 0
    kill -s KILL "$pid"
    within $HALT_SECONDS has_exited "$pid" || fail "the test host did not stop"
}
