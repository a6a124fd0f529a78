//! A worker process as its parent sees it from outside: its memory, its output and its end.

use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;

use unheap_backends::Spec;

use crate::os::file::memory_file;
use crate::os::process::{self, SpawnOptions};
use crate::os::procfs::{ProcessBytes, Statm};

const KEPT_OUTPUT_BYTES: u64 = 1 << 20;
/// Enough for a panic with its backtrace.
const READ_OUTPUT_BYTES: usize = 32 << 10;

/// What the runtimes of Rust and C++ print once a process can only abort.
const ABORT_MESSAGES: [&str; 4] = [
    "panic in a function that cannot unwind",
    "thread caused non-unwinding panic",
    "fatal runtime error: ",
    "terminate called ",
];
const PANIC_MESSAGE: &str = "panicked at ";
/// These nearly always lead to an abort, but an allocator could print them and carry on.
const PANIC_MESSAGES: [&str; 3] = [PANIC_MESSAGE, "memory allocation of ", ": Assertion `"];

pub(crate) struct Child {
    process: std::process::Child,
    /// Its standard output and error, which must not mix with ours.
    output: File,
}

impl Child {
    /// `flag` says what kind of worker it is, and so what `shared` holds.
    pub(crate) fn start(
        flag: &str,
        spec: &Spec,
        shared: File,
        spawn_options: SpawnOptions,
    ) -> io::Result<Self> {
        let output = memory_file()?;
        let process = process::this_program(spawn_options)
            .args([flag, &spec.to_string()])
            .env_remove("LD_PRELOAD")
            // Reading even a "0" allocates, which can deadlock a panic before it is printed.
            .env_remove("RUST_BACKTRACE")
            .envs(spec.environment())
            .stdin(shared)
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?)
            .spawn()?;
        Ok(Self { process, output })
    }

    /// How it ended, if it has.
    pub(crate) fn ending(&mut self) -> io::Result<Option<String>> {
        Ok(self.process.try_wait()?.map(process::describe_end))
    }

    pub(crate) fn id(&self) -> u32 {
        self.process.id()
    }

    pub(crate) fn memory(&self) -> io::Result<ProcessBytes> {
        Statm::of(self.id())?.read()
    }

    /// Keeps a talkative allocator from filling memory.
    pub(crate) fn trim_output(&mut self) -> io::Result<()> {
        if self.output.stream_position().is_ok_and(|length| length > KEPT_OUTPUT_BYTES) {
            self.output.set_len(0).and_then(|()| self.output.rewind())?;
        }
        Ok(())
    }

    /// The end of what it has printed.
    pub(crate) fn output(&self) -> String {
        let length = self.output.metadata().map_or(0, |metadata| metadata.len());
        let mut bytes = vec![0; READ_OUTPUT_BYTES.min(length as usize)];
        let start = length - bytes.len() as u64;
        let read = self.output.read_at(&mut bytes, start).unwrap_or(0);
        String::from_utf8_lossy(&bytes[..read]).into_owned()
    }

    /// Whether it has said that it is about to abort. It may never get that far: Rust prints a
    /// backtrace first, and deadlocks if that runs out of memory or re-enters a locked allocator.
    pub(crate) fn is_aborting(&self) -> bool {
        let output = self.output();
        ABORT_MESSAGES.iter().any(|words| output.contains(words))
    }

    /// Whether it has panicked or begun to abort. A stall that follows is a crash, and no hang.
    pub(crate) fn has_panicked(&self) -> bool {
        let output = self.output();
        ABORT_MESSAGES.iter().chain(&PANIC_MESSAGES).any(|words| output.contains(words))
    }

    /// Adds to what happened whatever the worker had to say about it.
    pub(crate) fn with_error_output(&self, detail: &str) -> String {
        match error_output(&self.output()) {
            // These are the words of our own runtime, which would puzzle the author of a C++ plug-in.
            Some(words) if words.contains("foreign exception") => {
                format!("{detail} after throwing an exception")
            }
            Some(words) => format!("{detail} after printing {words:?}"),
            None => detail.to_owned(),
        }
    }
}

impl Drop for Child {
    /// Waits until the worker is gone, so that its teardown does not disturb the next run.
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The first Rust panic, after which come only lines about aborting, or else the last line.
fn error_output(output: &str) -> Option<String> {
    let is_telling = |line: &&str| !line.is_empty() && !line.starts_with("note: run with");
    let mut lines = output.lines().map(str::trim).filter(is_telling);
    let last = lines.clone().next_back()?;
    let words = match lines.find_map(|line| line.find(PANIC_MESSAGE).map(|at| &line[at..])) {
        Some(place) => format!("{place} {}", lines.next().unwrap_or_default()),
        None => last.to_owned(),
    };
    Some(words.trim_end().chars().take(240).collect())
}

#[cfg(test)]
mod tests {
    use super::error_output;

    #[test]
    fn a_panic_is_quoted_in_place_of_the_abort_that_follows_it() {
        let panic = "\nthread 'x' (7) panicked at a.rs:1:2:\nno room\nnote: run with…\n\n\
                     thread 'x' (7) panicked at b.rs:3:4:\ncannot unwind\naborting.\n";
        assert_eq!(error_output(panic).unwrap(), "panicked at a.rs:1:2: no room");
        assert_eq!(error_output("starting\nfree(): bad\n\n").unwrap(), "free(): bad");
        assert_eq!(error_output(" \n"), None);
    }
}
