//! Call stacks, merged into a tree and cut down to their largest parts.

use serde::{Deserialize, Serialize};
use unheap_report::Unit;
use unheap_report::chart::{Chart, Flame, FlameBox, Flames};
use unheap_report::units::percent;

const DEEPEST_INDENT: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallTree {
    pub title: String,
    pub unit: Unit,
    pub total: u64,
    /// The frame that it is about, if it is about one.
    pub frame: Option<u64>,
    /// Whether its figures are how much something fell.
    pub is_fall: bool,
    /// Each is followed by those that hang from it, the largest first.
    pub nodes: Vec<CallNode>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallNode {
    /// From 1.
    pub depth: usize,
    pub name: String,
    /// With all that hangs from it, listed or not.
    pub value: u64,
}

impl CallTree {
    pub(crate) fn flame_graphs<'a>(trees: impl IntoIterator<Item = &'a Self>) -> Chart {
        let mut flames = Flames::default();
        for &Self { ref title, unit, total, frame, is_fall, ref nodes } in trees {
            let boxes = nodes.iter().map(|it| FlameBox {
                depth: it.depth,
                name: &it.name,
                value: it.value,
            });
            flames.add(Flame { title: title.clone(), unit, total, frame, is_fall }, boxes);
        }
        Chart::Flames(flames)
    }

    /// A line for each node with at least this share. Only a fork is indented, so that a long chain
    /// of calls stays on the screen.
    pub(crate) fn lines(&self, least_share: f64) -> Vec<String> {
        let share = |node: &CallNode| node.value as f64 / self.total.max(1) as f64;
        let shown = Vec::from_iter(self.nodes.iter().filter(|node| share(node) >= least_share));
        // The nodes above the current one, each with its indentation.
        let mut above = Vec::<(&CallNode, usize)>::new();
        let mut lines = Vec::new();
        for node in shown {
            above.truncate(above.partition_point(|(parent, _)| parent.depth < node.depth));
            let (indent, is_fork) = match above.last() {
                Some(&(parent, indent)) if parent.value == node.value => (indent, false),
                Some(&(_, indent)) => (DEEPEST_INDENT.min(indent + 2), true),
                None => (0, true),
            };
            above.push((node, indent));
            let (value, mark) =
                (self.unit.show(node.value as f64), if is_fork { '+' } else { ' ' });
            lines.push(format!(
                "{value:>11} {:>5}  {:indent$}{mark} {}",
                percent(share(node)),
                "",
                node.name
            ));
        }
        lines
    }
}
