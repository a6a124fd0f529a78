#!/usr/bin/env bash
# OpenTTD runs the map of its title screen with no display. If its link graph thread is late, as on a
# busy machine, the game pauses itself and the remaining ticks are idle. With CHECKSUMS, it saves at the
# end, and appends the save's checksum to that file. Runs that did the same work have the same one.
# Usage: [TICKS=2000] [CHECKSUMS=FILE] ci/bench/games/openttd.sh [WRAPPER...]
# shellcheck source=ci/bench/games/common.sh
source "$(dirname "$0")/common.sh"

cat >openttd.cfg <<SETTINGS
[misc]
savegame_format = none
language = english.lng
[gui]
autosave = off
autosave_on_exit = $([[ -n ${CHECKSUMS-} ]] && echo true || echo false)
threaded_saves = false
SETTINGS
cp /usr/share/games/openttd/baseset/opntitle.dat title.sav
"$@" "$(command -v openttd)" -x -c "$HOME/openttd.cfg" -v "null:ticks=${TICKS:-2000}" -s null -m null \
    -G 42 -g title.sav
[[ -z ${CHECKSUMS-} ]] || find . -name exit.sav -exec cksum {} + | cut -d ' ' -f 1 >>"$CHECKSUMS"
