//! Splits a site by its callers, where a cure's rule holds for some of them and not for all.

use rustc_hash::FxHashMap;

use super::cures;
use super::cures::FEW;
use super::group::Group;
use super::result::Advice;
use super::span::JudgedSpan;
use super::stats::{AllStats, RuleCounts};
use crate::shared::sites::{Line, Owners};

/// A path that is longer is no change to one place.
const DEEPEST: usize = 8;
/// A path with a smaller share of its site's buffers stays with the rest.
const LEAST_SHARE: f64 = 0.02;
/// A site with no cure is split if this share of its buffers then gets one.
const WORTHWHILE: f64 = 0.1;
/// One that could have a pool is split if this share then gets a better cure.
const BETTER: f64 = 0.5;

type CureRule = fn(&RuleCounts) -> bool;

struct CallStack {
    number: usize,
    rule_counts: RuleCounts,
    callers: Vec<Line>,
}

/// The stacks that share some callers.
struct CallerPath<'a> {
    stacks: Vec<&'a CallStack>,
    depth: usize,
}

/// The group of each stack that is to be advised apart from the rest of its site.
pub(super) fn find(
    observed: &AllStats,
    owners: &Owners,
    span: &JudgedSpan<'_>,
) -> FxHashMap<usize, Group> {
    let mut sites = FxHashMap::<Line, Vec<CallStack>>::default();
    for (owner, &rule_counts) in &observed.by_stack {
        let callers = owners.callers_of(owner.stack).take(DEEPEST).collect();
        let stack = CallStack { number: owner.stack, rule_counts, callers };
        sites.entry(owner.line).or_default().push(stack);
    }
    let mut groups = FxHashMap::default();
    for (line, stacks) in sites {
        let Some(stats) = observed.by_group.get(&Group::Site(line)) else { continue };
        let lifetime: CureRule = match span.has_frames {
            true => RuleCounts::keeps_to_its_frame,
            false => RuleCounts::keeps_stack_order,
        };
        let (rules, wanted) = match cures::best(&cures::cures(stats, span), stats) {
            Advice::Keep => (&[lifetime, RuleCounts::is_one_size][..], WORTHWHILE),
            Advice::Pool => (&[lifetime][..], BETTER),
            _ => continue,
        };
        let buffers = stats.buffers() as f64;
        let least = FEW.max((LEAST_SHARE * buffers) as u64);
        let whole = || CallerPath { stacks: stacks.iter().collect(), depth: 0 };
        let is_enough = |paths: &Vec<CallerPath<'_>>| {
            let split_off: u64 = paths.iter().map(|path| path.rule_counts().judged_buffers).sum();
            paths.iter().all(|path| path.depth > 0) && split_off as f64 >= wanted * buffers
        };
        let paths = rules.iter().map(|&rule| whole().keeping(rule, least)).find(is_enough);
        for CallerPath { stacks, depth } in paths.unwrap_or_default() {
            let busiest = stacks.iter().max_by_key(|it| (it.rule_counts.judged_buffers, it.number));
            let group = busiest.map(|it| Group::Path { line, stack: it.number, depth });
            groups.extend(stacks.iter().filter_map(|it| Some((it.number, group?))));
        }
    }
    groups
}

impl CallerPath<'_> {
    fn rule_counts(&self) -> RuleCounts {
        self.stacks.iter().fold(RuleCounts::default(), |sum, stack| sum.with(stack.rule_counts))
    }

    /// The shortest paths within it of which every buffer keeps the rule.
    fn keeping(self, rule: CureRule, least_buffers: u64) -> Vec<Self> {
        let rule_counts = self.rule_counts();
        if rule_counts.judged_buffers < least_buffers {
            return Vec::new();
        }
        if rule(&rule_counts) {
            return vec![self];
        }
        let mut by_caller = FxHashMap::<Line, Vec<_>>::default();
        for stack in self.stacks {
            if let Some(&caller) = stack.callers.get(self.depth) {
                by_caller.entry(caller).or_default().push(stack);
            }
        }
        let longer = by_caller.into_values().map(|stacks| Self { stacks, depth: self.depth + 1 });
        longer.flat_map(|path| path.keeping(rule, least_buffers)).collect()
    }
}
