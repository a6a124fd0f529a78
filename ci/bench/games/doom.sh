#!/usr/bin/env bash
# DSDA-Doom plays the first demo of Freedoom 2, drawn in software. It sleeps for most of the time.
# Usage: ci/bench/games/doom.sh [WRAPPER...]
# shellcheck source=ci/bench/games/common.sh
source "$(dirname "$0")/common.sh"

declare -r wad=/usr/share/games/doom/freedoom2.wad
# The game wants the demo as a file, so cut that out of the WAD.
perl -e '
    open WAD, "<:raw", $ARGV[0] or die "$ARGV[0]: $!\n";
    read WAD, $header, 12;
    ($count, $directory) = unpack "x4VV", $header;
    seek WAD, $directory, 0;
    for (1 .. $count) {
        read WAD, $entry, 16;
        ($start, $size, $name) = unpack "VVZ8", $entry;
        next if $name ne "DEMO1";
        seek WAD, $start, 0;
        read WAD, $demo, $size;
        print $demo;
        exit;
    }
    die "$ARGV[0] has no demo\n"' "$wad" >demo.lmp
# The game drops its rewind buffer if a key frame is slow, so a busy machine would change the workload.
echo "dsda_auto_key_frame_timeout 0" >doom.cfg
"$@" "$(command -v dsda-doom)" -iwad "$wad" -config doom.cfg -nosound -nomusic -vidmode sw \
    -geom 320x200w -timedemo demo.lmp
