//! Runs a task in a child process, and hears how it went.
//!
//! The child writes a byte when it is ready, and its outcome as text when it is done.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::Harm;
use super::attempt::{self, AttemptTask, Outcome};
use crate::os::fork::{ForkedChild, is_abort};

/// The wait for a child to be ready doubles with each try.
const FIRST_WAIT: Duration = Duration::from_millis(50);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) fn outcome(task: AttemptTask, work: &dyn Fn(), limit: Duration) -> io::Result<Outcome> {
    match one_outcome(task, work, limit)? {
        // It may have waited for a lock of the user's, which another thread held at the fork.
        Outcome::Harmed(Harm::Hang) => one_outcome(task, work, limit),
        outcome => Ok(outcome),
    }
}

fn one_outcome(task: AttemptTask, work: &dyn Fn(), limit: Duration) -> io::Result<Outcome> {
    let (child, mut socket) = start(task, work)?;
    let mut text = String::new();
    if !ends_within(limit, &mut socket, |socket| socket.read_to_string(&mut text).map(drop))? {
        return Ok(Outcome::Harmed(Harm::Hang));
    }
    let status = child.wait()?;
    let death = Outcome::Harmed(if is_abort(status) { Harm::Abort } else { Harm::Crash(status) });
    Ok(decode(&text).unwrap_or(death))
}

fn start(task: AttemptTask, work: &dyn Fn()) -> io::Result<(ForkedChild, UnixStream)> {
    let mut wait = FIRST_WAIT;
    while wait <= LONGEST_WAIT {
        let (child, mut socket) = ForkedChild::fork(|mut socket| {
            attempt::prepare();
            socket.write_all(&[0])?;
            socket.write_all(encode(&attempt::perform(task, work)).as_bytes())
        })?;
        if ends_within(wait, &mut socket, |socket| socket.read_exact(&mut [0]))? {
            return Ok((child, socket));
        }
        wait *= 2;
    }
    Err(io::Error::other("another thread keeps stdout, stderr or the panic hook locked"))
}

fn ends_within(
    limit: Duration,
    socket: &mut UnixStream,
    read: impl FnOnce(&mut UnixStream) -> io::Result<()>,
) -> io::Result<bool> {
    socket.set_read_timeout(Some(limit.max(Duration::from_nanos(1))))?;
    match read(socket) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
        result => result.map(|()| true),
    }
}

fn encode(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Clean { allocations } => format!("clean {allocations}"),
        Outcome::Located(stack) => format!("stack {stack}"),
        Outcome::Harmed(Harm::Leak { blocks, bytes }) => format!("leak {blocks} {bytes}"),
        Outcome::Harmed(Harm::Panic(message)) => format!("panic {message}"),
        Outcome::Harmed(_) => unreachable!("no child lives to tell of any other harm"),
    }
}

fn decode(text: &str) -> Option<Outcome> {
    Some(match text.split_once(' ')? {
        ("clean", allocations) => Outcome::Clean { allocations: allocations.parse().ok()? },
        ("stack", stack) => Outcome::Located(stack.to_owned()),
        ("leak", amounts) => {
            let (blocks, bytes) = amounts.split_once(' ')?;
            Outcome::Harmed(Harm::Leak { blocks: blocks.parse().ok()?, bytes: bytes.parse().ok()? })
        }
        ("panic", message) => Outcome::Harmed(Harm::Panic(message.to_owned())),
        _ => return None,
    })
}
