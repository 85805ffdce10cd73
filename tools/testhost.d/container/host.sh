# SPDX-License-Identifier: LGPL-2.1-or-later
# The test host as a container, in systemd-nspawn. tools/testhost says what this file must define.
# shellcheck shell=bash disable=SC2034,SC2154

readonly BOOT_SECONDS=120 POOL_SECONDS=600 HALT_SECONDS=120 POLL_SECONDS=0.5 PYTEST_OPTIONS=()
readonly here=$parts/container unit=croft-testhost-$name

list_packages() {
    if [[ $minimal ]]; then
        xargs -n 1 <"$here/packages" | grep -vxFf <(xargs -n 1 <"$here/only-for-tests")
    else
        cat "$here/packages"
    fi
}

root_cache=$cache/root-$suite-$(list_packages | digest)
virtqemud=${CROFT_MODULAR:+$cache/root-virtqemud-$suite-$(digest "$here/build-virtqemud")}

prepare_system() {
    cached "$root_cache" "the test host's system" \
        bootstrap "$suite" "$root_cache" "$(list_packages | xargs)"
    [[ -z $virtqemud ]] || cached "$virtqemud" virtqemud "$here/build-virtqemud" "$suite" "$virtqemud"
}

finish_system() { :; }

made_from() {
    echo "$root_cache $virtqemud $(digest "$here/configure" ${node:+"$parts/cluster/configure"})"
}

# A cluster's hosts share the files in /usr, which dpkg replaces and never changes.
copy_root() {
    if [[ $node ]]; then
        mkdir "$state/root"
        find "$root_cache" -mindepth 1 -maxdepth 1 ! -name usr -exec cp -at "$state/root" {} +
        cp -a --link "$root_cache/usr" "$state/root"
    else
        cp -a --reflink=auto "$root_cache" "$state/root"
    fi
}

create() {
    copy_root
    [[ -z $virtqemud ]] || cp -r --remove-destination "$virtqemud/." "$state/root"
    chroot "$state/root" /bin/sh -s <"$here/configure"
    [[ -z $node ]] ||
        chroot "$state/root" /bin/sh -s "$node" "$SUBNET" "$HARDWARE_PREFIX" \
            <"$parts/cluster/configure"
    # Nodes of our own, because the machine's may be closed to the host's users.
    mknod -m 666 "$state/tun" c 10 200
    mknod -m 666 "$state/kvm" c 10 232
}

supervisor() {
    local pid
    pid=$(cat "$state/pid" 2>/dev/null) &&
        grep -qzxF -- "--directory=$state/root" "/proc/$pid/cmdline" 2>/dev/null && echo "$pid"
}

# The host's process 1.
leader() {
    local pid
    pid=$(supervisor) && pgrep --exact --parent "$pid" systemd
}

is_up() { supervisor >/dev/null; }

# Replaces this process, so that signals reach nsenter and the exit status is the command's.
enter() {
    local pid
    need_host
    pid=$(leader) || fail "the test host has no process 1"
    # A shell's background job ignores SIGINT, and would pass that on to programs under test.
    exec nsenter --target "$pid" --all env -i --default-signal --chdir=/root "${ENVIRONMENT[@]}" "$@"
}

remove_cgroups() {
    local hierarchy
    for hierarchy in $(findmnt -rno TARGET -t cgroup2) $(findmnt -rno TARGET -O name=systemd); do
        [[ ! -d $hierarchy/$unit ]] || find "$hierarchy/$unit" -depth -type d -delete
    done
}

boot() {
    local launch=("$here/launch") options=("--bind=$state/tun:/dev/net/tun" "--bind-ro=$cache/images:/opt/images"
        "--bind-ro=$cache/supplies:/opt/supplies")
    if kvm_is_usable; then
        options+=("--bind=$state/kvm:/dev/kvm")
    else
        say "This machine has no usable KVM: guests are emulated, which is slow and is no security boundary"
    fi
    if [[ $node ]]; then
        launch=(nsenter "--net=$namespace" "${launch[@]}")
        # Changing the owners instead would change those of the shared files.
        options+=("--hostname=$node" "--network-veth-extra=$node:cluster"
            --private-users-ownership=map)
        make_network
        unplug "$node"
    fi
    remove_cgroups
    detach "${launch[@]}" "$unit" "$state" "${options[@]}" >"$state/log" 2>&1
    within 10 is_up || fail_with_journal "the test host did not start"
    [[ -z $node ]] || within 30 connect "$node" 2>/dev/null ||
        fail_with_journal "the test host got no link to its cluster"
}

# halt SIGNAL
halt() {
    local pid
    if pid=$(leader) || pid=$(supervisor); then
        kill -s "$1" "$pid"
    fi
    within $HALT_SECONDS is_down || fail "the test host did not stop"
    remove_cgroups
}

shut_down() { halt RTMIN+4; }

cut_power() { halt KILL; }
