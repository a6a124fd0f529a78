# shellcheck shell=bash
# Shared by the benchmarks.
# shellcheck source=ci/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
shopt -s inherit_errexit

declare -r bench=$root/ci/bench

# Usage: describe SCRIPT     The header's first line is the heading, and its last is the usage.
# shellcheck disable=SC2016 # The backquotes are Markdown.
describe() {
    sed -n '1d; /^# shellcheck/q; s/^# \?//; 2s/^/## /; /^Usage: /s/[][]//g; s/^Usage: \(.*\)/```sh\n\1\n```/; p' "$1"
}

# Usage: start PACKAGE...     Prints the header comment as Markdown, puts `unheap` on the PATH, and moves
# to a folder that is removed at exit.
start() {
    local binary
    # Status 1 is kept for a missed target.
    trap 'exit 2' EXIT
    describe "$0"
    install_packages "$@" >&2
    if [[ -n ${UNHEAP-} ]]; then
        binary=$(realpath --canonicalize-existing "$UNHEAP")
        enter_scratch
    else
        enter_scratch_with_unheap
        binary=$(command -v unheap)
    fi
    trap 'echo "$0 broke off at: ${BASH_COMMAND:0:100}" >&2; rm -rf "$scratch"; exit 2' EXIT
    # Freeciv may run as another user, who must be able to run the recorder and write the trace.
    chmod 755 "$scratch"
    install -D "$binary" bin/unheap
    PATH=$scratch/bin:$PATH
    mkdir -m 777 work
    cd work
}

# Exits with 1 if a row missed its target.
finish() {
    trap 'rm -rf "$scratch"' EXIT
    ! grep -qF '| **no** |' "$scratch/rows"
}

paragraph() {
    printf '\n%s\n' "$*"
}

# Usage: table COLUMN...     A column whose name ends in a colon holds numbers.
table() {
    local column rule='|'
    for column in "$@"; do
        if [[ $column == *: ]]; then rule+='--:|'; else rule+='---|'; fi
    done
    printf '\n|'
    printf ' %s |' "${@%:}"
    printf '\n%s\n' "$rule"
}

# Usage: query FILTER [JQ_ARGUMENT...]     The filter may use common.jq.
query() {
    jq --raw-output -L "$bench" "include \"common\"; $1" "${@:2}"
}

# Usage: rows FILTER [JQ_ARGUMENT...]
# Prints each array that the filter gives as a row. A boolean says whether a target was met.
rows() {
    query "($1) | row" "${@:2}" | tee --append "$scratch/rows"
}

# Usage: compile NAME [FLAG...]     Builds programs/NAME.c as NAME.
compile() {
    cc -O2 -Wall -Wextra -Werror -fno-builtin -pthread -o "$1" "$bench/programs/$1.c" "${@:2}"
}

# Usage: microseconds COMMAND...     Prints its time in place of its output.
microseconds() {
    local -ri began=${EPOCHREALTIME/[.,]/}
    "$@" >/dev/null
    echo $((${EPOCHREALTIME/[.,]/} - began))
}

# Usage: quietly COMMAND...     Shows its output only if it fails.
quietly() {
    "$@" &>"$scratch/log" || { tail -n 20 "$scratch/log" >&2 && false; }
}

# Usage: allowing_findings COMMAND...     `unheap` exits with 1 on a finding.
allowing_findings() {
    "$@" || (($? == 1))
}

# Usage: backend_of LIBRARY
backend_of() {
    if [[ $1 == libc.so.6 ]]; then echo system; else echo "preload:$1"; fi
}

declare -rA game_packages=(
    [doom]='dsda-doom freedoom' [freeciv]='freeciv-server freeciv-data' [godot]=godot3-server
    [minetest]='minetest-server minetest-data' [openttd]='openttd openttd-opengfx' [treadmill]=''
)

# Usage: install_games GAME...
install_games() {
    local game
    local -a packages
    for game in "$@"; do
        read -ra packages <<<"${game_packages[$game]}"
        install_packages iproute2 "${packages[@]}" >&2
    done
}

# Usage: play GAME [WRAPPER...]     A launcher in the working folder counts too.
play() {
    local launcher=$bench/games/$1.sh
    [[ -e $launcher ]] || launcher=$1.sh
    quietly bash "$launcher" "${@:2}"
}

# Usage: record GAME [OPTION...]     Writes GAME.uht.
record() {
    rm -f "$1.uht"
    play "$1" "$scratch/bin/unheap" record -o "$PWD/$1.uht" "${@:2}" --
}

# Usage: stat_of TRACE KEY
stat_of() {
    unheap stat "$1" --json - | jq --exit-status ".$2"
}

# Writes libunheap_malloc.so, and the mimalloc of the back end as libmimalloc.so.3.
write_mallocs() {
    unheap sdk sdk >/dev/null
    cp sdk/lib/libunheap_malloc.so .
    cp sdk/lib/libunheap_mimalloc.so libmimalloc.so.3
}
