//! Tests of the `unheap` command, as a user runs it.
#![cfg(test)]

mod advise;
mod apis;
mod bad_input;
mod capture;
mod check;
mod clock;
mod confirm;
mod contention;
mod diff;
mod diff_defaults;
mod diff_lengths;
mod failures;
mod figures;
mod files;
mod filters;
mod fit;
mod gate;
mod html;
mod hunt;
mod leaks;
mod names;
mod outputs;
mod partial;
mod plugins;
mod record;
mod run;
mod sdk;
mod shapes;
mod soak;
mod symbolise;
mod top;
mod tune;
mod verdicts;

use std::process::Output;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

const MIB: f64 = (1 << 20) as f64;

/// A folder to run in.
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Holds `faulty.so`.
    fn with_fault(fault: &str) -> Self {
        let sandbox = Self::new();
        let include = concat!(env!("CARGO_MANIFEST_DIR"), "/../../allocators/backends/include");
        std::os::unix::fs::symlink(include, sandbox.0.path().join("include")).unwrap();
        let flags = format!("-shared -fPIC -O1 -pthread -Iinclude -DFAULT={fault} -o faulty.so");
        sandbox.compile(include_str!("programs/faulty.c"), &flags);
        sandbox
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Writes `t.csv`.
    fn trace(&self, rows: impl IntoIterator<Item = String>) {
        let rows: String = rows.into_iter().map(|row| row + "\n").collect();
        self.write("t.csv", format!("thread,op,id,size,touched\n{rows}"));
    }

    /// Builds `plugin.c` as `NAME.so`, with these macros.
    fn plugin(&self, name: &str, macros: &[&str]) {
        let defines: String =
            macros.iter().map(|text| format!("#define {}\n", text.replacen('=', " ", 1))).collect();
        self.compile(
            &(defines + include_str!("programs/plugin.c")),
            &format!("-shared -fPIC -O1 -o {name}.so"),
        );
    }

    /// Builds `holders.c` as `game`, with its driver.
    fn build_holders(&self, flags: &str) {
        let source = include_str!("programs/holders.c");
        self.compile(source, "-g -fno-builtin -shared -fPIC -DDRIVER -o libtoy_dri.so");
        self.compile(
            source,
            &format!("-fno-builtin -pthread -o game -L. -ltoy_dri -Wl,-rpath,$ORIGIN {flags}"),
        );
    }

    /// Records 300 frames of that game, with this many sparks in frame 150.
    fn record_holders(&self, trace: &str, sparks: u32) {
        self.run(
            &format!(
                "record --stacks --frame-symbol end_frame -o {trace} -- ./game 300 150 {sparks}"
            ),
            0,
        );
    }

    /// Holds a recording of that game as `t.uht`.
    fn with_holders() -> Self {
        let sandbox = Self::new();
        sandbox.build_holders("-g");
        sandbox.record_holders("t.uht", 2000);
        sandbox
    }

    fn compile(&self, source: &str, flags: &str) {
        self.write("source.c", source);
        Command::new("cc")
            .current_dir(&self.0)
            .arg("source.c")
            .args(flags.split(' '))
            .assert()
            .success();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unheap"));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    /// Runs `unheap`, and returns its standard output and error.
    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> (String, String) {
        let Output { stdout, stderr, .. } =
            self.command(arguments).assert().code(status).get_output().clone();
        (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
    }

    #[track_caller]
    fn json(&self, arguments: &str, status: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json -"), status).0).unwrap()
    }

    #[track_caller]
    fn compare(&self, arguments: &str, status: i32) -> Vec<Value> {
        self.json(&format!("compare {arguments}"), status)["results"].as_array().unwrap().clone()
    }
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The values of some keys, for each item of a list.
#[track_caller]
fn columns(list: &Value, keys: &[&str]) -> Value {
    let row = |item: &Value| Value::from_iter(keys.iter().map(|&key| item[key].clone()));
    list.as_array().unwrap_or_else(|| panic!("{list} is no list")).iter().map(row).collect()
}

#[track_caller]
fn assert_within(value: &Value, range: std::ops::RangeInclusive<f64>) {
    assert!(range.contains(&number(value)), "{value} is not in {range:?}");
}

/// Waits for a process that is no child of this one to end.
fn assert_ends(pid: &str) {
    assert!(std::fs::exists("/proc/self/stat").unwrap());
    let has_ended = |_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        !std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| !it.contains(") Z"))
    };
    assert!((0..6000).any(has_ended), "process {pid} lives on");
}
