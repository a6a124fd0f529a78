#!/usr/bin/env bash
# Records programs in C, C++ and Rust whose functions are named for their cures, built in several
# ways, and checks that `unheap advise` gives each one's busiest site that cure, in its language.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages g++ jq
profile=${PROFILE:-dev}
enter_scratch_with_unheap

# Usage: is_advised SOURCE LANGUAGE     Of the program `game`, which was built from it.
is_advised() {
    unheap record --stacks --frame-symbol end_frame -o game.uht -- ./game 2>/dev/null
    # Some sites only load, and must be seen to get no cure.
    unheap advise game.uht --frames all --json game.json >game.txt
    local name
    local -i wrong=0
    for name in $(grep -oE '\b(frame_arena|inline|pool|reserve|leak|keep)_\w+\(' "$1" | tr -d '(' | sort -u); do
        jq -e --arg name "$name" --arg language "$2" '
            [.sites[] | select(.function | contains($name))] | max_by(.allocations)
            | (.advice // "nothing" | sub("-"; "_")) as $advice
            | ($name | startswith($advice)) and .language == $language' game.json >/dev/null ||
            { echo "wrong advice for $name" >&2 && wrong+=1; }
    done
    ((wrong == 0))
}

# Usage: says WORDS     Of the latest advice.
says() {
    tr -s '\n ' ' ' <game.txt | grep -F "$1"
}

declare -r c=$root/harness/cli/tests/cli/programs/habits.c cpp=$root/ci/fixtures/advice/article.cpp
declare -r rust=$root/ci/fixtures/advice/habits.rs
declare -a flags
rustfmt --edition 2024 --check "$rust"
for build in "0 with" "2 with" "2 without"; do
    read -r level lines <<<"$build"
    flags=()
    [[ $lines == without ]] || flags=(-g)
    cc -Wall -Wextra -Werror "-O$level" "${flags[@]}" "$c" -o game
    judge "C at level $level, $lines lines" is_advised "$c" c
    c++ -std=c++17 -Wall -Wextra -Werror "-O$level" "${flags[@]}" "$cpp" -o game
    judge "C++ at level $level, $lines lines" is_advised "$cpp" c++
    judge "  with a size in elements" says "reserve(512)"
    clippy-driver --edition 2024 -D warnings "-Copt-level=$level" "${flags[@]}" "$rust" -o game
    judge "Rust at level $level, $lines lines" is_advised "$rust" rust
    judge "  with the type of a pool" says "Pool::with_capacity(300)"
done
conclude
