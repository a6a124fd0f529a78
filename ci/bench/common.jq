# What the benchmarks' filters share.

def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
def middle_mean: sort | (length / 4 | floor) as $quarter | .[$quarter:length - $quarter] | add / length;
def count(condition): map(select(condition)) | length;
def mib: . / 1048576;

# A number as text, with thousands separators and so many decimals.
def fixed($decimals):
    def grouped: if length > 3 then (.[:-3] | grouped) + "," + .[-3:] else . end;
    pow(10; $decimals) as $scale | (fabs * $scale | round) as $units
    | (if . < 0 and $units > 0 then "-" else "" end) + ($units / $scale | floor | tostring | grouped)
    + (if $decimals > 0 then "." + ($units % $scale + $scale | tostring[1:]) else "" end);
def whole: fixed(0);
def three_digits: fixed(if fabs >= 100 then 0 elif fabs >= 10 then 1 else 2 end);
def percent: "\(. * 100 | whole)%";

# The least and the most of an array of numbers.
def span(format): [min, max | format] | if .[0] == .[1] then .[0] else join(" to ") end;

# The usual name of a game, a trace or a preloaded library.
def title: rtrimstr(".uht") | ltrimstr("preload:") | {
    doom: "Doom", freeciv: "Freeciv", godot: "Godot", minetest: "Minetest", openttd: "OpenTTD",
    "libc.so.6": "glibc", "libmimalloc.so.2": "mimalloc", "libjemalloc.so.2": "jemalloc",
    "libtcmalloc_minimal.so.4": "tcmalloc", "libtbbmalloc_proxy.so.2": "TBB",
    "libmimalloc.so.3": "mimalloc 3", "libunheap_malloc.so": "unheap"
}[.] // .;

def row: map(if . == true then "yes" elif . == false then "**no**" else . // "-" | tostring end)
    | "| " + join(" | ") + " |";
