#!/bin/sh
# SPDX-License-Identifier: LGPL-2.1-or-later
# What the steps of a template do in the build's sandbox: sh -c SCRIPT steps VERB ARGUMENT...
# It needs only a POSIX shell and the basic file tools, as busybox has them. The user, the folder
# and the variables are lines of image.env, so the disk is all the state that a step leaves.
# An argument in which variables are expanded comes escaped for double quotes.

# Our own names have a prefix wherever a user's variables are expanded.
_croft_defaults=/etc/croft/image.env
_croft_defaults_bytes_max=131072
_croft_start=/etc/croft/start
_croft_files=/.croft-files
_croft_tmp=/.croft-tmp
_croft_value=

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

expand() {
    eval "_croft_value=\"$1\""
}

use_own_tools() {
    PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH
    set -e
}

append_default() {
    _croft_rest=$2 _croft_line=
    while :; do
        _croft_plain=${_croft_rest%%[\"\\\$\`]*}
        _croft_line=$_croft_line$_croft_plain
        _croft_rest=${_croft_rest#"$_croft_plain"}
        [ -n "$_croft_rest" ] || break
        _croft_line=$_croft_line\\${_croft_rest%"${_croft_rest#?}"}
        _croft_rest=${_croft_rest#?}
    done
    printf '%s="%s"\n' "$1" "$_croft_line" >>"$_croft_defaults" || exit
}

# Sets name, uid, gid and home from a name or a number.
find_user() {
    while IFS=: read -r name _ uid gid _ home _; do
        if [ "$name" = "$1" ] || [ "$uid" = "$1" ]; then
            return 0
        fi
    done </etc/passwd
    return 1
}

# Sets group_id from a name or a number.
find_group() {
    while IFS=: read -r group_name _ group_id _; do
        if [ "$group_name" = "$1" ] || [ "$group_id" = "$1" ]; then
            return 0
        fi
    done </etc/group
    return 1
}

is_number() {
    case $1 in '' | *[!0-9]*) return 1 ;; esac
}

# USER [GID]
add_user() {
    case $1 in '' | -* | *[!A-Za-z0-9_.-]*) fail "\"$1\" cannot be a user's name" ;; esac
    if is_number "$1"; then
        new_name=user$1 new_id=$1
    else
        new_name=$1 new_id=1000
        while find_user $new_id || find_group $new_id; do
            new_id=$((new_id + 1))
        done
    fi
    new_group=${2:-$new_id}
    if [ -z "$2" ] && find_group "$new_name"; then
        new_group=$group_id
    fi
    find_group "$new_group" || echo "$new_name:x:$new_group:" >>/etc/group
    echo "$new_name:x:$new_id:$new_group::/home/$new_name:$(command -v bash || echo /bin/sh)" >>/etc/passwd
    [ ! -f /etc/shadow ] || echo "$new_name:*:::::::" >>/etc/shadow
    mkdir -p "/home/$new_name"
    chown "$new_id:$new_group" "/home/$new_name"
}

# PATH OWNER: makes a folder and its parents. Only the new ones get that owner.
make_folder() {
    first_new='' parent=$1
    while [ -n "$parent" ] && [ ! -d "$parent" ]; do
        first_new=$parent parent=${parent%/*}
    done
    if [ -n "$first_new" ]; then
        mkdir -p "$1"
        chown -R "$2" "$first_new"
    fi
}

# FROM TO: folders that both have are merged, also through a link. The rest replaces what is there.
merge() {
    for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
        if [ -d "$entry" ] && [ ! -L "$entry" ] && [ -d "$2/${entry##*/}" ]; then
            merge "$entry" "$2/${entry##*/}"
        fi
    done
    move_all "$2" "$1"/*
    move_all "$2" "$1"/.[!.]*
    move_all "$2" "$1"/..?*
    rmdir "$1"
}

# TO MATCH...: a pattern that matched nothing stands for itself.
move_all() {
    into=$1
    shift
    if [ -e "$1" ] || [ -L "$1" ]; then
        mv -f "$@" "$into/"
    fi
}

# After each boot. systemd empties /tmp then, and a step that is cached may have left files there.
do_enter() {
    use_own_tools
    if [ -d /run/systemd/system ]; then
        mkdir -p "$_croft_tmp"
        chmod 1777 "$_croft_tmp"
        mount --bind "$_croft_tmp" /tmp
    fi
}

# image|template: as at E2B, the steps begin as "user", and an image's own folder does not count.
do_begin() {
    use_own_tools
    mkdir -p "${_croft_defaults%/*}"
    echo >>"$_croft_defaults"
    do_user user
    if [ "$1" = image ]; then
        append_default CROFT_IMAGE_FOLDER '~'
        rm -f "$_croft_start"
    fi
}

do_run() {
    if [ -x /bin/bash ]; then
        exec /bin/bash -l -c "$1"
    fi
    exec /bin/sh -l -c "$1"
}

# NAME VALUE...
do_env() {
    _croft_path=$PATH
    while [ $# -gt 0 ]; do
        # The agent puts the PATH so far in its place, which differs from one user to the next.
        # shellcheck disable=SC2016,SC2123
        [ "$1" != PATH ] || PATH='$PATH'
        expand "$2"
        PATH=$_croft_path
        append_default "$1" "$_croft_value"
        shift 2
    done
    use_own_tools
    [ "$(wc -c <"$_croft_defaults")" -le $_croft_defaults_bytes_max ] ||
        fail "The variables take more than 128 KiB: put some in a file"
}

# USER[:GROUP]
do_user() {
    expand "$1"
    use_own_tools
    wanted=${_croft_value%%:*} wanted_group=
    case $_croft_value in *:*) wanted_group=${_croft_value#*:} ;; esac
    if [ -n "$wanted_group" ] && ! is_number "$wanted_group"; then
        find_group "$wanted_group" || fail "There is no group \"$wanted_group\""
        wanted_group=$group_id
    fi
    find_user "$wanted" || add_user "$wanted" "$wanted_group"
    find_user "$wanted"
    [ "${wanted_group:-$gid}" = "$gid" ] ||
        fail "Commands have their user's own group: change that with usermod -g, or leave it out"
    append_default CROFT_IMAGE_USER "$name"
}

find_current_user() {
    find_user "$CROFT_IMAGE_USER" || fail "The user \"$CROFT_IMAGE_USER\" is gone"
}

do_workdir() {
    expand "$1"
    use_own_tools
    find_current_user
    case $_croft_value:$CROFT_IMAGE_FOLDER in
    /*) folder=$_croft_value ;;
    *:/*) folder=$CROFT_IMAGE_FOLDER/$_croft_value ;;
    *) folder=/$_croft_value ;;
    esac
    make_folder "$folder" "$uid:$gid"
    cd "$folder"
    append_default CROFT_IMAGE_FOLDER "/${PWD#"${PWD%%[!/]*}"}"
}

# SOURCE TARGET OWNER MODE: the client's files have been unpacked, under their paths in its context.
do_copy() {
    expand "$3"
    _croft_owner=$_croft_value
    expand "$2"
    use_own_tools
    find_current_user
    source=$_croft_files${1%/} target=$_croft_value owner=${_croft_owner:-$uid:$gid}
    case $CROFT_IMAGE_FOLDER in /*) home=$CROFT_IMAGE_FOLDER ;; esac
    case $target in /*) ;; *) target=${home%/}/$target ;; esac
    if find_user "$owner"; then
        owner=$uid:$gid
    elif is_number "$owner"; then
        owner=$owner:$owner
    fi

    # The client has applied a pattern. What it matched is in the folder before the first wildcard.
    if [ ! -e "$source" ] && [ ! -L "$source" ]; then
        case $source in
        *[*?\[\{]*) source=${source%%[*?\[\{]*} source=${source%/*} ;;
        *) fail "The uploaded files have no ${1#/}" ;;
        esac
    fi

    chown -R -h "$owner" "$source"
    [ -z "$4" ] || [ -L "$source" ] || chmod -R "$4" "$source"
    if [ -d "$source" ] && [ ! -L "$source" ]; then
        make_folder "$target" "$owner"
        merge "$source" "$target"
    else
        make_folder "${target%/*}" "$owner"
        mv -f "$source" "$target"
    fi
    rm -rf "$_croft_files"
}

# START READY: the rights that E2B's programs expect, and the commands, unless both are empty.
do_finish() {
    use_own_tools
    if [ -d "$_croft_tmp" ]; then
        umount -l /tmp
        rm -rf "$_croft_tmp"
    fi
    mkdir -p /code /usr/local
    chmod -R a+rwX /code /usr/local
    if find_user user && [ -d /home/user ]; then
        chown -R -h "$uid:$gid" /home/user
    fi
    if [ -n "$1$2" ]; then
        umask 077
        printf '%s\0' "$CROFT_IMAGE_USER" "$CROFT_IMAGE_FOLDER" "$1" "$2" >"$_croft_start"
    fi
}

# A template that is built on this one finds them here too.
do_show_start() {
    use_own_tools
    cat "$_croft_start"
}

# E2B installs ss and pgrep in every image, and its SDKs' ready commands call them in these ways.
# shellcheck disable=SC2016
_croft_probes='
command -v ss >/dev/null || ss() {
    for wanted; do :; done
    cat /proc/net/tcp /proc/net/tcp6 /proc/net/udp /proc/net/udp6 2>/dev/null |
        while read -r _ address _ state _; do
            case $state in 0A | 07) port=:$((0x${address##*:})) ;; *) continue ;; esac
            case $wanted in "$port" | [!:]*) echo "LISTEN *$port " ;; esac
        done
}
command -v pgrep >/dev/null || pgrep() {
    cat /proc/[0-9]*/comm 2>/dev/null | grep -E -- "$1"
}
'

do_ready() {
    do_run "$_croft_probes$1"
}

_croft_verb=$1
shift
"do_$_croft_verb" "$@"
