#!/usr/bin/env bash
# Compares allocators on the recorded games, and writes docs/allocators.md. Run it on an idle machine.
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

install_packages jq libtcmalloc-minimal4 libtbbmalloc2
enter_scratch_with_unheap

ln -s "$root"/corpora/*.uht .
unheap compare doom.uht freeciv.uht minetest.uht openttd.uht --json games.json \
    -b system -b mimalloc -b jemalloc -b preload:libtcmalloc_minimal.so.4 \
    -b preload:libtbbmalloc_proxy.so.2 -b arena -b tlsf >/dev/null
jq --raw-output --from-file "$root/ci/tables.jq" games.json >page.md
cp page.md "$root/docs/allocators.md"
