//! A short program of generic ops, from which a trace is expanded.

/// Blocks are kept in this many groups, by which later ops refer to them.
pub(super) const GROUPS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pattern {
    pub(super) stages: Vec<Stage>,
    /// An op stops where it would take live bytes over this.
    pub(super) ceiling: u64,
    /// The size of the blocks that bring live bytes up to the least allowed, at the end.
    pub(super) filler: u64,
    /// The program stops when it has done this much work.
    pub(super) work: u64,
    /// It also stops after this many events.
    pub(super) length: usize,
    /// Picks the sizes within their ranges, and the random orders.
    pub(super) seed: u64,
}

/// A loop.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stage {
    pub(super) rounds: u64,
    /// How many threads take the rounds in turn.
    pub(super) threads: u64,
    pub(super) ops: Vec<PatternOp>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct PatternOp {
    /// Counted on from the thread whose round it is.
    pub(super) thread: u64,
    pub(super) action: PatternAction,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum PatternAction {
    /// Takes a run of each kind in turn, until it has `count` blocks.
    Allocate {
        count: u64,
        kinds: Vec<BlockKind>,
    },
    Free(GroupChoice),
    /// Reallocs blocks to a percentage of their sizes.
    Resize {
        choice: GroupChoice,
        percent: u64,
    },
    EndThread,
    Frame,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct BlockKind {
    pub(super) group: usize,
    /// How many come in a row, where kinds are interleaved.
    pub(super) run: u64,
    /// The least size, in the first round.
    pub(super) size: u64,
    /// How many percent larger a block may be, at random.
    pub(super) spread: u64,
    /// The thousandths by which sizes grow with each round, or shrink.
    pub(super) drift: i64,
    /// An alignment beyond malloc's own.
    pub(super) align: Option<u64>,
    pub(super) zeroed: bool,
}

/// Some of a group's blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct GroupChoice {
    pub(super) group: usize,
    /// Whether to pass over the blocks that an earlier free has spared.
    pub(super) only_new: bool,
    pub(super) share: Share,
    pub(super) order: ChoiceOrder,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Share {
    All,
    OneIn(u64),
    AllButOneIn(u64),
    /// The first so many percent, in the order chosen.
    Percent(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ChoiceOrder {
    Oldest,
    Newest,
    Random,
}

impl Pattern {
    /// A count of the things that a reader has to take in.
    pub(super) fn complexity(&self) -> usize {
        let of_kinds = |action: &PatternAction| match action {
            PatternAction::Allocate { kinds, .. } => kinds.iter().map(BlockKind::complexity).sum(),
            _ => 0_usize,
        };
        let of_op = |op: &PatternOp| 2 + usize::from(op.thread != 0) + of_kinds(&op.action);
        let of_stage = |stage: &Stage| {
            1 + usize::from(stage.threads > 1) + stage.ops.iter().map(of_op).sum::<usize>()
        };
        self.stages.iter().map(of_stage).sum()
    }

    pub(super) fn ops_mut(&mut self) -> impl Iterator<Item = &mut PatternOp> {
        self.stages.iter_mut().flat_map(|stage| &mut stage.ops)
    }
}

impl BlockKind {
    fn complexity(&self) -> usize {
        let traits = [self.spread != 0, self.drift != 0, self.align.is_some(), self.zeroed];
        1 + traits.into_iter().filter(|&has| has).count()
    }
}
