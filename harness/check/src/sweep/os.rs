//! Linux: a forked child that can do no harm to the tests.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::sync::{Mutex, PoisonError};

/// Dropping it kills it.
pub(super) struct ForkedChild(libc::pid_t);

impl ForkedChild {
    /// Runs `body` in a copy of this process that has only the calling thread. Each side gets an
    /// end of one line.
    pub(super) fn fork(
        body: impl FnOnce(UnixStream) -> io::Result<()>,
    ) -> io::Result<(Self, UnixStream)> {
        // Another sweep's child must not inherit this child's end, and keep the line open.
        static FORKING: Mutex<()> = Mutex::new(());
        let turn = FORKING.lock().unwrap_or_else(PoisonError::into_inner);
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: to the child, the other threads have stopped for ever, which may hang it. It has
        // its own copy of the memory, and never returns to the caller.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(turn);
                let result = catch_unwind(AssertUnwindSafe(|| {
                    isolate()?;
                    body(theirs)
                }));
                // SAFETY: it ends the process, and runs none of the parent's handlers.
                unsafe { libc::_exit((!matches!(result, Ok(Ok(())))).into()) }
            }
            id => Ok((Self(id), ours)),
        }
    }

    pub(super) fn wait(self) -> io::Result<ExitStatus> {
        ManuallyDrop::new(self).reap()
    }

    fn reap(&self) -> io::Result<ExitStatus> {
        let mut status = 0;
        // SAFETY: the kernel writes one integer.
        while unsafe { libc::waitpid(self.0, &raw mut status, 0) } == -1 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(ExitStatus::from_raw(status))
    }
}

impl Drop for ForkedChild {
    fn drop(&mut self) {
        // SAFETY: the child has not been reaped, so the id is still its own.
        unsafe { libc::kill(self.0, libc::SIGKILL) };
        let _ = self.reap();
    }
}

/// Makes a child die with its parent, print nothing, and abort with no core dump or backtrace.
fn isolate() -> io::Result<()> {
    let nowhere = File::options().write(true).open("/dev/null")?;
    // SAFETY: these change only this process, which has one thread, and keep both streams open.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::dup2(nowhere.as_raw_fd(), libc::STDOUT_FILENO);
        libc::dup2(nowhere.as_raw_fd(), libc::STDERR_FILENO);
        std::env::set_var("RUST_BACKTRACE", "0");
    }
    Ok(())
}
