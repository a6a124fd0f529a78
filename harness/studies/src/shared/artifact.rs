//! Reads the input of a back end's fuzz target as a trace.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use unheap_check::Case;
use unheap_check::harness::MAGIC;
use unheap_trace::{Error, Trace};

/// A case has used up its work long before this much of its input.
const MOST_BYTES: u64 = 4 << 20;

/// `None` unless the name is that of such a file. A pipe is left unread.
pub(crate) fn open(name: &str) -> Option<Result<Trace, Error>> {
    let mut file = Path::new(name).is_file().then(|| File::open(name))?.ok()?;
    let mut input = vec![0; MAGIC.len()];
    file.read_exact(&mut input).ok().filter(|()| input == MAGIC)?;
    file.take(MOST_BYTES).read_to_end(&mut input).ok()?;
    let case = Case::from_fuzzer(&input)?;
    Some(case.script(case.heap_bytes() as u64).trace(name, "a fuzzer's input"))
}
