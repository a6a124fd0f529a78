#!/bin/sh
# The default C compiler in this repository; see .cargo/config.toml. It is `cc`, except under
# `cargo fuzz`, where clang gives mimalloc and jemalloc the coverage that guides libFuzzer.
if [ -z "${CARGO_CFG_FUZZING+set}" ]; then
    exec cc "$@"
fi
# The `cc` crate passes AddressSanitizer on to C, where it adds minutes to the build and sees nothing
# inside an allocator's blocks.
set -- "$@" -fno-sanitize=address
if [ "${CARGO_PKG_NAME-}" = zstd-sys ] || ! command -v "${UNHEAP_CLANG:=clang}" >/dev/null; then
    exec cc "$@"
fi
# A configure script links its probes, with no libFuzzer to count for them.
case " $* " in
*conftest*) ;;
*" -c "*) set -- "$@" -fsanitize=fuzzer-no-link ;;
esac
exec "$UNHEAP_CLANG" "$@"
