//! CSV that is safe to open in a spreadsheet.

use serde_json::Value;

use super::printable;

/// Rows of figures and text. A null is an empty cell.
pub struct Sheet {
    /// The columns' names.
    pub header: Vec<String>,
    /// Each as long as the header.
    pub rows: Vec<Vec<Value>>,
}

/// The rows of all the sheets, under the header of the first.
pub fn csv(sheets: &[Sheet]) -> String {
    let header = sheets.first().map(|sheet| sheet.header.clone());
    let rows =
        sheets.iter().flat_map(|sheet| &sheet.rows).map(|row| row.iter().map(cell).collect());
    let mut bytes = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut bytes);
    let written = header.into_iter().chain(rows).try_for_each(|row| writer.write_record(row));
    written.expect("the rows have one length");
    drop(writer);
    String::from_utf8_lossy(&bytes).into_owned()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // In many countries a spreadsheet begins a new cell at a semicolon.
        Value::String(text) => printable(text).split_inclusive(';').map(never_a_formula).collect(),
        other => other.to_string(),
    }
}

fn never_a_formula(text: &str) -> String {
    let is_formula = text.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
