//! `unheap check`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use unheap_report::Report;
use unheap_report::check::Check;
use unheap_studies::check::{Options, Rule, check};
use unheap_studies::{FrameChoice, parse_duration};

use crate::output::{self, Outputs};
use crate::values::{Backends, fresh_seed};
use crate::{Outcome, console};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Trace files, workloads or fuzzers' artifacts to try, in place of generated traces
    #[arg(value_name = "TRACE")]
    traces: Vec<String>,
    /// Stop each given trace at the end of these frames: play, or a range such as 600..4200
    #[arg(long, value_name = "FIRST..END", default_value = "all")]
    frames: FrameChoice,
    #[command(flatten)]
    backends: Backends,
    /// How long to look, for all back ends together
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = parse_duration)]
    time: Duration,
    /// Decides which traces are generated [default: a new one each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The folder for the traces of any findings
    #[arg(long, value_name = "DIR", default_value = "unheap-findings")]
    // Text, since the command that repeats a finding must name it.
    save: String,
    /// Rules not to check, such as capacity for an allocator that never reuses memory
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = waivable_rule())]
    without: Vec<Rule>,
    /// How long a back end may make no progress before it counts as hung
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = parse_duration)]
    timeout: Duration,
    /// Save the result as JSON; - prints it in place of the text
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    ensure!(
        arguments.frames == FrameChoice::All || !arguments.traces.is_empty(),
        "--frames is for a given trace; name one, or leave it out"
    );
    let forms = [(&arguments.json, Check::json as _)];
    let inputs = arguments.backends.inputs(&arguments.traces);
    let outputs = Outputs::new(&forms, &inputs)?;
    check_folder(arguments.save.as_ref())?;
    let options = Options {
        traces: arguments.traces,
        frames: arguments.frames,
        backends: arguments.backends.parse()?,
        time: arguments.time,
        seed: arguments.seed.unwrap_or_else(fresh_seed),
        timeout: arguments.timeout,
        waived: arguments.without,
    };
    let progress = console::progress();
    let result = check(&options, &progress, &mut |name, csv| {
        save(arguments.save.as_ref(), name, csv, &inputs)
            .map_err(|error| progress.warn(&format!("{error:#}")))
            .ok()
    })?;
    drop(progress);
    outputs.deliver(&result)?;
    Ok(Outcome::of_findings(!result.findings.is_empty()))
}

/// The folder is made only when there is something to put in it.
fn check_folder(folder: &Path) -> Result<()> {
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    ensure!(nearest.is_dir(), "{}: is a file; give --save a folder", nearest.display());
    Ok(())
}

/// The name has a hash of the content, so a file that differs has been edited.
fn save(folder: &Path, name: &str, csv: &[u8], inputs: &[String]) -> Result<String> {
    let path = folder.join(name);
    fs::create_dir_all(folder).with_context(|| output::failed(&path))?;
    if !fs::read(&path).is_ok_and(|saved| saved == csv) {
        output::check(&path, inputs)?;
        output::write_bytes(&path, csv)?;
    }
    Ok(path.display().to_string())
}

fn waivable_rule() -> impl TypedValueParser<Value = Rule> {
    let rules = || Rule::all().filter(|rule| !matches!(rule, Rule::Crash | Rule::Hang));
    let named = move |name: String| rules().find(|rule| rule.name() == name).ok_or("no rule");
    PossibleValuesParser::new(rules().map(Rule::name)).try_map(named)
}
