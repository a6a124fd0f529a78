//! Signals reach the game as they would without the recorder: once, and not if they are ignored.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{io, mem, ptr};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};

const ENDING: [c_int; 4] = [SIGINT, SIGQUIT, SIGTERM, SIGHUP];
const PASSED_ON: [c_int; 6] = [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2];
/// A service manager signals its processes one by one, so it needs time to reach the sentinel.
const SENTINEL_DELAY: Duration = Duration::from_millis(20);

/// Each is a set of signals, a bit for each.
static RECEIVED: AtomicU64 = AtomicU64::new(0);
static IGNORED_AT_START: AtomicU64 = AtomicU64::new(0);

fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

fn check(status: c_int) -> io::Result<()> {
    if status == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Rust ignores `SIGPIPE` before `main`, so this runs earlier still.
#[used]
// SAFETY: the loader calls each entry of this section before `main`.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_ignored() {
        for signal in 1..=libc::SIGSYS {
            // SAFETY: zeros are a valid `sigaction`, which the call fills and does not apply.
            let is_ignored = unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &raw mut action);
                action.sa_sigaction == libc::SIG_IGN
            };
            IGNORED_AT_START.fetch_or(if is_ignored { bit(signal) } else { 0 }, Relaxed);
        }
    }
    note_ignored
};

pub(crate) struct Signals {
    /// A process in this group that blocks every signal. One that it was sent too was sent to the
    /// whole group, so the game already has it. It is not `unheap`, which `pkill` would also find.
    sentinel: Option<Child>,
}

impl Signals {
    pub(crate) fn catch() -> io::Result<Self> {
        extern "C" fn note(signal: c_int) {
            RECEIVED.fetch_or(bit(signal), Relaxed);
        }
        // SAFETY: zeros are a valid `sigaction`, and the handler only stores a number.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            check(libc::sigaction(SIGCHLD, &raw const action, ptr::null_mut()))?;
            (action.sa_sigaction, action.sa_flags) = (note as *const () as usize, libc::SA_RESTART);
            // With `SIGXFSZ` caught, a file at its size limit fails to be written, as on a full disk.
            for signal in PASSED_ON.into_iter().chain([SIGXFSZ]) {
                check(libc::sigaction(signal, &raw const action, ptr::null_mut()))?;
            }
        }
        Ok(Self { sentinel: start_sentinel() })
    }

    /// Has a command ignore the signals that this process was started with ignored.
    pub(crate) fn restore_in(command: &mut Command) {
        let ignored = IGNORED_AT_START.load(Relaxed);
        // SAFETY: the closure makes system calls, and neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(move || {
                for signal in (1..=libc::SIGSYS).filter(|&signal| ignored & bit(signal) != 0) {
                    libc::signal(signal, libc::SIG_IGN);
                }
                Ok(())
            });
        }
    }

    /// Passes on what has come and has not reached a child. Returns whether it asks for an end.
    pub(crate) fn pass_to(&mut self, child: Option<u32>) -> bool {
        if RECEIVED.load(Relaxed) == 0 {
            return false;
        }
        let received = RECEIVED.swap(0, Relaxed);
        if let Some(child) = child.map(|pid| pid as libc::pid_t) {
            std::thread::sleep(SENTINEL_DELAY);
            // SAFETY: both calls only read a process group.
            let is_in_group = unsafe { libc::getpgid(child) == libc::getpgrp() };
            let to_group = self.take_group_signals();
            // Any that came during the wait, and reached the sentinel, must not be passed on later.
            let received = received | RECEIVED.fetch_and(!to_group, Relaxed) & to_group;
            let due = if is_in_group { received & !to_group } else { received };
            for signal in PASSED_ON.into_iter().filter(|&signal| due & bit(signal) != 0) {
                // SAFETY: the child has not been reaped, so the id is still its own.
                unsafe { libc::kill(child, signal) };
            }
        }
        let meant = received & !(IGNORED_AT_START.load(Relaxed) & bit(SIGHUP));
        ENDING.into_iter().any(|signal| meant & bit(signal) != 0)
    }

    pub(crate) fn sentinel_pid(&self) -> Option<u32> {
        self.sentinel.as_ref().map(Child::id)
    }

    /// The sentinel ends as its input closes, and is reaped with all other children.
    pub(crate) fn stop_sentinel(&mut self) {
        self.sentinel = None;
    }

    fn take_group_signals(&mut self) -> u64 {
        let pending = |pid| {
            let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            let set = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?;
            u64::from_str_radix(set.trim(), 16).ok()
        };
        let to_group = self.sentinel_pid().and_then(pending).unwrap_or(0);
        if to_group != 0 {
            self.sentinel = start_sentinel();
        }
        to_group
    }
}

fn start_sentinel() -> Option<Child> {
    let mut command = Command::new("/bin/cat");
    command.env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: the closure fills a set and makes one system call.
    unsafe {
        command.pre_exec(|| {
            let mut all = mem::zeroed();
            libc::sigfillset(&raw mut all);
            check(libc::sigprocmask(libc::SIG_BLOCK, &raw const all, ptr::null_mut()))
        });
    }
    command.spawn().ok()
}
