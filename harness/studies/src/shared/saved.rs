//! Results as JSON, and reading them back. Sizes are bytes, times are nanoseconds, and a figure that
//! was not measured is null.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::shared::command::Command;
use crate::shared::error::Error;
use crate::shared::report::Report;
use crate::shared::text;

/// The version of the JSON's layout.
const SCHEMA: u64 = 1;
const MOST_FILE_MIB: u64 = 64;
const MOST_PARSED_BYTES: usize = 1 << 30;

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

/// Reads what any command saved with `--json`.
pub fn read_result(path: &Path) -> Result<Box<dyn Report>, Error> {
    let json = text::read(path, MOST_FILE_MIB)?;
    parse_result(&json).map_err(|reason| Error::unsuitable(path.display(), reason))
}

/// The same from text. It fails with the cause and the remedy.
pub fn parse_result(json: &str) -> Result<Box<dyn Report>, String> {
    const REMEDY: &str = "give a file that unheap saved with --json";
    if parsed_bytes(json) > MOST_PARSED_BYTES {
        return Err(format!("it has too many values to hold in 1 GiB; {REMEDY}"));
    }
    let value: Value =
        serde_json::from_str(json).map_err(|error| format!("it is not JSON: {error}; {REMEDY}"))?;
    match value.get("schema").map(Value::as_u64) {
        None => return Err(format!("it has no schema; {REMEDY}")),
        Some(None) => return Err(format!("its schema is not written as a whole number; {REMEDY}")),
        Some(Some(newer)) if newer > SCHEMA => {
            return Err(format!("it has schema {newer}, from a newer release; upgrade unheap"));
        }
        Some(Some(_)) => {}
    }
    let command = match (value.get("kind"), value.get("results")) {
        (Some(kind), _) => kind.as_str().and_then(Command::named),
        // A script that writes a baseline need not say that it is a comparison.
        (None, Some(_)) => Command::named("compare"),
        (None, None) => return Err(format!("it has no results; {REMEDY}")),
    };
    let command =
        command.ok_or(format!("it is of an unknown kind, {}; {REMEDY}", value["kind"]))?;
    (command.parse_result)(value)
        .map_err(|error| format!("it is no whole result: {error}; {REMEDY}"))
}

/// About the most memory that parsing takes, which for tiny objects is a hundred times the text.
fn parsed_bytes(json: &str) -> usize {
    let cost = |byte| match byte {
        b'{' => 1000,
        b'[' | b',' => 200,
        _ => 2,
    };
    json.bytes().map(cost).sum()
}
