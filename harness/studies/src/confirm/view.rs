//! A confirmation as a document.

use unheap_report::chart::{Axis, Chart, Ink, Mark, Plot, PlotSeries};
use unheap_report::units::{counted, duration};
use unheap_report::{Cell, Document, Table, Unit, cells, command_line};

use super::measure::Measure;
use super::result::{Confirmation, LiveRow};
use crate::compare::{HITCH_NS, short_names};
use crate::shared::report::Report;
use crate::shared::result::Status;
use crate::shared::ship;

const OF_RUN: [Measure; 3] = [Measure::Cpu, Measure::Wall, Measure::Peak];
const OF_FRAMES: [Measure; 3] = [Measure::P50Frame, Measure::P99Frame, Measure::WorstFrame];

impl Report for Confirmation {
    fn kind(&self) -> &'static str {
        "confirm"
    }

    fn has_findings(&self) -> bool {
        self.results.iter().any(|row| row.status != Status::Ok)
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn brief(&self) -> Document {
        self.describe(&[], false)
    }

    fn document(&self) -> Document {
        self.describe(&self.warnings, false)
    }

    fn with_charts(&self) -> Document {
        self.describe(&self.warnings, true)
    }
}

impl Confirmation {
    fn describe(&self, warnings: &[String], has_charts: bool) -> Document {
        let mut document = Document::default();
        document.title(command_line(self.command.iter().map(String::as_str)));
        let cut = if self.is_interrupted { ", until it was interrupted" } else { "" };
        document.paragraph(format!(
            "{} of {}, live{cut}.",
            counted(self.rounds, "round"),
            self.process
        ));
        document.list("Verdict", self.verdict.clone());
        document.list("Warnings", warnings.to_vec());
        self.summary(&mut document);
        self.changes(&mut document);
        self.predictions(&mut document);
        if has_charts {
            self.runs_chart(&mut document);
        }
        let mut notes = Vec::from_iter(
            self.named()
                .filter(|it| it.0 != it.1.backend)
                .map(|(name, row)| format!("{name} is {}.", row.backend)),
        );
        if !self.has_frames() {
            notes.push("No frames were seen. For a game that draws none, name a function with --frame-symbol.".into());
        }
        document.list("Notes", notes);
        ship::add_to(&mut document, &self.recommendation.ship);
        document
    }

    fn named(&self) -> impl Iterator<Item = (String, &LiveRow)> {
        short_names(self.results.iter().map(|row| &*row.backend)).into_iter().zip(&self.results)
    }

    fn has_frames(&self) -> bool {
        self.results.iter().any(|row| row.figures.frame_ns.is_some())
    }

    fn measures(&self) -> Vec<Measure> {
        OF_RUN.into_iter().chain(OF_FRAMES.into_iter().filter(|_| self.has_frames())).collect()
    }

    fn summary(&self, document: &mut Document) {
        let measures = self.measures();
        let counts = ["hitches", "page faults"].into_iter().skip(usize::from(!self.has_frames()));
        let names = ["back end"].into_iter().chain(measures.iter().map(|it| it.name()));
        let mut table = Table::new(&Vec::from_iter(names.chain(counts)), 1);
        for (name, LiveRow { status, figures, .. }) in self.named() {
            let mut cells =
                Vec::from_iter(measures.iter().map(|it| Some(it.cell(it.of(figures)?))));
            cells.extend(self.has_frames().then_some(figures.hitches.map(Cell::count)));
            cells.push(figures.page_faults.map(Cell::count));
            if *status != Status::Ok {
                cells[0] = Some(status.name().to_uppercase().into());
            }
            table.row([Some(name.into())].into_iter().chain(cells));
        }
        document.heading("Summary", "the median of the runs");
        document.scores(table, Vec::new());
        let hitches =
            format!("hitches: frames that took {} more than the median one.", duration(HITCH_NS));
        let terms = ["peak: the game's most resident memory, without files.".to_owned()];
        document.items(terms.into_iter().chain(self.has_frames().then_some(hitches)).collect());
    }

    fn changes(&self, document: &mut Document) {
        let mut table =
            Table::grouped(&["back end", "figure", "change", "at least", "at most", "counts"], 2);
        for (name, row) in self.named() {
            for (measure, change) in
                self.measures().into_iter().filter_map(|it| Some((it, row.changes.get(&it)?)))
            {
                let shares = [change.share, change.low, change.high]
                    .map(|it| Cell::signed(it, Cell::percent));
                let is_clear = if change.is_clear { "yes" } else { "no" };
                table.row(
                    cells![&name, measure.name()]
                        .into_iter()
                        .chain(shares)
                        .chain([is_clear.into()]),
                );
            }
        }
        document.section(
            "Changes",
            "from the first back end; one counts if it is beyond noise and large enough to matter",
            table,
        );
    }

    fn predictions(&self, document: &mut Document) {
        let header = ["back end", "CPU time, predicted", "measured", "peak, predicted", "measured"];
        let mut table = Table::new(&header, 1);
        for (name, row) in self.named() {
            let (Some(predicted), Some(current)) = (row.predicted, self.results.first()) else {
                continue;
            };
            let pair = |measure: Measure, predicted: Option<i64>| {
                let now = measure.of(&current.figures);
                let live = match row.changes.get(&measure) {
                    Some(change) => now.map(|now| now * change.share),
                    None => measure.of(&row.figures).zip(now).map(|(own, now)| own - now),
                };
                let show = |change| Cell::signed(change, |size| measure.cell(size));
                [predicted.map(|it| it as f64), live].map(|it| it.map(show))
            };
            let cells = [
                pair(Measure::Cpu, predicted.cpu_change_ns),
                pair(Measure::Peak, predicted.peak_change_bytes),
            ];
            table.row([Some(name.into())].into_iter().chain(cells.into_iter().flatten()));
        }
        document.section("Replay against live", "the change from the first back end", table);
    }

    fn runs_chart(&self, document: &mut Document) {
        let plot = |measure: Measure| {
            let series = self.named().enumerate().map(|(index, (name, row))| {
                let points = (1..)
                    .zip(&row.runs)
                    .filter_map(|(round, run)| Some([round, measure.of(run)? as u64]));
                PlotSeries::new(name, Ink::Backend(index), Mark::Line, points)
            });
            let unit = if measure == Measure::Peak { Unit::Bytes } else { Unit::Nanoseconds };
            Plot::new(
                measure.name(),
                Axis::linear("round", Unit::Count),
                Axis::linear(measure.name(), unit),
                series,
            )
        };
        let how_to_read = "Lines that rise and fall together show the machine's noise. Lines that stay apart show a difference.";
        document.chart(
            "Each run",
            how_to_read,
            Chart::plots([Measure::Cpu, Measure::Peak, Measure::P99Frame].map(plot)),
        );
    }
}
