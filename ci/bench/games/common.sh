# shellcheck shell=bash
# Shared by the launchers. Gives the game a network of its own, with only a loopback, and a home that
# is removed at exit. That home is the working folder, so give a wrapper absolute paths.
set -euo pipefail

if [[ -z ${GAME_HAS_OWN_NETWORK-} ]]; then
    export GAME_HAS_OWN_NETWORK=1
    ((EUID != 0)) || exec unshare --net bash "$0" "$@"
    exec unshare --net --map-current-user --keep-caps bash "$0" "$@"
fi
PATH=$PATH:/usr/games:/usr/sbin:/sbin
ip link set lo up
HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT
cd "$HOME"
unset XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME DISPLAY WAYLAND_DISPLAY
export HOME LC_ALL=C.UTF-8 SDL_VIDEODRIVER=dummy SDL_AUDIODRIVER=dummy
exec </dev/null
