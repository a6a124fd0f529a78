//! Times the article's cases on the system allocator: `cargo bench --bench article [CASE]...`

#[path = "../examples/article/cases/mod.rs"]
mod cases;
mod timing;

use timing::Runner;

fn main() {
    for mut case in cases::all().filter(|case| timing::is_wanted(&case.name)) {
        let mut runners: Vec<_> = (case.approaches.iter_mut())
            .map(|approach| |repeats: usize| _ = (approach.run)(|work| work(), repeats))
            .collect();
        let mut runners: Vec<_> = runners.iter_mut().map(|runner| runner as Runner<'_>).collect();
        let results = timing::measure(&mut runners);
        println!("{}", case.name);
        for (approach, medians) in case.approaches.iter().zip(results) {
            let (nanoseconds, speed) = (medians.nanoseconds, 1.0 / medians.ratio_to_first);
            println!("  {:<28}{nanoseconds:>12.1} ns{speed:>8.2}× as fast", approach.name);
        }
    }
}
