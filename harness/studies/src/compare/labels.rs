//! Short names for back ends, which fit a table and tell its rows apart.

use super::result::Row;
use crate::shared::result::Stat;

const MOST_CHARACTERS: usize = 32;

/// A row with its label.
#[derive(Clone)]
pub(crate) struct Labelled<'a> {
    pub(crate) label: String,
    pub(crate) row: &'a Row,
}

impl Labelled<'_> {
    /// The label for a table, which says if the replay was without the trace's threads.
    pub(crate) fn name_on(&self, stat: &Stat) -> String {
        let Self { label, row } = self;
        if row.is_serialised(stat) { format!("{label} (1 thread)") } else { label.clone() }
    }
}

pub(crate) fn label(rows: &[Row]) -> Vec<Labelled<'_>> {
    let labels = short_names(rows.iter().map(|row| &*row.backend));
    labels.into_iter().zip(rows).map(|(label, row)| Labelled { label, row }).collect()
}

pub(crate) fn short_names<'a>(backends: impl Iterator<Item = &'a str>) -> Vec<String> {
    let short = Vec::from_iter(backends.map(shorten));
    let numbered =
        |(index, name): (usize, &String)| match short.iter().filter(|it| *it == name).count() {
            1 => name.clone(),
            _ => format!("{name} ({})", index + 1),
        };
    short.iter().enumerate().map(numbered).collect()
}

fn shorten(backend: &str) -> String {
    if backend.chars().count() <= MOST_CHARACTERS {
        return backend.to_owned();
    }
    let (kind, arguments) = backend.split_once(':').unwrap_or((backend, ""));
    let first_argument = arguments.split(',').next().unwrap_or_default();
    let folder = first_argument.rfind('/').map_or(0, |slash| slash + 1);
    let name = format!("{kind}:{}", &arguments[folder..]);
    match name.chars().count() {
        0..=MOST_CHARACTERS => name,
        _ => name.chars().take(MOST_CHARACTERS - 1).chain(['…']).collect(),
    }
}
