#!/usr/bin/env bash
# Freeciv's server plays a game among 6 AI players, with fixed seeds.
# Usage: [TURNS=40] ci/bench/games/freeciv.sh [WRAPPER...]
# shellcheck source=ci/bench/games/common.sh
source "$(dirname "$0")/common.sh"

cat >auto.serv <<SETTINGS
set gameseed 42
set mapseed 42
set size 2
set aifill 6
set minplayers 0
set timeout -1
set endturn ${TURNS:-40}
set autosaves ""
set compresstype PLAIN
hard
start
SETTINGS
# Freeciv refuses to run as root. The wrapper then runs as `nobody` too, and must be able to write its output.
if ((EUID == 0)); then
    chown -R nobody "$HOME"
    set -- setpriv --reuid="$(id -u nobody)" --regid="$(id -g nobody)" --clear-groups "$@"
fi
"$@" "$(command -v freeciv-server)" --bind 127.0.0.1 --port 5556 --Announce none --exit-on-end \
    --saves . --read auto.serv
