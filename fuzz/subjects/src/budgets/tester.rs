//! Makes each call on both the budgets and the model, from the top or from inside a hook.

use std::alloc::Layout;
use std::collections::VecDeque;
use std::ptr::{self, NonNull};
use std::sync::{Mutex, MutexGuard, OnceLock};

use unheap_arenas::{AllocError, Allocator, Budget, Budgeted, Budgets, Pressure};

use super::NAMES;
use super::model::{BudgetModel, COUNT};
use crate::failing_parent::FailingParent;
use crate::unwinding::{caught, unwind};

const FILL: u8 = 0x5a;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HookBehaviour {
    FreesNothing,
    FreesOne,
    FreesEnough,
    /// Makes a block for the one it frees, and so could keep a request waiting for ever.
    Churns,
    Unwinds,
}

impl HookBehaviour {
    pub(super) const ALL: [Self; 5] =
        [Self::FreesNothing, Self::FreesOne, Self::FreesEnough, Self::Churns, Self::Unwinds];
}

/// A hook must be `Sync`, though only one thread calls these.
pub(super) struct BudgetTester<'a> {
    pub(super) parent: FailingParent,
    budgets: OnceLock<&'a Budgets<'a, COUNT>>,
    state: Mutex<TesterState>,
}

#[derive(Default)]
struct TesterState {
    model: BudgetModel,
    blocks: [VecDeque<BudgetedBlock>; COUNT],
    is_in_hook: [bool; COUNT],
    hook_calls: u64,
    churns: u64,
}

#[derive(Clone, Copy)]
struct BudgetedBlock {
    /// An integer, so that this is `Send`.
    address: usize,
    layout: Layout,
}

impl BudgetedBlock {
    fn start(self) -> NonNull<u8> {
        NonNull::new(ptr::with_exposed_provenance_mut(self.address)).expect("no block is null")
    }
}

impl<'a> BudgetTester<'a> {
    pub(super) fn new(model: BudgetModel) -> Self {
        let state = Mutex::new(TesterState { model, ..TesterState::default() });
        Self { parent: FailingParent::default(), budgets: OnceLock::new(), state }
    }

    pub(super) fn start(&self, budgets: &'a Budgets<'a, COUNT>) {
        self.budgets.get_or_init(|| budgets);
    }

    pub(super) fn allocate(&self, index: usize, size: usize, zeroed: bool) {
        let Ok(layout) = Layout::from_size_align(size, 1 << (size % 7)) else { return };
        let allocator = self.allocator(index);
        self.request(index, 0, layout, zeroed, || match zeroed {
            true => allocator.allocate_zeroed(layout),
            false => allocator.allocate(layout),
        });
    }

    pub(super) fn resize_oldest(&self, index: usize, size: usize, zeroed: bool) {
        let Ok(new) = Layout::from_size_align(size, 1 << (size % 7)) else { return };
        // It is out of the list meanwhile, where no hook can free it.
        let Some(block) = self.state().blocks[index].pop_front() else { return };
        let old = block.layout;
        let allocator = self.allocator(index);
        // SAFETY: the block is live and this allocator's, and the sizes suit each method.
        let resize = || unsafe {
            match (size >= old.size(), zeroed) {
                (true, true) => allocator.grow_zeroed(block.start(), old, new),
                (true, false) => allocator.grow(block.start(), old, new),
                (false, _) => allocator.shrink(block.start(), old, new),
            }
        };
        if caught(|| self.request(index, old.size(), new, zeroed, resize)) != Some(true) {
            self.state().blocks[index].push_back(block);
        }
    }

    /// Returns its size, if the budget has a block.
    pub(super) fn free_oldest(&self, index: usize) -> Option<usize> {
        let block @ BudgetedBlock { layout, .. } = self.state().blocks[index].pop_front()?;
        // SAFETY: the block is live and this allocator's.
        unsafe { self.allocator(index).deallocate(block.start(), layout) };
        self.state().model.resize(index, layout.size(), 0);
        Some(layout.size())
    }

    pub(super) fn on_pressure(&self, index: usize, hook: HookBehaviour, pressure: Pressure) {
        assert_eq!(pressure.budget, NAMES[index]);
        let mut state = self.state();
        assert!(!std::mem::replace(&mut state.is_in_hook[index], true), "a hook is entered twice");
        state.model.0[index].evictions += 1;
        state.hook_calls += 1;
        state.churns += u64::from(hook == HookBehaviour::Churns);
        drop(state);
        self.assert_accounts_exact();
        let returned = caught(|| match hook {
            HookBehaviour::FreesNothing => {}
            HookBehaviour::FreesOne => drop(self.free_oldest(index)),
            HookBehaviour::FreesEnough => {
                let mut freed = 0;
                while let Some(size) = (freed < pressure.bytes).then(|| self.free_oldest(index)) {
                    freed += size.unwrap_or(usize::MAX - freed);
                }
            }
            HookBehaviour::Churns => {
                self.free_oldest(index).inspect(|&size| self.allocate(index, size, false));
            }
            HookBehaviour::Unwinds => unwind(),
        });
        self.state().is_in_hook[index] = false;
        returned.unwrap_or_else(|| unwind());
    }

    pub(super) fn assert_accounts_exact(&self) {
        let model = self.state().model;
        assert!(model.keeps_its_limits(), "a budget has more than it may");
        for (index, expected) in model.0.iter().enumerate() {
            let usage = self.budget(index).usage();
            assert_eq!(usage.used as u128, model.used(index));
            assert_eq!(usage.peak as u128, expected.peak);
            assert_eq!([usage.refusals, usage.evictions], [expected.refusals, expected.evictions]);
        }
    }

    /// Judges a call that takes a block from `old_size` to `layout`, and says whether it succeeded.
    fn request(
        &self,
        index: usize,
        old_size: usize,
        layout: Layout,
        zeroed: bool,
        call: impl FnOnce() -> Result<NonNull<[u8]>, AllocError>,
    ) -> bool {
        let snapshot = || {
            let TesterState { model, hook_calls, churns, .. } = *self.state();
            (model, hook_calls, churns, self.parent.refusals())
        };
        let (before, hook_calls, churns, refusals) = snapshot();
        let result = call();
        let (after, hook_calls_now, churns_now, refusals_now) = snapshot();
        let (size, parent_failed) = (layout.size(), refusals_now > refusals);
        let growth = size.saturating_sub(old_size);
        let needs_no_hook = before.has_room(index, growth) && !parent_failed;
        if needs_no_hook || !before.emptied().has_room(index, size) {
            assert_eq!(hook_calls_now, hook_calls, "a hook is called in vain");
        }
        let Ok(block) = result else {
            let has_cause = parent_failed || !after.has_room(index, growth) || churns_now > churns;
            assert!(has_cause, "a request is refused, and there is room");
            self.state().model.0[index].refusals += u64::from(size >= old_size);
            return false;
        };
        assert_eq!(block.len(), size, "spare bytes could be freed without having been charged");
        // SAFETY: the block is live and this call's alone, and the parent wrote all of it.
        let bytes = unsafe { &mut *block.as_ptr() };
        let (kept, added) = bytes.split_at(old_size.min(size));
        assert!(kept == vec![FILL; kept.len()] && (!zeroed || added == vec![0; added.len()]));
        bytes.fill(FILL);
        let mut state = self.state();
        state.model.resize(index, old_size, size);
        state.blocks[index]
            .push_back(BudgetedBlock { address: block.as_ptr().expose_provenance(), layout });
        true
    }

    fn allocator(&self, index: usize) -> Budgeted<'a, &FailingParent> {
        self.budget(index).over(&self.parent)
    }

    fn budget(&self, index: usize) -> Budget<'a> {
        self.budgets.get().and_then(|all| all.get(NAMES[index])).expect("`start` was called")
    }

    fn state(&self) -> MutexGuard<'_, TesterState> {
        self.state.lock().expect("no check has failed")
    }
}
