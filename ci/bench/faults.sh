#!/usr/bin/env bash
# Known faults
#
# Does `unheap check` find real bugs? It runs on released allocators with publicly reported faults,
# and nothing in `check` knows of those faults. A seed counts if `check` names the broken rule, shrinks
# the trace to 20 events or fewer, and finds the fault again in the saved trace. Then `check` runs on
# the fixed releases and on the built-in allocators, where it should find nothing.
#
# Usage: [SEEDS=2] [TIME=6s] [TIME_IF_CORRECT=2s] ci/bench/faults.sh
# shellcheck disable=SC2016 # The variables in single quotes are jq's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"
start jq libmimalloc2.0 g++

declare -ri seeds=${SEEDS:-2}
declare -r time=${TIME:-6s} time_if_correct=${TIME_IF_CORRECT:-2s}

# Usage: build CRATE VERSION [MORE_OF_THE_DEPENDENCY]     Makes CRATE-VERSION.so.
build() {
    local -r crate=$1 version=$2 more=${3:-} built=${CARGO_TARGET_DIR:-$root/target}/faults
    mkdir -p "$crate-$version"
    cat >"$crate-$version/Cargo.toml" <<MANIFEST
[package]
name = "plugin"
edition = "2024"

[lib]
path = "$bench/programs/faults/$crate.rs"
crate-type = ["cdylib"]

[dependencies]
$crate = { version = "=$version"$more }
unheap-backends.path = "$root/allocators/backends"
MANIFEST
    local -ra project=(--quiet --manifest-path "$crate-$version/Cargo.toml" --target-dir "$built")
    cargo clippy "${project[@]}" -- -D warnings -D clippy::undocumented_unsafe_blocks
    cargo build "${project[@]}" --release
    mv "$built/release/libplugin.so" "$crate-$version.so"
}

# Usage: faulty NAME BACKEND RULE
faulty() {
    local -i seed
    local trace
    for ((seed = 1; seed <= seeds; seed++)); do
        allowing_findings unheap check -b "$2" --seed $seed --time "$time" --json - |
            query '.fault = (.findings | map(select(.kind == $rule)) | min_by(.events))' --arg rule "$3" >seed.json
        trace=$(query '.fault.trace // empty' seed.json)
        : >again.json
        [[ -z $trace ]] || allowing_findings unheap check "$trace" -b "$2" --json again.json >/dev/null
        query '.is_found = (any($again[].findings[]; .kind == $rule) and .fault.events <= 20)' \
            --arg rule "$3" --slurpfile again again.json seed.json
    done | rows 'def of_faults(figure; format): map(.fault | values | figure) | if . == [] then null else span(format) end;
        [$name, $rule, ([.[].findings[].kind] | unique - [$rule] | if . == [] then null else join(", ") end),
            of_faults(.events; whole), of_faults(.found_after_ns / 1e9; fixed(2)),
            "\(count(.is_found)) of \(length)", "every seed", all(.is_found)]' --slurp --arg name "$1" --arg rule "$3"
}

# Usage: correct NAME BACKEND
correct() {
    local -i seed
    for ((seed = 1; seed <= seeds; seed++)); do
        allowing_findings unheap check -b "$2" --seed $seed --time "$time_if_correct" --json -
    done | rows '[.[].findings[].kind] as $rules | [$name, (map(.results[0].events) | add | whole),
        ($rules | unique | if . == [] then "none" else join(", ") end), "none", $rules == []]' --slurp --arg name "$1"
}

for version in 0.1.0 0.1.1; do build rlsf $version; done
for version in 1.0.4 1.0.5; do build libc_alloc $version; done
for version in 0.10.3 0.10.6; do
    build linked_list_allocator $version ', default-features = false, features = ["use_spin"]'
done
build wee_alloc 0.4.5
c++ -O2 -Wall -Wextra -Werror -shared -fPIC -I "$root/allocators/backends/include" \
    "$root/allocators/backends/examples/plugin.cpp" -o example.so

paragraph "Seeds: $seeds, with $time for each."
table Allocator 'Broken rule' 'Other rules found' 'Events after shrinking:' 'First seen after, s:' Seeds: Target Met
faulty 'rlsf 0.1.0' plugin:rlsf-0.1.0.so realloc
faulty 'libc_alloc 1.0.4' plugin:libc_alloc-1.0.4.so alignment
faulty 'linked_list_allocator 0.10.3' plugin:linked_list_allocator-0.10.3.so capacity
faulty 'wee_alloc 0.4.5' plugin:wee_alloc-0.4.5.so footprint
if [[ $(dpkg-query -W -f '${Version}' libmimalloc2.0 2>/dev/null) == 2.0.9* ]]; then
    faulty "Debian's mimalloc 2.0.9" preload:libmimalloc.so.2 alignment
fi

paragraph "Seeds: $seeds, with $time_if_correct for each."
table Allocator 'Events checked:' Findings Target Met
for release in rlsf-0.1.1 libc_alloc-1.0.5 linked_list_allocator-0.10.6; do
    correct "${release/-/ }" "plugin:$release.so"
done
correct 'the example plug-in in C++' plugin:example.so
for backend in system mimalloc jemalloc arena arena:heap=16MiB tlsf; do
    correct "\`$backend\`" $backend
done
finish
