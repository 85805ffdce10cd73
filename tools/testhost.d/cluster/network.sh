# SPDX-License-Identifier: LGPL-2.1-or-later
# The network between a cluster's hosts: a bridge in a namespace of its own, with a port for each
# host, named like it. Host N has SUBNET.N, and the bridge, where the tests run, SUBNET.254.
# shellcheck shell=bash disable=SC2034,SC2154

readonly SUBNET=172.30.0 HARDWARE_PREFIX=02:00:00:00:00:0
readonly namespace=/run/netns/croft-cluster-$cluster

in_network() { nsenter "--net=$namespace" "$@"; }

# Takes the commands of ip on standard input.
change_network() { in_network ip -batch -; }

make_network() {
    [[ ! -e $namespace ]] || return 0
    ip netns add "${namespace##*/}"
    change_network <<END
link set lo up
link add hub address ${HARDWARE_PREFIX}f up type bridge
address add $SUBNET.254/24 dev hub
END
}

remove_network() { [[ ! -e $namespace ]] || ip netns delete "${namespace##*/}"; }

remove_links() {
    local link
    for link; do
        in_network ip link delete "$link" 2>/dev/null || true
    done
}

remove_delay() { remove_links "$1"-{slow,near,far}; }

# The kernel takes a while to remove the port of a host that has ended.
unplug() { remove_delay "$1" && remove_links "$1"; }

# connect NODE: as it was before any fault.
connect() {
    change_network <<END && remove_delay "$1"
link set $1 master hub up
link set $1 type bridge_slave isolated off
END
}

# Its link stays up, so it sees only silence.
disconnect() { change_network <<<"link set $1 nomaster"; }

# separate NODE...: they no longer reach each other, but still reach the rest.
separate() { printf 'link set %s type bridge_slave isolated on\n' "$@" | change_network; }

# delay NODE MILLISECONDS. Not every kernel has netem, so the frames go through a program.
delay() {
    remove_delay "$1"
    change_network <<END
link add $1-slow up type bridge
tuntap add $1-near mode tap
tuntap add $1-far mode tap
link set $1-near master $1-slow txqueuelen 10000 up
link set $1-far master hub txqueuelen 10000 up
END
    in_network "$parts/cluster/delay.py" "$2" "$1-near" "$1-far"
    change_network <<<"link set $1 master $1-slow"
}
