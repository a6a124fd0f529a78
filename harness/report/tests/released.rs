//! Results of every released schema must open, whole, for good. Never change a sample.
#![cfg(test)]

use serde_json::Value;
use unheap_report::{AnyResult, Report};

/// A later release may add keys, and nothing else.
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(keys) => {
            keys.iter().for_each(|(key, it)| assert_holds(&now[key], it, &format!("{path}.{key}")));
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            items.iter().enumerate().for_each(|(index, it)| assert_holds(&now[index], it, path));
        }
        Value::Number(number) => assert_eq!(now.as_f64(), number.as_f64(), "{path}"),
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn schema_1_opens() {
    for kind in ["stat", "compare", "check", "hunt", "fit", "soak", "diff", "advise"] {
        let saved = std::fs::read_to_string(format!("tests/schema-1/{kind}.json")).unwrap();
        let again = match AnyResult::parse(&saved).unwrap() {
            AnyResult::Stat(result) => result.json(),
            AnyResult::Compare(result) => result.json(),
            AnyResult::Check(result) => result.json(),
            AnyResult::Hunt(result) => result.json(),
            AnyResult::Fit(result) => result.json(),
            AnyResult::Soak(result) => result.json(),
            AnyResult::Diff(result) => result.json(),
            AnyResult::Advise(result) => result.json(),
        };
        let [now, then] = [again, saved].map(|json| serde_json::from_str(&json).unwrap());
        assert_holds(&now, &then, kind);
    }
}
