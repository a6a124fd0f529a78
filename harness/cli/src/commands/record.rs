//! `unheap record`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use unheap_recorder::{AllocatorFunction, Ended, Frames, Options, Saved, find_program, record};
use unheap_report::units::{bytes, counted};

use crate::{console, output};

const OTHERS_NAMED: usize = 5;
const KILLED_BY_SANDBOX: u8 = 128 + signal_hook::consts::SIGSYS as u8;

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
    /// Record the calls of the engine's own allocating function, such as 'Heap::alloc(_, size, align)'
    #[arg(long, value_name = "FUNCTION", value_parser = AllocatorFunction::alloc)]
    alloc_symbol: Vec<AllocatorFunction>,
    /// The same for a function that resizes, such as 'Heap::resize(_, block, size)'
    #[arg(long, value_name = "FUNCTION", value_parser = AllocatorFunction::realloc)]
    realloc_symbol: Vec<AllocatorFunction>,
    /// The same for a function that frees, such as 'Heap::free(_, block)'
    #[arg(long, value_name = "FUNCTION", value_parser = AllocatorFunction::free)]
    free_symbol: Vec<AllocatorFunction>,
    /// Record the process of this name [default: the one with frames, or else with the largest heap]
    #[arg(long, value_name = "NAME")]
    process: Option<String>,
    /// The game or its launcher, with any arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Returns the exit status, which is that of the recorded command.
pub(crate) fn run(mut arguments: Arguments) -> Result<u8> {
    let program = arguments.command.remove(0);
    let words = arguments.command.iter().map(PathBuf::from).chain(find_program(&program));
    let inputs: Vec<_> = words.map(|word| word.display().to_string()).collect();
    let named_after_program =
        || Path::new(Path::new(&program).file_name().unwrap_or_default()).with_extension("uht");
    let path = arguments.output.unwrap_or_else(named_after_program);
    output::check(&path, &inputs)?;
    ensure!(
        !crate::os::is_stream(&path) && path != Path::new("-"),
        "{}: is no file; name one",
        path.display()
    );
    ensure!(
        path.extension().is_none_or(|ending| !ending.eq_ignore_ascii_case("csv")),
        "{}: a recording is a .uht file; name one, and then use unheap convert",
        path.display()
    );
    let symbols = [arguments.alloc_symbol, arguments.realloc_symbol, arguments.free_symbol];
    let options = Options {
        program,
        arguments: arguments.command,
        output: output::destination(&path).with_context(|| output::failed(&path))?,
        stacks: arguments.stacks,
        touch: !arguments.no_touch,
        frames: (arguments.frame_symbol.map(Frames::Symbol))
            .or(arguments.frame_interval.map(Frames::Interval))
            .unwrap_or(Frames::Presented),
        allocator_functions: symbols.concat(),
        process: arguments.process,
    };
    let Ended { status, trace } = record(&options, &console::warn)?;
    if status == KILLED_BY_SANDBOX {
        let forbidden = match options.touch {
            true => "the system calls that track pages; record with --no-touch",
            false => "a system call of the recorder's; record with the game's sandbox off",
        };
        console::warn(&format!(
            "the game was killed by SIGSYS, perhaps because its seccomp filter forbids {forbidden}"
        ));
    }
    let saved = trace?;
    let Some(cause) = saved.set_aside else {
        describe(&saved, &path);
        return Ok(status);
    };
    describe(&saved, &saved.path);
    console::error(&format!("{cause}, so the earlier {} is kept", path.display()));
    Ok(if status == 0 { 2 } else { status })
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
    if let Some(memory) = &saved.process_memory {
        console::note(&unheap_studies::describe_memory(memory));
    }
    for reason in &saved.partial_reasons {
        console::warn(&format!("the trace is partial: {reason}"));
    }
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
