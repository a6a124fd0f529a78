//! A Tracy file's strings, and the threads that they name.

use rustc_hash::FxHashMap;

use super::fields::Fields;
use crate::error::{Result, invalid};

const MAX_BYTES: u64 = 1 << 30;
/// Tracy numbers strings in 3 bytes, and threads in 2.
const MAX_STRINGS: usize = 1 << 24;
const MAX_THREADS: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// By the address that a string had in the game.
    literals: FxHashMap<u64, usize>,
    /// By thread id.
    thread_names: FxHashMap<u64, usize>,
    /// The ids of threads, by the short numbers that blocks have.
    pub(super) thread_ids: Vec<u64>,
}

impl Strings {
    pub(super) fn read(file: &mut Fields) -> Result<Self> {
        let (mut strings, mut indices) = (Self::default(), FxHashMap::default());
        file.each(|file| {
            indices.insert(file.u64()?, strings.ends.len());
            file.text(&mut strings.bytes, MAX_BYTES)?;
            strings.ends.push(strings.bytes.len());
            if strings.bytes.len() as u64 > MAX_BYTES || strings.ends.len() > MAX_STRINGS {
                return Err(invalid!(
                    "its strings take more than 1 GiB; capture with fewer messages"
                ));
            }
            Ok(())
        })?;
        for names in [&mut strings.literals, &mut strings.thread_names] {
            file.each(|file| {
                let (id, key) = (file.u64()?, file.u64()?);
                names.extend(indices.get(&key).map(|&index| (id, index)));
                Ok(())
            })?;
        }
        // The names of other programs' threads.
        file.skip_table(3 * 8)?;
        file.each(|file| match strings.thread_ids.len() {
            MAX_THREADS => Err(file.misread("it has too many threads")),
            _ => file.u64().map(|id| strings.thread_ids.push(id)),
        })?;
        // The ids of other programs' threads.
        file.skip_table(8)?;
        Ok(strings)
    }

    /// Numbers start at 1, and 0 is no string.
    pub(super) fn numbered(&self, number: u64) -> Option<&[u8]> {
        let index = usize::try_from(number).ok()?.checked_sub(1)?;
        let start = index.checked_sub(1).map_or(Some(&0), |before| self.ends.get(before))?;
        Some(&self.bytes[*start..*self.ends.get(index)?])
    }

    pub(super) fn literal(&self, address: u64) -> Option<&str> {
        self.text(*self.literals.get(&address)?)
    }

    pub(super) fn thread_name(&self, id: u64) -> Option<&str> {
        self.text(*self.thread_names.get(&id)?)
    }

    fn text(&self, index: usize) -> Option<&str> {
        let text = self.numbered(index as u64 + 1)?.utf8_chunks().next()?.valid();
        Some(text).filter(|text| !text.is_empty())
    }
}
