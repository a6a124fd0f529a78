//! `unheap record`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use unheap_recorder::{Ended, Frames, Options, Saved, find_program, record};
use unheap_report::units::{bytes, counted};

use crate::{Outcome, console, output};

const OTHERS_NAMED: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The trace to write [default: the program's name, with .uht]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Record each allocation's call stack
    #[arg(long)]
    stacks: bool,
    /// Do not learn which pages are written, which is quicker
    #[arg(long)]
    no_touch: bool,
    /// Mark a frame at each call of this function, and not at present calls
    #[arg(long, value_name = "FUNCTION")]
    frame_symbol: Option<String>,
    /// Mark a frame this often, such as 50ms, and not at present calls
    #[arg(long, value_name = "DURATION", value_parser = interval, conflicts_with = "frame_symbol")]
    frame_interval: Option<Duration>,
    /// Record the process of this name [default: the one that allocates most often]
    #[arg(long, value_name = "NAME")]
    process: Option<String>,
    /// The game or its launcher, with any arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub(crate) fn run(mut arguments: Arguments) -> Result<Outcome> {
    let program = arguments.command.remove(0);
    let words = arguments.command.iter().map(PathBuf::from).chain(find_program(&program));
    let inputs: Vec<_> = words.map(|word| word.display().to_string()).collect();
    let named_after_program =
        || Path::new(Path::new(&program).file_name().unwrap_or_default()).with_extension("uht");
    let path = arguments.output.unwrap_or_else(named_after_program);
    output::check(&path, &inputs)?;
    ensure!(
        !output::is_stream(&path) && path != Path::new("-"),
        "{}: is no file; name one",
        path.display()
    );
    ensure!(
        path.extension().is_none_or(|ending| !ending.eq_ignore_ascii_case("csv")),
        "{}: a recording is a .uht file; name one, and then use unheap convert",
        path.display()
    );
    let options = Options {
        program,
        arguments: arguments.command,
        output: output::destination(&path).with_context(|| output::failed(&path))?,
        stacks: arguments.stacks,
        touch: !arguments.no_touch,
        frames: (arguments.frame_symbol.map(Frames::Symbol))
            .or(arguments.frame_interval.map(Frames::Interval))
            .unwrap_or(Frames::Presented),
        process: arguments.process,
    };
    let Ended { status, trace } = record(&options, &console::warn)?;
    describe(&trace?, &path);
    Ok(Outcome::Status(status))
}

fn describe(saved: &Saved, path: &Path) {
    let summary = &saved.summary;
    saved.warnings.iter().for_each(|warning| console::warn(warning));
    console::note(&format!(
        "recorded {} (process {}) in {}: {}, {}, {}, {} live at the peak",
        saved.executable.display(),
        saved.pid,
        path.display(),
        counted(summary.allocations, "allocation"),
        counted(summary.threads, "thread"),
        counted(summary.frames, "frame"),
        bytes(summary.peak_live_bytes),
    ));
    if !saved.others.is_empty() {
        let others = saved.others[..saved.others.len().min(OTHERS_NAMED)].join(", ");
        console::note(&format!("the command also ran {others}; choose with --process NAME"));
    }
    if summary.frames == 0 {
        console::note("no frame was marked; for a server, use --frame-symbol or --frame-interval");
    }
}

fn interval(text: &str) -> Result<Duration> {
    let interval = unheap_studies::parse_duration(text).map_err(anyhow::Error::msg)?;
    ensure!(interval >= Duration::from_millis(1), "times are kept to 1 ms, so use 1ms or more");
    Ok(interval)
}
