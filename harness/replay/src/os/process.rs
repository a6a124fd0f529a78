//! The conditions that a worker process starts in, and how one ended.

use std::ffi::CStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::check;

/// What must be set before `exec`, since allocators size themselves up before `main`.
#[derive(Clone, Copy)]
pub(crate) struct SpawnOptions {
    pub(crate) huge_pages: bool,
    /// A limit on private writable memory.
    pub(crate) data_limit: Option<u64>,
}

/// A command that runs this program again, even if its file has since been replaced.
pub(crate) fn this_program(spawn_options: SpawnOptions) -> Command {
    let parent = std::process::id();
    let prepare = move || {
        let limit = |bytes| libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        // SAFETY: plain system calls, whose pointers are to live values.
        unsafe {
            check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong))?;
            if libc::getppid() as u32 != parent {
                libc::_exit(1);
            }
            // These reach a whole group, and must not pass for a crash. The worker ends with us.
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                libc::signal(signal, libc::SIG_IGN);
            }
            check(libc::setrlimit(libc::RLIMIT_CORE, &limit(0)))?;
            if let Some(bytes) = spawn_options.data_limit {
                check(libc::setrlimit(libc::RLIMIT_DATA, &limit(bytes)))?;
            }
            if !spawn_options.huge_pages {
                check(libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64))?;
            }
            // A woken batch thread does not preempt one in a timed span. This is best effort.
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed());
        }
        Ok(())
    };
    let mut command = Command::new("/proc/self/exe");
    command.arg0("unheap");
    // SAFETY: `prepare` neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
    command
}

/// Names this process for `top`, and offers it first to the kernel's out-of-memory killer.
pub(crate) fn mark_as_worker() {
    // SAFETY: the name is a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, c"unheap-worker".as_ptr()) };
    // Best effort: a sandbox may forbid it.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}

/// Limits this process's private writable memory from now on, as far as its hard limit allows.
pub(crate) fn limit_data(bytes: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: plain system calls, whose pointers are to a live value.
    unsafe {
        check(libc::getrlimit(libc::RLIMIT_DATA, &raw mut limit))?;
        limit.rlim_cur = bytes.min(limit.rlim_max);
        check(libc::setrlimit(libc::RLIMIT_DATA, &raw const limit)).map(drop)
    }
}

/// Waits for the parent to kill this process. An exit would run the allocator's clean-up.
pub(crate) fn wait_to_be_killed() -> ! {
    loop {
        std::thread::sleep(Duration::MAX);
    }
}

pub(crate) fn describe_end(status: ExitStatus) -> String {
    let Some(signal) = status.signal() else {
        return format!("exited with status {}", status.code().unwrap_or_default());
    };
    // SAFETY: `strsignal` returns a C string, which is copied before another call can change it.
    let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().to_lowercase();
    format!("died of signal {signal} ({name})")
}
