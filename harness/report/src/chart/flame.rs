//! Flame graphs: a box for each function, as wide as all that it and its callees account for.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;

use crate::Unit;

/// Several graphs, of which the reader picks one. They share a list of names.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Flames {
    names: Vec<String>,
    pub(super) graphs: Vec<Graph>,
    #[serde(skip)]
    numbers: HashMap<String, usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Flame {
    pub title: String,
    pub unit: Unit,
    pub total: u64,
    /// The frame that it is about, if it is about one.
    pub frame: Option<u64>,
    /// Whether it shows what fell, in cool colours.
    pub is_fall: bool,
}

/// Boxes come in the order of a walk, each after the one that it hangs from.
pub struct FlameBox<'a> {
    /// From 1.
    pub depth: usize,
    pub name: &'a str,
    pub value: u64,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Graph {
    #[serde(flatten)]
    flame: Flame,
    /// Three lists with an entry for each box, which is the shortest form in the page.
    depths: Vec<usize>,
    names: Vec<usize>,
    values: Vec<u64>,
}

impl Flames {
    /// Adds a graph, unless its total is 0.
    pub fn add<'a>(&mut self, flame: Flame, boxes: impl IntoIterator<Item = FlameBox<'a>>) {
        if flame.total == 0 {
            return;
        }
        let (depths, names, values) = Default::default();
        let mut graph = Graph { flame, depths, names, values };
        for FlameBox { depth, name, value } in boxes {
            let number = *self.numbers.entry(name.to_owned()).or_insert_with_key(|name| {
                self.names.push(name.clone());
                self.names.len() - 1
            });
            // A result that was edited may have lost a box's parent.
            graph.depths.push(depth.clamp(1, graph.depths.last().map_or(1, |above| above + 1)));
            graph.names.push(number);
            graph.values.push(value);
        }
        self.graphs.push(graph);
    }

    /// Keeps the widest boxes of each graph. None is wider than its parent, so those stay a tree.
    pub(super) fn thinned(&self, most: usize) -> Self {
        let mut thinned = Self::default();
        for Graph { flame, depths, names, values } in &self.graphs {
            let mut kept = Vec::from_iter(0..values.len());
            kept.sort_by_key(|&index| Reverse(values[index]));
            kept.truncate(most);
            kept.sort_unstable();
            let boxes = kept.into_iter().map(|index| FlameBox {
                depth: depths[index],
                name: &self.names[names[index]],
                value: values[index],
            });
            thinned.add(flame.clone(), boxes);
        }
        thinned
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_drops_the_narrowest_boxes_and_their_names() {
        let flame =
            Flame { title: "".into(), unit: Unit::Bytes, total: 9, frame: None, is_fall: false };
        let boxes =
            [(1, "main", 9), (2, "rare", 1), (3, "rarer", 1), (2, "load", 8), (3, "read", 8)];
        let mut flames = Flames::default();
        flames.add(flame, boxes.map(|(depth, name, value)| FlameBox { depth, name, value }));
        let thinned = flames.thinned(3);
        assert_eq!(thinned.names, ["main", "load", "read"]);
        assert_eq!(thinned.graphs[0].depths, [1, 2, 3]);
    }
}
