//! The flags of `unheap stat`.

use crate::shared::phases::FrameChoice;

/// Sum up a trace
#[derive(clap::Parser)]
#[command(name = "stat")]
pub(super) struct Options {
    /// A trace file, or a workload such as churn:seed=7
    pub(super) trace: String,
    /// Count only these frames: play, or a range such as 600..4200, ..100 or 100..
    #[arg(long, value_name = "FIRST..END")]
    pub(super) frames: Option<FrameChoice>,
}
