#!/bin/sh
# SPDX-License-Identifier: LGPL-2.1-or-later
# The desktop on display :1. This runs in the guest, and comes with each call, so that it is the
# same for any image that has the packages. scripts.h lists its verbs.
set -eu
export DISPLAY=:1 NO_AT_BRIDGE=1
readonly PORT=@CROFT_DESKTOP_PORT@ SIZE=1280x800 UNAVAILABLE=@CROFT_DESKTOP_STATUS_MISSING@
readonly CALL_SECONDS=@CROFT_DESKTOP_SECONDS@
# Less than the call has, so that it can still say which part did not start.
readonly START_SECONDS=$((CALL_SECONDS - 20))
state=/dev/shm/croft-desktop-$(id -u)

fail() {
    echo "$1" >&2
    exit "${2-1}"
}

has() { command -v "$1" >/dev/null; }

# Each part holds a lock for as long as it runs, so starting it again does nothing.
launch() {
    part=$1
    shift
    setsid flock -on "$state/$part.lock" "$@" </dev/null >>"$state/$part.log" 2>&1 9>&- &
}

is_running() { ! flock -n "$state/$1.lock" true; }

# await PART COMMAND...
await() {
    part=$1 missed=0 rounds=0
    shift
    until "$@" >/dev/null 2>&1; do
        # It may not have taken its lock yet.
        is_running "$part" || missed=$((missed + 1))
        [ $missed -lt 10 ] ||
            fail "The desktop's $part has ended: $(tail -n 1 "$state/$part.log")"
        [ "$(date +%s)" -lt "$deadline" ] ||
            fail "The desktop's $part did not start: see $state/$part.log"
        # Where a start is slow, so is asking, and that would slow it further.
        rounds=$((rounds + 1))
        if [ $rounds -le 10 ]; then sleep 0.5; else sleep 3; fi
    done
}

# The password keeps out the pages that the guest's own browser shows, which can reach the port.
make_page() {
    password=$(head -c 6 /dev/urandom | base64 | tr +/ -_)
    echo "$password" | tigervncpasswd -f >"$state/password"
    mkdir -p "$state/web"
    ln -sf /usr/share/novnc/* "$state/web"
    rm -f "$state/web/index.html"
    view="vnc.html#autoconnect=1&reconnect=1&resize=scale&password=$password"
    echo "<!doctype html><title>Desktop</title><script>location.replace('$view')</script>" \
        >"$state/web/index.html"
}

# A first session would otherwise ask which panel is wanted, and spend its time on shadows.
prefer() {
    settings=${XDG_CONFIG_HOME:-$HOME/.config}/xfce4/xfconf/xfce-perchannel-xml
    [ ! -d "$settings" ] || return 0
    mkdir -p "$settings"
    cp /etc/xdg/xfce4/panel/default.xml "$settings/xfce4-panel.xml"
    echo '<channel name="xfwm4" version="1.0"><property name="general" type="empty">
<property name="use_compositing" type="bool" value="false"/></property></channel>' \
        >"$settings/xfwm4.xml"
}

has_window_manager() { xprop -root _NET_SUPPORTING_WM_CHECK | grep -q 'window id'; }

is_served() { grep -q "0100007F:$(printf %04X $PORT) 00000000:0000 0A" /proc/net/tcp; }

# On a busy host its helpers would give up on it after 15 seconds, and leave a page loading.
browse() {
    [ "$(id -u)" != 0 ] || set -- --no-sandbox "$@"
    launch "$browser" chromium --no-first-run --no-default-browser-check --start-maximized \
        --disable-gpu --disable-background-networking --disable-component-update --disable-sync \
        --password-store=basic --hide-crash-restore-bubble --ipc-connection-timeout=$START_SECONDS \
        "$@"
}

# On a busy host a key can stay down for so long that the display would repeat it.
press() {
    if xset q 2>/dev/null | grep -q 'auto repeat: *on'; then
        trap 'xset r on' EXIT
        xset r off
    fi
    LC_ALL=C.UTF-8 xdotool "$@"
}

start() {
    for program in Xtigervnc tigervncpasswd xfce4-session websockify xdotool scrot; do
        has $program || fail "This sandbox has no desktop ($program is missing): make one from \
the image desktop or full" $UNAVAILABLE
    done
    deadline=$(($(date +%s) + START_SECONDS))
    mkdir -m 700 "$state" 2>/dev/null || [ -O "$state" ] || fail "$state belongs to another user"
    exec 9>"$state/start.lock"
    flock 9

    if ! is_running display; then
        make_page
        rm -f /tmp/.X1-lock
        launch display Xtigervnc :1 -geometry $SIZE -depth 24 -nolisten tcp -desktop "$(hostname)" \
            -rfbport -1 -rfbunixpath "$state/vnc" -SecurityTypes VncAuth -rfbauth "$state/password" \
            -AlwaysShared -UseBlacklist=0
    fi
    is_running view || ! is_served || fail "Something else listens on the desktop's port, $PORT"
    # On loopback only: the owner's other sandboxes can reach every other address.
    launch view websockify --web "$state/web" --unix-target "$state/vnc" 127.0.0.1:$PORT
    await display xdotool getdisplaygeometry
    prefer
    launch session dbus-run-session xfce4-session
    await session has_window_manager
    await view is_served
    if has chromium; then
        # A fork has another host name, and would take its own profile for one in use elsewhere.
        is_running $browser || rm -f "${XDG_CONFIG_HOME:-$HOME/.config}"/chromium/Singleton*
        browse about:blank
        await $browser xdotool search --onlyvisible --class chromium
    fi
    : >"$state/started"
    exec 9>&-
}

browser=browser verb=$1
shift
if [ "$verb" = start ] || [ ! -e "$state/started" ] || ! is_running display; then
    start
fi

case $verb in
start) ;;
screenshot)
    trap 'rm -f "$state/$$.png"' EXIT
    scrot --silent --pointer --overwrite "$state/$$.png"
    cat "$state/$$.png"
    ;;
click) xdotool mousemove -- "$1" "$2" click --repeat "${4-1}" -- "${3-1}" ;;
type) press type --clearmodifiers --file - ;;
key) press key --clearmodifiers -- "$@" ;;
open)
    has chromium || fail "This sandbox has no Chromium" $UNAVAILABLE
    # A second one hands its address to the first, and ends.
    ! is_running $browser || browser=opener-$$
    browse -- "$1"
    ;;
*) fail "The desktop has no verb $verb" 2 ;;
esac
