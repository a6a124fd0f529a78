//! Times the article's cases on the system allocator: `cargo bench --bench article [CASE]...`

#[path = "../examples/article/cases/mod.rs"]
mod cases;
mod timing;

use timing::{Medians, Runner};

fn main() {
    for mut case in cases::all().filter(|case| timing::is_wanted(&case.name)) {
        let mut runners: Vec<_> = (case.approaches.iter_mut())
            .map(|approach| |repeats: usize| _ = (approach.run)(|work| work(), repeats))
            .collect();
        let mut runners: Vec<_> = runners.iter_mut().map(|runner| runner as Runner<'_>).collect();
        let results = timing::measure(&mut runners);
        println!("{}", case.name);
        for (approach, Medians { nanoseconds, ratio_to_first }) in
            case.approaches.iter().zip(results)
        {
            println!(
                "  {:<28}{nanoseconds:>12.1} ns{:>8.2}× as fast",
                approach.name,
                1.0 / ratio_to_first
            );
        }
    }
}
