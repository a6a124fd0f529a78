//! Works out how to make a function of a starting process mark a frame.
//!
//! Its first instructions give way to a jump to a page nearby. That calls the shim, runs those
//! instructions, and jumps back. Unlike interposing, this also catches calls within a module.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use iced_x86::{BlockEncoder, Code, Decoder, Instruction, InstructionBlock};

use crate::elf::{self, Function, Module};
use crate::protocol::{Detour, PAGE};
use crate::stage::SHIM_NAME;

const JUMP_BYTES: u64 = 5;
/// Room for the shim's address, then a call through it.
const PROLOGUE: [u8; 14] = [0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0x15, 0xf2, 0xff, 0xff, 0xff];
const ENTRY: u64 = 8;

/// Fills in the order, or says why it cannot.
pub(super) fn order(pid: u32, name: &str, detour: &Detour) -> Result<(), &'static str> {
    let maps = std::fs::read_to_string(format!("/proc/{pid}/maps"))
        .map_err(|_| "the process is hidden")?;
    let maps: Vec<_> = maps.lines().filter_map(Mapping::parse).collect();
    let modules = maps.iter().filter(|map| map.starts_file && !map.path.ends_with(SHIM_NAME));
    let found = modules.into_iter().find_map(|map| {
        let module = Module::read(map.path)?;
        let function = module.functions.iter().find(|function| is_named(function, name))?;
        let address = function.address.wrapping_sub(module.base).wrapping_add(map.range.start);
        Some((address, elf::code_of(map.path, function)?))
    });
    let (address, code) = found.ok_or(
        "no symbol has that name as the program starts; name a function that is not stripped, \
         inlined or loaded later",
    )?;
    let page = vacant_page_near(address, &maps).ok_or("there is no room beside it")?;
    let moved = move_start(&code, address, page + PROLOGUE.len() as u64)
        .filter(|moved| PROLOGUE.len() + moved.len() <= detour.code.len());
    let moved = moved.ok_or("its first instructions cannot be moved; name another function")?;
    let distance = (page + ENTRY).wrapping_sub(address + JUMP_BYTES) as u32;
    store(&detour.code, &[&PROLOGUE, &moved[..]].concat());
    store(&detour.jump, &[&[0xe9], &distance.to_le_bytes()[..]].concat());
    detour.page.store(page, Relaxed);
    detour.function.store(address, Relaxed);
    Ok(())
}

/// A C++ or Rust function may be named as in the source, without its arguments.
fn is_named(function: &Function, name: &str) -> bool {
    let last_word = name.rsplit("::").next().unwrap_or(name);
    function.name == name
        || function.name.contains(last_word)
            && elf::demangle(&function.name).split('(').next() == Some(name)
}

/// The instructions that the jump replaces, made to run at `to`, and then a jump back.
fn move_start(code: &[u8], address: u64, to: u64) -> Option<Vec<u8>> {
    let all: Vec<_> = Decoder::with_ip(64, code, address, 0).into_iter().collect();
    let mut moved: Vec<_> =
        all.iter().copied().take_while(|one| one.ip() < address + JUMP_BYTES).collect();
    let resume = moved.last()?.next_ip();
    let jumps_into_them = |one: &Instruction| {
        one.code() != Code::Call_rel32_64 && (address..resume).contains(&one.near_branch_target())
    };
    if resume < address + JUMP_BYTES
        || moved.iter().any(Instruction::is_invalid)
        || all.iter().any(jumps_into_them)
    {
        return None;
    }
    moved.push(Instruction::with_branch(Code::Jmp_rel32_64, resume).ok()?);
    Some(BlockEncoder::encode(64, InstructionBlock::new(&moved, to), 0).ok()?.code_buffer)
}

/// As far below as a jump allows, since the kernel fills the space just below first.
fn vacant_page_near(address: u64, maps: &[Mapping<'_>]) -> Option<u64> {
    let below = (16..=30).rev().filter_map(|log2| address.checked_sub(1 << log2));
    below
        .map(|at| at / PAGE as u64 * PAGE as u64)
        .find(|page| *page >= 1 << 16 && !maps.iter().any(|map| map.range.contains(page)))
}

fn store(cells: &[AtomicU8], bytes: &[u8]) {
    cells.iter().zip(bytes).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
}

/// A line of `/proc/PID/maps`.
struct Mapping<'a> {
    range: Range<u64>,
    starts_file: bool,
    path: &'a Path,
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let [range, _, offset, _, _, path] = line.splitn(6, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let ((start, end), path) = (range.split_once('-')?, Path::new(path.trim_start()));
        Some(Self {
            range: hex(start)?..hex(end)?,
            starts_file: hex(offset)? == 0 && path.is_file(),
            path,
        })
    }
}
