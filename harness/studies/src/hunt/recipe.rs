//! The genome: a short program of generic phases, from which a trace is expanded.

/// Blocks are kept in this many groups, by which later phases refer to them.
pub(super) const GROUPS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Recipe {
    pub(super) stages: Vec<Stage>,
    /// A phase stops where it would take live bytes over this.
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
    pub(super) crew: u64,
    pub(super) phases: Vec<Phase>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Phase {
    /// Counted on from the thread whose round it is.
    pub(super) thread: u64,
    pub(super) action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    /// Takes a run of each kind in turn, until it has `count` blocks.
    Allocate {
        count: u64,
        kinds: Vec<Kind>,
    },
    Free(Choice),
    /// Reallocs blocks to a percentage of their sizes.
    Resize {
        choice: Choice,
        percent: u64,
    },
    EndThread,
    Frame,
}

/// A kind of block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Kind {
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
    pub(super) align: Option<u32>,
    pub(super) zeroed: bool,
}

/// Some of a group's blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Choice {
    pub(super) group: usize,
    /// Whether to pass over the blocks that an earlier free has spared.
    pub(super) only_new: bool,
    pub(super) share: Share,
    pub(super) order: Order,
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
pub(super) enum Order {
    Oldest,
    Newest,
    Random,
}

impl Recipe {
    /// A count of the things that a reader has to take in.
    pub(super) fn complexity(&self) -> usize {
        let of_phase = |phase: &Phase| {
            let kinds = match &phase.action {
                Action::Allocate { kinds, .. } => kinds.iter().map(Kind::complexity).sum(),
                _ => 0,
            };
            2 + usize::from(phase.thread != 0) + kinds
        };
        let of_stage = |stage: &Stage| {
            1 + usize::from(stage.crew > 1) + stage.phases.iter().map(of_phase).sum::<usize>()
        };
        self.stages.iter().map(of_stage).sum()
    }

    pub(super) fn phases_mut(&mut self) -> impl Iterator<Item = &mut Phase> {
        self.stages.iter_mut().flat_map(|stage| &mut stage.phases)
    }
}

impl Kind {
    fn complexity(&self) -> usize {
        let traits = [self.spread != 0, self.drift != 0, self.align.is_some(), self.zeroed];
        1 + traits.into_iter().filter(|&has| has).count()
    }
}
