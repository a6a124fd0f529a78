//! The command's processes that send no records: forks that have yet to allocate, and programs that
//! did not load the shim.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::os::maps::{ProcessFile, bytes_in, thread_folders};
use crate::os::{self, PATH_MAX, Reaped, children};
use crate::program::obstacle_to_preloading;
use crate::throttle::Throttle;

const POLL_EVERY: Duration = Duration::from_millis(100);
const POLL_PAUSE_FACTOR: u32 = 200;

/// A program that ran without the shim.
#[derive(Default)]
pub(crate) struct UnrecordedProgram {
    /// The cause and the remedy, to go after its name, if they are known.
    pub(crate) obstacle: Option<&'static str>,
    /// The most anonymous memory that it was seen to hold.
    pub(crate) peak_bytes: u64,
}

#[derive(Default)]
pub(crate) struct Descendants {
    /// Each live one's executable, by process id, as of the last look.
    pub(crate) live: BTreeMap<u32, PathBuf>,
    /// The executables that have loaded the shim.
    pub(crate) attached: BTreeSet<PathBuf>,
    unrecorded: BTreeMap<PathBuf, UnrecordedProgram>,
    /// The programs that an `exec` has named.
    started: BTreeSet<PathBuf>,
    polling: Throttle,
}

impl Descendants {
    pub(crate) fn new() -> Self {
        Self { polling: Throttle::new(POLL_EVERY, POLL_PAUSE_FACTOR), ..Self::default() }
    }

    /// Learns of the programs that are about to start, however briefly they may run.
    pub(crate) fn read_execs(&mut self, socket: &UnixDatagram) {
        let mut message = [0; 2 * PATH_MAX];
        while let Ok(length) = socket.recv(&mut message) {
            let mut parts = message[..length].splitn(2, |&byte| byte == 0).map(OsStr::from_bytes);
            let path =
                Path::new(parts.next().unwrap_or_default()).join(parts.next().unwrap_or_default());
            if self.started.insert(path.clone())
                && let Some(obstacle) = obstacle_to_preloading(&path)
            {
                let path = path.canonicalize().unwrap_or(path);
                self.unrecorded.entry(path).or_default().obstacle = Some(obstacle);
            }
        }
    }

    /// `strangers` are children of this process that are no part of the command.
    pub(crate) fn poll_if_due(&mut self, strangers: &[u32]) {
        let Some(began) = self.polling.begin() else { return };
        let before = std::mem::take(&mut self.live);
        for pid in all_but(strangers) {
            let Ok(executable) = fs::read_link(format!("/proc/{pid}/exe")) else { continue };
            // One that is seen for the first time may be about to load the shim.
            if before.get(&pid) == Some(&executable) && !self.attached.contains(&executable) {
                let status = ProcessFile::open(pid, "status").read();
                let bytes = status.lines().find_map(|line| bytes_in(line, "RssAnon")).unwrap_or(0);
                let program = self.unrecorded.entry(executable.clone()).or_insert_with(|| {
                    let obstacle = obstacle_to_preloading(&executable);
                    UnrecordedProgram { obstacle, peak_bytes: 0 }
                });
                program.peak_bytes = program.peak_bytes.max(bytes);
            }
            self.live.insert(pid, executable);
        }
        self.polling.end(began);
    }

    pub(crate) fn into_unrecorded(mut self) -> BTreeMap<PathBuf, UnrecordedProgram> {
        // A file that is replaced while it runs gets a mark after its name.
        let was_replaced = |path: &Path| path.as_os_str().as_bytes().ends_with(b" (deleted)");
        self.unrecorded.retain(|path, _| !self.attached.contains(path) && !was_replaced(path));
        self.unrecorded
    }
}

/// This process's descendants, without some and theirs.
pub(crate) fn all_but(strangers: &[u32]) -> Vec<u32> {
    let (mut found, mut unvisited) = (Vec::new(), children_of(std::process::id()));
    while let Some(pid) = unvisited.pop() {
        if !strangers.contains(&pid) {
            found.push(pid);
            unvisited.extend(children_of(pid));
        }
    }
    found
}

/// Kills those that [`all_but`] finds, and waits for them.
pub(crate) fn end_all_but(strangers: &[u32]) {
    while let left @ [_, ..] = &all_but(strangers)[..] {
        left.iter().copied().for_each(children::kill);
        std::thread::sleep(Duration::from_millis(1));
        while let Reaped::Child { .. } = os::reap() {}
    }
}

fn children_of(pid: u32) -> Vec<u32> {
    let lists = thread_folders(pid).filter_map(|it| fs::read_to_string(it.join("children")).ok());
    let all = Vec::from_iter(lists).join(" ");
    all.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}
