//! Names from a trace stay text in every form of every result.

use serde_json::{Value, json};

use crate::Sandbox;

const HOSTILE: &str =
    "=cmd()|a;@b</script><i>]]>\u{1b}[2J\u{9b}\u{202e}\u{ffff}\n# [c](http://d) `e`";
const CONTROLS: [char; 4] = ['\u{1b}', '\u{9b}', '\u{202e}', '\u{ffff}'];

/// Puts the hostile name in place of every text that is no keyword.
fn poison(value: &mut Value) {
    const KEYWORDS: [&str; 11] = [
        "kind",
        "status",
        "verdict",
        "outcome",
        "cause",
        "measure",
        "unit",
        "lifetime_unit",
        "basis",
        "phase",
        "decided_by",
    ];
    match value {
        Value::String(text) => HOSTILE.clone_into(text),
        Value::Array(items) => items.iter_mut().for_each(poison),
        Value::Object(fields) => {
            let is_keyword = |key: &str, value: &Value| {
                key == "passes" || KEYWORDS.contains(&key) && value.is_string()
            };
            let names = fields.iter_mut().filter(|(key, value)| !is_keyword(key, value));
            names.for_each(|(_, value)| poison(value));
        }
        _ => {}
    }
}

/// Holds `compare.json`, `fit.json`, `diff.json` and `soak.json`.
fn poisoned_results() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("old.csv", "op,id,size,site,tag\nalloc,a,100000,load,level\n");
    sandbox.write("new.csv", "op,id,size,site,tag\nalloc,a,100000,load,level\nalloc,b,99999,ai,\n");
    let leak = json!({"kind": "site", "name": "", "blocks": 1, "bytes": 1});
    let soaked =
        json!({"backend": "", "verdict": "failed", "command": "", "failure": {"detail": ""}});
    let soak = json!({"schema": 1, "kind": "soak", "results": [soaked],
        "traces": [{"trace": "", "leaks": [leak]}]});
    let compare = sandbox.json("compare new.csv -b system --pass memory --budget 150k", 1);
    let mut diff = sandbox.json("diff old.csv new.csv", 1);
    diff["changes"][0]["trace"] = json!("");
    let fit = sandbox.json("fit new.csv -b tlsf --budget 150k", 1);
    for mut result in [compare, diff, fit, soak] {
        poison(&mut result);
        sandbox.write(&format!("{}.json", result["kind"].as_str().unwrap()), result.to_string());
    }
    sandbox
}

#[test]
fn in_all_five_forms() {
    let sandbox = poisoned_results();
    let files = "--html r.html --markdown r.md --csv r.csv --junit r.xml";
    let mut command =
        sandbox.command(&format!("report compare.json fit.json diff.json soak.json {files}"));
    // Unless styles are forced, every escape would be stripped on its way to a pipe.
    let styled = command.env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR").unwrap().stdout;
    let styled = String::from_utf8(styled).unwrap();
    assert!(styled.contains("\u{1b}[1m"));
    let own_styles = ["\u{1b}[0m", "\u{1b}[1m", "\u{1b}[4m"];
    let terminal = own_styles.iter().fold(styled, |text, style| text.replace(style, ""));
    let [html, markdown, csv, junit] =
        ["r.html", "r.md", "r.csv", "r.xml"].map(|f| sandbox.read(f));

    for form in [&terminal, &html, &markdown, &csv, &junit] {
        assert!(form.contains(r"u{202e}") && !form.contains(CONTROLS) && !form.contains("\n# "));
    }
    assert!(html.matches("</script>").count() == 1 && !html.contains("<i>"));
    assert!(!junit.contains("<i>") && !junit.contains("]]>"));

    let prose: String = markdown.split("```\n").step_by(2).collect();
    for markup in [")|a", "<i>", "[c]", "http://", " `e`"] {
        assert!(!prose.contains(markup), "{markup}");
    }
    let mut cells = csv.split([',', ';', '\n']).map(|cell| cell.trim_start_matches('"'));
    assert!(csv.contains("'=cmd()") && !cells.any(|cell| cell.starts_with(['=', '@'])));
}

#[test]
fn from_a_traces_own_sites_and_tags() {
    let sandbox = Sandbox::new();
    sandbox
        .write("t.csv", "op,id,size,site,tag\nalloc,a,99999,<b>\u{202e},=1|2\nalloc,b,99999,,\n");
    let (terminal, _) =
        sandbox.run("fit t.csv -b tlsf --budget 150k --html r.html --markdown r.md", 1);
    assert!(terminal.contains(r"<b>\u{202e}"));
    assert!(sandbox.read("r.html").contains(r">&lt;b&gt;\u{202e}<"));
    assert!(sandbox.read("r.md").contains(r"| tag | =1\|2 |"));
}
