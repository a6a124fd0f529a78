#!/usr/bin/env bash
# Minetest's server generates an area with a fixed seed on 2 worker threads, and shuts down.
# Usage: [RADIUS=120] ci/bench/games/minetest.sh [WRAPPER...]
# shellcheck source=ci/bench/games/common.sh
source "$(dirname "$0")/common.sh"

cat >minetest.conf <<SETTINGS
bind_address = 127.0.0.1
ipv6_server = false
enable_ipv6 = false
server_announce = false
serverlist_url =
fixed_map_seed = 42
mg_name = v7
num_emerge_threads = 2
sqlite_synchronous = 0
SETTINGS
mkdir -p world/worldmods/bench
echo 'gameid = minetest' >world/world.mt
printf '%s = sqlite3\n' backend {player,auth,mod_storage}_backend >>world/world.mt
echo 'name = bench' >world/worldmods/bench/mod.conf
cat >world/worldmods/bench/init.lua <<LUA
local r = ${RADIUS:-120}
minetest.after(0, function()
    minetest.emerge_area({x = -r, y = -32, z = -r}, {x = r, y = 47, z = r}, function(_, _, left)
        if left == 0 then minetest.request_shutdown() end
    end)
end)
LUA
# Debian's /usr/games/minetestserver is a script that uses /etc and /var/log.
"$@" /usr/lib/minetest/minetestserver --config minetest.conf --world world --logfile "" --port 30000
