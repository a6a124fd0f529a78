//! Generated inputs. Bytes from a fuzzer, from proptest or from a seed all decode to the same
//! operations, which are aimed at the places where allocators go wrong.
//!
//! Saved inputs rely on this decoding, so it changes only with the magic number.

mod expand;
mod op;
mod shape;
mod strategy;

use std::fmt;

use arbitrary::{Arbitrary, Result, Unstructured};
use unheap_trace::Symbols;

use crate::editable::EditableTrace;
use crate::sizes::HEAPS;
use op::{CaseOp, CaseProfile};
pub use strategy::cases;

/// Calls to try an allocator with. It comes from [`cases`], or from its [`Arbitrary`].
#[derive(Clone)]
pub struct Case {
    setting: CaseSetting,
    ops: Vec<CaseOp>,
}

/// The conditions that a case asks for.
#[derive(Clone, Copy, Debug)]
pub struct CaseSetting {
    /// The length of a fixed heap, where it can be chosen.
    pub heap_bytes: u64,
    /// Whether a heap that grows is to be denied more memory, where it can be.
    pub starved: bool,
    /// Whether threads run at once.
    pub at_once: bool,
    /// The least work to do, by repeating the calls.
    pub effort: u64,
    /// The most threads that are alive together.
    pub threads: u32,
    /// Whether the first thread only allocates, and the others only free.
    is_producer_consumer: bool,
}

impl CaseSetting {
    fn decode(input: &mut Unstructured<'_>) -> Result<Self> {
        let threads = *input.choose(&[1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 8])?;
        let thread_mode: u8 = if threads > 1 { input.arbitrary()? } else { 0 };
        let (at_once, is_producer_consumer) = (thread_mode % 2 == 1, thread_mode >= 192);
        // Each takes about the same share of a search's time.
        let effort = match input.arbitrary::<u8>()? {
            0..150 if !at_once => 0,
            0..210 => 16 << 10,
            210..245 => 64 << 10,
            245..254 => 256 << 10,
            254.. => 1 << 20,
        };
        let starved = threads == 1 && effort == 0 && input.arbitrary::<u8>()? % 4 == 3;
        let heap_bytes = *input.choose(&HEAPS)?;
        Ok(Self { heap_bytes, starved, at_once, effort, threads, is_producer_consumer })
    }
}

impl Case {
    /// How a fuzzer's input begins, so that it can be told from any other file.
    pub const MAGIC: [u8; 4] = *b"UHF1";

    /// Reads a fuzzer's input, unless it lacks the magic number.
    pub fn from_fuzzer(input: &[u8]) -> Option<Self> {
        let (magic, rest) = input.split_first_chunk()?;
        // As numbers, whose comparison shows a fuzzer what to write.
        let is_case = u32::from_le_bytes(*magic) == u32::from_le_bytes(Self::MAGIC);
        is_case.then(|| Self::from_bytes(rest))
    }

    /// Decodes any bytes, with no magic number.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::arbitrary(&mut Unstructured::new(bytes)).expect("any bytes are a case")
    }

    /// The length of heap that suits it, for a fuzz target that makes a new fixed heap each time.
    pub fn heap_bytes(&self) -> usize {
        self.setting.heap_bytes as usize
    }

    /// The conditions that it asks for.
    pub fn setting(&self) -> CaseSetting {
        self.setting
    }

    /// Its calls, for a heap that holds about `room` bytes.
    pub fn calls(&self, room: u64) -> EditableTrace {
        EditableTrace::new(expand::steps(&self.ops, &self.setting, room))
    }

    fn begin(input: &mut Unstructured<'_>) -> Result<(Self, CaseProfile)> {
        let setting = CaseSetting::decode(input)?;
        Ok((Self { setting, ops: Vec::new() }, CaseProfile::decode(input, &setting)?))
    }
}

impl<'a> Arbitrary<'a> for Case {
    /// Takes all of the input.
    fn arbitrary(input: &mut Unstructured<'a>) -> Result<Self> {
        let (mut case, profile) = Self::begin(input)?;
        while !input.is_empty() {
            case.ops.push(CaseOp::decode(input, &profile)?);
        }
        Ok(case)
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let CaseSetting { heap_bytes, at_once, .. } = self.setting;
        let threads = if at_once { ", with threads at once" } else { "" };
        write!(f, "a case for a heap of {heap_bytes} bytes{threads}")?;
        let lines = self.calls(heap_bytes).listing(60, &Symbols::default());
        lines.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}
