# shellcheck shell=bash
# Shared by the scripts that run real games. Each takes a FOLDER with doom.sh, freeciv.sh,
# minetest.sh and openttd.sh, which run their game headless to its end, behind any wrapper command
# that they are given, and perhaps as another user or in a network of its own. corpora/README.md
# describes the runs. TURNS (Freeciv), RADIUS (Minetest) and TICKS (OpenTTD) set their lengths.
# shellcheck source=ci/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

games=$(realpath "${1:?usage: $0 FOLDER}")
install_packages gcc jq iproute2 freeciv-server freeciv-data openttd openttd-opengfx dsda-doom \
    freedoom minetest-server minetest-data
enter_scratch_with_unheap
chmod 777 "$scratch"
cp "$(command -v unheap)" "$scratch"

# Usage: play GAME [WRAPPER...]. A script in the scratch folder counts as a game too.
play() {
    local script=$games/$1.sh
    [[ -e $script ]] || script=$scratch/$1.sh
    sh "$script" "${@:2}" >>"$scratch/$1.log" 2>&1 || true
}

# Usage: record GAME [OPTION...]. Writes GAME.uht.
record() {
    rm -f "$1.uht"
    play "$1" "$scratch/unheap" record -o "$scratch/$1.uht" "${@:2}" --
    test -s "$1.uht"
}
