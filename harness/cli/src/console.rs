//! Standard error: progress, warnings and errors.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use anstyle::AnsiColor;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use unheap_report::printable;
use unheap_studies::Progress;

/// Work that ends sooner shows no bar.
const QUIET_START: Duration = Duration::from_millis(300);
const BAR_LENGTH: u64 = 1000;

/// A progress bar, which is drawn only on a terminal, and cleared when dropped.
struct Console {
    bar: ProgressBar,
    is_shown: AtomicBool,
    /// The current step's index, and the count of steps.
    step: [AtomicUsize; 2],
}

pub(crate) fn progress() -> Arc<dyn Progress> {
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {elapsed:>3}  {wide_msg}");
    let bar = ProgressBar::with_draw_target(Some(BAR_LENGTH), ProgressDrawTarget::hidden())
        .with_style(style.expect("the template is a constant"))
        .with_finish(ProgressFinish::AndClear);
    Arc::new(Console { bar, is_shown: AtomicBool::new(false), step: [0, 1].map(AtomicUsize::new) })
}

impl Progress for Console {
    fn step(&self, stage: &str, index: usize, count: usize) {
        if index == 0 {
            self.bar.set_position(0);
        }
        self.step[0].store(index, Relaxed);
        self.step[1].store(count, Relaxed);
        self.bar.set_message(printable(stage));
        self.within_step(0.0);
    }

    fn within_step(&self, share: f64) {
        if self.bar.elapsed() > QUIET_START && !self.is_shown.swap(true, Relaxed) {
            self.bar.set_draw_target(ProgressDrawTarget::stderr_with_hz(5));
        }
        let [index, count] = self.step.each_ref().map(|number| number.load(Relaxed));
        let position = (index as f64 + share) / count as f64 * BAR_LENGTH as f64;
        // A step may be several runs, and the bar should not go back for each.
        self.bar.set_position(self.bar.position().max(position as u64));
    }

    fn warn(&self, warning: &str) {
        self.bar.suspend(|| warn(warning));
    }
}

pub(crate) fn note(message: &str) {
    say("unheap", AnsiColor::Green, message);
}

pub(crate) fn warn(message: &str) {
    say("warning", AnsiColor::Yellow, message);
}

pub(crate) fn error(message: &str) {
    say("error", AnsiColor::Red, message);
}

fn say(label: &str, colour: AnsiColor, message: &str) {
    let style = colour.on_default().bold();
    // With standard error gone, there is nowhere left to complain.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", printable(message));
}
