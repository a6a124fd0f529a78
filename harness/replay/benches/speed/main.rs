//! What the harness costs, as ratios to baselines that are taken in the same rounds.
//!
//! Usage: `cargo bench --bench speed -- [-b BACKEND]... TRACE...`, with absolute paths. A back end
//! must be a `malloc`: `system`, which is the default, or `preload:LIB`. With `--loop TRACE`, it only
//! prints the bare loop's microseconds under glibc.

mod bare;
mod wakeups;

use std::path::Path;
use std::time::{Duration, Instant};

use unheap_backends::Spec;
use unheap_replay::{Interrupted, Replay, Replayer, Settings, StoredTrace};
use unheap_trace::Trace;

const ROUNDS: usize = 11;
/// With fewer, the calls outweigh them.
const MANY_HAND_OVERS: usize = 10_000;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let (mut traces, mut specs) = (Vec::new(), Vec::<Spec>::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            bare::FLAG => return bare::run_in_child(),
            "-b" => {
                let is_malloc = |name: &String| name == "system" || name.starts_with("preload:");
                let name = arguments.next().filter(is_malloc);
                specs.push(name.ok_or("-b needs `system` or `preload:LIB`")?.parse()?);
            }
            "--loop" => return print_loop(&arguments.next().ok_or("--loop needs a trace")?),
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
    traces.iter().try_for_each(|trace| benchmark(&replayer, trace, &specs))
}

fn print_loop(name: &str) -> Result<()> {
    let (array, glibc) = (bare::Array::of(Trace::named(name)?)?, "system".parse()?);
    let rounds = (0..ROUNDS).map(|_| Ok([array.loop_ns(&glibc)?])).collect::<Result<Vec<_>>>()?;
    println!("{:.0}", medians(&rounds)[0] / 1e3);
    Ok(())
}

fn benchmark(replayer: &Replayer, name: &str, specs: &[Spec]) -> Result<()> {
    let script = StoredTrace::new(&mut Trace::named(name)?)?;
    let turns = wakeups::Turns::of(script.open()?)?;
    println!("{name}: {} calls, {} hand-overs", script.measured().calls, turns.hand_overs());
    let flat = bare::on_one_thread(script.open()?)?;
    for spec in specs {
        against_the_loop(replayer, flat.path(), spec)?;
    }
    match specs.first().filter(|_| turns.hand_overs() >= MANY_HAND_OVERS) {
        Some(spec) => against_wakeups(&replayer.prepare(&script, spec).map_err(described)?, &turns),
        None => Ok(()),
    }
}

fn against_the_loop(replayer: &Replayer, file: &Path, spec: &Spec) -> Result<()> {
    let array = bare::Array::of(Trace::open(file)?)?;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (script, reading) = timed(|| StoredTrace::new(&mut Trace::open(file)?));
        let script = script?;
        let replay = replayer.prepare(&script, spec).map_err(described)?;
        let (first, planned) = timed(|| replay.time(false));
        first.map_err(described)?;
        let bare = array.loop_ns(spec)?;
        let (per_call, whole) = timed(|| replay.time(false));
        let calls = script.measured().calls as f64;
        let reported = per_call.map_err(described)? * calls;
        rounds.push([bare / calls, reported / bare, whole / bare, (reading + planned) / bare]);
    }
    let [bare, reported, whole, first] = medians(&rounds);
    println!(
        "  {spec}: the bare loop takes {bare:.1} ns a call. The time pass reports {reported:.2}x \
         that; a whole run takes {whole:.2}x, and the first, from the file, {first:.1}x"
    );
    Ok(())
}

fn against_wakeups(replay: &Replay<'_>, turns: &wakeups::Turns) -> Result<()> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let wakeups = turns.time_wakeups().as_nanos() as f64;
        let (memory_run, memory) = timed(|| replay.memory());
        let (time_run, time) = timed(|| replay.time(false));
        memory_run.and(time_run).map_err(described)?;
        rounds.push([wakeups / turns.hand_overs() as f64 / 1e3, memory / wakeups, time / wakeups]);
    }
    let [each, memory, time] = medians(&rounds);
    println!(
        "  a bare hand-over takes {each:.1} us. A whole run of the memory pass takes {memory:.2}x \
         all of them, and of the time pass {time:.2}x"
    );
    Ok(())
}

fn medians<const N: usize>(rounds: &[[f64; N]]) -> [f64; N] {
    std::array::from_fn(|figure| {
        let mut values: Vec<_> = rounds.iter().map(|round| round[figure]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    })
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_nanos() as f64)
}

fn described(interrupted: Interrupted) -> String {
    format!("{interrupted:?}")
}
