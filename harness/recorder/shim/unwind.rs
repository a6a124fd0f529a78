//! Walks the stack without frame pointers. Each return address's rule is read from the tables once,
//! so a frame then costs one look in a cache.

use core::arch::asm;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use crate::cfi::{self, UnwindRule};
use crate::module::LoadedObject;

const SET_BITS: u32 = 17;
/// Larger frames than any real one, which stop the walk.
const LARGEST_FRAME: usize = (1 << 24) - 1;

/// Two entries for each set. One holds an address's upper bits, and below them a [`PackedRule`].
static RULES: [[AtomicU64; 2]; 1 << SET_BITS] =
    [const { [const { AtomicU64::new(0) }; 2] }; 1 << SET_BITS];
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// From the low end: in the shim, from `rbp`, 9 bits of `rbp`'s depth, 21 bits of base offset.
#[derive(Clone, Copy)]
struct PackedRule(u32);

impl PackedRule {
    fn new(rule: UnwindRule, is_shims: bool) -> Self {
        let UnwindRule { from_rbp, base_offset, rbp_depth } = rule;
        let fits =
            base_offset <= LARGEST_FRAME && rbp_depth < 4096 && (base_offset | rbp_depth) % 8 == 0;
        let offsets = if fits { (base_offset / 8) << 11 | (rbp_depth / 8) << 2 } else { 0 };
        Self(offsets as u32 | u32::from(from_rbp) << 1 | u32::from(is_shims))
    }

    #[inline]
    fn unpack(self) -> (UnwindRule, bool) {
        let bits = self.0 as usize;
        let (base_offset, rbp_depth) = ((bits >> 11) * 8, (bits >> 2 & 0x1ff) * 8);
        (UnwindRule { from_rbp: bits & 2 != 0, base_offset, rbp_depth }, bits & 1 != 0)
    }
}

/// Fills `addresses` with the game's return addresses, innermost first, and returns their count.
#[inline(always)]
pub(crate) fn walk(addresses: &mut [core::mem::MaybeUninit<usize>]) -> usize {
    let (mut address, mut rsp, mut rbp): (usize, usize, usize);
    // SAFETY: it only reads registers.
    unsafe {
        asm!("mov rcx, rbp", "mov rdx, rsp", "lea rax, [rip]", out("rax") address, out("rdx") rsp,
            out("rcx") rbp, options(nomem, nostack));
    }
    let mut count = 0;
    while let Some(next) = addresses.get_mut(count).filter(|_| address != 0) {
        let (rule, is_shims) = rule_for(address).unpack();
        next.write(address);
        count += usize::from(!is_shims);
        let base = if rule.from_rbp { rbp } else { rsp }.wrapping_add(rule.base_offset);
        if rule.base_offset == 0 || !(8..=LARGEST_FRAME).contains(&base.wrapping_sub(rsp)) {
            break;
        }
        // SAFETY: by the module's own tables, both words lie in this frame.
        unsafe {
            address = ((base - 8) as *const usize).read_unaligned();
            if rule.rbp_depth != 0 {
                rbp = ((base - rule.rbp_depth) as *const usize).read_unaligned();
            }
        }
        rsp = base;
    }
    count
}

/// Where the frame that an address returns to ends, given its registers, if the tables say.
pub(crate) fn frame_end(return_address: usize, rsp: usize, rbp: usize) -> Option<usize> {
    let (rule, _) = rule_for(return_address).unpack();
    let base = if rule.from_rbp { rbp } else { rsp }.wrapping_add(rule.base_offset);
    (rule.base_offset != 0 && (8..=LARGEST_FRAME).contains(&base.wrapping_sub(rsp)))
        .then(|| base - 8)
}

#[inline(always)]
fn rule_for(address: usize) -> PackedRule {
    let upper = address >> SET_BITS;
    let set = &RULES[(address ^ upper) % RULES.len()];
    let mut entries = set.iter().map(|entry| entry.load(Relaxed));
    entries
        .find(|entry| entry >> 32 == upper as u64)
        .map(|entry| PackedRule(entry as u32))
        .unwrap_or_else(|| {
            let packed = read_rule(address);
            set[1].store(set[0].swap((upper as u64) << 32 | u64::from(packed.0), Relaxed), Relaxed);
            packed
        })
}

#[cold]
fn read_rule(address: usize) -> PackedRule {
    IS_IN_USE.store(true, Relaxed);
    // A call may be its function's last instruction.
    let call = address - 1;
    let Some(module) = LoadedObject::at(call) else { return PackedRule(0) };
    let tables = Some(module.unwind_tables).filter(|&tables| tables != 0);
    let rule = tables.and_then(|tables| cfi::rule_at(tables, call));
    PackedRule::new(rule.unwrap_or_default(), module.is_shim())
}

pub(crate) fn clear_cache() {
    if IS_IN_USE.swap(false, Relaxed) {
        crate::stacks::zero(RULES.as_flattened());
    }
}
