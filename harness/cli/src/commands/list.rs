//! `unheap list`.

use anyhow::Result;
use unheap_report::{Document, Table};

use crate::output;

pub(crate) fn run() -> Result<()> {
    let mut backends = Table::new(&["name", "what it is, and its arguments"], 2);
    for kind in unheap_backends::kinds() {
        backends.row([kind.name, kind.about]);
        if !kind.arguments.is_empty() {
            backends.row([String::new(), format!("  {}", kind.arguments)]);
        }
    }
    let mut workloads =
        Table::new(&["name", "what it models, and its options with their defaults"], 2);
    for workload in unheap_trace::workloads() {
        workloads.row([workload.name, workload.about]);
        for option in workload.options() {
            let setting = format!("{}={}", option.name, option.default);
            workloads.row([String::new(), format!("  {setting:<14} {}", option.about)]);
        }
    }
    let mut document = Document::default();
    document.section("Back ends", "-b NAME[:ARGUMENT,...]", backends);
    document.section("Workloads", "NAME[:KEY=VALUE,...], in place of a trace file", workloads);
    output::print(&document.terminal(output::width()))
}
