//! The machine code of a detour. A function's first instructions give way to a jump to a stub
//! nearby, and run there instead. Unlike interposing, this also catches calls within a module.

use std::mem::offset_of;

use iced_x86::{
    BlockEncoder, Code, Decoder, Instruction, InstructionBlock, MemoryOperand, Mnemonic, Register,
};

use crate::detour::targets::DetourTarget;
use crate::hook::{Hook, Role, Stub};

pub(super) const JUMP_BYTES: usize = 5;
/// A push of the stub's address, and a jump to the shim.
const PROLOGUE_BYTES: usize = 12;

/// Where a stub is entered.
pub(super) fn entry_of(stub_address: u64) -> u64 {
    stub_address + offset_of!(Stub, code) as u64
}

/// The instruction that takes a function to its stub.
pub(super) fn jump(function: u64, stub_address: u64) -> [u8; 8] {
    let distance = entry_of(stub_address).wrapping_sub(function + JUMP_BYTES as u64) as u32;
    (u64::from(distance) << 8 | 0xe9).to_le_bytes()
}

/// A stub for a function that is left as it is, and reached through pointers.
pub(super) fn in_front(hook: Hook, function: u64, stub_address: u64) -> Stub {
    let back_to = |field: usize, from: usize| {
        (field as i32 - (offset_of!(Stub, code) + from) as i32).to_le_bytes()
    };
    let prologue: [&[u8]; 4] = [
        &[0xff, 0x35],
        &back_to(offset_of!(Stub, own_address), PROLOGUE_BYTES / 2),
        &[0xff, 0x25],
        &back_to(offset_of!(Stub, shim_entry), PROLOGUE_BYTES),
    ];
    let hook = Hook { original: function as usize, ..hook };
    let mut stub = Stub { hook, own_address: stub_address as usize, shim_entry: 0, code: [0; _] };
    stub.code[..PROLOGUE_BYTES].copy_from_slice(&prologue.concat());
    stub
}

/// A stub that holds the function's first instructions, unless they cannot be moved.
pub(super) fn with_moved_start(
    target: &DetourTarget,
    function: u64,
    stub_address: u64,
) -> Option<Stub> {
    let original = entry_of(stub_address) + PROLOGUE_BYTES as u64;
    let moved = moved_start(target, function)?;
    let code =
        BlockEncoder::encode(64, InstructionBlock::new(&moved, original), 0).ok()?.code_buffer;
    let mut stub = in_front(target.hook, original, stub_address);
    stub.code[PROLOGUE_BYTES..].get_mut(..code.len())?.copy_from_slice(&code);
    Some(stub)
}

/// The instructions that the jump replaces, and then a way back.
fn moved_start(target: &DetourTarget, function: u64) -> Option<Vec<Instruction>> {
    let all: Vec<_> = Decoder::with_ip(64, &target.code, function, 0).into_iter().collect();
    let (jump_end, end) = (function + JUMP_BYTES as u64, function + target.size as u64);
    let mut moved: Vec<_> = all.iter().copied().take_while(|one| one.ip() < jump_end).collect();
    let last = *moved.last()?;
    let is_movable = |one: &Instruction| {
        let is_padding = matches!(one.mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
        !one.is_invalid()
            && (one.ip() < end || is_padding)
            && (one.mnemonic() != Mnemonic::Call || one.ip() == last.ip())
    };
    // A loop back to the very start would only mark a frame too many.
    let first_unsafe = function + u64::from(target.hook.role != Role::Frame);
    let jumps_into_them = |one: &Instruction| {
        one.ip() < end
            && one.mnemonic() != Mnemonic::Call
            && (first_unsafe..last.next_ip()).contains(&one.near_branch_target())
    };
    if target.is_folded
        || last.next_ip() < jump_end
        || !moved.iter().all(is_movable)
        || all.iter().any(jumps_into_them)
    {
        return None;
    }
    if last.mnemonic() == Mnemonic::Call {
        moved.pop();
        moved.extend(call_from_old_place(last)?);
    } else {
        moved.push(Instruction::with_branch(Code::Jmp_rel32_64, last.next_ip()).ok()?);
    }
    Some(moved)
}

/// Makes a moved call return to the function itself, where stack walks and exceptions expect it.
fn call_from_old_place(mut call: Instruction) -> Option<[Instruction; 3]> {
    let back = call.next_ip();
    let upper_half = MemoryOperand::with_base_displ(Register::RSP, 4);
    let push = Instruction::with1(Code::Pushq_imm32, back as i32).ok()?;
    let complete =
        Instruction::with2(Code::Mov_rm32_imm32, upper_half, (back >> 32) as u32).ok()?;
    match call.code() {
        Code::Call_rel32_64 => call.set_code(Code::Jmp_rel32_64),
        Code::Call_rm64 if call.memory_base() != Register::RSP => call.set_code(Code::Jmp_rm64),
        _ => return None,
    }
    Some([push, complete, call])
}
