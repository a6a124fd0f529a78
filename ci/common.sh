# shellcheck shell=bash
# Shared by the scripts in this folder.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
declare -i passed=0 failed=0

# Installs those of the named Debian packages that are missing.
install_packages() {
    local -a missing=() as_root=()
    local package
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here, so assuming that you have: ${missing[*]}" >&2
        return 0
    fi
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Puts the browser checks' tools on the PATH, and sets `tools` to their folder.
install_browser_tools() {
    install_packages chromium nodejs
    command -v npm >/dev/null || install_packages npm
    tools=$root/ci/fixtures/browser
    [[ $tools/node_modules/.package-lock.json -nt $tools/package-lock.json ]] ||
        npm ci --prefix "$tools" --ignore-scripts --no-audit --no-fund >/dev/null
    PATH=$tools/node_modules/.bin:$PATH
}

# Usage: record_holders TRACE FRAMES SPIKE_FRAME SPARKS     Records the tests' game whose blocks are known.
record_holders() {
    local -r source=$root/harness/cli/tests/cli/programs/holders.c
    cc -g -fno-builtin -shared -fPIC -DDRIVER -o libtoy_dri.so "$source"
    cc -g -fno-builtin -pthread -o holders "$source" "$PWD/libtoy_dri.so"
    unheap record --stacks --frame-symbol end_frame -o "$1" -- ./holders "${@:2}" 2>/dev/null
}

# Moves to a folder that is removed at exit.
enter_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
}

# Also builds the binary, and puts it on the PATH. A script that measures nothing may set
# `profile=dev` first, to share the tests' build.
profile=release
enter_scratch_with_unheap() {
    cargo build --quiet --profile "$profile" --locked --manifest-path "$root/Cargo.toml"
    PATH=${CARGO_TARGET_DIR:-$root/target}/${profile/dev/debug}:$PATH
    enter_scratch
}

# Usage: judge DESCRIPTION COMMAND...
judge() {
    if "${@:2}" >/dev/null; then
        passed+=1
        echo "ok      $1"
    else
        failed+=1
        echo "FAILED  $1"
    fi
}

conclude() {
    echo "$passed passed, $failed failed"
    ((failed == 0 && passed > 0))
}
