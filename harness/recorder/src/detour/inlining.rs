//! Signs in a module's code that its `operator new` is out of a detour's reach.

use iced_x86::{Decoder, Mnemonic};

use crate::detour::targets::DetourTarget;
use crate::elf::{self, Elf};
use crate::hook::Role;
use crate::protocol::flag;

/// What a module's global `operator new` is like.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum OperatorNew {
    /// It has none, or one that passes each call on, to be recorded there.
    #[default]
    NotItsOwn,
    /// It can serve a block by itself.
    SelfContained,
    /// It is self-contained, and the module never calls it, so any use of it there is inlined.
    NeverCalled,
}

pub(super) fn operator_new(elf: &Elf<'_>, targets: &[DetourTarget]) -> OperatorNew {
    // A library calls its own `operator new` by way of a table, and never inlines it.
    if !elf::has_loader(elf) {
        return OperatorNew::NotItsOwn;
    }
    let allocating = targets.iter().filter(|target| target.hook.role == Role::Alloc);
    // Where it is part of a whole allocator, the program may have no use for it.
    let is_new = |target: &DetourTarget| {
        target.hook.flags & flag::SOURCE == flag::LANGUAGE && !target.hook.is_rust
    };
    if !allocating.clone().all(is_new) || !allocating.clone().any(returns_without_a_call) {
        return OperatorNew::NotItsOwn;
    }
    let addresses = Vec::from_iter(allocating.map(|target| target.address));
    if is_called(elf, &addresses) { OperatorNew::SelfContained } else { OperatorNew::NeverCalled }
}

pub(crate) fn returns_without_a_call(target: &DetourTarget) -> bool {
    let mut is_visited = vec![false; target.size];
    let mut offsets = vec![0];
    while let Some(offset) = offsets.pop() {
        if is_visited.get_mut(offset).is_none_or(|seen| std::mem::replace(seen, true)) {
            continue;
        }
        // Counted from 1, since 0 is the branch target of an instruction that has none.
        let one = Decoder::with_ip(64, &target.code[offset..], offset as u64 + 1, 0).decode();
        let [next, branch] = [one.next_ip(), one.near_branch_target()].map(|at| at.wrapping_sub(1));
        match one.mnemonic() {
            Mnemonic::Ret => return true,
            Mnemonic::Call | Mnemonic::INVALID => {}
            Mnemonic::Jmp => offsets.push(branch as usize),
            _ => offsets.extend([next as usize, branch as usize]),
        }
    }
    false
}

/// Whether any bytes of the module's code read as a direct call of one of some functions.
fn is_called(elf: &Elf<'_>, functions: &[u64]) -> bool {
    const CALL: u8 = 0xe8;
    elf::segments(elf).into_iter().filter(|segment| segment.is_code).any(|segment| {
        let code = elf::bytes_at(elf, segment.range.clone()).unwrap_or_default();
        memchr::memchr_iter(CALL, &code).any(|offset| {
            let after = segment.range.start + offset as u64 + 5;
            let distance = code[offset + 1..].first_chunk().map(|&bytes| i32::from_le_bytes(bytes));
            distance.is_some_and(|it| functions.contains(&after.wrapping_add_signed(it.into())))
        })
    })
}
