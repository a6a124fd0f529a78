use super::*;
use crate::compare::result::*;
use crate::shared::report::{Format, Report};
use crate::shared::result::{Phase, Play, Status, Stretch};
use crate::shared::saved::parse_result;
use crate::shared::series::Series;
use crate::shared::statistics::Spread;

const MIB: u64 = 1 << 20;

/// Nine runs around a median, as on a machine whose speed drifts by a fifth.
fn timed(ns: f64) -> (Option<f64>, Option<Spread>) {
    let runs: Vec<_> = [0.9, 1.1, 1.0, 0.95, 1.05, 0.92, 1.08, 0.97, 1.03].map(|x| x * ns).into();
    (
        Some(ns),
        Some(Spread {
            low: 0.92 * ns,
            high: 1.08 * ns,
            confidence: 0.96,
            runs,
            quiet: Some(0.95 * ns),
        }),
    )
}

/// A million calls in 1,000 frames of 16 ms, so 160 ns a call is 1% of a frame.
fn row(backend: &str, ns: f64, peak_mib: u64, stall_ns: u64) -> Row {
    let mut row = Row { backend: backend.into(), calls: 1_000_000, ..Row::default() };
    (row.ns_per_op, row.ns_per_op_spread) = timed(ns);
    (row.ns_per_op_touched, row.ns_per_op_touched_spread) = timed(ns);
    row.peak_footprint_bytes = Some(peak_mib * MIB);
    row.latency_ns = Some(Percentiles { max: stall_ns, ..Percentiles::default() });
    row.latency_touched_ns = row.latency_ns;
    row
}

fn trace() -> Stat {
    let stretch = Stretch {
        phase: Phase::Play,
        frames: Some([0, 1000]),
        events: [1, 1_001_001],
        allocations: 500_000,
        frees: 500_000,
        bytes: 1,
        duration_ns: Some(16_000_000_000),
    };
    let play = Some(Play { stretches: vec![stretch], ..Play::default() });
    Stat { allocations: 500_000, threads: 4, knows_touches: true, play, ..Stat::default() }
}

fn judge(rows: &[Row]) -> Verdict {
    verdict(&trace(), rows, &Settings::default())
}

fn pick(rows: &[Row]) -> String {
    judge(rows).recommendation.backend.unwrap()
}

fn pick_for(priority: Priority, rows: &[Row]) -> String {
    let settings = Settings { priority: Some(priority), ..Settings::default() };
    verdict(&trace(), rows, &settings).recommendation.backend.unwrap()
}

fn with_runs(backend: &str, peak_mib: u64, runs: &[f64]) -> Row {
    let (low, high) = (runs[0], runs[runs.len() - 1]);
    let mut row = row(backend, runs[runs.len() / 2], peak_mib, 0);
    row.ns_per_op_touched_spread = Some(Spread {
        low,
        high,
        confidence: 0.96,
        runs: runs.to_vec(),
        quiet: Some(runs[runs.len() / 4]),
    });
    row
}

#[test]
fn a_large_ratio_of_small_times_is_no_reason_to_change() {
    let rows = [row("a", 75.0, 100, 20_000), row("b", 45.0, 90, 900_000)];
    let expected = [
        "You have a: keep it. No change is worth making.",
        "In play, a takes 75.0 µs a frame (0.5% of the game's 16.0 ms). Its peak is 100 MiB.",
        "The runner-up, b, saves 30.0 µs a frame (0.2% of the game's 16.0 ms) and needs 10.0 MiB \
         less memory. If speed is what counts, use --for speed.",
    ];
    assert_eq!(judge(&rows).sentences, expected);
    assert!(!judge(&rows).recommendation.is_change);
    assert_eq!([Priority::Speed, Priority::Memory].map(|it| pick_for(it, &rows)), ["b", "b"]);
    assert_eq!(pick_for(Priority::Stalls, &[rows[1].clone(), rows[0].clone()]), "a");
}

#[test]
fn a_trade_off_names_one_back_end_and_what_the_other_would_gain() {
    let rows = [row("small", 900.0, 100, 0), row("fast", 100.0, 200, 0)];
    let Verdict { recommendation, sentences } = judge(&rows);
    assert_eq!(
        sentences[0],
        "Ship fast in place of small: it saves 800 µs a frame (5.0% of the game's 16.0 ms). It \
         needs 100 MiB more memory."
    );
    assert!(sentences[2].starts_with("The runner-up, small, needs 100 MiB less memory, but adds"));
    assert!(sentences[2].ends_with("use --for memory."));
    assert_eq!(recommendation.decided_by, Some(Priority::Speed));
    assert_eq!(pick_for(Priority::Memory, &rows), "small");
}

#[test]
fn the_pick_itself_must_gain_enough() {
    let rows = [row("a", 600.0, 100, 0), row("near", 450.0, 90, 0), row("far", 420.0, 100, 0)];
    assert_eq!(pick(&rows), "far");
    // Of two that both gain enough, a clearly faster one wins, and otherwise a smaller one.
    let rows = |ns| [row("a", 2000.0, 100, 0), row("fast", 100.0, 100, 0), row("small", ns, 90, 0)];
    assert_eq!([150.0, 130.0].map(|ns| pick(&rows(ns))), ["fast", "small"]);
}

#[test]
fn a_slow_spell_that_evens_out_two_rivals_does_not_change_the_pick() {
    let rivals = |runs: &[f64]| {
        [
            row("a", 2000.0, 100, 0),
            with_runs("fast", 100, runs),
            with_runs("small", 90, &[220., 230., 240., 250., 310.]),
        ]
    };
    assert_eq!(pick(&rivals(&[155., 160., 165., 170., 260.])), "fast");
    assert_eq!(pick(&rivals(&[155., 230., 235., 245., 260.])), "fast");
    assert_eq!(pick(&rivals(&[215., 230., 235., 245., 260.])), "small");
}

#[test]
fn which_rival_is_sure_to_gain_does_not_pick_between_equals() {
    let mut rows =
        [row("a", 300.0, 100, 0), row("sure", 100.0, 100, 0), row("small", 100.0, 90, 0)];
    rows[2].ns_per_op_touched_spread.as_mut().unwrap().quiet = Some(200.0);
    assert_eq!(pick(&rows), "small");
    assert_eq!(pick(&[rows[0].clone(), rows[2].clone()]), "a");
}

#[test]
fn a_stall_near_the_bar_does_not_change_the_pick() {
    let rows = |stall_ns| {
        [
            row("a", 900.0, 100, stall_ns),
            row("slow", 500.0, 100, 100_000),
            row("fast", 100.0, 100, 500_000),
        ]
    };
    assert_eq!([2_900_000, 3_300_000, 3_700_000].map(|ns| pick(&rows(ns))), ["fast"; 3]);
}

#[test]
fn a_long_stall_outranks_speed_whichever_the_game_has() {
    let rows = [row("stalls", 100.0, 100, 11_000_000), row("steady", 900.0, 100, 19_000)];
    assert!(judge(&rows).sentences[0].contains("cuts the worst stall from 11.0 ms to 19.0 µs"));
    assert_eq!(pick(&[rows[1].clone(), rows[0].clone()]), "steady");
    assert!(do_stalls_decide(&trace(), &rows, &Settings::default()));
    // It does not matter whether the page faults come in the call or in the first write.
    let mut in_touch = row("b", 100.0, 100, 19_000);
    in_touch.latency_touched_ns = rows[0].latency_ns;
    assert_eq!(pick(&[rows[0].clone(), in_touch]), "stalls");
}

#[test]
fn noise_helps_no_back_end() {
    let noisy = with_runs("noisy", 50, &[90., 95., 100., 700., 800., 900., 3e3, 4e3, 5e3]);
    assert_eq!(pick(&[row("now", 2000.0, 60, 0), noisy.clone(), row("b", 100.0, 60, 0)]), "b");
    assert_eq!(pick(&[row("now", 600.0, 50, 0), noisy]), "now");
    let slow = with_runs("now", 50, &[90., 600., 700., 800., 900., 2e3, 3e3, 4e3, 9e3]);
    assert_eq!(pick(&[slow, row("b", 100.0, 50, 0)]), "b");
}

#[test]
fn a_slow_spell_of_the_machine_is_no_reason_to_change() {
    let runs = [100., 100., 100., 100., 900., 900., 900., 900., 900.];
    assert_eq!(
        pick(&[with_runs("a", 50, &runs), with_runs("b", 50, &runs.map(|ns| ns / 2.0))]),
        "a"
    );
}

#[test]
fn more_runs_are_wanted_only_where_they_could_change_the_pick() {
    let settled = |ns, shift| {
        let mut rows = [row("a", ns, 100, 0), row("b", 100.0, 100, 0)];
        rows[0].ns_per_op_touched_spread.as_mut().unwrap().runs.rotate_left(shift);
        is_time_settled(&trace(), &rows, &Settings::default())
    };
    assert_eq!([120.0, 275.0, 2000.0].map(|ns| settled(ns, 1)), [true, false, true]);
    assert!(settled(275.0, 0), "both were slow in the same rounds");
}

#[test]
fn few_runs_rank_only_a_very_large_gap() {
    let once = |backend, ns| with_runs(backend, 100, &[ns]);
    assert_eq!(pick(&[once("a", 3000.0), once("b", 1500.0)]), "a");
    assert_eq!(pick(&[once("a", 3000.0), once("b", 300.0)]), "b");
}

#[test]
fn with_3_runs_a_small_gap_counts_only_if_every_round_shows_it() {
    let against =
        |runs| pick(&[with_runs("a", 100, &[2000., 2600., 3000.]), with_runs("b", 100, runs)]);
    assert_eq!([&[1600., 2100., 2500.], &[1600., 2100., 2900.]].map(|it| against(it)), ["b", "a"]);
}

#[test]
fn touches_pick_the_winner_unless_they_are_a_disproved_guess() {
    let mut rows = [row("a", 100.0, 100, 0), row("b", 900.0, 100, 0)];
    (rows[0].ns_per_op_touched, rows[0].ns_per_op_touched_spread) = timed(20_000.0);
    assert_eq!(pick(&rows), "b");
    let guessed = Stat { threads: 1, knows_touches: false, ..trace() };
    let sentences = verdict(&guessed, &rows, &Settings::default()).sentences;
    assert!(sentences[0].starts_with("You have a"));
    assert!(sentences.concat().contains("longer than the game ran"));
}

#[test]
fn a_raw_tail_counts_only_well_above_the_machines_own() {
    let mut rows = [row("a", 50.0, 100, 20_000), row("b", 50.0, 100, 20_000)];
    rows[0].latency_runs_ns =
        Some(vec![Percentiles { max: 5_000_000, ..Percentiles::default() }; 3]);
    let mut on = |noise| {
        rows[0].empty_call_max_runs_ns = Some(vec![noise; 3]);
        pick(&rows)
    };
    assert_eq!([on(50_000), on(2_000_000)], ["b", "a"]);
}

#[test]
fn a_winner_must_be_sound_thread_safe_and_within_budget() {
    let over = FrameTime { over_budget: Some(1), ..FrameTime::default() };
    let best = || row("best", 10.0, 10, 0);
    let flawed = [
        (Row { thread_safe: Some(false), ..best() }, "yours is not thread-safe"),
        (Row { frame_time: Some(over), ..best() }, "yours is not within the frame budget"),
        (Row { peak_touched_bytes: 90 * MIB, ..best() }, "yours gave no sound result"),
        (Row { uncounted_shared_bytes: Some(90 * MIB), ..best() }, "yours gave no sound result"),
        (Row { status: Status::Invalid, ..best() }, "yours gave no sound result"),
    ];
    for (flawed, why) in flawed {
        let rows = [flawed, row("other", 900.0, 100, 0)];
        assert_eq!(judge(&rows).sentences[0], format!("Ship other in place of best: {why}."));
        assert_eq!(pick(&[rows[1].clone(), rows[0].clone()]), "other");
    }
    assert_eq!(pick(&[Row { is_floor: true, ..best() }, row("other", 900.0, 100, 0)]), "other");
    assert_eq!(judge(&[Row { status: Status::Crashed, ..best() }]).recommendation.backend, None);
}

#[test]
fn a_star_goes_only_to_a_contender_that_is_clearly_ahead() {
    let results = vec![
        row("a", 50.0, 100, 0),
        row("b", 51.0, 140, 0),
        Row { is_floor: true, ..row("null", 1.0, 0, 0) },
    ];
    let html = Format::Html.render(&[&Comparison { results, ..Comparison::default() }]).unwrap();
    let html = String::from_utf8(html).unwrap();
    let starred = html.split(r#"<td class="leader""#).skip(1);
    let starred: Vec<_> = starred.map(|cell| cell.split(['>', '<']).nth(1).unwrap()).collect();
    assert_eq!(starred, ["100 MiB"]);
}

#[test]
fn hostile_names_stay_text_and_within_the_width() {
    let name = format!("=cmd|\x1b[2J:{}", "/界x".repeat(80));
    let results = vec![row(&name, 1e7, 1 << 20, u64::MAX), row(&name, 1.0, 1, 1)];
    let verdict = judge(&results).sentences;
    let traces = vec![TraceResult { verdict, stat: trace(), ..TraceResult::default() }];
    let comparison = Comparison { results, traces, ..Comparison::default() };
    for width in [50, 80, 100] {
        let terminal = comparison.document().terminal(width);
        assert!(!terminal.contains("\x1b[2J"));
        let fits = |line| textwrap::core::display_width(line) <= width.into();
        assert!(terminal.lines().all(fits), "{terminal}");
    }
    assert!(
        String::from_utf8(Format::Csv.render(&[&comparison]).unwrap()).unwrap().contains(",'=cmd|")
    );
    assert!(!comparison.document().markdown().contains("cmd|"));
}

#[test]
fn json_reads_back_whole() {
    let (results, traces) = (vec![row("a", 50.0, 100, 7)], vec![TraceResult::default()]);
    let comparison = Comparison { results, traces, ..Comparison::default() };
    let saved =
        parse_result(str::from_utf8(&Format::Json.render(&[&comparison]).unwrap()).unwrap())
            .unwrap();
    assert_eq!(saved.downcast(), Some(&comparison));
}

fn with_frames(backend: &str, slowest_ms: &[f64]) -> Row {
    let highest = Vec::from_iter(slowest_ms.iter().map(|ms| (ms * 1e6) as u64));
    let frames = FrameTime {
        hitches: Some(highest.iter().filter(|&&ns| ns > HITCH_NS).count() as u64),
        worst: vec![SlowFrame { frame: 0, ns: highest[0] }],
        series_ns: Some(Series {
            first: 0,
            end: highest.len() as u64,
            step: 1,
            highest,
            finer: Vec::new(),
        }),
        ..FrameTime::default()
    };
    Row { frame_time_touched: Some(frames), ..row(backend, 100.0, 100, 0) }
}

#[test]
fn a_stall_that_all_share_hides_no_other() {
    let rows = [with_frames("a", &[50.0, 11.0, 0.1]), with_frames("b", &[50.0, 0.019, 0.1])];
    assert_eq!(judge(&rows).sentences[0], "Ship b in place of a: it cuts the hitches from 2 to 1.");
    assert_eq!(
        pick(&[with_frames("a", &[50.0, 3.5, 3.4]), with_frames("b", &[50.0, 2.9, 2.8])]),
        "a"
    );
    let with_calls = |backend, ns| {
        let call = |ns| SlowCall {
            ns,
            touch_ns: 0,
            call: unheap_replay::Call::Alloc,
            size: Some(8),
            event: 1,
            frame: None,
        };
        Row { slowest_calls: Some(vec![call(50_000_000), call(ns)]), ..row(backend, 100.0, 100, 0) }
    };
    assert_eq!(pick(&[with_calls("a", 11_000_000), with_calls("b", 19_000)]), "b");
}

#[test]
fn a_slow_recording_excuses_no_stall_and_a_pause_no_slowness() {
    let mut stat = trace();
    stat.play.as_mut().unwrap().stretches[0].duration_ns = Some(250_000_000_000);
    let pick = |stat: &Stat, rows: &[Row]| {
        verdict(stat, rows, &Settings::default()).recommendation.backend.unwrap()
    };
    assert_eq!(pick(&stat, &[row("a", 100.0, 100, 11_000_000), row("b", 100.0, 100, 19_000)]), "b");
    let rows = [row("a", 900.0, 100, 0), row("b", 100.0, 100, 0)];
    assert_eq!(pick(&stat, &rows), "a");
    stat.play.as_mut().unwrap().paused_ns = 234_000_000_000;
    assert_eq!(pick(&stat, &rows), "b");
}

#[test]
fn contention_is_in_the_verdict_where_it_matters() {
    let says = |ns, lost_ns| {
        let row = Row { contention_ns_per_op: Some(lost_ns), ..row("a", ns, 100, 0) };
        judge(&[row]).sentences.into_iter().find(|it| it.contains("contention"))
    };
    let expected = "a loses 600 µs a frame (3.8% of the game's 16.0 ms) to contention between threads, which is 75% of its time.";
    assert_eq!(
        [says(800.0, 600.0), says(40.0, 30.0), says(4000.0, 300.0)],
        [Some(expected.into()), None, None]
    );
}

#[test]
fn two_runs_settle_a_verdict_only_if_more_could_not_change_it() {
    let twice = |ns: f64| [with_runs("a", 100, &[ns, ns]), with_runs("b", 100, &[20.0, 20.0])];
    let settled = |ns| is_time_settled(&trace(), &twice(ns), &Settings::default());
    assert_eq!([60.0, 170.0, 2000.0].map(settled), [true, false, true]);
}
