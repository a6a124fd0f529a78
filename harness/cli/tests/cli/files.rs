//! A file is written whole or not at all, however the command ends, and never over an input.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use signal_hook::consts::{SIGHUP, SIGKILL, SIGTERM};

use crate::Sandbox;

impl Sandbox {
    /// Runs a shell command, in which `$0` is `unheap`.
    pub(crate) fn shell(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command.current_dir(&self.0).args(["-c", line, env!("CARGO_BIN_EXE_unheap")]);
        command
    }

    fn file_names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }

    /// Returns once it has read more than a pipe holds, and so is writing `out.csv`.
    fn converting(&self, prelude: &str) -> Child {
        let line = format!("{prelude} exec $0 convert /dev/stdin -o out.csv 2>/dev/null");
        let child = self.shell(&line).stdin(Stdio::piped()).spawn().unwrap();
        let rows = format!("op,id,size\n{}", "alloc,a,8\nfree,a,\n".repeat(100_000));
        child.stdin.as_ref().unwrap().write_all(rows.as_bytes()).unwrap();
        child
    }

    fn signal(&self, child: &Child, signal: i32) {
        assert!(self.shell(&format!("kill -{signal} {}", child.id())).status().unwrap().success());
    }
}

#[test]
fn a_signal_leaves_the_old_file_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.write("out.csv", "old");
    for signal in [SIGTERM, SIGKILL] {
        let mut child = sandbox.converting("");
        sandbox.signal(&child, signal);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(sandbox.read("out.csv"), "old");
        assert_eq!(sandbox.file_names(), ["out.csv"]);
    }
}

#[test]
fn an_ignored_hang_up_stays_ignored() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.converting("trap '' HUP;");
    sandbox.signal(&child, SIGHUP);
    assert!(child.wait().unwrap().success());
    assert_eq!(sandbox.read("out.csv").lines().count(), 200_001);
}

#[test]
fn a_full_disk_is_an_error_that_leaves_nothing() {
    let sandbox = Sandbox::new();
    let ended = sandbox.shell("ulimit -f 1; exec $0 convert churn -o out.csv").output().unwrap();
    assert_eq!(ended.status.code(), Some(2));
    assert!(ended.stderr.starts_with(b"error: out.csv: cannot be written: File too large"));
    assert_eq!(sandbox.file_names(), [""; 0]);
    assert!(sandbox.run("stat churn:frames=1 --json /dev/full", 2).1.contains("No space left"));
}

#[test]
fn record_gives_its_cause_once_and_runs_nothing_when_it_cannot_write() {
    let sandbox = Sandbox::new();
    let ended = sandbox.shell("ulimit -f 1; exec $0 record -- touch ran").output().unwrap();
    let error = String::from_utf8(ended.stderr).unwrap();
    assert_eq!(error.matches("File too large").count(), 1, "{error}");
    assert_eq!(sandbox.file_names(), [""; 0]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    for arguments in ["list", "completions bash", "stat churn:frames=1 --json -"] {
        let (_, writer) = std::io::pipe().map(|(reader, writer)| (drop(reader), writer)).unwrap();
        let mut command = Sandbox::new().shell(&format!("exec $0 {arguments}"));
        let ended = command.current_dir("/").stdout(writer).output().unwrap();
        assert_eq!((ended.status.code(), &*ended.stderr), (Some(0), &[][..]), "{arguments}");
    }
}

#[test]
fn other_names_for_an_input_or_an_output_are_seen_through() {
    let sandbox = Sandbox::new();
    let path = |name| sandbox.0.path().join(name);
    sandbox.trace(["0,alloc,a,8".into()]);
    sandbox.write("mine.so", "");
    fs::hard_link(path("t.csv"), path("hard.csv")).unwrap();
    symlink("t.csv", path("soft.csv")).unwrap();
    symlink("new.csv", path("dangling.csv")).unwrap();
    for (arguments, message) in [
        ("convert t.csv -o hard.csv", "is also an input"),
        ("soak soft.csv --time 1s --junit t.csv", "is also an input"),
        ("compare t.csv -b plugin:mine.so --csv mine.so", "is also an input"),
        ("record -o soft.csv -- t.csv", "is also an input"),
        ("compare t.csv --json r --csv ./r", "is named for two outputs"),
        ("compare t.csv --json - --csv /dev/stdout", "is named for two outputs"),
        ("hunt -b null --for latency -o dangling.csv --json new.csv", "is named for two outputs"),
    ] {
        let ended = sandbox.command(arguments).env("PATH", sandbox.0.path()).output().unwrap();
        let error = String::from_utf8(ended.stderr).unwrap();
        assert!(ended.status.code() == Some(2) && error.contains(message), "{arguments}: {error}");
    }
}

#[test]
fn links_modes_and_the_shells_own_files_are_kept() {
    let sandbox = Sandbox::new();
    let path = |name| sandbox.0.path().join(name);
    symlink("real.json", path("link.json")).unwrap();
    sandbox.run("stat churn:frames=1 --json link.json", 0);
    fs::set_permissions(path("real.json"), Permissions::from_mode(0o600)).unwrap();
    sandbox.run("stat churn:frames=1 --json link.json", 0);
    assert!(path("link.json").is_symlink());
    assert_eq!(fs::metadata(path("real.json")).unwrap().permissions().mode() & 0o777, 0o600);

    for redirected in ["/dev/stdout >>log", "/dev/stderr 2>>log"] {
        sandbox.write("log", "earlier\n");
        sandbox.shell(&format!("$0 stat churn:frames=1 --json {redirected}")).output().unwrap();
        assert_eq!(sandbox.read("log"), format!("earlier\n{}", sandbox.read("real.json")));
    }
}

#[test]
fn results_and_budget_files_have_limits() {
    let sandbox = Sandbox::new();
    File::create(sandbox.0.path().join("long")).unwrap().set_len(1 << 40).unwrap();
    sandbox.write("deep", format!(r#"{{"kind":{}"#, "[".repeat(100_000)));
    sandbox.write("nested", format!("budget = {}", "[".repeat(100_000)));
    for (arguments, message) in [
        ("report long", "long: it is larger than "),
        ("report deep", "deep: it is not JSON: recursion limit"),
        ("fit churn --budget-file long", "long: it is larger than 1 MiB"),
        ("fit churn --budget-file nested", "nested: line 1: "),
    ] {
        let (_, error) = sandbox.run(arguments, 2);
        assert!(error.starts_with(&format!("error: {message}")), "{error}");
    }
}

#[test]
fn a_result_opens_if_memory_allows_and_is_refused_if_not() {
    let sandbox = Sandbox::new();
    let site = format!(r#"{{"function":"{}"}}"#, "f".repeat(400));
    let sites = vec![site; 200_000].join(",");
    sandbox.write("long", format!(r#"{{"schema":1,"kind":"advise","top":1,"sites":[{sites}]}}"#));
    assert!(sandbox.run("report long", 0).0.contains("200,000 sites"));
    sandbox.write("wide", format!(r#"{{"schema":1,"results":[{}{{}}]}}"#, "{},".repeat(2_000_000)));
    let error = sandbox.shell("ulimit -d 2000000; $0 report wide").output().unwrap().stderr;
    assert!(error.starts_with(b"error: wide: it has too many values"));
}

#[test]
fn each_command_has_a_manual_page_and_completions() {
    let sandbox = Sandbox::new();
    sandbox.run("man pages", 0);
    assert!(sandbox.read("pages/unheap.1").contains(r"unheap\-compare(1)"));
    assert!(sandbox.read("pages/unheap-compare.1").contains(r"\-\-frame\-budget"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(sandbox.run(&format!("completions {shell}"), 0).0.contains("frame-budget"));
    }
}
