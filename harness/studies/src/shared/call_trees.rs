//! Merges call stacks into trees, from the top down or from the bottom up.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use unheap_report::Unit;
use unheap_trace::SiteId;

use crate::shared::holders::{BlockClass, BlockCount};
use crate::shared::result::{CallNode, CallTree};
use crate::shared::sites::{Call, Line, Owners};

/// How far a tree from the bottom up follows a site's callers.
const MOST_CALLERS: usize = 16;
/// A node with less than one part in this many is too thin to see.
const FINEST_PART: u64 = 2000;
const ROOT: Path = Path(0);

/// A run of names from the root of a [`TreeBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Path(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    /// It is lower than this node's own path.
    parent: Path,
    name: usize,
}

#[derive(Default)]
struct NodeName {
    /// Tells overloads apart.
    full: String,
    shown: String,
}

/// Numbers the paths of many stacks, and then makes any number of trees from figures for them.
pub(crate) struct TreeBuilder<'a> {
    owners: &'a Owners,
    most_nodes: usize,
    names: Vec<NodeName>,
    name_numbers: FxHashMap<String, usize>,
    nodes: Vec<Node>,
    paths: FxHashMap<Node, Path>,
    /// What has been looked up in this trace.
    known: Known,
    /// Whether names must hold from one run to another.
    spans_runs: bool,
}

#[derive(Default)]
struct Known {
    paths_down: FxHashMap<SiteId, Path>,
    functions: FxHashMap<Line, usize>,
    lines: FxHashMap<Line, usize>,
}

impl<'a> TreeBuilder<'a> {
    pub(crate) fn new(owners: &'a Owners, most_nodes: usize) -> Self {
        let (names, nodes) = (vec![NodeName::default()], vec![Node { parent: ROOT, name: 0 }]);
        let (name_numbers, paths, known) = Default::default();
        Self { owners, most_nodes, names, name_numbers, nodes, paths, known, spans_runs: false }
    }

    /// Goes on with another trace, in which functions of the same names have the same paths.
    pub(crate) fn switch_to(&mut self, owners: &'a Owners) {
        (self.owners, self.known, self.spans_runs) = (owners, Known::default(), true);
    }

    /// From the outermost function to the site.
    pub(crate) fn down_to_site(&mut self, class: BlockClass) -> Path {
        let owners = self.owners;
        self.down(class, class.site.into_iter().flat_map(|site| owners.calls_from_owner(site)))
    }

    /// The same, on through the wrappers to the allocator.
    pub(crate) fn down_to_allocator(&mut self, class: BlockClass) -> Path {
        let owners = self.owners;
        self.down(class, class.site.into_iter().flat_map(|site| owners.calls(site)))
    }

    /// From the site through its callers, line by line.
    pub(crate) fn up_from_site(&mut self, class: BlockClass) -> Path {
        let (owners, mut path) = (self.owners, ROOT);
        let calls = class.site.into_iter().flat_map(|site| owners.owner_and_callers(site));
        for call in calls.take(1 + MOST_CALLERS) {
            let name = self.known.lines.get(&call.line).copied();
            let name = name.unwrap_or_else(|| {
                let location = owners.locate(call.site);
                self.number(format!("{location:?}"), location.words())
            });
            self.known.lines.insert(call.line, name);
            path = self.extend(path, name);
        }
        if path == ROOT { self.stand_in(class) } else { path }
    }

    fn down(&mut self, class: BlockClass, outwards: impl Iterator<Item = Call>) -> Path {
        let (mut path, mut unknown) = (ROOT, Vec::new());
        for call in outwards {
            if let Some(&known) = self.known.paths_down.get(&call.site) {
                path = known;
                break;
            }
            unknown.push(call);
        }
        for call in unknown.into_iter().rev() {
            let name = self.known.functions.get(&call.line).copied();
            let name = name.unwrap_or_else(|| {
                let mut location = self.owners.locate(call.site);
                if self.spans_runs {
                    location.function = self.owners.lasting_name(call.site);
                }
                self.number(location.function.clone(), location.name())
            });
            self.known.functions.insert(call.line, name);
            path = self.extend(path, name);
            self.known.paths_down.insert(call.site, path);
        }
        if path == ROOT { self.stand_in(class) } else { path }
    }

    /// A tag and a range of sizes take the place of a stack that is unknown.
    fn stand_in(&mut self, class: BlockClass) -> Path {
        let tag = class.tag.map(|tag| format!("tag {}", self.owners.symbols().text(tag)));
        let site = class.site_name(self.owners);
        tag.into_iter().chain([site.kind.in_words(&site.name)]).fold(ROOT, |path, name| {
            let name = self.number(name.clone(), name);
            self.extend(path, name)
        })
    }

    fn number(&mut self, full: String, shown: String) -> usize {
        *self.name_numbers.entry(full).or_insert_with_key(|full| {
            self.names.push(NodeName { full: full.clone(), shown });
            self.names.len() - 1
        })
    }

    fn extend(&mut self, parent: Path, name: usize) -> Path {
        *self.paths.entry(Node { parent, name }).or_insert_with_key(|&node| {
            self.nodes.push(node);
            Path(self.nodes.len() - 1)
        })
    }

    /// In full, from the path's end to the root.
    pub(crate) fn names_of(&self, path: Path) -> impl Iterator<Item = &str> {
        let paths = std::iter::successors(Some(path), |path| Some(self.nodes[path.0].parent));
        paths
            .take_while(|&path| path != ROOT)
            .map(|path| &*self.names[self.nodes[path.0].name].full)
    }

    /// From the top down, of the blocks' count or of their bytes.
    pub(crate) fn of_blocks(
        &mut self,
        title: impl Into<String>,
        unit: Unit,
        blocks: impl IntoIterator<Item = (BlockClass, BlockCount)>,
    ) -> CallTree {
        let figure =
            |(class, count): (_, BlockCount)| (self.down_to_site(class), count.in_unit(unit));
        let figures = Vec::from_iter(blocks.into_iter().map(figure));
        self.tree(title, unit, figures)
    }

    /// Adds each figure to the nodes of its path, and keeps the largest nodes.
    pub(crate) fn tree(
        &self,
        title: impl Into<String>,
        unit: Unit,
        figures: impl IntoIterator<Item = (Path, u64)>,
    ) -> CallTree {
        let mut values = vec![0_u64; self.nodes.len()];
        for (path, figure) in figures {
            values[path.0] = values[path.0].saturating_add(figure);
        }
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            values[node.parent.0] = values[node.parent.0].saturating_add(values[index]);
        }
        // No node is larger than its parent, or comes before it. So the first of these are a tree.
        let least = (values[0] / FINEST_PART).max(1);
        let large = (1..values.len()).filter(|&index| values[index] >= least);
        let mut largest = BinaryHeap::from_iter(large.map(|index| (values[index], Reverse(index))));
        let mut children = FxHashMap::<Path, Vec<usize>>::default();
        for (_, Reverse(index)) in std::iter::from_fn(|| largest.pop()).take(self.most_nodes) {
            children.entry(self.nodes[index].parent).or_default().push(index);
        }
        let (mut nodes, mut pending) = (Vec::new(), vec![(0, 0)]);
        while let Some((index, depth)) = pending.pop() {
            let name = self.names[self.nodes[index].name].shown.clone();
            nodes.extend((depth > 0).then_some(CallNode { depth, name, value: values[index] }));
            let below = children.remove(&Path(index)).unwrap_or_default();
            pending.extend(below.into_iter().rev().map(|child| (child, depth + 1)));
        }
        CallTree { title: title.into(), unit, total: values[0], frame: None, is_fall: false, nodes }
    }
}
