//! One line of a log, which passes through three layers that each make a copy.

use std::ffi::CString;
use std::hint::black_box;

use unheap_arenas::collections::{InlineString, InlineVec, format_into};

use super::{Approach, Scenario};

struct Parser {
    errors: InlineVec<InlineString<32>, 4>,
}

impl Parser {
    fn copy_errors(&self) -> Vec<String> {
        self.errors.iter().map(|error| error.as_str().to_owned()).collect()
    }
}

/// Stands for the system's debug output, which takes a C string.
fn output(line: &[u8]) -> u64 {
    black_box(line).iter().map(|&byte| u64::from(byte)).sum()
}

fn with_copies(parser: &Parser) -> u64 {
    fn log(severity: &str, message: String) -> u64 {
        let line = CString::new(format!("[{severity}] {message}")).unwrap_or_default();
        output(line.as_bytes_with_nul())
    }
    if parser.copy_errors().is_empty() {
        return 0;
    }
    log(black_box("error"), String::from("Invalid parameters: ") + &parser.copy_errors()[0])
}

fn with_a_buffer(parser: &Parser) -> u64 {
    fn log(severity: &str, message: std::fmt::Arguments<'_>) -> u64 {
        let mut line = [0; 256];
        let length = format_into(&mut line[..255], format_args!("[{severity}] {message}")).len();
        output(&line[..=length])
    }
    let Some(error) = parser.errors.first() else { return 0 };
    log(black_box("error"), format_args!("Invalid parameters: {error}"))
}

pub(super) fn cases() -> Vec<Scenario> {
    let approach = |name: &'static str, report: fn(&Parser) -> u64| {
        let parser = Parser { errors: "no such unit".try_into().into_iter().collect() };
        Approach::new(name, move || report(black_box(&parser)))
    };
    let approaches = [approach("strings", with_copies), approach("a fixed buffer", with_a_buffer)];
    vec![Scenario::new("log line", approaches)]
}
