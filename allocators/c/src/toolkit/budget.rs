//! `unheap_budgets`, and `unheap_budget`, which allocates under one of them.

use core::ffi::{CStr, c_char};
use core::fmt::{self, Display, Write};
use core::mem::MaybeUninit;

use unheap_arenas::{BudgetUsage, Budgeted, Pressure, Quota};

use super::blocks::export_blocks;
use super::borrow_buffer;
use super::header::{assert_fits, number_after};
use super::parent::Parent;

const MAX: usize = number_after("#define UNHEAP_MAX_BUDGETS ");

/// `unheap_quota`.
#[repr(C)]
struct CQuota {
    name: *const c_char,
    within: *const c_char,
    hard: usize,
    soft: usize,
    hook: Hook,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Hook {
    call: Option<unsafe extern "C" fn(context: *mut (), bytes: usize)>,
    context: *mut (),
}

// SAFETY: the header says that a hook may be called on any thread that allocates.
unsafe impl Sync for Hook {}

impl Hook {
    /// The quota borrows a closure, which is kept in `place`.
    fn attach(
        self,
        quota: Quota<'static>,
        place: &'static mut MaybeUninit<Self>,
    ) -> Quota<'static> {
        fn store<F>(closure: F, place: &mut MaybeUninit<Hook>) -> &F {
            const { assert!(size_of::<F>() <= size_of::<Hook>()) };
            const { assert!(align_of::<F>() <= align_of::<Hook>()) };
            // SAFETY: the place suits an `F`, and needs no valid content.
            unsafe { &mut *place.as_mut_ptr().cast::<MaybeUninit<F>>() }.write(closure)
        }
        match self.call {
            Some(_) => quota.on_pressure(store(move |pressure| self.run(pressure), place)),
            None => quota,
        }
    }

    fn run(self, pressure: Pressure) {
        // SAFETY: the context is the function's own, and outlives the budgets.
        self.call.inspect(|call| unsafe { call(self.context, pressure.bytes) });
    }
}

type Tree = unheap_arenas::Budgets<'static, MAX>;

/// The tree borrows from the hooks.
struct Budgets {
    tree: MaybeUninit<Tree>,
    hooks: [MaybeUninit<Hook>; MAX],
}

assert_fits!(Budgets, "UNHEAP_BUDGETS_WORDS_");

impl Budgets {
    /// # Safety
    /// `unheap_budgets_init` must have succeeded.
    unsafe fn tree(&self) -> &Tree {
        // SAFETY: that wrote it.
        unsafe { self.tree.assume_init_ref() }
    }
}

/// # Safety
/// The text must be null, or a C string that outlives every use of the result.
unsafe fn name(text: *const c_char) -> Option<&'static str> {
    // SAFETY: it is a C string, and lives long enough.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?.to_str().ok()
}

/// Writes as `snprintf` does, and returns the length of the whole text.
fn print(buffer: &mut [MaybeUninit<u8>], text: impl Display) -> usize {
    struct Cursor<'a>(&'a mut [MaybeUninit<u8>], usize);

    impl Write for Cursor<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for (place, byte) in self.0.iter_mut().skip(self.1).zip(text.bytes()) {
                place.write(byte);
            }
            self.1 += text.len();
            Ok(())
        }
    }

    let mut cursor = Cursor(buffer, 0);
    let length = write!(cursor, "{text}").map_or(0, |()| cursor.1);
    if let Some(last) = buffer.len().checked_sub(1) {
        buffer[length.min(last)].write(0);
    }
    length
}

/// # Safety
/// There must be `count` quotas. Their names and contexts must outlive the budgets, which must stay
/// put. The error's buffer must be null, or as long as its size says.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_budgets_init(
    budgets: &'static mut Budgets,
    list: *const CQuota,
    count: usize,
    error: *mut u8,
    error_size: usize,
) -> bool {
    let fail = |problem: &dyn Display| {
        // SAFETY: the buffer is lent for this call.
        print(unsafe { borrow_buffer(error, error_size) }, problem);
        false
    };
    if list.is_null() || !(1..=MAX).contains(&count) {
        return fail(&format_args!("give from 1 to {MAX} quotas"));
    }
    let mut quotas = [Quota::new("", 0); MAX];
    for (index, hook_place) in budgets.hooks.iter_mut().enumerate().take(count) {
        // SAFETY: the index is below the count.
        let &CQuota { name: own, within, hard, soft, hook } = unsafe { &*list.add(index) };
        // SAFETY: the names outlive the budgets.
        let quota = match unsafe { (name(own), name(within)) } {
            (Some(own), Some(within)) => Quota::new(own, hard).within(within),
            (Some(own), None) if within.is_null() => Quota::new(own, hard),
            _ => return fail(&format_args!("quota {index}: a name is null, or is not UTF-8")),
        };
        quotas[index] = hook.attach(quota.soft(soft), hook_place);
    }
    match Tree::try_from_slice(&quotas[..count]) {
        Ok(tree) => budgets.tree.write(tree),
        Err(error) => return fail(&error),
    };
    true
}

/// # Safety
/// The budgets must be initialised.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_budgets_trim(budgets: &Budgets) {
    // SAFETY: they are initialised.
    unsafe { budgets.tree() }.trim();
}

/// # Safety
/// The budgets must be initialised, and the buffer null or as long as its size says.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_budgets_print(
    budgets: &Budgets,
    buffer: *mut u8,
    size: usize,
) -> usize {
    // SAFETY: they are initialised, and the buffer is lent for this call.
    unsafe { print(borrow_buffer(buffer, size), budgets.tree()) }
}

type Budget = Budgeted<'static, Parent>;

assert_fits!(Budget, "UNHEAP_BUDGET_WORDS_");
export_blocks!("unheap_budget", Budget);

/// `unheap_budget_stats`.
#[repr(C)]
struct Stats {
    used: usize,
    peak: usize,
    soft: usize,
    hard: usize,
    refusals: u64,
    evictions: u64,
}

/// # Safety
/// The budgets must be initialised. They and the parent must outlive the budget.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_budget_init(
    budget: &mut MaybeUninit<Budget>,
    budgets: &'static Budgets,
    budget_name: *const c_char,
    parent: Parent,
) -> bool {
    // SAFETY: they are initialised, and the name is used only here.
    let account = unsafe { name(budget_name).and_then(|name| budgets.tree().get(name)) };
    account.map(|account| budget.write(account.over(parent))).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn unheap_budget_usage(budget: &Budget) -> Stats {
    let BudgetUsage { used, peak, soft, hard, refusals, evictions, .. } = budget.budget().usage();
    Stats { used, peak, soft, hard, refusals, evictions }
}
