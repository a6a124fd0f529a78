#!/usr/bin/env bash
# Builds the arenas' tests for Windows, and runs them under Wine in a network namespace of their own. It
# needs `rustup target add x86_64-pc-windows-gnu`. Arguments go to `cargo test`.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages gcc-mingw-w64-x86-64-posix wine wine64
enter_scratch
# Rust's std needs this function, which Wine 8 lacks.
x86_64-w64-mingw32-gcc -shared -o bcryptprimitives.dll -x c - <<'C'
#include <windows.h>
BOOLEAN WINAPI SystemFunction036(void *bytes, ULONG length);
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T length) { return SystemFunction036(bytes, length); }
C
export WINEPREFIX=$scratch/prefix WINEPATH=$scratch WINEDEBUG=-all
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER='unshare --net --map-current-user wine'
cd "$root"
cargo test --locked --package unheap-arenas --target x86_64-pc-windows-gnu --tests "$@"
wineserver --wait
