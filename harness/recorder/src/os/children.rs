//! What this process's descendants have cost, and how to end them.

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{self, Pid, Signal};

/// The totals of all the descendants that have been waited for.
#[derive(Clone, Copy)]
pub(crate) struct Totals {
    pub(crate) cpu_ns: u64,
    pub(crate) page_faults: u64,
}

pub(crate) fn totals() -> Totals {
    // SAFETY: zeros are a valid `rusage`, which the call fills.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage);
        usage
    };
    let ns = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    Totals {
        cpu_ns: ns(usage.ru_utime) + ns(usage.ru_stime),
        page_faults: (usage.ru_minflt + usage.ru_majflt) as u64,
    }
}

pub(crate) fn kill(pid: u32) {
    // It may have ended already.
    let _ = Pid::from_raw(pid as i32).map(|pid| process::kill_process(pid, Signal::KILL));
}

/// Has a command end with this process, even if that is killed.
pub(crate) fn end_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?))
    };
}
