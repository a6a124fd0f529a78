//! The flags of `unheap check`.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use unheap_check::Rule;

use crate::shared::options::{Backends, fresh_seed};
use crate::shared::phases::FrameChoice;
use crate::shared::text::parse_duration;

/// Look for bugs in allocators, and shrink each to a few calls
#[derive(clap::Parser)]
#[command(name = "check")]
pub(super) struct Options {
    /// Trace files, workloads or fuzzers' artifacts to try, in place of generated traces
    #[arg(value_name = "TRACE")]
    pub(super) traces: Vec<String>,
    /// Stop each given trace at the end of these frames: play, or a range such as 600..4200
    #[arg(long, value_name = "FIRST..END", default_value = "all")]
    pub(super) frames: FrameChoice,
    #[command(flatten)]
    pub(super) backends: Backends,
    /// How long to look, for all back ends together
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = parse_duration)]
    pub(super) time: Duration,
    /// Decides which traces are generated [default: a new one each time]
    #[arg(long, value_name = "N", default_value_t = fresh_seed(), hide_default_value = true)]
    pub(super) seed: u64,
    /// The folder for the traces of any findings
    #[arg(long, value_name = "DIR", default_value = "unheap-findings")]
    // Text, since the command that repeats a finding must name it.
    pub(super) save: String,
    /// Rules not to check, such as capacity for an allocator that never reuses memory
    #[arg(long = "without", value_name = "RULE", value_delimiter = ',', value_parser = waivable_rule())]
    pub(super) waived: Vec<Rule>,
    /// How long a back end may make no progress before it counts as hung
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = parse_duration)]
    pub(super) timeout: Duration,
}

fn waivable_rule() -> impl TypedValueParser<Value = Rule> {
    let rules = || Rule::all().filter(|rule| !matches!(rule, Rule::Crash | Rule::Hang));
    let named = move |name: String| rules().find(|rule| rule.name() == name).ok_or("no rule");
    PossibleValuesParser::new(rules().map(Rule::name)).try_map(named)
}
