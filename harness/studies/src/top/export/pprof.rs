//! pprof's `profile.proto`, compressed with gzip. The messages have only the fields that are written.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;

use super::{MOST_BYTES, Profile, TOO_LARGE};
use crate::shared::result::Location as CodeLocation;
use crate::shared::sites::Line;
use crate::top::result::{Measure, Usage};
use crate::top::tally::ClassTally;

struct SampleType {
    name: &'static str,
    unit: &'static str,
    measure: Option<Measure>,
    value: fn(&Usage) -> u64,
}

/// The first four have the names of Go's heap profiles, for which pprof has flags.
const SAMPLE_TYPES: [SampleType; 6] = [
    SampleType {
        name: "alloc_objects",
        unit: "count",
        measure: Some(Measure::Allocations),
        value: |it| it.allocations,
    },
    SampleType {
        name: "alloc_space",
        unit: "bytes",
        measure: Some(Measure::Bytes),
        value: |it| it.allocated_bytes,
    },
    SampleType { name: "inuse_objects", unit: "count", measure: None, value: |it| it.peak_blocks },
    SampleType {
        name: "inuse_space",
        unit: "bytes",
        measure: Some(Measure::Peak),
        value: |it| it.peak_bytes,
    },
    SampleType {
        name: "leaked_objects",
        unit: "count",
        measure: None,
        value: |it| it.leaked_blocks,
    },
    SampleType {
        name: "leaked_space",
        unit: "bytes",
        measure: Some(Measure::Leaked),
        value: |it| it.leaked_bytes,
    },
];

#[derive(Message)]
struct ProfileMessage {
    #[prost(message, repeated, tag = 1)]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = 2)]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = 4)]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = 5)]
    functions: Vec<Function>,
    /// Every text elsewhere is an index into these. The first is empty.
    #[prost(string, repeated, tag = 6)]
    strings: Vec<String>,
    #[prost(int64, tag = 14)]
    default_sample_type: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = 1)]
    name: i64,
    #[prost(int64, tag = 2)]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// From the innermost.
    #[prost(uint64, repeated, tag = 1)]
    location_ids: Vec<u64>,
    #[prost(int64, repeated, tag = 2)]
    values: Vec<i64>,
    #[prost(message, repeated, tag = 3)]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(int64, tag = 1)]
    key: i64,
    #[prost(int64, tag = 2)]
    text: i64,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(message, repeated, tag = 4)]
    lines: Vec<SourceLine>,
}

#[derive(Message)]
struct SourceLine {
    #[prost(uint64, tag = 1)]
    function_id: u64,
    #[prost(int64, tag = 2)]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(int64, tag = 2)]
    name: i64,
    #[prost(int64, tag = 4)]
    file: i64,
}

#[derive(Default)]
struct Encoder {
    message: ProfileMessage,
    strings: FxHashMap<String, i64>,
    /// By name and file.
    functions: FxHashMap<[i64; 2], u64>,
    locations: FxHashMap<Line, u64>,
}

impl Profile {
    pub(in crate::top) fn pprof(&self) -> Result<Vec<u8>, &'static str> {
        let counted = self.classes.iter().filter(|it| it.usage != Usage::default());
        let sites = counted.clone().filter_map(|it| it.class.block.site);
        if sites
            .flat_map(|site| self.owners.calls(site))
            .nth(MOST_BYTES / size_of::<u64>())
            .is_some()
        {
            return Err(TOO_LARGE);
        }
        let mut encoder = Encoder::default();
        encoder.string("");
        for SampleType { name, unit, measure, .. } in SAMPLE_TYPES {
            let (name, unit) = (encoder.string(name), encoder.string(unit));
            encoder.message.sample_types.push(ValueType { name, unit });
            if measure == Some(self.by) {
                encoder.message.default_sample_type = name;
            }
        }
        counted.for_each(|tally| encoder.add_sample(tally, self));
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        let written = gzip.write_all(&encoder.message.encode_to_vec()).and_then(|()| gzip.finish());
        Ok(written.expect("writing to memory cannot fail"))
    }
}

impl Encoder {
    fn add_sample(&mut self, ClassTally { class, usage, .. }: &ClassTally, profile: &Profile) {
        let (owners, mut location_ids) = (&profile.owners, Vec::new());
        for call in class.block.site.into_iter().flat_map(|site| owners.calls(site)) {
            let known = self.locations.get(&call.line).copied();
            let id = known.unwrap_or_else(|| self.add_location(&owners.locate(call.site)));
            self.locations.insert(call.line, id);
            location_ids.push(id);
        }
        if location_ids.is_empty() {
            let site = class.block.site_name(owners);
            let function = site.kind.in_words(&site.name);
            location_ids.push(self.add_location(&CodeLocation { function, ..Default::default() }));
        }
        let text = |name| owners.symbols().text(name);
        let labels = [
            ("thread", Some(&*profile.thread_names[class.thread as usize])),
            ("tag", class.block.tag.map(text)),
            ("allocator", class.allocator.map(text)),
        ];
        let label = |(key, text): (_, Option<_>)| {
            Some(Label { text: self.string(text?), key: self.string(key) })
        };
        let labels = labels.into_iter().filter_map(label).collect();
        let values = SAMPLE_TYPES.map(|it| (it.value)(usage).try_into().unwrap_or(i64::MAX)).into();
        self.message.samples.push(Sample { location_ids, values, labels });
    }

    fn add_location(&mut self, location: &CodeLocation) -> u64 {
        let name = self.string(&location.function);
        let file = self.string(location.file.as_deref().unwrap_or_default());
        let ProfileMessage { functions, locations, .. } = &mut self.message;
        let function_id = *self.functions.entry([name, file]).or_insert_with(|| {
            functions.push(Function { id: functions.len() as u64 + 1, name, file });
            functions.len() as u64
        });
        let lines = vec![SourceLine { function_id, line: location.line.unwrap_or(0) as i64 }];
        locations.push(Location { id: locations.len() as u64 + 1, lines });
        locations.len() as u64
    }

    fn string(&mut self, text: &str) -> i64 {
        *self.strings.entry(text.to_owned()).or_insert_with(|| {
            // pprof prints names to a terminal as they are.
            self.message.strings.push(unheap_report::printable(text));
            self.message.strings.len() as i64 - 1
        })
    }
}
