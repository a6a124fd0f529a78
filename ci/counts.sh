#!/usr/bin/env bash
# Checks recordings of real games against counts that other tools gave on Debian 12.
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
conclude
