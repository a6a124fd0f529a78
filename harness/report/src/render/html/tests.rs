use super::*;
use crate::compare::{Comparison, FrameTime, Moment, Row, Series, TraceResult};
use crate::{Report, Stat, Table};

/// With every series as long as a study makes it, and every figure as wide as one can be.
fn comparison(traces: usize, backends: usize, name: &str) -> Comparison {
    let wide = u64::MAX / 2;
    let series = Series { first: 0, end: 1 << 20, step: 1024, highest: vec![wide; 1024] };
    let (p50_ns, p99_ns, series_ns) = (wide, wide, Some(series));
    let times = FrameTime { p50_ns, p99_ns, series_ns, ..FrameTime::default() };
    let moment = |event| Moment { event, touched_bytes: wide, footprint_bytes: wide };
    let mut comparison = Comparison::default();
    for index in 0..traces {
        let trace = format!("{name}{index}");
        comparison.results.extend((0..backends).map(|backend| Row {
            trace: trace.clone(),
            backend: format!("{name}{backend}"),
            peak_footprint_bytes: Some(wide),
            frame_time: Some(times.clone()),
            frame_time_touched: Some(times.clone()),
            timeline: Some((0..500).map(moment).collect()),
            ..Row::default()
        }));
        let (stat, verdict) = (Stat { trace, ..Stat::default() }, vec![format!("Ship {index}.")]);
        comparison.traces.push(TraceResult { stat, verdict, ..TraceResult::default() });
    }
    comparison
}

fn of(document: Document) -> String {
    html(&[("test", document)])
}

#[test]
fn a_report_that_fits_gives_up_nothing() {
    let page = comparison(2, 4, "game").html();
    assert!(!page.contains("To keep this file") && !page.contains("left out for size"));
    assert_eq!(page.matches("<figure").count(), 4);
}

#[test]
fn points_go_first_then_charts_and_verdicts_last() {
    let cases = [
        (1, 40, "the highest of every few points", true),
        (40, 10, "the charts and further tables end after", true),
        (1500, 1, "of its 1,500 results", false),
    ];
    for (traces, backends, notice, has_last_verdict) in cases {
        let page = comparison(traces, backends, &"\"".repeat(500)).html();
        assert!(page.len() < LIMIT_BYTES && page.contains(notice), "{notice}");
        assert_eq!(page.contains(&format!("Ship {}.", traces - 1)), has_last_verdict, "{notice}");
    }
}

#[test]
fn one_huge_table_of_long_names_is_cut_and_says_so() {
    let name = format!("first{}last", "\u{202e}".repeat(5000));
    let mut table = Table::new(&["name"; 12], 12);
    (0..1000).for_each(|_| table.row([name.as_str(); 12]));
    let mut document = Document::default();
    document.table(table);
    let page = of(document);
    assert!(page.len() < LIMIT_BYTES && page.contains("And 950 more"));
    assert!(page.contains(r">first\u{202e}") && page.contains(r"\u{202e}last<"));
}

#[test]
fn any_documents_verdict_comes_first_and_its_figures_have_values() {
    let mut table = Table::new(&["site", "saves"], 1);
    table.row(["2 KiB", "1.50 KiB"]);
    let mut document = Document::default();
    document.title("Advice");
    document.table(table);
    document.list("Verdict", vec!["Use an arena.".into()]);
    let page = of(document);
    let (before, after) = page.split_once("<table").unwrap();
    assert!(before.contains("Use an arena.") && !after.contains("Use an arena."));
    assert!(after.contains(r#"<td class="text">2 KiB</td><td data-value="1536">1.50 KiB</td>"#));
}

#[test]
fn the_script_and_the_style_do_not_end_their_own_elements() {
    assert!(!SCRIPT.contains("</") && !SCRIPT.contains("<!--") && !STYLE.contains("</"));
}
