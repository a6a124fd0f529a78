#!/bin/sh
# The C compiler of every build in this repository; see .cargo/config.toml. It is the usual one, but
# under `cargo fuzz`, where clang gives mimalloc and jemalloc the coverage that guides libFuzzer.
if [ -z "${CARGO_CFG_FUZZING+set}" ]; then
    exec ${CC:-cc} "$@"
fi
# The `cc` crate passes AddressSanitizer on to C, where it adds minutes to the build and sees nothing
# inside an allocator's blocks.
set -- "$@" -fno-sanitize=address
if [ "${CARGO_PKG_NAME-}" = zstd-sys ] || ! command -v "${UNHEAP_CLANG:=clang}" >/dev/null; then
    exec ${CC:-cc} "$@"
fi
# A configure script links its probes, with no libFuzzer to count for them.
case " $* " in
*conftest*) ;;
*" -c "*) set -- "$@" -fsanitize=fuzzer-no-link ;;
esac
exec "$UNHEAP_CLANG" "$@"
