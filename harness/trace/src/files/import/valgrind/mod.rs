//! valgrind's `--trace-malloc=yes` logs: `--[TIME ]PID-- NAME(ARGUMENTS) = RESULT`.
//!
//! A call and its result are printed apart. Between them may come the calls of other threads, the
//! text of an error, or the output of the program and of other processes.

mod calls;
mod pending;
mod prefix;
mod summary;

use super::Importer;
use super::blocks::{Blocks, ImportOutput};
use super::fields::Fields;
use super::warnings::ImportWarning;
use crate::error::{Result, invalid};
use crate::{Gap, Origin};
use calls::{AllocRequest, ValgrindCall, next_call};
use pending::Pending;
use prefix::{Prefixed, prefixed};
use summary::ClosingSummary;

#[derive(Default)]
pub(super) struct Valgrind {
    pid: u64,
    blocks: Blocks<u64>,
    pending: Pending,
    summary: ClosingSummary,
    /// Whether another writer may have ended valgrind's line, so that its rest will have no prefix.
    is_mid_line: bool,
    /// Reallocs that were seen to go on to a `malloc` or a `free`, less those that had a result.
    forwarding_votes: i64,
}

impl Importer for Valgrind {
    const REMEDY: &str = "record again with --log-file=NAME.%p, so that no other output is mixed \
        in, or with `unheap record`";

    fn recognise(head: &[&[u8]]) -> Result<Option<(Origin, Self)>> {
        let mut messages = head.iter().filter_map(|line| prefixed(line, b"=="));
        let command = messages.clone().find_map(|line| line.text.strip_prefix(b"Command: "));
        let first_call = head.iter().find_map(|line| prefixed(line, b"--"));
        let Some(first) = first_call.or_else(|| messages.next()) else { return Ok(None) };
        let mut gaps = vec![Gap::Threads, Gap::Sites, Gap::Frames, Gap::Touches];
        gaps.extend(first.time_ms.is_none().then_some(Gap::Time));
        let command = command.map(|text| String::from_utf8_lossy(text).into_owned());
        let importer = Self { pid: first.pid, ..Self::default() };
        Ok(Some((Origin { command, ..Origin::new("valgrind", &gaps) }, importer)))
    }

    fn read_line(&mut self, line: &[u8], out: &mut ImportOutput<'_>) -> Result<()> {
        let mut next = prefixed(line, b"--");
        let unprefixed = next.as_ref().map_or(line, |first| first.before);
        match prefixed(unprefixed, b"==") {
            Some(message) => return self.read_message(&message, out),
            None => self.read_unprefixed(unprefixed.trim_ascii(), out)?,
        }
        let mut is_shared = false;
        while let Some(Prefixed { pid, time_ms, text, .. }) = next {
            next = prefixed(text, b"--");
            is_shared |= next.is_some();
            if pid != self.pid {
                out.warnings.note(ImportWarning::OtherProcess);
                continue;
            }
            if is_shared {
                out.warnings.note(ImportWarning::MixedLine);
            }
            out.builder.set_time(time_ms.unwrap_or(0));
            self.read_calls(next.as_ref().map_or(text, |next| next.before), out)?;
        }
        Ok(())
    }

    fn is_whole(&self, line: &[u8]) -> bool {
        let Some(Prefixed { mut text, .. }) = prefixed(line, b"--") else {
            return prefixed(line, b"==").is_some_and(|message| {
                // A total is followed by its unit.
                !message.text.last().is_some_and(|&byte| byte.is_ascii_digit() || byte == b',')
            });
        };
        let mut last = None;
        while let Ok(Some((op, rest))) = next_call(text) {
            (last, text) = (Some(op), rest);
        }
        match calls::result(text) {
            Some(address) => address.is_ok_and(|address| self.blocks.is_whole_new(address)),
            None => text.is_empty() && matches!(last, Some(ValgrindCall::Free(_))),
        }
    }

    fn finish(&mut self, out: &mut ImportOutput<'_>) -> Result<()> {
        if out.builder.summary.started_threads == 0 {
            return Err(invalid!("the log has no calls; run valgrind with --trace-malloc=yes"));
        }
        self.pending.abandon(out.warnings);
        self.summary.check(out.builder);
        Ok(())
    }
}

impl Valgrind {
    fn read_message(&mut self, message: &Prefixed<'_>, out: &mut ImportOutput<'_>) -> Result<()> {
        if message.pid != self.pid {
            return Ok(());
        }
        self.is_mid_line = false;
        self.summary.read_message(message.text);
        // After an exec the process has a new heap, and the summary counts only that.
        if message.text.starts_with(b"Command: ") && out.builder.summary.started_threads > 0 {
            self.pending.abandon(out.warnings);
            self.summary = ClosingSummary::default();
            self.blocks.free_all(out)?;
        }
        Ok(())
    }

    /// Most such text is the program's own output, which goes to the same stream.
    fn read_unprefixed(&mut self, text: &[u8], out: &mut ImportOutput<'_>) -> Result<()> {
        let first = next_call(text).ok().flatten();
        let is_call = matches!(first, Some((ValgrindCall::Alloc(_) | ValgrindCall::Free(_), _)));
        if self.is_mid_line && (is_call || matches!(calls::result(text), Some(Ok(_)))) {
            return self.read_calls(text, out);
        }
        if is_call {
            out.warnings.note(ImportWarning::UnknownCall);
        }
        Ok(())
    }

    fn read_calls(&mut self, line: &[u8], out: &mut ImportOutput<'_>) -> Result<()> {
        let expected = |what| Fields::new(line).expected(what);
        let (mut text, mut latest, mut is_unknown) = (line, None, false);
        while let Some((op, rest)) = next_call(text).map_err(expected)? {
            out.start_sole_thread()?;
            if let Some(request) = latest.take() {
                self.pending.push(request, out.warnings.line, false)?;
            }
            is_unknown = matches!(op, ValgrindCall::Unknown);
            match op {
                ValgrindCall::Alloc(request) if self.is_forwarded(&request, rest) => {}
                ValgrindCall::Alloc(request) => latest = Some(request),
                ValgrindCall::Free(0) | ValgrindCall::Nothing => {}
                ValgrindCall::Free(address) => self.free(out, address)?,
                ValgrindCall::Unknown => out.warnings.note(ImportWarning::UnknownCall),
            }
            text = rest;
        }
        self.is_mid_line = latest.is_some() && !text.starts_with(b"= ");
        match (calls::result(text), latest) {
            (Some(_), _) if is_unknown => Ok(()),
            (Some(address), _) => {
                out.start_sole_thread()?;
                self.read_result(out, latest, address.map_err(expected)?)
            }
            // The alignment or the size was refused.
            (None, Some(request)) if text == b"= 0" && request.block.align.is_some() => Ok(()),
            (None, Some(request)) => {
                self.pending.push(request, out.warnings.line, self.is_mid_line && !text.is_empty())
            }
            (None, None) => Ok(()),
        }
    }

    /// Before 3.21, `realloc(0x0,N)` goes on to a `malloc` and `realloc(P,0)` to a `free`, which are
    /// logged too. A quiet log names no release, and a thread switch can make either kind look like
    /// the other, so the log's earlier reallocs have a say.
    fn is_forwarded(&mut self, request: &AllocRequest, rest: &[u8]) -> bool {
        if request.repeats_result || request.old != Some(0) && !request.is_free() {
            return false;
        }
        self.forwarding_votes += match next_call(rest) {
            Ok(Some((ValgrindCall::Alloc(next), _))) => {
                i64::from(next.old.is_none() && next.block == request.block && !request.is_free())
            }
            Ok(Some((ValgrindCall::Free(address), _))) => {
                i64::from(request.is_free() && request.old == Some(address))
            }
            _ => -i64::from(calls::result(rest).is_some()),
        };
        self.forwarding_votes > 0
    }

    /// `latest` is the call just before the result, on the same line.
    fn read_result(
        &mut self,
        out: &mut ImportOutput<'_>,
        latest: Option<AllocRequest>,
        address: u64,
    ) -> Result<()> {
        let is_latests = latest.is_some_and(|it| address == 0 || it.old == Some(address));
        if !is_latests && self.pending.take_repeat(address) {
            return latest.map_or(Ok(()), |it| self.pending.push(it, out.warnings.line, false));
        }
        let Some(request) = latest.or_else(|| self.pending.take(address)) else {
            // Recent releases print only the result of a `valloc`.
            if address != 0 {
                out.warnings.note(ImportWarning::ResultWithoutCall);
            }
            return Ok(());
        };
        self.summary.count(&request, address);
        if request.repeats_result {
            self.pending.expect_repeat(address);
        }
        if address != 0 && self.pending.release(address) {
            self.free(out, address)?;
        }
        match (request.old, address) {
            (Some(old), 0) if request.is_free() => self.free(out, old),
            (_, 0) => Ok(()),
            (None | Some(0), _) => self.blocks.alloc(out, address, request.block),
            (Some(old), _) => self.blocks.realloc(out, &old, address, request.block),
        }
    }

    fn free(&mut self, out: &mut ImportOutput<'_>, address: u64) -> Result<()> {
        // A repeat that has not come by now must not be mistaken for the address's next use.
        self.pending.take_repeat(address);
        self.blocks.free(out, &address)
    }
}
