#!/usr/bin/env bash
# Checks recordings of real games against counts that other tools gave on Debian 12, and that no
# game is partial. FOLDER may also have godot-server.sh, godot-gl.sh and vkcube.sh.
# Prints the share of each one's memory that its trace explains.
# Usage: ci/counts.sh FOLDER, as described in games.sh.
# shellcheck source=ci/games.sh
source "$(dirname "$0")/games.sh"

# Usage: expect GAME KEY CONDITION
expect() {
    local value
    value=$(unheap stat "$1.uht" --json - | jq ".$2")
    judge "$1: $2 is $value" jq --null-input --exit-status "$value | $3"
}

record doom
expect doom allocations '. / 5674 - 1 | fabs < 0.01'
expect doom frames '. == 1456'
record freeciv
# heaptrack loads libstdc++, which takes 72,704 bytes as it starts. The game also keeps two copies of
# the path of its home, whose length varies.
expect freeciv peak_live_bytes '[. - 27532912, . - 27532912 + 72704] | any(fabs < 100)'
record minetest
expect minetest threads '. == 7'

install_packages godot3 godot3-server mesa-vulkan-drivers libgl1-mesa-dri vulkan-tools xvfb
for game in doom freeciv minetest openttd godot-server godot-gl vkcube; do
    [[ -e $games/$game.sh ]] || continue
    [[ -e $game.uht ]] || record "$game"
    expect "$game" is_partial not
    unheap stat "$game.uht" --json - | jq --raw-output --arg game "$game" '
        .process_memory | .total_bytes as $all
        | [.heap_bytes, .static_bytes, .driver_and_jit_bytes, .unexplained_bytes]
        | [$game, ($all / 1048576 | round)] + map(. * 100 / $all | round | "\(.)%") | join(" | ")'
done
conclude
