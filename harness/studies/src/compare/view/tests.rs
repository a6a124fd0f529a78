use crate::compare::result::{Comparison, FrameTime, Moment, Row, TraceResult};
use crate::shared::report::Format;
use crate::shared::result::Stat;
use crate::shared::series::Series;

/// With every series as long as a study makes it, and every figure as wide as one can be.
fn comparison(traces: usize, backends: usize, name: &str) -> Comparison {
    let wide = u64::MAX / 2;
    let series =
        Series { first: 0, end: 1 << 20, step: 1024, highest: vec![wide; 1024], finer: Vec::new() };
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

fn html(comparison: Comparison) -> String {
    String::from_utf8(Format::Html.render(&[&comparison]).unwrap()).unwrap()
}

#[test]
fn a_report_that_fits_gives_up_nothing() {
    let page = html(comparison(2, 4, "game"));
    assert!(!page.contains("To keep this file") && !page.contains("left out for size"));
    assert_eq!(page.matches("<figure").count(), 4);
}

#[test]
fn points_go_first_then_charts_and_verdicts_last() {
    let cases = [
        (1, 40, "only their highest points", true),
        (40, 10, "the charts and further tables end after", true),
        (1500, 1, "of its 1,500 results", false),
    ];
    for (traces, backends, notice, has_last_verdict) in cases {
        let page = html(comparison(traces, backends, &"\"".repeat(500)));
        assert!(page.len() < 2_000_000 && page.contains(notice), "{notice}");
        assert_eq!(page.contains(&format!("Ship {}.", traces - 1)), has_last_verdict, "{notice}");
    }
}
