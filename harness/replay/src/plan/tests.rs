//! Checks plans against what a worker may do with them: run a step's runs in any order, or at once.

use std::collections::HashMap;
use std::fmt::Write;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::protocol::{Call, Op};

type StepRuns = Vec<(u16, Vec<PlannedOp>)>;

fn steps_of(trace: Trace, order: Order) -> Vec<StepRuns> {
    replanned_steps_of(trace, order, Window::clone)
}

fn replanned_steps_of(
    trace: Trace,
    order: Order,
    replan: impl Fn(&Window) -> Window,
) -> Vec<StepRuns> {
    let (mut steps, mut running) = (Vec::new(), vec![0]);
    let mut visit = |window: &Window| {
        let window = &replan(window);
        let ops: Vec<_> = window.ops().collect();
        assert!(ops.len() <= WINDOW && window.runs.len() <= WINDOW);
        for runs in window.runs.chunk_by(|a, b| a.step_end == b.step_end) {
            let mut step = StepRuns::new();
            for run in runs {
                assert!(running.contains(&run.lane));
                match run.work {
                    Work::Ops { start, end } => {
                        step.push((run.lane, ops[start as usize..end as usize].to_vec()));
                    }
                    Work::StartThread { lane } => running.push(lane),
                    Work::EndThread { lane } => running.retain(|&other| other != lane),
                    _ => {}
                }
            }
            steps.push(step);
        }
        Ok(ControlFlow::Continue(()))
    };
    plan(trace, &unpaced(order), &mut visit).unwrap();
    steps
}

fn unpaced(order: Order) -> PlanOptions {
    PlanOptions { order, is_paced: false, selection: Selection::of(0..u64::MAX) }
}

fn growth(planned: &PlannedOp) -> i64 {
    let size = planned.op.size as i64 * i64::from(planned.op.has_block());
    if planned.op.call.is_some_and(Call::makes_block) { size } else { -size }
}

/// Asserts that the plan is safe, and returns the least and most that its peak could be.
fn check(steps: &[StepRuns]) -> (i64, i64) {
    let mut sizes = HashMap::new();
    let mut last_event_of_lane = HashMap::new();
    let (mut live, mut least_peak, mut most_peak) = (0, 0, 0);
    for step in steps {
        let mut users = HashMap::new();
        let mut ranges = Vec::new();
        for (lane, ops) in step {
            assert_eq!(step.iter().filter(|run| run.0 == *lane).count(), 1);
            let (mut now, mut least, mut most) = (0, 0, 0);
            for planned @ PlannedOp { op, event, .. } in ops {
                assert!(last_event_of_lane.insert(*lane, *event) <= Some(*event));
                if op.has_block() {
                    assert_eq!(*users.entry(op.cell).or_insert(lane), lane, "a race for a cell");
                }
                match op.call {
                    Some(Call::Frame) => assert_eq!(step.len(), 1),
                    Some(Call::ScopeBegin | Call::ScopeEnd | Call::Tick) => {}
                    Some(Call::Free) | None => assert_eq!(sizes.remove(&op.cell), Some(op.size)),
                    Some(_) => assert_eq!(sizes.insert(op.cell, op.size), None),
                }
                now += growth(planned);
                if op.call.is_some() {
                    (least, most) = (now.min(least), now.max(most));
                }
            }
            ranges.push((now, least, most));
        }
        let all_least: i64 = ranges.iter().map(|(_, least, _)| least).sum();
        let surely = ranges.iter().map(|(_, least, most)| all_least - least + most).max();
        least_peak = least_peak.max(live + surely.unwrap_or(0));
        most_peak = most_peak.max(live + ranges.iter().map(|(.., most)| most).sum::<i64>());
        live += ranges.iter().map(|(now, ..)| now).sum::<i64>();
    }
    (least_peak, most_peak)
}

fn events(steps: &[StepRuns]) -> Vec<u64> {
    let ops = steps.iter().flatten().flat_map(|(_, ops)| ops);
    ops.filter(|planned| planned.op.event_call().is_some()).map(|planned| planned.event).collect()
}

fn csv(rows: &str) -> Trace {
    Trace::from_bytes("t", format!("thread,op,id,size,lifetime\n{rows}")).unwrap()
}

fn peak(mut trace: Trace) -> i64 {
    trace.read_to_end().unwrap();
    trace.summary().peak_live_bytes as i64
}

/// Threads that fight over a few blocks.
fn any_rows() -> impl Strategy<Value = String> {
    prop::collection::vec((0..4, 0..24usize, 1..2000, 0..40), 1..400).prop_map(|steps| {
        let (mut rows, mut live) = (String::new(), [false; 24]);
        for (thread, id, size, kind) in steps {
            let op = match kind {
                0 => "frame",
                1 => "thread_end",
                2..10 if live[id] => "realloc",
                _ => ["alloc", "free"][usize::from(live[id])],
            };
            live[id] ^= matches!(op, "alloc" | "free");
            writeln!(rows, "{thread},{op},{id},{size}").unwrap();
        }
        rows
    })
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn overlap_is_safe_and_keeps_the_peak_within_the_slack(rows in any_rows(), slack in 0..6000i64) {
        let steps = steps_of(csv(&rows), Order::Overlapping { slack: slack as u64, cores: 4 });
        let ((least, most), peak) = (check(&steps), peak(csv(&rows)));
        prop_assert!(peak - slack <= least && most <= peak + slack, "{least}..{most} for {peak}");
        prop_assert_eq!(events(&steps).len(), rows.lines().filter(|row| !row.contains("end")).count());
    }

    #[test]
    fn a_plan_in_turns_is_safe_to_run_together(rows in any_rows(), slack in 0..6000i64) {
        let order = Order::Batched { slack: slack as u64 };
        let in_turns = steps_of(csv(&rows), order);
        let at_once = replanned_steps_of(csv(&rows), order, |it| concurrently(it, 2, slack as u64));
        for steps in [&in_turns, &at_once] {
            prop_assert!(check(steps).1 <= peak(csv(&rows)) + slack);
        }
        prop_assert!(in_turns.iter().all(|it| it.len() <= 1) && at_once.iter().all(|it| it.len() <= 2));
        prop_assert_eq!(events(&in_turns).len(), events(&at_once).len());
    }

    #[test]
    fn the_other_orders_are_the_recorded_one(rows in any_rows()) {
        for order in [Order::Exact, Order::OneThread] {
            let steps = steps_of(csv(&rows), order);
            let peak = peak(csv(&rows));
            prop_assert_eq!(check(&steps), (peak, peak));
            prop_assert!(events(&steps).is_sorted() && steps.iter().all(|step| step.len() <= 1));
            prop_assert!(order == Order::Exact || steps.iter().flatten().all(|run| run.0 == 0));
        }
    }
}

#[test]
fn path_jobs_overlap_through_many_windows_and_keep_to_their_frames() {
    let trace = || Trace::workload("paths:frames=150").unwrap();
    let steps = steps_of(trace(), Order::Overlapping { slack: 50_000, cores: 8 });
    assert!(check(&steps).1 <= peak(trace()) + 50_000);
    assert!(events(&steps).len() > 3 * WINDOW);
    assert!(steps.iter().filter(|step| step.len() >= 4).count() > 100);

    let (mut latest, mut last_mark) = (0, 0);
    let ops = steps.iter().flatten().flat_map(|(_, ops)| ops);
    for planned in ops.filter(|planned| planned.op.call != Some(Call::Tick)) {
        assert!(planned.event > last_mark);
        if planned.op.call == Some(Call::Frame) {
            assert!(planned.event > latest);
            last_mark = planned.event;
        }
        latest = latest.max(planned.event);
    }
}

#[test]
fn a_scope_waits_for_another_threads_use_of_its_block() {
    let rows =
        "1,alloc,x,8\n0,scope_begin\n0,alloc,a,8,scope\n1,realloc,a,16\n1,free,a\n0,scope_end\n";
    let steps = steps_of(csv(rows), Order::Overlapping { slack: 1 << 20, cores: 2 });
    let step_of =
        |event| steps.iter().position(|step| events(std::slice::from_ref(step)).contains(&event));
    assert!(step_of(3) < step_of(4) && step_of(4) < step_of(6));
}

#[test]
fn events_keep_their_numbers_across_threads_that_only_end() {
    let rows = format!("0,alloc,a,8\n{}0,free,a\n", "1,thread_end\n".repeat(3 * WINDOW));
    assert_eq!(events(&steps_of(csv(&rows), Order::OneThread)), [1, 3 * WINDOW as u64 + 2]);
}

#[test]
fn events_keep_their_numbers_across_phase_marks() {
    let planned = events(&steps_of(csv(&"0,play\n0,frame\n".repeat(WINDOW)), Order::OneThread));
    assert!(planned.into_iter().eq((1..=WINDOW as u64).map(|frame| 2 * frame)));
}

#[test]
fn a_stored_plan_reads_back_as_it_was_made() {
    let options = PlanOptions {
        order: Order::Batched { slack: 1 << 16 },
        is_paced: true,
        selection: Selection::of(20_000..400_000),
    };
    let trace = || Trace::workload("paths").unwrap();
    let seen = |play: &dyn Fn(&mut Visit<'_>) -> Result<(), Interrupted>| {
        let mut windows = Vec::new();
        let played = play(&mut |window| {
            let ops: Vec<_> = window.ops().map(|it| (it.op, it.touched, it.event)).collect();
            windows.push((ops, window.runs.clone(), window.header));
            Ok(ControlFlow::Continue(()))
        });
        played.map(|()| windows).unwrap()
    };
    let stored = StoredPlan::of(trace(), 1, &options).unwrap().unwrap();
    let made = seen(&|visit| plan(trace(), &options, visit));
    assert!(made.len() > 2 && made == seen(&|visit| stored.read(visit)));
    assert!(StoredPlan::of(trace(), u64::MAX, &options).unwrap().is_none());
}

#[test]
fn a_thread_that_outlives_the_first_does_not_become_the_main_one() {
    let stored = crate::StoredTrace::new(&mut csv("a,frame\na,thread_end\nb,alloc,x,8\n")).unwrap();
    let mut last_lane = None;
    let played = stored.plan(Order::Exact, false).unwrap().play(&mut |window| {
        let mut calls = window.runs.iter().filter(|run| matches!(run.work, Work::Ops { .. }));
        last_lane = calls.next_back().map(|run| run.lane);
        Ok(ControlFlow::Continue(()))
    });
    assert_eq!(played.map(|()| last_lane).unwrap(), Some(1));
}

/// The windows in which two threads take turns at `burst` pairs of calls, each `gap_ns` after the last.
fn concurrent_windows(burst: usize, gap_ns: usize, frees_others: bool) -> Vec<Window> {
    let pair = |turn: usize| {
        let (thread, ns) = (turn / burst % 2, turn * gap_ns);
        match (frees_others, thread) {
            (false, _) => format!("{thread},alloc,{thread},8,{ns}\n{thread},free,{thread},,{ns}\n"),
            (true, 0) => format!("0,alloc,{turn},8,{ns}\n"),
            (true, _) => format!("1,free,{},,{ns}\n", turn - burst),
        }
    };
    let rows = format!("thread,op,id,size,time_ns\n{}", String::from_iter((0..30_000).map(pair)));
    let options = unpaced(Order::Batched { slack: 1 << 16 });
    let mut windows = Vec::new();
    let mut visit = |window: &Window| {
        windows.extend(
            (window.header.concurrency.calls > 0).then(|| concurrently(window, 2, 1 << 20)),
        );
        Ok(ControlFlow::Continue(()))
    };
    plan(Trace::from_bytes("t", rows).unwrap(), &options, &mut visit).unwrap();
    windows
}

fn share_at_once(window: &Window) -> f64 {
    let probed = window.runs.iter().filter(|run| run.is_probed);
    probed.map(|run| run.ops().len()).sum::<usize>() as f64 / window.ops().len() as f64
}

#[test]
fn threads_meet_only_if_they_did_and_with_the_games_work_between_their_calls() {
    let usual_pause = |gap_ns| {
        let window = &concurrent_windows(1, gap_ns, false)[0];
        assert!(share_at_once(window) > 0.99);
        window.pauses[20_000..20_010].iter().copied().max().unwrap()
    };
    assert_eq!([100, 500, 50_000].map(usual_pause), [0, 540, 2000]);
    assert!(concurrent_windows(500, 100, false).is_empty());
}

#[test]
fn a_producer_and_its_consumer_run_at_once() {
    assert!(share_at_once(&concurrent_windows(1, 100, true)[0]) > 0.6);
}

#[test]
fn a_pooled_block_is_told_from_one_with_a_long_lifetime() {
    use unheap_trace::{Action, Block, Lifetime, Slot};
    let pool = unheap_trace::build::TraceBuilder::default().symbols.intern("pool");
    let mut planner = Planner::new(Order::OneThread);
    planner.start_thread(0);
    let longest = Lifetime::Frames(Op::POOL.try_into().unwrap());
    for (slot, (allocator, lifetime)) in
        [(Some(pool), Lifetime::Heap), (None, longest)].into_iter().enumerate()
    {
        let mut block = Block::default();
        (block.size, block.allocator, block.lifetime) = (8, allocator, lifetime);
        planner.add(0, Action::Alloc(Slot::new(slot), block));
        planner.add(0, Action::Free(Slot::new(slot)));
    }
    let mut are_pooled = Vec::new();
    let mut visit = |window: &Window| {
        // SAFETY: each op is of a block of 8 bytes.
        are_pooled.extend(window.ops().map(|it| unsafe { it.op.request() }.is_pooled));
        Ok(ControlFlow::Continue(()))
    };
    assert!(planner.hand_over(&mut visit).unwrap().is_continue());
    assert_eq!(are_pooled, [true, true, false, false]);
}
