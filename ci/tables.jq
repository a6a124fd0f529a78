# A saved comparison of several traces, as one page of Markdown with a column for each.

def short: gsub("preload:lib(?<name>[a-z]+)[a-z_]*\\.so\\.[0-9]+"; .name);
def game: .trace | rtrimstr(".uht");
def three_digits: (if . >= 100 then 1 elif . >= 10 then 10 else 100 end) as $scale | . * $scale | round / $scale;
def mib: . / 1048576 | three_digits;
def percent: "\(. * 100 | round)%";
def row: "| " + join(" | ") + " |";
def table($head; rows): ($head | row), "|---|" + ($head[1:] | map("--:|") | add), (rows | row), "";

# The results of each back end, in the order given.
def by_backend: .results as $all | $all[] | select(.trace == $all[0].trace) | .backend as $name
    | [$all[] | select(.backend == $name)];
def by_game(cell): table(["Back end", (.traces[] | game)];
    by_backend | [(.[0].backend | short), (.[] | if .status == "ok" then "\(cell)" else .status end)]);

"# Which allocator?

`ci/tables.sh` makes this page, with one `unheap compare` of the [recorded games](../corpora/README.md),
flat out. Times are those of [play](phases.md). The winner changes with the game, so record your own.
[Method](method.md) defines each figure.

\(.machine | "Machine: \(.cpu), \(.cores) cores, Linux \(.kernel | split("-")[0]), huge pages `\(.transparent_huge_pages)`.")
Versions: \([by_backend[0].version | split("/") | last] | join("; ")).
`tlsf` is not thread-safe, so it gets all calls on one thread.
",
table(["Game", "Calls", "Threads", "Live MiB", "Touched MiB"]; .traces[]
    | [game, .allocations + .frees, .threads, (.peak_live_bytes, .peak_touched_bytes | mib) | tostring]),
"## Verdicts

Each is by [the rule](verdict.md), for a game that has `system` now.
",
(.traces[] | "- **\(game).** \(.verdict[0] | short)"),
"
## Time

Nanoseconds a call, in the calls alone / with the first touch of each page.
",
by_game("\(.ns_per_op | three_digits) / \(.ns_per_op_touched | three_digits)"),
"## Memory

Peak footprint in MiB, and its excess over the touched bytes.
",
by_game("\(.peak_footprint_bytes | mib) (\(.fragmentation | percent))"),
"## Stalls

Microseconds, at p99.99 / in the slowest call, with the machine's noise removed.
",
by_game(.latency_ns | "\(.p9999 / 1000 | three_digits) / \(.max / 1000 | three_digits)"),
"## Out of memory

The share of a hard cap that each game's own blocks fill, and then fill again once they are freed.
",
([by_game(.oom | if .outcome == "refused" then "\(.delivered | percent) / \(.recovered | percent)"
    + if .can_play_on == false then ", play stops" else "" end else .outcome // "-" end)] | .[:-1][])
