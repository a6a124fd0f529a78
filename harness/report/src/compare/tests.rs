use super::*;
use crate::Report;

const MIB: u64 = 1 << 20;

/// Nine runs around a median, as on a machine whose speed drifts by a fifth.
fn timed(ns: f64) -> (Option<f64>, Option<Spread>) {
    let runs: Vec<_> = [0.9, 1.1, 1.0, 0.95, 1.05, 0.92, 1.08, 0.97, 1.03].map(|x| x * ns).into();
    (Some(ns), Some(Spread { low: 0.92 * ns, high: 1.08 * ns, confidence: 0.96, runs }))
}

fn row(backend: &str, bare_ns: f64, touched_ns: f64, peak_mib: u64, stall_ns: u64) -> Row {
    let mut row = Row { backend: backend.into(), calls: 1_000_000, ..Row::default() };
    (row.ns_per_op, row.ns_per_op_spread) = timed(bare_ns);
    (row.ns_per_op_touched, row.ns_per_op_touched_spread) = timed(touched_ns);
    row.peak_footprint_bytes = Some(peak_mib * MIB);
    row.peak_footprint_runs_bytes = Some(vec![peak_mib * MIB]);
    row.latency_ns = Some(Percentiles { max: stall_ns, ..Percentiles::default() });
    row.latency_touched_ns = row.latency_ns;
    row
}

fn trace() -> Stat {
    Stat { allocations: 1_000_000, threads: 4, knows_touches: true, ..Stat::default() }
}

fn says(verdict: &[String], words: &str) -> bool {
    verdict.iter().any(|sentence| sentence.contains(words))
}

#[test]
fn small_gaps_are_no_difference() {
    let rows = [row("a", 30.0, 50.0, 100, 20_000), row("b", 31.0, 52.0, 101, 90_000)];
    assert!(
        verdict(&trace(), &rows)[0].starts_with("There is no difference in speed, peak memory")
    );
}

#[test]
fn a_gap_that_the_rounds_do_not_agree_on_is_no_difference() {
    let mut rows = [row("a", 30.0, 50.0, 100, 0), row("b", 30.0, 56.0, 100, 0)];
    assert!(verdict(&trace(), &rows)[0].starts_with("Ship a:"));
    rows[1].ns_per_op_touched_spread.as_mut().unwrap().runs[..2].fill(40.0);
    assert!(verdict(&trace(), &rows)[0].starts_with("There is no difference"));
}

#[test]
fn few_runs_rank_only_a_very_large_gap() {
    let once = |backend, ns| {
        let mut row = row(backend, ns, ns, 100, 0);
        row.ns_per_op_spread.as_mut().unwrap().runs = vec![ns];
        row.ns_per_op_touched_spread = row.ns_per_op_spread.clone();
        row
    };
    let close = verdict(&trace(), &[once("a", 30.0), once("b", 60.0)]);
    assert!(close[0].starts_with("There is no difference") && says(&close, "a may be faster"));
    assert!(verdict(&trace(), &[once("a", 30.0), once("b", 300.0)])[0].starts_with("Ship a:"));
}

#[test]
fn a_trade_off_names_both_sides() {
    let rows = [row("fast", 10.0, 20.0, 140, 0), row("small", 20.0, 30.0, 100, 0)];
    assert_eq!(
        verdict(&trace(), &rows)[0],
        "No back end wins everything, so it is a trade-off. For speed, ship fast, at the cost of \
         40.0 MiB more memory. For peak memory, ship small, at the cost of 50% more time per call."
    );
}

#[test]
fn touches_pick_the_winner_unless_they_are_a_disproved_guess() {
    let rows = [row("a", 18.0, 155.0, 100, 0), row("b", 33.0, 102.0, 100, 0)];
    let known = verdict(&trace(), &rows);
    assert!(known[0].starts_with("Ship b:") && says(&known, "first touches change the winner"));

    let (knows_touches, duration_ns) = (false, Some(100_000_000));
    let guessed = verdict(&Stat { threads: 1, knows_touches, duration_ns, ..trace() }, &rows);
    assert!(guessed[0].starts_with("Ship a:") && says(&guessed, "longer than the game ran"));
}

#[test]
fn a_raw_tail_counts_only_well_above_the_machines_own() {
    let runs = |max| vec![Percentiles { max, ..Percentiles::default() }; 3];
    let mut rows = [row("a", 30.0, 50.0, 100, 20_000), row("b", 30.0, 50.0, 100, 20_000)];
    rows[1].latency_runs_ns = Some(runs(5_000_000));
    let on = |noise| {
        let mut rows = rows.clone();
        rows[1].empty_call_max_runs_ns = Some(vec![noise; 3]);
        verdict(&trace(), &rows)
    };
    assert!(on(50_000)[0].starts_with("Ship a:") && says(&on(50_000), "b stalled for 5.00 ms"));
    assert!(on(2_000_000)[0].starts_with("There is no difference"));
}

#[test]
fn the_floor_and_the_failed_are_never_recommended() {
    let failure = Failure { pass: Some("time".into()), event: Some(7), detail: "died".into() };
    let rows = [
        Row { is_floor: true, ..row("null", 1.0, 1.0, 0, 0) },
        Row {
            backend: "b".into(),
            status: Status::Crashed,
            failure: Some(failure),
            ..Row::default()
        },
        row("c", 30.0, 50.0, 100, 0),
    ];
    let expected =
        ["Only c gave a sound result.", "b failed in the time pass, at event 7: it died."];
    assert_eq!(verdict(&trace(), &rows), expected);
}

#[test]
fn an_unranked_gap_with_touches_is_not_overruled_by_the_calls_alone() {
    let mut rows = [row("a", 10.0, 160.0, 100, 0), row("b", 90.0, 80.0, 100, 0)];
    rows.iter_mut().for_each(|row| row.ns_per_op_touched_spread.as_mut().unwrap().runs.truncate(3));
    assert!(verdict(&trace(), &rows)[0].ends_with("But b may be faster: more --runs would tell."));
    assert!(is_speed_undecided(&rows));
    assert!(!is_speed_undecided(&[row("a", 10.0, 160.0, 100, 0), row("b", 90.0, 80.0, 100, 0)]));
}

#[test]
fn a_stall_that_the_other_takes_in_its_touch_is_no_difference() {
    let mut rows = [row("a", 30.0, 50.0, 100, 40_000), row("b", 30.0, 50.0, 100, 300_000)];
    assert!(verdict(&trace(), &rows)[0].starts_with("Ship a:"));
    rows[0].latency_touched_ns.as_mut().unwrap().max = 390_000;
    assert!(verdict(&trace(), &rows)[0].starts_with("There is no difference"));
}

#[test]
fn a_winner_must_be_thread_safe_within_budget_and_fully_counted() {
    let over = FrameTime {
        p50_ns: 1,
        p99_ns: 1,
        over_budget: Some(1),
        worst: Vec::new(),
        series_ns: None,
    };
    let best = || row("best", 10.0, 10.0, 10, 0);
    let flawed = [
        (Row { thread_safe: Some(false), ..best() }, "Ship other: no other is thread-safe."),
        (
            Row { frame_time: Some(over), ..best() },
            "Ship other: no other is within the frame budget.",
        ),
        (Row { peak_touched_bytes: 90 * MIB, ..best() }, "Only other gave a sound result."),
        (
            Row { uncounted_shared_bytes: Some(90 * MIB), ..best() },
            "Only other gave a sound result.",
        ),
    ];
    for (row_of_best, expected) in flawed {
        assert_eq!(
            verdict(&trace(), &[row_of_best, row("other", 30.0, 50.0, 100, 0)])[0],
            expected
        );
    }
}

#[test]
fn a_star_goes_only_to_a_contender_that_is_clearly_ahead() {
    let results = vec![
        row("a", 30.0, 50.0, 100, 0),
        row("b", 31.0, 51.0, 140, 0),
        Row { is_floor: true, ..row("null", 1.0, 1.0, 0, 0) },
    ];
    let html = Comparison { results, ..Comparison::default() }.html();
    let starred = html.split(r#"<td class="leader""#).skip(1);
    let starred: Vec<_> = starred.map(|cell| cell.split(['>', '<']).nth(1).unwrap()).collect();
    assert_eq!(starred, ["100 MiB"]);
}

#[test]
fn hostile_names_stay_text_and_within_100_columns() {
    let name = format!("=cmd|\x1b[2J:{}", "/界x".repeat(80));
    let results = vec![row(&name, 1e6, 1e7, 1 << 20, u64::MAX), row(&name, 1.0, 1.0, 1, 1)];
    let verdict = verdict(&trace(), &results);
    let traces = vec![TraceResult { verdict, stat: trace(), profile: None }];
    let comparison = Comparison { results, traces, ..Comparison::default() };
    let terminal = comparison.document().terminal();
    assert!(!terminal.contains("\x1b[2J"));
    assert!(terminal.lines().all(|line| textwrap::core::display_width(line) <= 100), "{terminal}");
    assert!(comparison.csv().contains(",'=cmd|"));
    assert!(!comparison.document().markdown().contains("cmd|"));
}

#[test]
fn json_reads_back_whole() {
    let (results, traces) = (vec![row("a", 30.0, 50.0, 100, 7)], vec![TraceResult::default()]);
    let comparison = Comparison { results, traces, ..Comparison::default() };
    let saved = crate::AnyResult::parse(&comparison.json()).unwrap();
    assert!(matches!(saved, crate::AnyResult::Compare(saved) if *saved == comparison));
}
