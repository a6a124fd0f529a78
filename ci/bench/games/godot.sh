#!/usr/bin/env bash
# Godot 3 runs godot-project/ with no display: 60 frames of loading, then nodes that come and go, and A* paths.
# Usage: [FRAMES=600] ci/bench/games/godot.sh [WRAPPER...]
project=$(realpath "$(dirname "$0")/godot-project")
# shellcheck source=ci/bench/games/common.sh
source "$(dirname "$0")/common.sh"

cp -r "$project" project
"$@" "$(command -v godot3-server)" --path project --fixed-fps 60
