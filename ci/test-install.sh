#!/usr/bin/env bash
# Installs unheap in each way that docs/install.md gives, and uses it outside the checkout. The git
# install takes the last commit. It makes two release builds, so ci/check.sh leaves it out.
# Usage: ci/test-install.sh [FOLDER]    keeps the archive there
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages binutils gcc libc6-dev make git jq
kept=$(realpath -m "${1:-$root/target/archive}")
# Out here the checkout's .cargo/config.toml does not apply, as it will not for a user.
enter_scratch
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$scratch/target}

# Usage: records_and_compares PREFIX
records_and_compares() {
    "$1/bin/unheap" record -o "$1.uht" -- ./game &&
        "$1/bin/unheap" compare "$1.uht" --runs 1 --json - | jq --exit-status '.results
            | length == 4 and all(.status == "ok" and .peak_live_bytes >= 1000 * 4096)'
}

# Usage: tunes_and_confirms PREFIX
tunes_and_confirms() {
    "$1/bin/unheap" tune "$1.uht" --time 10s --json tuned.json &&
        "$1/bin/unheap" confirm --from tuned.json --runs 3 --json - -- ./game | jq --exit-status '.results[1].predicted'
}

has_headers() {
    cc -fsyntax-only -Iarchive/include -DUNHEAP_ENABLE -include unheap.h -include unheap_plugin.h -x c /dev/null
}

# Usage: links_the_arenas PREFIX
links_the_arenas() {
    cc -o types "$root/allocators/c/tests/toolkit/types.c" "-I$1/include" "$1/lib/libunheap_arenas.a" -pthread -ldl && ./types
}

# Usage: has_notice CRATE AUTHOR
has_notice() {
    grep -rq "$2" archive/share/doc/unheap/third-party/"$1"-*
}

is_lean_with_licences() {
    [[ -s $1/LICENSE-MIT && -s $1/LICENSE-APACHE && -s $1/README.md ]] &&
        [[ -z $(find "$1" -size +100k -o -name '*.uht' -size +4k) ]]
}

# Usage: needs_glibc_up_to VERSION FILE...
needs_glibc_up_to() {
    [[ $({ objdump -T "${@:2}" | grep -oP 'GLIBC_\K[0-9.]+' && echo "$1"; } | sort --version-sort | tail -n 1) == "$1" ]]
}

gates() {
    printf '%s\n' '[[scenario]]' 'name = "level"' 'command = ["./game"]' 'budget = "64MiB"' >unheap.toml
    git/bin/unheap gate --update && git/bin/unheap gate && [[ -s unheap-reports/report.html ]]
}

builds_no_c_allocator() {
    grep -q '"unheap-check"' user/Cargo.lock && ! grep -qE 'jemalloc|mimalloc|"clap"' user/Cargo.lock
}

cc -o game "$root/ci/fixtures/install/game.c"

cargo install --quiet --locked --root git --git "file://$root" --rev "$(git -C "$root" rev-parse HEAD)" unheap
judge "the git install records and compares" records_and_compares git
git/bin/unheap sdk git
judge "a C program links its SDK" links_the_arenas git
judge "it tunes and confirms" tunes_and_confirms git
judge "it gates" gates

archive=$("$root/ci/archive.sh" "$kept")
mkdir archive
tar --extract --strip-components 1 --directory archive --file "$archive"
judge "the archive records and compares" records_and_compares archive
judge "it runs on glibc 2.35" needs_glibc_up_to 2.35 archive/bin/unheap archive/lib/*.so
judge "its headers compile" has_headers
judge "a C program links its libraries" links_the_arenas archive
judge "it has manual pages" grep -q 'frame.-budget' archive/share/man/man1/unheap-compare.1
judge "its completions load" bash -c 'source archive/share/bash-completion/completions/unheap && complete -p unheap'
judge "it has mimalloc's notice" has_notice libmimalloc-sys Microsoft
judge "it has jemalloc's notice" has_notice tikv-jemalloc-sys 'Jason Evans'

# Cargo keeps the packages by version and folder, and would verify against an earlier run's.
cargo package --quiet --locked --manifest-path "$root/Cargo.toml" --workspace \
    --exclude unheap-fuzz-subjects --allow-dirty --target-dir packaged
cargo new --quiet --lib --vcs none user
cp "$root/ci/fixtures/install/user.rs" user/src/lib.rs
printf '%s\n' 'unheap-arenas = "*"' 'unheap-check = "*"' \
    'proptest = { version = "1", default-features = false, features = ["std"] }' '[patch.crates-io]' >>user/Cargo.toml
for crate in packaged/package/*.crate; do
    tar --extract --file "$crate"
    folder=$(basename "$crate" .crate)
    judge "$folder has its licences, and no corpora" is_lean_with_licences "$folder"
    case ${folder%-*} in unheap-arenas | unheap-backends | unheap-check | unheap-record | unheap-trace)
        echo "${folder%-*} = { path = \"../$folder\" }" >>user/Cargo.toml
        ;;
    esac
done
judge "a new project uses the packaged arenas and check" cargo test --quiet --manifest-path user/Cargo.toml
judge "it builds neither the C allocators nor the command" builds_no_c_allocator
conclude
