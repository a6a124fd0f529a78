//! Results of every released schema must open, whole, for good. Never change a sample.
#![cfg(test)]

use serde_json::Value;
use unheap_studies::{Format, parse_result};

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
        let again = Format::Json.render(&[&*parse_result(&saved).unwrap()]).unwrap();
        let [now, then] =
            [again, saved.into_bytes()].map(|json| serde_json::from_slice(&json).unwrap());
        assert_holds(&now, &then, kind);
    }
}
