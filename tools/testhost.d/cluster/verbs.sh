# SPDX-License-Identifier: LGPL-2.1-or-later
# tools/testhost cluster. Each host is a test host like any other, which this script runs again.
# shellcheck shell=bash disable=SC2154

cluster_usage() {
    cat <<END
Usage: tools/testhost cluster up N [--fresh] [--alone]
                                              build the packages, install them in node1 to nodeN,
                                              and join those, unless they are to stay --alone
       tools/testhost cluster join            join the hosts that are alone
       tools/testhost cluster cut NODE        drop all packets to and from a host
       tools/testhost cluster cut NODE NODE   drop only those between two hosts
       tools/testhost cluster delay NODE MS   hold back a host's packets, each way
       tools/testhost cluster heal            end all cuts and delays
       tools/testhost cluster run CMD...      run a command of this machine on the hosts' bridge
       tools/testhost cluster test [ARG...]   run tests/system/cluster; the arguments are pytest's
       tools/testhost cluster down            remove the hosts and all their sandboxes

  CROFT_TESTHOST=node2  makes the other verbs of tools/testhost act on that host
  CROFT_CLUSTER=NAME    chooses another cluster
  CROFT_EXTRAS=A,B      adds the images builder and code, or the supply sdk; or "all"
END
}

# on NODE VERB...
on() { CROFT_CLUSTER=$cluster CROFT_SUITE=$suite CROFT_TESTHOST=$1 "$0" "${@:2}" </dev/null; }

list_nodes() {
    local folder
    for folder in "${state%1}"[1-9]; do
        [[ ! -d $folder ]] || echo "${folder##*-}"
    done
}

# side_by_side 'NODE...' VERB...
side_by_side() {
    local each job jobs=() failed=0
    for each in $1; do
        (on "$each" "${@:2}" 2>&1 | sed -u "s/^/$each: /" >&2) &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do
        wait "$job" || failed=1
    done
    return $failed
}

has_port() { in_network ip link show "$1" &>/dev/null; }

need_nodes() {
    local each
    for each; do
        if [[ $each != node[1-9] ]] || ! has_port "$each"; then
            fail "$each is not up: start it with \"cluster up\""
        fi
    done
}

is_member() { on "$1" run test -e /var/lib/croft/cluster/membership.json; }

join_nodes() {
    local each first='' token alone=()
    for each in $(list_nodes); do
        if is_member "$each"; then first=${first:-$each}; else alone+=("$each"); fi
    done
    for each in "${alone[@]}"; do
        if [[ $first ]]; then
            token=$(on "$first" run croftctl cluster token --json | jq -r .token)
            on "$each" run croftctl cluster join "$token" --address "$SUBNET.${each#node}"
        else
            on "$each" run croftctl cluster init --address "$SUBNET.${each#node}"
            first=$each
        fi
    done
}

heal() {
    local each
    for each in $(list_nodes); do
        ! has_port "$each" || connect "$each"
    done
}

cluster_down() {
    side_by_side "$(list_nodes)" down
    # The programs that delay would keep the namespace.
    [[ ! -e $namespace ]] || remove_links node{1..9}-near
    remove_network
}

cluster_up() {
    local nodes
    nodes=$(seq -f node%g "$1")
    # The members that stay would wait for those that go.
    [[ $* != *--fresh* && ! -d ${state%1}$(($1 + 1)) ]] || cluster_down
    prepare
    make_network
    heal
    side_by_side "$nodes" install || fail "a host did not come up"
    if [[ $* == *--alone* ]]; then
        side_by_side "$nodes" import-images
    else
        # The others fetch the image and its template, and so boot no guest.
        side_by_side node1 import-images
        side_by_side node1 wait-for-pool
        join_nodes >&2
    fi
    side_by_side "$nodes" wait-for-pool
    say "The cluster is up, after $(minutes_since 0)"
}

# On this machine, to outlive any host, but with only the cluster's network.
cluster_run() {
    need_nodes node1
    exec nsenter "--net=$namespace" env --default-signal CROFT_CLUSTER="$cluster" \
        CROFT_SUITE="$suite" CROFT_BUILD="$tree/croft/build-debian" "$@"
}

cluster_test() {
    side_by_side "$(list_nodes)" copy-tests
    cd "$top/tests/system/cluster" || exit
    cluster_run /usr/bin/python3 -B -m pytest "${@#tests/system/cluster/}"
}

cluster() {
    case $* in
    -h | --help) cluster_usage ;;
    'up '[1-9] | 'up '[1-9]' --fresh' | 'up '[1-9]' --alone' | 'up '[1-9]' --fresh --alone' | \
        'up '[1-9]' --alone --fresh')
        cluster_up "${@:2}"
        ;;
    join) join_nodes ;;
    'cut node'?) need_nodes "$2" && disconnect "$2" ;;
    'cut node'?' node'?) need_nodes "${@:2}" && separate "${@:2}" ;;
    'delay node'?' '*)
        [[ $3 =~ ^[0-9]{1,5}$ ]] || fail "a delay is a number of milliseconds, below 100000"
        need_nodes "$2" && delay "$2" "$3"
        ;;
    heal) heal ;;
    'run '*) cluster_run "${@:2}" ;;
    test | 'test '*) cluster_test "${@:2}" ;;
    down) cluster_down ;;
    *) cluster_usage >&2 && exit 2 ;;
    esac
}
