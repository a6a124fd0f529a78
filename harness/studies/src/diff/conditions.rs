//! Warns of what differs between two results besides their figures.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use unheap_backends::{Api, Spec};
use unheap_report::units::list;

use crate::shared::result::Machine;

/// A warning for each key with two values. `what` says whose keys they are.
pub(super) fn differences<T: Serialize>(
    what: &str,
    pair: [&T; 2],
    ignored: &[&str],
) -> Vec<String> {
    let [old, new] = pair.map(|setting| serde_json::to_value(setting).unwrap_or_default());
    let keys = [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|keys| keys.keys());
    let keys: BTreeSet<_> = keys.filter(|key| !ignored.contains(&key.as_str())).collect();
    let warning = |key: &String| {
        let (old, new) = (&old[key], &new[key]);
        format!("The {what} differ, which may explain a change: {key} was {old}, and is {new}.")
    };
    keys.into_iter().filter(|&key| old[key] != new[key]).map(warning).collect()
}

/// The same machine's memory varies a little from boot to boot.
pub(super) fn of_machines(pair: [&Machine; 2]) -> Vec<String> {
    let [old, new] = pair.map(|machine| machine.memory_bytes.unwrap_or(0));
    let is_alike = old.abs_diff(new) <= old / 20;
    differences("machines", pair, if is_alike { &["memory_bytes"] } else { &[] })
}

/// Warns if any of these back ends was called in two ways. A result with no `api` is from a release
/// that called them as Rust does.
pub(super) fn of_apis<'a>(
    pair: [&Option<String>; 2],
    backends: impl IntoIterator<Item = &'a String>,
) -> Option<String> {
    let [old, new] = pair.map(|api| api.as_deref().unwrap_or(Api::Rust.name()));
    let has_two = |typed: &&String| typed.parse().is_ok_and(|spec: Spec| spec.apis().len() > 1);
    let affected = Vec::from_iter(backends.into_iter().filter(has_two));
    (old != new && !affected.is_empty()).then(|| {
        format!(
            "The calls to {} differ, which may explain a change: api was {old}, and is {new}. Save \
             a new baseline, or measure again with --api {old}.",
            list(affected, "and")
        )
    })
}
