//! What the harness costs, as ratios to baselines that are taken in the same rounds.
//!
//! Usage: `cargo bench --bench speed -- [-b BACKEND]... TRACE...`, with absolute paths. A back end
//! must be a `malloc`: `system`, which is the default, or `preload:LIB`.

mod bare;
mod baton;

use std::time::{Duration, Instant};

use unheap_backends::Spec;
use unheap_replay::{Interrupted, Replayer, Script, Settings};
use unheap_trace::Trace;

const ROUNDS: usize = 11;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let (mut traces, mut specs) = (Vec::new(), Vec::<Spec>::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            bare::FLAG => return bare::run_in_child(),
            "-b" => specs.push(arguments.next().ok_or("-b needs a back end")?.parse()?),
            "--bench" => {}
            _ => traces.push(argument),
        }
    }
    if traces.is_empty() {
        traces.push(concat!(env!("CARGO_MANIFEST_DIR"), "/../../corpora/freeciv.uht").into());
    }
    if specs.is_empty() {
        specs.push("system".parse()?);
    }
    let timeout = Duration::from_secs(60);
    let settings = Settings { huge_pages: true, timeout, pace: false, memory_cap: None };
    let replayer = Replayer::new(settings, |_| {})?;
    traces.iter().try_for_each(|trace| race(&replayer, trace, &specs))
}

fn race(replayer: &Replayer, name: &str, specs: &[Spec]) -> Result<()> {
    let script = Script::new(&mut Trace::named(name)?, None)?;
    let calls = script.measured().calls as f64;
    let (array, turns) = (bare::Array::of(script.open()?)?, baton::Turns::of(script.open()?)?);
    println!("{name}: {calls} calls, {} hand-overs", turns.hand_overs());
    for spec in specs {
        let replay = replayer.prepare(&script, spec).map_err(described)?;
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let bare = array.loop_ns(spec)?;
            let (per_call, whole) = timed(|| replay.time(false));
            let ((), baton) = timed(|| turns.pass_baton());
            let (completed, exact) = timed(|| replay.complete());
            completed.map_err(described)?;
            rounds.push([bare, per_call.map_err(described)? * calls, whole, baton, exact]);
        }
        let median = |figure: &dyn Fn([f64; 5]) -> f64| {
            let mut values: Vec<_> = rounds.iter().copied().map(figure).collect();
            values.sort_by(f64::total_cmp);
            values[ROUNDS / 2]
        };
        println!(
            "  {spec}: the bare loop takes {:.1} ns a call; the time pass reports {:.2}x that, \
             and its whole run takes {:.2}x",
            median(&|[bare, ..]| bare / calls),
            median(&|[bare, reported, ..]| reported / bare),
            median(&|[bare, _, whole, ..]| whole / bare),
        );
        if turns.hand_overs() > 1000 {
            println!(
                "    a bare hand-over takes {:.1} us; a whole run takes {:.2}x all of them in exact \
                 order, and {:.2}x in the time pass",
                median(&|[.., baton, _]| baton / turns.hand_overs() as f64 / 1e3),
                median(&|[.., baton, exact]| exact / baton),
                median(&|[_, _, whole, baton, _]| whole / baton),
            );
        }
    }
    Ok(())
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_nanos() as f64)
}

fn described(interrupted: Interrupted) -> String {
    format!("{interrupted:?}")
}
