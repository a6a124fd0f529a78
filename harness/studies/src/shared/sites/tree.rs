//! A trace's call stacks, in which frames at the same line are one.

use rustc_hash::FxHashMap;
use unheap_trace::{Name, Site, SiteId, Symbols};

use super::language;
use super::language::CodeOrigin;

/// A line of code, or a call instruction where lines are unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Line {
    function: Option<Name>,
    /// The source file, or else the module.
    within: Option<Name>,
    /// The line's number, or else the offset.
    at: u64,
}

impl Line {
    fn of(site: &Site) -> Self {
        let (within, at) = match site.line {
            0 => (site.module, site.offset),
            line => (site.file, line.into()),
        };
        Self { function: site.function, within, at }
    }

    /// What all of a function's lines have in common. Stripped code does not say which those are.
    pub(crate) fn function(self) -> Self {
        if self.function.is_some() { Self { within: None, at: 0, ..self } } else { self }
    }
}

pub(super) struct StackFrame {
    /// Its index, which is lower than this one's.
    pub(super) caller: Option<usize>,
    pub(super) line: Line,
    pub(super) origin: CodeOrigin,
    /// One of the trace's frames that it stands for.
    pub(super) site: SiteId,
}

#[derive(Default)]
pub(super) struct CallTree {
    pub(super) frames: Vec<StackFrame>,
    by_site: Vec<Option<u32>>,
    by_place: FxHashMap<(Option<usize>, Line), usize>,
    origins: FxHashMap<Line, CodeOrigin>,
}

impl CallTree {
    #[inline]
    pub(super) fn find(&self, site: SiteId) -> Option<usize> {
        Some((*self.by_site.get(site.index())?)? as usize)
    }

    /// For a stack that [`Self::find`] does not know.
    pub(super) fn insert(&mut self, innermost: SiteId, symbols: &Symbols) -> usize {
        self.by_site.resize(self.by_site.len().max(innermost.index() + 1), None);
        let stack = std::iter::successors(Some(innermost), |&id| symbols.site(id).caller);
        let unknown: Vec<_> = stack.take_while(|&id| self.find(id).is_none()).collect();
        let mut index = 0;
        for &id in unknown.iter().rev() {
            let site = symbols.site(id);
            let (caller, line) = (site.caller.and_then(|id| self.find(id)), Line::of(site));
            index = *self.by_place.entry((caller, line)).or_insert_with(|| {
                let origin =
                    *self.origins.entry(line).or_insert_with(|| language::origin(site, symbols));
                self.frames.push(StackFrame { caller, line, origin, site: id });
                self.frames.len() - 1
            });
            self.by_site[id.index()] = Some(index as u32);
        }
        index
    }

    /// Takes every frame for the program's own, unless it is `operator new`. A module's bare addresses become one.
    pub(super) fn trust_all_but_new(&mut self, symbols: &Symbols) {
        for frame in &mut self.frames {
            let is_new =
                frame.line.function.is_some_and(|it| symbols.text(it).starts_with("operator new"));
            frame.origin = if is_new { CodeOrigin::Allocator } else { CodeOrigin::Program };
            if symbols.site(frame.site).bare_address().is_some() {
                frame.line.at = 0;
            }
        }
    }

    /// From the innermost frame outwards.
    pub(super) fn stack(&self, innermost: usize) -> impl Iterator<Item = &StackFrame> + Clone {
        let outwards = |frame: &&StackFrame| frame.caller.map(|caller| &self.frames[caller]);
        std::iter::successors(Some(&self.frames[innermost]), outwards)
    }

    /// The innermost frame that two stacks share.
    pub(super) fn common_frame(&self, mut one: usize, mut other: usize) -> Option<usize> {
        while one != other {
            (one, other) = (self.frames[one.max(other)].caller?, one.min(other));
        }
        Some(one)
    }
}
