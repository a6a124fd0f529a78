//! The figures that a choice rests on, in one table.

use unheap_report::units::duration;
use unheap_report::{Cell, Document, Table};

use crate::compare::labels::Labelled;
use crate::compare::result::{Row, Settings};
use crate::compare::verdict::{HITCH_NS, Measure, PickRule, Ranking, small_percent};
use crate::shared::result::{Stat, Status, pass_or_fail};

struct Column {
    name: &'static str,
    /// What the name means, if that needs saying.
    meaning: Option<fn(&PickRule) -> String>,
    /// How the verdict ranks it.
    measure: Option<Measure>,
    cell: fn(&PickRule, &Row) -> Option<Cell>,
}

const COLUMNS: [Column; 10] = [
    Column {
        name: "per call",
        meaning: None,
        measure: Some(Measure::Time),
        cell: |rule, row| {
            let ns = rule.value(Measure::Time, row)? / row.calls.max(1) as f64;
            Some(Cell::per_call(ns))
        },
    },
    Column {
        name: "contention",
        meaning: Some(|_| "the part of a call's time that threads lose to one another".into()),
        measure: None,
        cell: |_, row| row.contention_ns_per_op.map(Cell::per_call),
    },
    Column {
        name: "per frame",
        meaning: None,
        measure: None,
        cell: |rule, row| Some(time(rule.game_time.per_frame(rule.value(Measure::Time, row)?)?)),
    },
    Column {
        name: "share",
        meaning: Some(|rule| match rule.game_time.game_frame_ns() {
            Some(ns) => format!("of the game's own {} a frame, as recorded", time(ns)),
            None => {
                format!(
                    "of the {} that the game took",
                    time(rule.game_time.game_ns().unwrap_or(0.0))
                )
            }
        }),
        measure: None,
        cell: |rule, row| {
            let share = rule.game_time.share(rule.value(Measure::Time, row)?)?;
            Some(Cell::figure(small_percent(share), share))
        },
    },
    Column {
        name: "worst frame",
        meaning: Some(|_| "the most time in the allocator within one frame".into()),
        measure: Some(Measure::WorstFrame),
        cell: |rule, row| rule.value(Measure::WorstFrame, row).map(time),
    },
    Column {
        name: "hitches",
        meaning: Some(|_| {
            format!("frames that cost {} more than the median one", duration(HITCH_NS))
        }),
        measure: Some(Measure::Hitches),
        cell: |rule, row| rule.frames(row)?.hitches.map(Cell::count),
    },
    Column {
        name: "over budget",
        meaning: Some(|_| "frames that cost more than --frame-budget".into()),
        measure: None,
        cell: |_, row| row.frame_time.as_ref()?.over_budget.map(Cell::count),
    },
    Column {
        name: "worst stall",
        meaning: Some(|_| "the slowest single call".into()),
        measure: Some(Measure::WorstStall),
        cell: |rule, row| rule.value(Measure::WorstStall, row).map(time),
    },
    Column {
        name: "peak",
        meaning: Some(|_| "the most resident memory".into()),
        measure: Some(Measure::Peak),
        cell: |_, row| row.peak_footprint_bytes.map(Cell::bytes),
    },
    Column {
        name: "budget",
        meaning: None,
        measure: None,
        cell: |_, row| row.fits.map(|fits| pass_or_fail(fits).into()),
    },
];

/// Adds the table, and says what its terms mean.
pub(super) fn add(
    stat: &Stat,
    entries: &[Labelled<'_>],
    settings: &Settings,
    document: &mut Document,
) {
    let ranking = Ranking::new(stat, entries, settings);
    let decided_by = ranking.pick().and_then(|pick| pick.decided_by);
    let Ranking { sound, rule, .. } = ranking;
    let rows = || entries.iter().map(|entry| entry.row);
    let is_measured = |column: &&Column| rows().any(|row| (column.cell)(&rule, row).is_some());
    let columns: Vec<_> = COLUMNS.iter().filter(is_measured).collect();
    let has_status = columns.is_empty() || rows().any(|row| row.status != Status::Ok);
    let text_columns = 1 + usize::from(has_status);

    let names = ["back end", "status"].into_iter().take(text_columns);
    let header: Vec<_> = names.chain(columns.iter().map(|column| column.name)).collect();
    let deciding = columns.iter().find(|it| decided_by.is_some() && it.measure == decided_by);
    let mut table = Table::new(&header, text_columns).decided_by(deciding.map_or("", |it| it.name));
    for entry in entries {
        let status = match entry.row.status {
            Status::Ok => "ok".to_owned(),
            failed => failed.name().to_uppercase(),
        };
        let text = [entry.name_on(stat), status].into_iter().take(text_columns).map(Cell::from);
        table.row(text.chain(columns.iter().map(|it| (it.cell)(&rule, entry.row).into())));
    }

    let mut leaders = Vec::new();
    for (place, column) in (text_columns..).zip(&columns) {
        let rows = column.measure.iter().flat_map(|&it| leading_rows(&rule, it, entries, &sound));
        leaders.extend(rows.map(|row| [row, place]));
    }
    let has_times = columns.iter().any(|it| it.measure.is_some_and(|it| it != Measure::Peak));
    let caption = match (has_times, rule.counts_touches) {
        (false, _) => "",
        (true, true) => "times are the allocator's, with the page faults of first writes to blocks",
        (true, false) => "times are those of the allocator's calls alone",
    };
    document.heading("Summary", caption);
    document.scores(table, leaders);
    let terms =
        columns.iter().filter_map(|it| Some(format!("{}: {}.", it.name, it.meaning?(&rule))));
    document.items(terms.collect());
}

/// Those that none is ahead of by enough to matter, unless that is all of them.
fn leading_rows<'a>(
    rule: &PickRule,
    measure: Measure,
    entries: &[Labelled<'_>],
    sound: &[&'a Labelled<'a>],
) -> Vec<usize> {
    let Some(best) = rule.best(measure, sound) else { return Vec::new() };
    let leads = |row: &Row| row.is_rankable() && rule.gain(measure, best.row, row).is_none();
    let leaders: Vec<_> = (0..entries.len()).filter(|&row| leads(entries[row].row)).collect();
    if leaders.len() < sound.len() { leaders } else { Vec::new() }
}

fn time(ns: f64) -> Cell {
    Cell::duration(ns as u64)
}
