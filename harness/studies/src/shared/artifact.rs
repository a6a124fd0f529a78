//! Reads the input of a back end's fuzz target as a trace.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use unheap_check::Case;
use unheap_trace::{Error, Symbols, Trace};

/// A case has used up its work long before this much of its input.
const MOST_BYTES: u64 = 4 << 20;

/// `None` unless the name is that of such a file. A pipe is left unread.
pub(crate) fn open(name: &str) -> Option<Result<Trace, Error>> {
    let mut file = Path::new(name).is_file().then(|| File::open(name))?.ok()?;
    let mut input = vec![0; Case::MAGIC.len()];
    file.read_exact(&mut input).ok().filter(|()| input == Case::MAGIC)?;
    file.take(MOST_BYTES).read_to_end(&mut input).ok()?;
    let case = Case::from_fuzzer(&input)?;
    let calls = case.calls(case.heap_bytes() as u64);
    Some(calls.to_trace(name, "a fuzzer's input", &Symbols::default()))
}
