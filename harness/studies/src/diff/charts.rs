//! A diff with a chart of what moved.

use unheap_report::Document;
use unheap_report::chart::{Bar, Chart, Ink, Segment};

use super::result::{Change, Diff, Judgement, Values};
use crate::shared::report::Report;
use crate::shared::result::CallTree;

const MOST_BARS: usize = 20;

pub(super) fn document(diff: &Diff) -> Document {
    let has_one_trace = diff.changes.iter().all(|change| change.trace == diff.changes[0].trace);
    let mut changes: Vec<_> = diff.changes.iter().collect();
    changes.sort_by_key(|change| change.outcome as usize);
    let bars = changes.into_iter().filter_map(|change| bar(change, has_one_trace));
    let chart = Chart::Bars { unit: None, bars: bars.take(MOST_BARS).collect(), rule: None };
    let caption = format!(
        "Up to {MOST_BARS} of the figures that moved beyond their thresholds, regressions first. \
         A bar to the right is a rise."
    );
    let mut sections = Document::default();
    sections.chart("What moved", &caption, chart);
    let caption = "Each box is a function, below its caller. Its width is how much the stacks through \
                   it rose, or fell, in all that was compared.";
    sections.chart("Call stacks that changed", caption, CallTree::flame_graphs(&diff.call_trees));
    diff.document().with_after_table(sections)
}

fn bar(change: &Change, has_one_trace: bool) -> Option<Bar> {
    let Values::Numbers { old, new, .. } = change.values else { return None };
    let (name, ink) = match change.outcome {
        Judgement::Regression => ("worse", Ink::Worse),
        Judgement::Improvement => ("better", Ink::Better),
        Judgement::Noise => ("within the noise", Ink::Muted),
        Judgement::Same => return None,
    };
    let value = Some(new / old - 1.0).filter(|share| share.is_finite())?;
    let trace = change.trace.as_deref().filter(|_| !has_one_trace);
    let names = [trace, change.backend.as_deref(), Some(&change.figure)];
    let label = Vec::from_iter(names.into_iter().flatten()).join(": ");
    let [.., total] = change.shown();
    Some(Bar { label, segments: vec![Segment { name, ink, value }], total: total.to_string() })
}
