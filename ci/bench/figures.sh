#!/usr/bin/env bash
# Runs the named benchmarks, or all of them, and writes docs/figures.md. The page keeps the sections
# of the others, and of any benchmark that breaks off. Each output is also in target/figures/NAME.md.
# Usage: ci/bench/figures.sh [NAME...]
# shellcheck disable=SC2016 # The variables in single quotes are jq's and dpkg's.
# shellcheck source=ci/bench/common.sh
source "$(dirname "$0")/common.sh"

declare -ra all=(allocators tuning live confirming top preloaded threads cpp fidelity footprints contention repeatability comparison
    overhead capture calibrate gates nightly faults pathologies hunt)
declare -r page=$root/docs/figures.md outputs=$root/target/figures
declare -a names=("$@") broken=()
((${#names[@]})) || names=("${all[@]}")
for name in "${names[@]}"; do
    if [[ ! $name =~ ^[a-z]+$ || " ${all[*]} " != *" $name "* ]]; then
        echo "There is no benchmark $name. Choose from: ${all[*]}" >&2
        exit 2
    fi
done

install_packages jq
if [[ -z ${UNHEAP-} ]]; then
    enter_scratch_with_unheap
    UNHEAP=$(command -v unheap)
fi
UNHEAP=$(realpath --canonicalize-existing "$UNHEAP")
export UNHEAP
mkdir -p "$outputs"

introduction() {
    cat <<'TEXT'
# Measured figures

`ci/bench/figures.sh` writes this page, so do not edit it by hand. Each section gives the command that
repeats it from a clone, with the defaults of its variables. See [the benchmarks](../ci/bench/README.md).

Each section was measured on one idle machine, which its last line names. Its times hold for that machine
alone, and a virtual machine's speed drifts. So compare figures only within a section, and trust a ratio
more than a time: both sides of a ratio are measured in the same run.
TEXT
    table Package Version
    dpkg-query -W -f '| ${Package} | ${source:Upstream-Version} |\n' libc6 libmimalloc2.0 libjemalloc2 \
        libtcmalloc-minimal4 libtbbmalloc2 heaptrack dsda-doom freeciv-server godot3-server minetest-server \
        openttd 2>/dev/null || true
}

machine() {
    "$UNHEAP" compare paths:frames=1 -b null --pass time --runs 1 --json - | query '.unheap_version as $version | .machine
        | "Machine: \(.cpu), \(.cores) cores, \(.memory_bytes | mib / 1024 | whole) GiB, \($system), Linux \(.kernel | split("-")[0]),"
            + " transparent huge pages `\(.transparent_huge_pages)`. unheap \($version)\(if .debug_build then ", debug build" else "" end)."' \
        --arg system "$(sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release)"
}

# Usage: section NAME     Prints what the page has under that benchmark's heading.
section() {
    [[ ! -e $page ]] ||
        awk -v heading="#$(sed -n 2p "$bench/$1.sh")" '/^## / { is_inside = $0 == heading } is_inside' "$page"
}

# Usage: write_page NAME     Puts that benchmark's output on the page.
write_page() {
    local name text
    {
        introduction
        for name in "${all[@]}"; do
            if [[ $name == "$1" ]]; then text=$(cat "$outputs/$name.md" && paragraph "$(machine)"); else text=$(section "$name"); fi
            [[ -z $text ]] || paragraph "$text"
        done
    } >"$outputs/page.part"
    mv "$outputs/page.part" "$page"
}

if [[ -e $page ]] && (($#)) && [[ $(introduction | grep '^|') != "$(sed '/^## /q' "$page" | grep '^|')" ]]; then
    echo "Warning: the sections that are kept come from other versions of these packages. Run them too." >&2
fi

for name in "${names[@]}"; do
    declare -i status=0 began=$SECONDS
    "$bench/$name.sh" >"$outputs/$name.md" || status=$?
    case $status in
    0) outcome='done' ;;
    1) outcome='missed a target' ;;
    *) outcome='broke off' broken+=("$name") ;;
    esac
    ((status > 1)) || write_page "$name"
    echo "$name: $outcome, after $((SECONDS - began)) s" >&2
done
if ((${#broken[@]})); then
    echo "The page has no new figures from: ${broken[*]}" >&2
    exit 2
fi
