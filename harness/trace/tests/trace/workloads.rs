use std::collections::HashMap;

use proptest::prelude::*;
use unheap_trace::{Action, Lifetime, Trace, workloads};

use crate::{Read, seeded};

fn generate(spec: &str) -> Read {
    Read::of(Trace::workload(spec).unwrap()).unwrap()
}

/// A seed must mean the same trace in every release. Never change these: add a workload instead.
#[test]
fn output_is_pinned() {
    let pinned = [
        ("spikes", 701_722, 1_322_591_442),
        ("churn", 652_994, 3_993_469_424),
        ("paths", 1_017_029, 2_752_680_927),
        ("levels", 723_103, 1_012_569_869),
    ];
    let found = pinned.map(|(name, ..)| {
        let (mut trace, mut csv) = (Trace::workload(name).unwrap(), Vec::new());
        trace.write_csv(&mut csv).unwrap();
        // The sums leave out the last column, `allocator`, which no workload fills.
        let csv =
            String::from_utf8(csv).unwrap().replace(",\n", "\n").replace(",allocator\n", "\n");
        (name, trace.summary().events, crc32fast::hash(csv.as_bytes()))
    });
    assert_eq!(found, pinned);
    assert_eq!(pinned.len(), workloads().len());
}

fn any_spec() -> impl Strategy<Value = (String, u64)> {
    let options = (0..4usize, 1..200u64, 1..9u64).prop_map(|(kind, many, few)| match kind {
        0 => format!("spikes:npcs={many},calm={few}"),
        1 => format!("churn:entities={many}"),
        2 => format!("paths:npcs={many},threads={few}"),
        _ => format!("levels:assets={many},play={few}"),
    });
    (options, any::<u64>(), 1..120u64).prop_map(|(options, seed, frames)| {
        (format!("{options},seed={seed},frames={frames}"), frames)
    })
}

proptest! {
    #![proptest_config(seeded(64))]

    /// Checks the rules again with a model of its own, so as not to rest on the library's.
    #[test]
    fn any_workload_is_valid((spec, frames) in any_spec()) {
        let mut live = HashMap::new();
        let mut depths = Vec::new();
        let mut frame = 0;
        for event in generate(&spec).events {
            let thread = event.thread.index();
            match event.action {
                Action::ThreadStart => depths.push(0),
                Action::Alloc(slot, block) => {
                    prop_assert!(block.size > 0 && block.tag.is_some() && block.site.is_some());
                    let (scope, last_frame) = match block.lifetime {
                        Lifetime::Scope => (Some((thread, depths[thread])), None),
                        Lifetime::Frames(frames) => (None, Some(frame + u64::from(frames.get()) - 1)),
                        _ => (None, None),
                    };
                    prop_assert_ne!(scope, Some((thread, 0)));
                    prop_assert!(live.insert(slot, (scope, last_frame)).is_none());
                }
                Action::Realloc(slot, _) => prop_assert!(live.contains_key(&slot)),
                Action::Free(slot) => prop_assert!(live.remove(&slot).is_some()),
                Action::ScopeBegin => depths[thread] += 1,
                Action::ScopeEnd => {
                    prop_assert!(live.values().all(|due| due.0 != Some((thread, depths[thread]))));
                    depths[thread] -= 1;
                }
                Action::Frame => {
                    prop_assert!(live.values().all(|due| due.1 != Some(frame)));
                    prop_assert!(depths.iter().all(|&depth| depth == 0));
                    frame += 1;
                }
                other => prop_assert!(false, "{other:?}"),
            }
        }
        prop_assert_eq!(frame, frames);
    }
}

#[test]
fn the_seed_picks_the_trace_and_frames_only_its_length() {
    for workload in workloads() {
        let events = |options| generate(&format!("{}:{options}", workload.name)).events;
        assert!(events("frames=6").starts_with(&events("frames=3")));
        assert!(events("frames=3,seed=2") != events("frames=3"));
    }
}

#[test]
fn spikes_has_calm_frames_and_bursts() {
    let events = generate("spikes:frames=200").events;
    let frames = events.split(|event| event.action == Action::Frame).skip(1);
    let mut lengths: Vec<_> = frames.map(<[_]>::len).collect();
    lengths.sort_unstable();
    assert!(lengths[lengths.len() - 1] > 20 * lengths[lengths.len() / 2]);
}

#[test]
fn the_main_thread_frees_paths_in_a_later_frame() {
    let (mut made, mut frame, mut handed_back) = (HashMap::new(), 0, 0);
    for event in generate("paths:frames=50,threads=3").events {
        match event.action {
            Action::Frame => frame += 1,
            Action::Alloc(slot, _) => drop(made.insert(slot, (event.thread.index(), frame))),
            Action::Free(slot) if event.thread.index() == 0 && made[&slot].0 != 0 => {
                assert!(frame > made[&slot].1);
                handed_back += 1;
            }
            _ => {}
        }
    }
    assert!(handed_back > 300);
}

#[test]
fn levels_leave_few_survivors_and_churn_stays_level() {
    let (_, peak, end) = generate("levels:frames=150").totals();
    assert!(0 < end && end < peak / 100);
    let [early, late] =
        [3000, 6000].map(|n| generate(&format!("churn:entities=2000,frames={n}")).totals().2);
    assert!(late < early + early / 10);
}

#[test]
fn bad_options_are_named() {
    let unknown =
        "no such file or workload; check the path, or use one of spikes, churn, paths, levels";
    let refused = [
        ("churn:npcs=3", "there is no option \"npcs\"; use seed, frames, entities"),
        ("paths:threads=0", "threads cannot be \"0\"; use a number from 1 to 256"),
        ("spikes:seed=1,seed=2", "seed is set twice; keep one"),
        ("storm", unknown),
    ];
    for (spec, cause) in refused {
        assert_eq!(Trace::named(spec).unwrap_err().to_string(), format!("{spec}: {cause}"));
    }
}
