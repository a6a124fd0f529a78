#!/usr/bin/env bash
# Runs `unheap check` on released allocators with publicly reported faults, on their fixed versions,
# and on the built-in back ends, and prints the table in docs/check.md.
#
# Usage: ci/faults.sh [SEEDS [TIME [TIME_IF_CORRECT]]]     by default 5 seeds, and 20s for each
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

declare -ri seeds=${1:-5} most_events=20
declare -r time=${2:-20s}
declare -r time_if_correct=${3:-$time}
declare -a rows=()

install_packages jq libmimalloc2.0 g++
profile=${PROFILE:-release}
enter_scratch_with_unheap

# Usage: build CRATE VERSION [MORE_OF_THE_DEPENDENCY]     Makes CRATE-VERSION.so.
build() {
    local -r crate=$1 version=$2 more=${3:-}
    mkdir -p "$crate-$version"
    cat >"$crate-$version/Cargo.toml" <<MANIFEST
[package]
name = "plugin"
edition = "2024"

[lib]
path = "$root/ci/faults/$crate.rs"
crate-type = ["cdylib"]

[dependencies]
$crate = { version = "=$version"$more }
unheap-backends.path = "$root/allocators/backends"
MANIFEST
    local -ra project=(--quiet --manifest-path "$crate-$version/Cargo.toml" --target-dir build)
    cargo clippy "${project[@]}" -- -D warnings -D clippy::undocumented_unsafe_blocks
    cargo build "${project[@]}" --release
    mv build/release/libplugin.so "$crate-$version.so"
}

# Usage: try NAME BACKEND FAULT     FAULT is the rule that it breaks, or `nothing`.
try() {
    local -r name=$1 backend=$2 fault=$3
    local -i seed
    local limit=$time
    [[ $fault != nothing ]] || limit=$time_if_correct
    for ((seed = 1; seed <= seeds; seed++)); do
        unheap check -b "$backend" --seed $seed --time "$limit" --json "seed-$seed.json" >/dev/null ||
            (($? == 1))
        if [[ $fault == nothing ]]; then
            judge "$name, seed $seed: is silent" jq -e '.findings == []' "seed-$seed.json"
            continue
        fi
        local found=".findings | map(select(.kind == \"$fault\" and .events <= $most_events)) | .[0]"
        judge "$name, seed $seed: shows the fault" jq -e "$found" "seed-$seed.json"
        judge "$name, seed $seed: shows it again in its trace" \
            repeats "$(jq -r "$found | .trace" "seed-$seed.json")" "$backend" "$fault"
    done
    rows+=("$(jq -rs --arg name "$name" --arg fault "$fault" '
        def named: first(.findings[] | select(.kind == $fault));
        def span(f): [.[] | f] | if length == 0 then "" elif min == max then "\(min)" else "\(min)–\(max)" end;
        "| \($name) | \([.[].findings[].kind] | unique | join(", ") | sub("^$"; "nothing"))"
        + " | \(map(select(.findings != [])) | length) of \(length) | \(span(named | .events))"
        + " | \(span(named | .found_after_ns / 1e7 | ceil / 100)) |"' seed-*.json)")
}

repeats() {
    { unheap check "$1" -b "$2" --json - || true; } | jq -e --arg kind "$3" 'any(.findings[]; .kind == $kind)'
}

# Usage: try_crate CRATE FAULT FAULTY_VERSION [FIXED_VERSION [MORE_OF_THE_DEPENDENCY]]
try_crate() {
    local -r crate=$1 fault=$2 faulty=$3 fixed=${4:-} more=${5:-}
    build "$crate" "$faulty" "$more"
    try "$crate $faulty" "plugin:$crate-$faulty.so" "$fault"
    [[ -n $fixed ]] || return 0
    build "$crate" "$fixed" "$more"
    try "$crate $fixed" "plugin:$crate-$fixed.so" nothing
}

try_crate rlsf realloc 0.1.0 0.1.1
try_crate libc_alloc alignment 1.0.4 1.0.5
try_crate linked_list_allocator capacity 0.10.3 0.10.6 ', default-features = false, features = ["use_spin"]'
try_crate wee_alloc footprint 0.4.5
if [[ $(dpkg-query -W -f '${Version}' libmimalloc2.0 2>/dev/null) == 2.0.9* ]]; then
    try "Debian's mimalloc 2.0.9" preload:libmimalloc.so.2 alignment
fi
c++ -O2 -Wall -Wextra -Werror -shared -fPIC -I "$root/allocators/backends/include" \
    "$root/allocators/backends/examples/plugin.cpp" -o example.so
try "the C++ example" plugin:example.so nothing
for backend in system mimalloc jemalloc arena arena:heap=16MiB tlsf; do
    try "\`$backend\`" "$backend" nothing
done

echo
echo "| Allocator | Broken rules | Seeds | Events | Seen after, s |"
echo "|---|---|--:|--:|--:|"
printf '%s\n' "${rows[@]}"
conclude
