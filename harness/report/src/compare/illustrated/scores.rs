//! The figures that a choice rests on, in one table.

use super::Subject;
use crate::compare::ranking::{Measure, Ranking, worst_stall};
use crate::compare::tables::or_dash;
use crate::compare::{Row, Status};
use crate::fit::pass_or_fail;
use crate::units::{bytes, count, duration, percent, three_digits};
use crate::{Document, Table};

/// A column's name, how the verdict ranks it, and its cell.
type Column = (&'static str, Option<Measure>, fn(&Row) -> Option<String>);

const COLUMNS: [Column; 9] = [
    ("time per call", Some(Measure::Time), |row| row.ns_per_op.map(nanoseconds)),
    ("with touches", Some(Measure::TimeTouched), |row| row.ns_per_op_touched.map(nanoseconds)),
    ("peak footprint", Some(Measure::Footprint), |row| row.peak_footprint_bytes.map(bytes)),
    ("fragmentation", None, |row| row.fragmentation.map(percent)),
    ("p99.9 call", None, |row| Some(duration(row.latency_ns?.p999))),
    ("worst stall", Some(Measure::Stall), |row| worst_stall(row).map(duration)),
    ("worst frame", None, |row| Some(duration(row.frame_time.as_ref()?.worst.first()?.ns))),
    ("frames over budget", None, |row| row.frame_time.as_ref()?.over_budget.map(count)),
    ("memory budget", None, |row| row.fits.map(|fits| pass_or_fail(fits).into())),
];

pub(super) fn table(subject: &Subject<'_>, document: &mut Document) {
    let rows = || subject.entries.iter().map(|entry| entry.row);
    let is_measured = |(.., cell): &&Column| rows().any(|row| cell(row).is_some());
    let columns: Vec<_> = COLUMNS.iter().filter(is_measured).collect();
    let has_status = columns.is_empty() || rows().any(|row| row.status != Status::Ok);
    let text_columns = 1 + usize::from(has_status);
    let names = ["back end", "status"].into_iter().take(text_columns);
    let header: Vec<_> = names.chain(columns.iter().map(|(name, ..)| *name)).collect();
    let mut table = Table::new(&header, text_columns);
    for entry in subject.entries {
        let status = match entry.row.status {
            Status::Ok => "ok".to_owned(),
            failed => failed.name().to_uppercase(),
        };
        let text = [entry.name_on(&subject.trace.stat), status].into_iter().take(text_columns);
        table.row(text.chain(columns.iter().map(|(.., cell)| or_dash(cell(entry.row)))));
    }
    let mut leaders = Vec::new();
    for (column, (_, measure, _)) in (text_columns..).zip(columns) {
        let rows = measure.iter().flat_map(|&measure| leading_rows(subject, measure));
        leaders.extend(rows.map(|row| [row, column]));
    }
    let caption = "Less is better. A star marks the leaders in speed, footprint and stall, where \
                   another is behind by more than noise. Click a column's name to sort by it.";
    document.heading("Comparison", caption);
    document.scores(table, leaders);
}

/// Those that none is clearly better than, unless that is all of them.
fn leading_rows(subject: &Subject<'_>, measure: Measure) -> Vec<usize> {
    let entries = subject.entries;
    let contenders: Vec<_> = entries.iter().filter(|entry| entry.row.is_contender()).collect();
    let ranking = Ranking::by(measure, &contenders).filter(|ranking| !ranking.others.is_empty());
    let leads = |&row: &usize| ranking.as_ref().is_some_and(|it| it.leads(&entries[row]));
    (0..entries.len()).filter(leads).collect()
}

fn nanoseconds(ns: f64) -> String {
    format!("{} ns", three_digits(ns))
}
