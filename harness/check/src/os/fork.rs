//! A forked child that can do no harm to the tests.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::sync::{Mutex, PoisonError};

use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions};

/// Dropping it kills it.
pub(crate) struct ForkedChild(Pid);

impl ForkedChild {
    /// Runs `body` in a copy of this process that has only the calling thread. Each side gets an
    /// end of one socket.
    pub(crate) fn fork(
        body: impl FnOnce(UnixStream) -> io::Result<()>,
    ) -> io::Result<(Self, UnixStream)> {
        // Another sweep's child must not inherit this child's end, and keep the socket open.
        static FORKING: Mutex<()> = Mutex::new(());
        let turn = FORKING.lock().unwrap_or_else(PoisonError::into_inner);
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: to the child, the other threads have stopped for ever, which may hang it. It has
        // its own copy of the memory, and never returns to the caller.
        let id = unsafe { libc::fork() };
        if id == -1 {
            return Err(io::Error::last_os_error());
        }
        match Pid::from_raw(id) {
            None => {
                drop(turn);
                let result = catch_unwind(AssertUnwindSafe(|| {
                    isolate()?;
                    body(theirs)
                }));
                // SAFETY: it ends the process, and runs none of the parent's handlers.
                unsafe { libc::_exit((!matches!(result, Ok(Ok(())))).into()) }
            }
            Some(id) => Ok((Self(id), ours)),
        }
    }

    pub(crate) fn wait(self) -> io::Result<ExitStatus> {
        ManuallyDrop::new(self).reap()
    }

    fn reap(&self) -> io::Result<ExitStatus> {
        let ended =
            rustix::io::retry_on_intr(|| process::waitpid(Some(self.0), WaitOptions::empty()))?;
        let (_, status) = ended.ok_or(io::ErrorKind::NotFound)?;
        Ok(ExitStatus::from_raw(status.as_raw()))
    }
}

impl Drop for ForkedChild {
    fn drop(&mut self) {
        // The child has not been reaped, so the id is still its own.
        let _ = process::kill_process(self.0, Signal::KILL);
        let _ = self.reap();
    }
}

/// Makes a child die with its parent, print nothing, and abort with no core dump or backtrace.
fn isolate() -> io::Result<()> {
    let nowhere = File::options().write(true).open("/dev/null")?;
    let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
    let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    rustix::stdio::dup2_stdout(&nowhere)?;
    rustix::stdio::dup2_stderr(&nowhere)?;
    // SAFETY: a forked child has one thread, so no other is reading the environment.
    unsafe { std::env::set_var("RUST_BACKTRACE", "0") };
    Ok(())
}

pub(crate) fn is_abort(status: ExitStatus) -> bool {
    status.signal() == Some(Signal::ABORT.as_raw())
}
