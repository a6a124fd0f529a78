//! Figures as people read them.

use serde::{Deserialize, Serialize};

const SIZES: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
const TIMES: [&str; 4] = ["ns", "µs", "ms", "s"];
const LONG_TIMES: [(f64, &str); 3] = [(86_400e9, "days"), (3600e9, "h"), (60e9, "min")];

/// What a figure counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Unit {
    Count,
    Bytes,
    Nanoseconds,
}

impl Unit {
    /// A figure in this unit.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Count if value < 100.0 && value.fract() != 0.0 => three_digits(value),
            Self::Count => count(value.round() as u64),
            Self::Bytes => bytes(value.round() as u64),
            Self::Nanoseconds if value < 100.0 => format!("{} ns", three_digits(value)),
            Self::Nanoseconds => duration(value.round() as u64),
        }
    }
}

/// `1,234,567`.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1 thread` or `4 threads`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `48 B` or `26.3 MiB`.
pub fn bytes(bytes: u64) -> String {
    scaled(bytes, 1024.0, &SIZES)
}

/// As [`bytes`], but rounded up, so that what is shown is enough.
pub fn capacity(needed: u64) -> String {
    let unit = 1_u64 << (needed.max(1).ilog(1024).min(4) * 10);
    let step = unit as f64 / [100.0, 10.0, 1.0][(needed / unit).max(1).ilog10().min(2) as usize];
    bytes(((needed as f64 / step).ceil() * step).round() as u64)
}

/// `40 ns` or `16.4 ms`.
pub fn duration(ns: u64) -> String {
    scaled(ns, 1000.0, &TIMES)
}

/// A long time, as `40.0 s`, `2.50 min`, `8.00 h` or `12.0 days`.
pub fn span(ns: f64) -> String {
    match LONG_TIMES.into_iter().find(|&(unit, _)| ns >= 2.0 * unit) {
        Some((unit, name)) => format!("{} {name}", three_digits(ns / unit)),
        None => duration(ns as u64),
    }
}

/// A share as `12%`, with one decimal if it is small.
pub fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share.abs() < 0.0995 && share != 0.0), share * 100.0)
}

/// How one figure stands to a smaller one: `12% more` or `3.4× as much`.
pub fn times(larger: f64, smaller: f64) -> String {
    match larger / smaller {
        ratio if ratio < 2.0 => format!("{} more", percent(ratio - 1.0)),
        ratio if ratio.is_finite() => format!("{ratio:.1}× as much"),
        _ => "more".to_owned(),
    }
}

/// `1.23`, `12.3` or `123`.
pub fn three_digits(number: f64) -> String {
    let decimals = usize::from(number < 99.95) + usize::from(number < 9.995);
    format!("{number:.decimals$}")
}

/// `a`, `a and b`, or `a, b and c`.
pub fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>, conjunction: &str) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} {conjunction} {last}", items.join(", ")) }
}

fn scaled(number: u64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (number as f64, 0);
    while value >= step - 0.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let digits = if unit == 0 { number.to_string() } else { three_digits(value) };
    format!("{digits} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_across_units() {
        assert_eq!(
            [999, 1000, 999_700, 16_400_000].map(duration),
            ["999 ns", "1.00 µs", "1.00 ms", "16.4 ms"]
        );
        assert_eq!([1023, 1024, 27_532_912].map(bytes), ["1023 B", "1.00 KiB", "26.3 MiB"]);
        assert_eq!(
            [0, 7, 96, 1025, 24_000, 32_768, 101_600, 1_048_000].map(capacity),
            ["0 B", "7 B", "96 B", "1.01 KiB", "23.5 KiB", "32.0 KiB", "99.3 KiB", "1.00 MiB"]
        );
        assert_eq!([0, 999, 1000, 1_234_567].map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([0.0, 0.012, 0.5].map(percent), ["0%", "1.2%", "50%"]);
    }

    #[test]
    fn lists_read_as_prose() {
        assert_eq!(list(["a"], "or"), "a");
        assert_eq!(list(["a", "b"], "or"), "a or b");
        assert_eq!(list(["a", "b", "c"], "and"), "a, b and c");
    }
}
