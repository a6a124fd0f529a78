//! The calls that valgrind prints, in the forms of all its releases.

use crate::files::import::fields::{digits, strip_hex_prefix};
use crate::{Align, Block};

pub(super) enum ValgrindCall {
    Alloc(AllocRequest),
    Free(u64),
    /// A question, or a call that fails before valgrind would print an address.
    Nothing,
    Unknown,
}

/// A call whose result is a block.
#[derive(Clone, Copy, Default)]
pub(super) struct AllocRequest {
    /// The address that a realloc was given, which may be 0.
    pub(super) old: Option<u64>,
    pub(super) block: Block,
    /// `reallocarray` and `reallocf` print their result twice.
    pub(super) repeats_result: bool,
    /// Some releases refuse an alignment that is no power of two, and print no address.
    pub(super) has_odd_alignment: bool,
}

impl AllocRequest {
    /// Whether this is a realloc to no bytes, for which a null result means that the block is freed.
    pub(super) fn is_free(&self) -> bool {
        self.block.size == 0 && self.old.is_some_and(|old| old != 0)
    }
}

#[derive(Clone, Copy)]
enum Function {
    Malloc,
    New,
    Calloc,
    Memalign,
    PosixMemalign,
    Realloc,
    Reallocf,
    Reallocarray,
    Free,
    UsableSize,
}

impl Function {
    fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"malloc" => Self::Malloc,
            b"calloc" => Self::Calloc,
            b"memalign" | b"aligned_alloc" => Self::Memalign,
            b"posix_memalign" => Self::PosixMemalign,
            b"realloc" => Self::Realloc,
            b"reallocf" => Self::Reallocf,
            b"reallocarray" => Self::Reallocarray,
            b"free" | b"cfree" | b"vfree" | b"free_sized" | b"free_aligned_sized" => Self::Free,
            b"malloc_usable_size" => Self::UsableSize,
            b"builtin_new" | b"__builtin_new" | b"__builtin_vec_new" => Self::New,
            b"__builtin_delete" | b"__builtin_vec_delete" => Self::Free,
            [b'_', b'Z', b'n', b'w' | b'a', ..] => Self::New,
            [b'_', b'Z', b'd', b'l' | b'a', ..] => Self::Free,
            _ => return None,
        })
    }
}

/// The call that some text begins with, and the text after it. Anything else is `None`.
/// An error says what was expected of a known function.
pub(super) fn next_call(text: &[u8]) -> Result<Option<(ValgrindCall, &[u8])>, &'static str> {
    let length = text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (name, rest) = text.split_at(length.count());
    // With nothing in the brackets it is `mallinfo()`, or an error such as `realloc() with size 0`.
    let Some(rest) = rest.strip_prefix(b"(").filter(|rest| !rest.starts_with(b")")) else {
        return Ok(None);
    };
    let close = memchr::memchr(b')', rest);
    let after = close.map_or(&[][..], |close| rest[close + 1..].trim_ascii_start());
    let (name, has_zone) = without_zone(name);
    let Some(function) = Function::named(name) else {
        // The notes of `valgrind -v` have brackets too, but with words in them.
        let is_call = !name.is_empty() && rest.first().is_some_and(u8::is_ascii_digit);
        return Ok(is_call.then_some((ValgrindCall::Unknown, after)));
    };
    let arguments = rest[..close.ok_or("a closing bracket")?].split(|&byte| byte == b',');
    let numbers: Option<Vec<_>> = arguments.skip(has_zone.into()).map(number).collect();
    Ok(Some((op(function, &numbers.ok_or("numbers")?).ok_or("other arguments")?, after)))
}

/// The address in `= 0x…`. A result in decimal is a size, or says that there is no block.
pub(super) fn result(text: &[u8]) -> Option<Result<u64, &'static str>> {
    let address = text.strip_prefix(b"= ").and_then(strip_hex_prefix)?;
    Some(digits::<16>(address).ok_or("an address"))
}

/// macOS has a second form of each function, whose first argument is a zone.
fn without_zone(name: &[u8]) -> (&[u8], bool) {
    let prefixes = [&b"zone_"[..], b"malloc_zone_", b"malloc_type_zone_"];
    let plain = prefixes.iter().find_map(|prefix| name.strip_prefix(*prefix));
    (plain.unwrap_or(name), plain.is_some())
}

/// Older releases put `size` or `al` before some numbers, but the order is the same.
fn number(argument: &[u8]) -> Option<u64> {
    let value = argument.trim_ascii().rsplit(|&byte| byte == b' ').next()?;
    strip_hex_prefix(value).map_or_else(|| digits::<10>(value), digits::<16>)
}

fn op(function: Function, numbers: &[u64]) -> Option<ValgrindCall> {
    let of_block = |block| AllocRequest { block, ..AllocRequest::default() };
    let plain = |size| of_block(Block::of(size));
    let zeroed = |size| of_block(Block { zeroed: true, ..Block::of(size) });
    let realloc =
        |old, size, repeats_result| AllocRequest { old: Some(old), repeats_result, ..plain(size) };
    // A product that overflows gets no address.
    let request = match (function, numbers) {
        (Function::Malloc | Function::New, &[size]) => Some(plain(size)),
        (Function::New, &[size, align])
        | (Function::Memalign | Function::PosixMemalign, &[align, size])
        | (Function::PosixMemalign, &[_, align, size]) => Some(aligned(size, align)),
        (Function::Calloc, &[count, size]) => count.checked_mul(size).map(zeroed),
        (Function::Realloc, &[old, size]) => Some(realloc(old, size, false)),
        (Function::Reallocf, &[old, size]) => Some(realloc(old, size, true)),
        (Function::Reallocarray, &[old, count, size]) => {
            count.checked_mul(size).map(|size| realloc(old, size, true))
        }
        (Function::Free, &[address, ..]) => return Some(ValgrindCall::Free(address)),
        (Function::UsableSize, _) => None,
        _ => return None,
    };
    Some(request.map_or(ValgrindCall::Nothing, ValgrindCall::Alloc))
}

/// Like the C library, this rounds an odd alignment up.
fn aligned(size: u64, bytes: u64) -> AllocRequest {
    let align = bytes.checked_next_power_of_two().and_then(Align::new);
    let block = Block { align, ..Block::of(size) };
    AllocRequest { block, has_odd_alignment: !bytes.is_power_of_two(), ..AllocRequest::default() }
}
