//! How large the trace's blocks are, and how long they live.

use unheap_report::chart::{Axis, Chart, Ink, Mark, Plot, PlotSeries};
use unheap_report::units::{bytes, count, counted};
use unheap_report::{Document, Unit};

use super::TraceSection;
use crate::compare::chart_data::{Amount, HistogramBin, LifetimeUnit, Profile};

/// A class for each power of two that 64 bits hold, and for 0.
const MOST_CLASSES: usize = 65;

/// A column's short name and its full one, and its blocks.
type Column = ([String; 2], Amount);

pub(super) fn histograms(section: &TraceSection<'_>, document: &mut Document) {
    let Some(profile) = section.profile() else { return };
    let lived = match profile.lifetime_unit {
        LifetimeUnit::Frames => "frames until freed, at least",
        LifetimeUnit::Events => "events until freed, at least",
    };
    let sizes = profile.sizes.iter().take(MOST_CLASSES).map(size).collect();
    let plots =
        [plot("Sizes", "size, at most", sizes), plot("Lifetimes", lived, lifetimes(profile))];
    let caption = "The share of all allocations, and of all their bytes, in each class. Many of \
                   one size suit a pool, and those that die in their own frame suit an arena.";
    document.chart("Sizes and lifetimes", caption, Chart::plots(plots));
}

fn size(&HistogramBin { least, most, amount }: &HistogramBin) -> Column {
    let short = bytes(most).replace(".00 ", " ").replace(".0 ", " ");
    ([short, format!("{} to {}", count(least), counted(most, "byte"))], amount)
}

fn lifetimes(profile: &Profile) -> Vec<Column> {
    let column = |&HistogramBin { least, most, amount }: &HistogramBin| {
        let from = if least < most { format!("{} to ", count(least)) } else { String::new() };
        let full = match (profile.lifetime_unit, most) {
            (LifetimeUnit::Frames, 0) => "freed in their own frame".to_owned(),
            (LifetimeUnit::Frames, _) => format!("freed {from}{} later", counted(most, "frame")),
            (LifetimeUnit::Events, _) => format!("freed {from}{} later", counted(most, "event")),
        };
        ([count(least), full], amount)
    };
    let unfreed = (["never".to_owned(), "still live at the end".to_owned()], profile.unfreed);
    profile.lifetimes.iter().take(MOST_CLASSES).map(column).chain([unfreed]).collect()
}

fn plot(title: &str, axis: &'static str, columns: Vec<Column>) -> Plot {
    let series = |name, ink, unit, figure: fn(&Amount) -> u64| {
        let points = (0..).zip(&columns).map(|(x, (_, amount))| [x, figure(amount)]);
        PlotSeries::new(name, ink, Mark::Columns { unit }, points)
    };
    let series = [
        series("allocations", Ink::Live, Unit::Count, |amount| amount.allocations),
        series("bytes", Ink::Holes, Unit::Bytes, |amount| amount.bytes),
    ];
    let x = Axis::of(axis, columns.into_iter().map(|(names, _)| names).collect());
    Plot::new(title, x, Axis::shares("share"), series)
}
