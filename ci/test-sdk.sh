#!/usr/bin/env bash
# Writes the SDK, moves it, and builds the toolkit's tests on it outside the checkout: with CMake under
# gcc, clang and the sanitizers, and with pkg-config. It also lints the C and C++ that the SDK ships.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages g++ clang clang-tidy cmake make pkg-config libjemalloc2 libmimalloc2.0 libtcmalloc-minimal4
profile=dev
enter_scratch_with_unheap
unheap sdk written >/dev/null
mv written sdk
cp -r "$root/allocators/c/tests/toolkit" project
export PKG_CONFIG_PATH=$PWD/sdk/lib/pkgconfig

# Usage: passes_with_cmake FOLDER CC CXX FLAGS [CMAKE_OPTION...]
passes_with_cmake() {
    CC=$2 CXX=$3 CFLAGS=$4 CXXFLAGS=$4 cmake -S project -B "$1" -DCMAKE_PREFIX_PATH="$PWD/sdk" "${@:5}" &&
        cmake --build "$1" --parallel "$(nproc)" &&
        (cd "$1" && { ctest --quiet || ctest --rerun-failed --output-on-failure >&2; })
}

# Usage: passes_with_pkg_config SOURCE PACKAGES [ARGUMENT...]
passes_with_pkg_config() {
    local -a flags
    read -ra flags < <(pkg-config --cflags --libs "$2") &&
        cc -o program -Wl,--as-needed "project/$1" "${@:3}" "${flags[@]}" -ldl && ./program
}

links_beside_other_rust() {
    echo '#[no_mangle] extern "C" fn other() -> bool { std::panic::catch_unwind(|| vec![1]).is_ok() }' |
        rustc --crate-type staticlib -o other.a - &&
        passes_with_pkg_config types.c 'unheap-arenas unheap-malloc-static' -Wl,--undefined=other other.a
}

# Usage: exports_only PATTERN LIBRARY [NM_OPTION...]
exports_only() {
    local names
    names=$(nm --extern-only --defined-only --portability "${@:2}" | awk 'NF > 1 { print $1 }')
    [[ -n $names ]] && ! grep -vE "^($1)" <<<"$names" >&2
}

stands_alone() {
    readelf --dynamic sdk/lib/libunheap_malloc.so >dynamic &&
        grep -q 'SONAME.*libunheap_malloc.so' dynamic && grep -q INITFIRST dynamic && ! grep -q 'libstdc++' dynamic
}

names_no_folder() {
    ! grep -rlF -e "$root/" -e "${CARGO_HOME:-$HOME/.cargo}/" -e "$PWD/written" sdk >&2
}

tidy() {
    clang-tidy --quiet --config-file "$root/.clang-tidy" "$@" -Isdk/include -DUNHEAP_ENABLE >&2 2>/dev/null
}

declare -r malloc_family='unheap_|_Z[nd]|(__libc_)?[a-z_]*(alloc|free|memalign|mallinfo|mallopt)'
judge "gcc, with CMake" passes_with_cmake gcc gcc g++ -O2
judge "clang and C++20, with CMake" passes_with_cmake clang clang clang++ -O1 -DCMAKE_CXX_STANDARD=20
judge "ASan and UBSan" passes_with_cmake sanitized gcc g++ '-fsanitize=address,undefined -fno-sanitize-recover=all' -DSANITIZED=ON
judge "the arenas, with pkg-config" passes_with_pkg_config types.c unheap-arenas
judge "the shared malloc, with pkg-config" passes_with_pkg_config replaced.c unheap-malloc
judge "the static malloc, with pkg-config" passes_with_pkg_config replaced.c unheap-malloc-static
judge "both archives, beside another Rust library" links_beside_other_rust
judge "the arenas export only their own names" exports_only unheap_ sdk/lib/libunheap_arenas.a
judge "so does the static malloc" exports_only "$malloc_family" sdk/lib/libunheap_malloc.a
judge "so does the shared malloc" exports_only "$malloc_family" sdk/lib/libunheap_malloc.so --dynamic
judge "it has a soname, starts first, and needs no C++ library" stands_alone
judge "no file names a folder of this machine" names_no_folder
judge "clang-tidy, as C++" tidy project/headers.cpp -- -std=c++17
judge "clang-tidy, on the capture" tidy "$root/ci/fixtures/capture/forms.cpp" -- -std=c++17 -DUNHEAP_CAPTURE_STACKS=8
judge "clang-tidy, as C" tidy project/hooks.cpp "$root"/allocators/c/src/*.c -- -x c
conclude
