//! The conditions that a worker process starts in, and how one ended.

use std::ffi::CStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::process::{self, Pid, Resource, Rlimit, Signal, getrlimit, setrlimit};
use rustix::thread::{disable_transparent_huge_pages, set_name};

/// What must be set before `exec`, since allocators size themselves up before `main`.
#[derive(Clone, Copy)]
pub(crate) struct SpawnOptions {
    pub(crate) huge_pages: bool,
    /// A limit on private writable memory.
    pub(crate) data_limit: Option<u64>,
}

/// A command that runs this program again, even if its file has since been replaced.
pub(crate) fn this_program(spawn_options: SpawnOptions) -> Command {
    let parent = process::getpid();
    let prepare = move || {
        let limit = |bytes| Rlimit { current: Some(bytes), maximum: Some(bytes) };
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        // SAFETY: these take no pointer but to a live value, and install no handler.
        unsafe {
            if process::getppid() != Some(parent) {
                libc::_exit(1);
            }
            // These reach a whole group, and must not pass for a crash. The worker ends with us.
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                libc::signal(signal, libc::SIG_IGN);
            }
            // A woken batch thread does not preempt one in a timed span. This is best effort.
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed());
        }
        setrlimit(Resource::Core, limit(0))?;
        if let Some(bytes) = spawn_options.data_limit {
            setrlimit(Resource::Data, limit(bytes))?;
        }
        if !spawn_options.huge_pages {
            disable_transparent_huge_pages(true)?;
        }
        Ok(())
    };
    let mut command = Command::new("/proc/self/exe");
    command.arg0("unheap");
    // SAFETY: `prepare` neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
    command
}

/// A child process that is stopped until this is dropped.
pub(crate) struct Stopped(Pid);

impl Stopped {
    pub(crate) fn new(child: u32) -> Option<Self> {
        let pid = Pid::from_raw(child as i32)?;
        process::kill_process(pid, Signal::STOP).ok().map(|()| Self(pid))
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        // If it has died, its supervisor says so.
        let _ = process::kill_process(self.0, Signal::CONT);
    }
}

/// Names this process for `top`, and offers it first to the kernel's out-of-memory killer.
pub(crate) fn mark_as_worker() {
    // Best effort: a sandbox may forbid either.
    let _ = set_name(c"unheap-worker");
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}

/// Limits this process's private writable memory from now on, as far as its hard limit allows.
pub(crate) fn limit_data(bytes: u64) -> io::Result<()> {
    let maximum = getrlimit(Resource::Data).maximum;
    let current = Some(bytes.min(maximum.unwrap_or(u64::MAX)));
    Ok(setrlimit(Resource::Data, Rlimit { current, maximum })?)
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
