//! Standard error: progress, warnings and errors.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anstyle::AnsiColor;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use unheap_report::printable;
use unheap_studies::Progress;

/// Work that ends sooner shows no bar.
const QUIET_START: Duration = Duration::from_millis(300);
const BAR_LENGTH: u64 = 1000;
/// With no terminal, a line is printed this often.
const LINE_EVERY: Duration = Duration::from_secs(20);
/// A stage must have run for this long, before its pace says how long it will take.
const LEAST_FOR_ESTIMATE: Duration = Duration::from_secs(1);

/// A progress bar, which is drawn only on a terminal, and cleared when dropped.
struct Console {
    bar: ProgressBar,
    is_terminal: bool,
    state: Mutex<State>,
}

struct State {
    stage: String,
    stage_began: Instant,
    index: usize,
    count: usize,
    /// From 0 to 1. A step may be several runs, and this does not go back for each.
    done: f64,
    last_line: Instant,
}

pub(crate) fn progress() -> Arc<dyn Progress> {
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {elapsed:>3}  {wide_msg}");
    let bar = ProgressBar::with_draw_target(Some(BAR_LENGTH), ProgressDrawTarget::hidden())
        .with_style(style.expect("the template is a constant"))
        .with_finish(ProgressFinish::AndClear);
    let now = Instant::now();
    let state = State {
        stage: String::new(),
        stage_began: now,
        index: 0,
        count: 1,
        done: 0.0,
        last_line: now,
    };
    let is_terminal = std::io::stderr().is_terminal();
    Arc::new(Console { bar, is_terminal, state: Mutex::new(state) })
}

/// As in `time pass on game.uht, about 2m 5s left`.
fn with_time_left(stage: &str, elapsed: Duration, done: f64) -> String {
    if elapsed < LEAST_FOR_ESTIMATE || done < 0.01 {
        return stage.to_owned();
    }
    let left = Duration::from_secs((elapsed.as_secs_f64() * (1.0 - done) / done).ceil() as u64);
    format!("{stage}, about {} left", humantime::format_duration(left))
}

impl Progress for Console {
    fn step(&self, stage: &str, index: usize, count: usize) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if index == 0 || state.stage != stage {
            (state.stage, state.stage_began, state.done) = (stage.to_owned(), Instant::now(), 0.0);
        }
        (state.index, state.count) = (index, count);
        state.done = state.done.min(index as f64 / count as f64);
        drop(state);
        self.within_step(0.0);
    }

    fn within_step(&self, share: f64) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.done = state.done.max((state.index as f64 + share) / state.count as f64).min(1.0);
        let message =
            |state: &State| with_time_left(&state.stage, state.stage_began.elapsed(), state.done);
        if self.is_terminal && self.bar.elapsed() > QUIET_START {
            if self.bar.is_hidden() {
                self.bar.set_draw_target(ProgressDrawTarget::stderr_with_hz(5));
            }
            self.bar.set_message(printable(&message(&state)));
            self.bar.set_position((state.done * BAR_LENGTH as f64) as u64);
        } else if !self.is_terminal && state.last_line.elapsed() > LINE_EVERY {
            state.last_line = Instant::now();
            note(&format!("{:.0}% of {}", 100.0 * state.done, message(&state)));
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_the_pace_so_far() {
        let after = |seconds, done| with_time_left("pass", Duration::from_secs(seconds), done);
        assert_eq!(
            [after(30, 0.25), after(0, 0.5), after(9, 0.0)],
            ["pass, about 1m 30s left", "pass", "pass"]
        );
    }
}
