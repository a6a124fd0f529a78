//! A tuning as a document: the last comparison, with the picks and the front inside it.

use unheap_report::chart::{Axis, Chart, Ink, Mark, Plot, PlotSeries};
use unheap_report::units::{counted, duration};
use unheap_report::{Cell, Document, Table, Unit, cells};

use super::result::{FrontPoint, Gain, Tuning};
use crate::compare::{Comparison, TraceResult};
use crate::shared::report::Report;
use crate::shared::result::Status;
use crate::shared::ship;

impl Report for Tuning {
    fn kind(&self) -> &'static str {
        "tune"
    }

    /// A rival that is over the budget is only a candidate that lost.
    fn has_findings(&self) -> bool {
        let is_fault =
            |row: &crate::compare::Row| row.status != Status::Ok && row.overrun.is_none();
        self.recommendation.backend.is_none() || self.results.iter().any(is_fault)
    }

    fn brief(&self) -> Document {
        self.around(self.picks_table(), false)
    }

    fn document(&self) -> Document {
        self.around(Document::from_iter([self.picks_table(), self.front_table()]), true)
    }

    fn with_charts(&self) -> Document {
        self.around(
            Document::from_iter([self.picks_table(), self.front_chart(), self.front_table()]),
            true,
        )
    }
}

impl Tuning {
    fn around(&self, own: Document, has_details: bool) -> Document {
        let trace = TraceResult {
            stat: self.trace.clone(),
            verdict: self.verdict.clone(),
            ..TraceResult::default()
        };
        let (options, machine) = (self.options.clone(), self.machine.clone());
        let comparison =
            Comparison { results: self.judged_rows(), traces: vec![trace], options, machine };
        let mut document = comparison.around(own, has_details);
        ship::add_to(&mut document, &self.recommendation.ship);
        document
    }

    fn stall_name(&self) -> &'static str {
        if self.trace.frames > 1 { "worst frame" } else { "worst stall" }
    }

    fn picks_table(&self) -> Document {
        let mut table = Table::grouped(&["pick", "setting", "time", self.stall_name(), "peak"], 2);
        for pick in &self.picks {
            let settings = pick.settings.iter().map(|it| (&*it.setting, it.gain));
            let all = if pick.has_unseen_frames {
                "all, on unseen frames"
            } else {
                "all, from new starts"
            };
            for (what, gain) in settings.chain([(all, Some(pick.unseen))]) {
                let change = |gain: f64| Cell::signed(-gain, Cell::percent);
                let cells = gain.map(|Gain { time, stall, peak }| [time, stall, peak].map(change));
                let cells = cells.unwrap_or_else(|| cells!["needed", "-", "-"]);
                table.row(cells![self.name_of(&pick.backend), what].into_iter().chain(cells));
            }
        }
        let mut document = Document::default();
        document.section(
            "Settings that pay",
            "what each changes, with the pick's other settings in place",
            table,
        );
        let mut notes = vec![format!(
            "{} were tried in {}.",
            counted(self.candidates, "candidate"),
            duration(self.took_ns)
        )];
        if self.results.iter().any(|row| row.fixed_heap_bytes.is_some()) {
            notes.push("Here and in fit, a fixed heap takes its whole length. In compare, only its used pages count.".into());
        }
        document.list("Search", notes);
        document
    }

    fn front_table(&self) -> Document {
        let mut table = Table::new(
            &["back end", "on the front of", "time in play", self.stall_name(), "peak"],
            2,
        );
        let mut points = Vec::from_iter(&self.front);
        points.sort_by_key(|point| point.time_ns);
        for point in points {
            let fronts = match (point.is_on_memory_front, point.is_on_stall_front) {
                (true, true) => "both",
                (true, false) => "memory",
                (false, true) => "stalls",
                (false, false) => "-",
            };
            let figures = [
                Cell::duration(point.time_ns),
                Cell::duration(point.stall_ns),
                Cell::bytes(point.peak_bytes),
            ];
            table.row(cells![&point.backend, fronts].into_iter().chain(figures));
        }
        let mut document = Document::default();
        document.section(
            "Trade-offs",
            "from a few runs of their own, so rougher than the summary",
            table,
        );
        document
    }

    fn front_chart(&self) -> Document {
        let plot = |title: &str, y: Axis, figure: fn(&FrontPoint) -> (u64, bool)| {
            let place = |point: &FrontPoint| [point.time_ns, figure(point).0];
            let line = self.front.iter().filter(|point| figure(point).1).map(place);
            let mut spare_inks = self.results.len()..;
            let dots = self.front.iter().map(|point| {
                let row = self.results.iter().position(|row| row.backend == point.backend);
                let ink = Ink::Backend(row.or_else(|| spare_inks.next()).unwrap_or(0));
                PlotSeries::new(self.name_of(&point.backend), ink, Mark::Dot, [place(point)])
            });
            let series = [PlotSeries::new("the front", Ink::Muted, Mark::Line, line)]
                .into_iter()
                .chain(dots);
            Plot::new(title, Axis::linear("time in play", Unit::Nanoseconds), y, series)
        };
        let memory = plot("Time against memory", Axis::linear("peak", Unit::Bytes), |it| {
            (it.peak_bytes, it.is_on_memory_front)
        });
        let stalls =
            plot("Time against stalls", Axis::linear(self.stall_name(), Unit::Nanoseconds), |it| {
                (it.stall_ns, it.is_on_stall_front)
            });
        let mut document = Document::default();
        let how_to_read = "Lower and further left is better. The line joins the back ends that no other beats on both axes.";
        document.chart(
            "The front",
            how_to_read,
            Chart::plots([memory.with_budget(self.options.budget_bytes), stalls]),
        );
        document
    }
}
