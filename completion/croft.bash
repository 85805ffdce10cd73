# shellcheck shell=bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# Completion for croft and croftctl, which work out the words themselves.

_croft() {
    # shellcheck disable=SC2034 # _init_completion sets them all.
    local cur prev words cword
    _init_completion -n '=:@' || return

    # Readline replaces only $2, which starts after the last = or : of the word.
    local typed=${cur#[\'\"]} word
    local kept=${typed%"$2"}
    while IFS=$'\t' read -r word _; do
        if [[ $word != :files ]]; then
            COMPREPLY+=("${word#"$kept"}")
        elif [[ $cur != *:* ]]; then
            cur=${cur#--*=}
            _filedir
        fi
    done < <("${words[0]/#\~\//$HOME/}" --complete "${words[@]:1:cword-1}" "$typed" \
        2>/dev/null </dev/null)
    [[ ${#COMPREPLY[@]} != 1 || ${COMPREPLY[0]} != *: ]] || compopt -o nospace
}

complete -F _croft croft croftctl
