#!/usr/bin/env bash
# The C compiler of a fuzz build: clang, with libFuzzer's coverage where it guides the fuzzer. zstd is
# not under test, and a configure script links its probes with no libFuzzer to count for them.
if [[ ${CARGO_PKG_NAME-} == zstd-sys || " $* " != *" -c "* || $* == *conftest* ]]; then
    exec clang "$@"
fi
exec clang "$@" -fsanitize=fuzzer-no-link
