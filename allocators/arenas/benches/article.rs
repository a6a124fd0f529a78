//! Times the article's cases on the system allocator: `cargo bench --bench article [CASE]...`

#[path = "../examples/article/cases/mod.rs"]
mod cases;
mod race;

use race::Runner;

fn main() {
    for mut case in cases::all().filter(|case| race::is_wanted(&case.name)) {
        let mut runners: Vec<_> = (case.rungs.iter_mut())
            .map(|rung| |repeats: usize| _ = (rung.run)(|work| work(), repeats))
            .collect();
        let mut runners: Vec<_> = runners.iter_mut().map(|runner| runner as Runner<'_>).collect();
        let results = race::race(&mut runners);
        println!("{}", case.name);
        for (rung, (nanoseconds, ratio)) in case.rungs.iter().zip(results) {
            println!("  {:<28}{nanoseconds:>12.1} ns{:>8.2}× as fast", rung.name, 1.0 / ratio);
        }
    }
}
