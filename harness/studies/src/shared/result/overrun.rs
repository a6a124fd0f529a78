//! The moment at which a budget ran out.

use serde::{Deserialize, Serialize};
use unheap_report::Document;
use unheap_report::units::{bytes, count};

use super::holder::Holder;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Overrun {
    pub cause: OverrunCause,
    pub event: Option<u64>,
    pub frame: Option<u64>,
    pub thread: Option<u64>,
    pub thread_name: Option<String>,
    pub site: Option<String>,
    pub tag: Option<String>,
    pub is_realloc: bool,
    pub request_bytes: Option<u64>,
    pub align: Option<u64>,
    pub live_bytes: Option<u64>,
    pub footprint_bytes: Option<u64>,
    pub free_bytes: Option<u64>,
    pub largest_hole_bytes: Option<u64>,
    pub holders: Vec<Holder>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OverrunCause {
    #[default]
    Full,
    Fragmented,
    /// The trace's own bytes would fit in the footprint.
    Overhead,
    /// The back end will not take a heap of that length.
    Refused,
    /// Its fixed heap is longer than the budget.
    Longer,
}

impl Overrun {
    /// What went wrong, to follow a back end's name.
    pub(crate) fn words(&self) -> String {
        let shown = |size: Option<u64>| size.map_or("?".to_owned(), bytes);
        let [request, live] = [self.request_bytes, self.live_bytes].map(shown);
        let call = if self.is_realloc { "a realloc to" } else { "a request for" };
        let origin = [("from", &self.site), ("tagged", &self.tag)];
        let origin = origin.map(|(word, name)| name.as_ref().map(|name| format!(" {word} {name}")));
        let origin: String = origin.into_iter().flatten().collect();
        let request = self.request_bytes.map(|_| format!(", on {call} {request}{origin}"));
        let place = place([("event", self.event), ("frame", self.frame)])
            + &on_thread(self.thread, &self.thread_name);
        let moment = format!("at {place}{}, with {live} live", request.unwrap_or_default());
        let free_space = self.free_bytes.zip(self.largest_hole_bytes).map(|(free, hole)| {
            // A near miss must not read as room enough.
            let [free, hole] = [free, hole].map(|size| match self.request_bytes {
                Some(request) if size < request && bytes(size) == bytes(request) => {
                    format!("{} less than that", bytes(request - size))
                }
                _ => bytes(size),
            });
            format!(". It had {free} free, and its largest hole was {hole}")
        });
        match (self.cause, self.footprint_bytes.map(bytes), free_space.unwrap_or_default()) {
            (OverrunCause::Refused, ..) => "would not take a heap of that length".to_owned(),
            (OverrunCause::Longer, ..) => "has a longer heap than that".to_owned(),
            (OverrunCause::Full, None, free_space) => format!("was full {moment}{free_space}"),
            (_, None, free_space) => format!("was fragmented {moment}{free_space}"),
            (OverrunCause::Full, Some(footprint), _) => format!(
                "reached {footprint} {moment}. The trace touches more than the budget, so no \
                 allocator would fit"
            ),
            (_, Some(footprint), _) => format!(
                "reached {footprint} {moment}. What the trace touches would fit, and the rest is \
                 the allocator's overhead"
            ),
        }
    }

    pub(crate) fn describe(&self, backend: &str, document: &mut Document) {
        document.heading(backend, format!("it {}.", self.words()));
        if !self.holders.is_empty() {
            document.table(Holder::table("held by", &self.holders));
        }
    }
}

pub(crate) fn pass_or_fail(fits: bool) -> &'static str {
    if fits { "pass" } else { "FAIL" }
}

/// `, thread 2` or `, thread "loader"`.
pub(crate) fn on_thread(number: Option<u64>, name: &Option<String>) -> String {
    let thread = name.as_ref().map(|name| format!("\"{name}\"")).or(number.map(count));
    thread.map(|thread| format!(", thread {thread}")).unwrap_or_default()
}

/// `event 1,200, frame 3`.
pub(crate) fn place<const N: usize>(parts: [(&str, Option<u64>); N]) -> String {
    let parts = parts.into_iter().filter_map(|(name, n)| Some(format!("{name} {}", count(n?))));
    parts.collect::<Vec<_>>().join(", ")
}
