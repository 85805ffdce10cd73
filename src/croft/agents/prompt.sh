#!/bin/sh
# SPDX-License-Identifier: LGPL-2.1-or-later
# Runs an agent in the guest. The prompt is $1; src/croft/verb-prompt.c sets the CROFT_PROMPT_
# variables from the provider's file and the flags.

command -v "$CROFT_PROMPT_PROGRAM" >/dev/null || {
    how="npm install --global $CROFT_PROMPT_PACKAGE"
    if command -v sudo >/dev/null; then how="run sudo $how"; else how="run $how as root"; fi
    command -v npm >/dev/null || how="install Node and npm, and $how"
    echo "$CROFT_PROMPT_PROGRAM is not in this sandbox: use the image full-agents, or $how" >&2
    exit 127
}

# Agents keep their conversations by folder.
memory=${XDG_STATE_HOME:-$HOME/.local/state}/croft/$CROFT_PROMPT_PROVIDER.folder
if [ -n "${CROFT_PROMPT_RETURN-}" ] && [ -f "$memory" ]; then
    cd "$(cat "$memory")" || exit
fi
{ mkdir -p "${memory%/*}" && pwd >"$memory"; } 2>/dev/null

has_key() {
    for name in $CROFT_PROMPT_LOGIN; do
        [ -z "$(printenv "$name")" ] || return 0
    done
    return 1
}

# The saved login gives way to a key of the sandbox's own.
if has_key; then own=1; else own=; fi
for name in $CROFT_PROMPT_LOGIN; do
    key=$(printenv "CROFT_PROMPT_KEY_$name") && [ -z "$own" ] && export "$name=$key"
    unset "CROFT_PROMPT_KEY_$name"
done

url=$(printenv "${CROFT_PROMPT_SECRET-}")
if [ -n "$url" ] && [ -n "${CROFT_PROMPT_URL-}" ]; then
    # The host puts the real key in, but no agent starts without one.
    # shellcheck disable=SC2086
    unset $CROFT_PROMPT_LOGIN
    export "$CROFT_PROMPT_URL=$url" "${CROFT_PROMPT_LOGIN%% *}=kept-outside-the-sandbox"
elif [ -n "${CROFT_PROMPT_INSIST-}" ]; then
    echo "This sandbox was not granted that secret: see croft secret grant" >&2
    exit 1
fi

# A cancel signals every process. The shells wait, so that the job lasts as long as the agent.
trap : TERM
sh -c "trap : TERM; $CROFT_PROMPT_COMMAND" "$CROFT_PROMPT_PROVIDER" "$1"
status=$?
[ $status = 0 ] || [ -z "$CROFT_PROMPT_LOGIN" ] || has_key ||
    echo "The agent had no ${CROFT_PROMPT_LOGIN%% *}. To save one:" \
        "croft prompt --provider $CROFT_PROMPT_PROVIDER --login." \
        "An isolated or --no-env sandbox gets it only from a prompt with --with-login" >&2
exit $status
