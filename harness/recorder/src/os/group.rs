//! Runs a command that can be stopped together with all that it starts.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};

const POLL: Duration = Duration::from_millis(10);
/// How long a group has to end by itself once it is asked to.
const GRACE: Duration = Duration::from_secs(5);

/// Returns the exit status, or 128 plus the signal that killed it, or `None` if it had to be stopped.
pub fn run_in_group(mut command: Command, must_stop: impl Fn() -> bool) -> io::Result<Option<u8>> {
    super::children::end_with_parent(&mut command);
    let mut child = command.process_group(0).spawn()?;
    let leader = Pid::from_child(&child);
    // Until it is reaped, no other group can have its id.
    let without_reaping = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let ends_before = |is_over: &dyn Fn() -> bool| loop {
        match process::waitid(WaitId::Pid(leader), without_reaping)? {
            Some(_) => return io::Result::Ok(true),
            None if is_over() => return Ok(false),
            None => sleep(POLL),
        }
    };
    let has_ended = ends_before(&must_stop)?;
    if !has_ended {
        let deadline = Instant::now() + GRACE;
        process::kill_process_group(leader, Signal::TERM)?;
        ends_before(&|| Instant::now() > deadline)?;
    }
    // What it leaves behind would disturb the next command.
    process::kill_process_group(leader, Signal::KILL)?;
    let status = child.wait()?;
    Ok(status
        .code()
        .or(status.signal().map(|it| 128 + it))
        .map(|it| it as u8)
        .filter(|_| has_ended))
}
