use super::*;
use crate::{Cell, Table, cells};

fn of(document: Document) -> String {
    html(&[Drawn { command: "test", label: None, has_findings: false, document }])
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
    table.row(cells!["2 KiB", Cell::bytes(1536)]);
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

#[test]
fn several_results_open_with_one_pass_or_fail() {
    let page = |findings: [bool; 3]| {
        let results =
            ["soak", "diff", "soak"].into_iter().zip(findings).map(|(command, has_findings)| {
                let mut document = Document::default();
                document.title("a title");
                Drawn { command, label: None, has_findings, document }
            });
        html(&Vec::from_iter(results))
    };
    assert!(page([false; 3]).contains("Pass: no result has a finding."));
    assert!(page([true, false, true]).contains("Fail: there are findings in 2 results, of soak."));
}
