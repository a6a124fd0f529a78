//! Results as JSON, and reading them back. Sizes are bytes, times are nanoseconds, and a figure that
//! was not measured is null.

use std::path::Path;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use unheap_replay::available_memory;
use unheap_report::units::bytes;

use crate::shared::command::Command;
use crate::shared::error::Error;
use crate::shared::report::Report;
use crate::shared::text;

/// The version of the JSON's layout.
const SCHEMA: u64 = 1;

#[derive(Serialize)]
struct Saved<T> {
    schema: u64,
    kind: &'static str,
    unheap_version: &'static str,
    #[serde(flatten)]
    result: T,
}

/// `Serialize`, in a form that a trait object can have.
pub trait ToJson {
    fn to_json(&self, kind: &'static str) -> String;
}

impl<R: Serialize> ToJson for R {
    fn to_json(&self, kind: &'static str) -> String {
        let unheap_version = env!("CARGO_PKG_VERSION");
        let saved = Saved { schema: SCHEMA, kind, unheap_version, result: self };
        serde_json::to_string_pretty(&saved).expect("results have only string keys") + "\n"
    }
}

/// The keys that say how to read the rest.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Header {
    schema: Option<Value>,
    kind: Option<Value>,
    results: Option<IgnoredAny>,
}

/// Reads what any command saved with `--json`.
pub fn read_result(path: &Path) -> Result<Box<dyn Report>, Error> {
    // Parsing takes several times a file's length, so one of a quarter of the memory cannot fit.
    let json = text::read(path, (free_bytes() / 4) >> 20)?;
    parse_result(&json).map_err(|reason| Error::unsuitable(path.display(), reason))
}

/// The same from text. It fails with the cause and the remedy.
pub fn parse_result(json: &str) -> Result<Box<dyn Report>, String> {
    const REMEDY: &str = "give a file that unheap saved with --json";
    let free = free_bytes();
    if parsed_bytes(json) > free {
        return Err(format!(
            "it has too many values for the {} of memory that is free; {REMEDY}",
            bytes(free)
        ));
    }
    let Header { schema, kind, results } =
        serde_json::from_str(json).map_err(|error| match error.is_data() {
            true => format!("it is no result: {error}; {REMEDY}"),
            false => format!("it is not JSON: {error}; {REMEDY}"),
        })?;
    match schema.as_ref().map(Value::as_u64) {
        None => return Err(format!("it has no schema; {REMEDY}")),
        Some(None) => return Err(format!("its schema is not written as a whole number; {REMEDY}")),
        Some(Some(newer)) if newer > SCHEMA => {
            return Err(format!("it has schema {newer}, from a newer release; upgrade unheap"));
        }
        Some(Some(_)) => {}
    }
    let command = match (&kind, results) {
        (Some(kind), _) => kind.as_str().and_then(Command::named),
        // A script that writes a baseline need not say that it is a comparison.
        (None, Some(_)) => Command::named("compare"),
        (None, None) => return Err(format!("it has no results; {REMEDY}")),
    };
    let command = command
        .ok_or(format!("it is of an unknown kind, {}; {REMEDY}", kind.unwrap_or_default()))?;
    (command.parse_result)(json)
        .map_err(|error| format!("it is no whole result: {error}; {REMEDY}"))
}

fn free_bytes() -> u64 {
    available_memory().unwrap_or(1 << 40)
}

/// About the most memory that parsing takes, which for empty objects is hundreds of times the text.
fn parsed_bytes(json: &str) -> u64 {
    let cost = |byte| match byte {
        b'{' => 1500,
        b'[' | b',' => 64,
        _ => 2,
    };
    json.bytes().map(cost).sum()
}
