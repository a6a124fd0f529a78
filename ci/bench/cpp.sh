#!/usr/bin/env bash
# The arena in C++
#
# How does `unheap::arena` compare with `std::pmr::monotonic_buffer_resource`? Each frame makes 1,000
# blocks, writes to each, and resets. The arena is timed as a `std::pmr::memory_resource`, and through
# `unheap::allocator`, which has no virtual call. The 3 take turns, and the figures are medians of 101
# rounds. A gain is the standard resource's time divided by the arena's.
#
# The allocator gains most where the compiler can keep the arena's cursor in a register. A write to a `char`
# rules that out, and so does a call that is not inlined. The `text` case shows what is left then.
#
# Usage: [COMPILERS='g++ clang++'] ci/bench/cpp.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq g++ clang

unheap sdk sdk >/dev/null
table Compiler Case 'Standard, ns a block:' 'Gain as a resource:' 'Gain as an allocator:' Target Met
for compiler in ${COMPILERS:-g++ clang++}; do
    # Unless it is aligned, a short loop's time depends on where it lands in memory.
    "$compiler" -std=c++17 -O2 -falign-functions=64 -falign-loops=64 -Wall -Wextra -Werror -I sdk/include -o bump \
        "$bench/programs/bump.cpp" sdk/lib/libunheap_arenas.a -pthread -ldl
    ./bump | rows '(.rounds | map([.standard, .standard / .resource, .standard / .allocator]) | transpose | map(median)) as $figures
        | [$compiler, .name, ($figures[] | fixed(2)), "1, and 2", $figures[1] >= 1 and $figures[2] >= 2]' --arg compiler "$compiler"
done
finish
