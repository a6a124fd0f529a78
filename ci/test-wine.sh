#!/usr/bin/env bash
# Builds for Windows, and runs under Wine in a network namespace of its own: the arenas' tests, and the
# captures of a C++ and a Rust game. It needs `rustup target add x86_64-pc-windows-{gnu,msvc}`.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages clang g++ g++-mingw-w64-x86-64-posix jq lld wine wine64
profile=dev
enter_scratch_with_unheap
# Rust's std needs this function, which Wine 8 lacks.
x86_64-w64-mingw32-gcc -shared -o bcryptprimitives.dll -x c - <<'C'
#include <windows.h>
BOOLEAN WINAPI SystemFunction036(void *bytes, ULONG length);
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T length) { return SystemFunction036(bytes, length); }
C
declare -ra wine=(unshare --net --map-current-user wine)
export WINEPREFIX=$scratch/prefix WINEPATH=$scratch WINEDEBUG=-all
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=${wine[*]}
declare -ra project=(--quiet --locked --manifest-path "$root/Cargo.toml")
declare -ra engine=(-std=c++17 -O2 -g -Wall -Wextra -Werror -pthread -DUNHEAP_CAPTURE_STACKS=16
    "-I$root/harness/record/include" "$root/docs/guides/examples/engine.cpp")

# Usage: totals CAPTURE     Peaks are left out, since they depend on how the threads interleave.
totals() {
    unheap stat "$1" --json - | jq '.allocations, .frees, .declared, .frames, .threads, .end_live_bytes,
        (.tags + .allocators | map(.name, .allocations))' && unheap top "$1" --json - | jq .total.allocated_bytes
}

# Usage: busiest_is FUNCTION CAPTURE SYMBOLS
busiest_is() {
    unheap symbolise "$2" --symbols "$3" -o named.uht && unheap top named.uht --by allocations --json - |
        jq --exit-status --arg name "$1" '.sites[0] | (.function | contains($name)) and .line > 0'
}

has_the_totals_of_linux() {
    c++ "${engine[@]}" -o engine && UNHEAP_CAPTURE_FILE=linux.uhc ./engine && totals linux.uhc >linux.txt &&
        x86_64-w64-mingw32-g++-posix "${engine[@]}" -static -o engine.exe &&
        UNHEAP_CAPTURE_FILE=windows.uhc "${wine[@]}" engine.exe && totals windows.uhc | diff linux.txt - >&2
}

is_compared_and_advised() {
    unheap compare windows.uhc --runs 1 --json - | jq --exit-status '.traces[0].verdict[0] | contains("heap of Windows")' &&
        unheap advise windows.uhc --json - | jq --exit-status '.platform == "Windows"'
}

is_named_from_a_pdb() {
    local -r gcc=$(dirname "$(x86_64-w64-mingw32-g++-posix -print-libgcc-file-name)")
    clang++ --target=x86_64-w64-mingw32 -gcodeview -femulated-tls -fuse-ld=lld -Wl,--pdb=clang.pdb -static "-L$gcc" \
        -isystem "$gcc/include/c++" -isystem "$gcc/include/c++/x86_64-w64-mingw32" "${engine[@]}" -o clang.exe &&
        "${wine[@]}" clang.exe && busiest_is find_path unheap.uhc clang.pdb &&
        ! unheap symbolise windows.uhc --symbols clang.pdb -o wrong.uht 2>/dev/null
}

rust_captures() {
    cargo run "${project[@]}" --target x86_64-pc-windows-gnu --package unheap-record --example capture &&
        unheap stat game.uhc --json - | jq --exit-status '[.platform, .api, .frames, .tags[0].allocations]
            == ["Windows", "rust", 60, 1120]' &&
        busiest_is find_path game.uhc "${CARGO_TARGET_DIR:-$root/target}/x86_64-pc-windows-gnu/debug/examples/capture.exe"
}

judge "a C++ game's capture has the totals of its Linux build" has_the_totals_of_linux
judge "compare and advise take it" is_compared_and_advised
judge "it is named from DWARF" busiest_is find_path windows.uhc engine.exe
judge "a build by clang is named from its PDB, and no other build is" is_named_from_a_pdb
judge "a Rust game's capture" rust_captures
judge "the Rust crate, for MSVC" cargo clippy "${project[@]}" --target x86_64-pc-windows-msvc --package unheap-record --all-targets -- -D warnings
judge "the arenas' tests" cargo test "${project[@]}" --target x86_64-pc-windows-gnu --package unheap-arenas --tests
wineserver --wait
conclude
