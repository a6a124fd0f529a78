//! Through which functions a replay calls its back ends, as a flag and in words.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use unheap_backends::{Api, Spec};

pub(crate) fn parser() -> impl TypedValueParser<Value = Api> {
    PossibleValuesParser::new(Api::ALL.map(Api::name)).try_map(|name| named(&name).ok_or("no API"))
}

/// Takes the `api` of a result, which one from an earlier release lacks. Says nothing if it made no
/// difference to any of the result's back ends.
pub(crate) fn describe<'a>(
    name: Option<&str>,
    backends: impl IntoIterator<Item = &'a String>,
) -> Option<&'static str> {
    let mut specs = backends.into_iter().filter_map(|typed| typed.parse::<Spec>().ok());
    specs.find(|spec| spec.apis().len() > 1)?;
    Some(match named(name?)? {
        Api::Malloc => {
            "Built-in back ends were called as from C or C++, with no size at a free. For a Rust \
             game, add --api rust."
        }
        Api::Rust => "Built-in back ends were called as from Rust, with the size at each free.",
    })
}

pub(crate) fn named(name: &str) -> Option<Api> {
    Api::ALL.into_iter().find(|api| api.name() == name)
}
