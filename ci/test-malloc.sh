#!/usr/bin/env bash
# Tests libunheap_malloc from C and C++: preloaded, linked as a shared library, and linked statically
# with and without the C library.
# Usage: ci/test-malloc.sh [SDK]    by default, what `unheap sdk` writes
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages gcc g++ clang libc6-dev
if (($#)); then
    sdk=$(realpath "$1")
    enter_scratch
else
    profile=dev
    enter_scratch_with_unheap
    sdk=$PWD/sdk
    unheap sdk "$sdk" >/dev/null
fi
tests=$root/allocators/c/tests/malloc
shared=$sdk/lib/libunheap_malloc.so
flags=(-O1 -Wall -Wextra -Werror -fno-builtin -pthread -I "$sdk/include")

# Usage: build WAY COMPILER ARGUMENT...     Writes ./program.
build() {
    local -a libraries=()
    case $1 in
    shared) libraries=("-Wl,--no-as-needed,-rpath,$sdk/lib" "$shared") ;;
    static) libraries=("-Wl,-u,malloc" "$sdk/lib/libunheap_malloc.a") ;;
    all-static) libraries=(-static "-Wl,-u,malloc" "$sdk/lib/libunheap_malloc.a") ;;
    esac
    "${@:2}" "${flags[@]}" -o program "${libraries[@]}"
}

# Usage: run WAY ARGUMENT...
run() {
    if [[ $1 == preloaded ]]; then LD_PRELOAD=$shared ./program "${@:2}"; else ./program "${@:2}"; fi
}

with_few_addresses() (
    ulimit -v 1048576
    "$@"
)

needs_only_libc() {
    ! ldd "$shared" | grep -E 'stdc\+\+|libc\+\+'
}

cc -c "${flags[@]}" "$tests/family.c"
g++ -std=c++17 -fPIC -c "${flags[@]}" "$tests/operators.cpp"
clang++ -std=c++17 -fsized-deallocation -fPIC -c "${flags[@]}" -DOWN_OPERATORS "$tests/operators.cpp" -o own.o
for way in preloaded shared static all-static; do
    build $way cc family.o
    for test in sizes sizes_too_small alignments statistics bad_input exhaustion pages_go_back forks thread_exit; do
        judge "$way: $test" run $way $test
    done
    judge "$way: few_addresses" with_few_addresses run $way few_addresses
    build $way g++ operators.o
    judge "$way: new and delete" run $way
    build $way g++ own.o
    judge "$way: the game's own new and delete" run $way
    build $way g++ operators.o -static-libstdc++
    judge "$way: new and delete, with a static C++ library" run $way
done

build preloaded g++ -std=c++17 -DOTHER_MALLOC "$tests/operators.cpp"
for other in mimalloc jemalloc; do
    judge "new and delete, on the SDK's $other" env "LD_PRELOAD=$sdk/lib/libunheap_$other.so" ./program
done

g++ -shared -pthread operators.o -o plugin.so
build preloaded cc "$tests/host.c"
judge "a C game loads a C++ plug-in" run preloaded ./plugin.so
judge "a C game does not load the C++ library" needs_only_libc
if (($# == 0)); then
    judge "unheap check finds no fault" unheap check -b "preload:$shared" --time 5s
fi
conclude
