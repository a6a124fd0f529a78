//! The small files that people write or keep, and values in them.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::shared::error::Error;

/// Reads UTF-8, or whatever a byte order mark names.
pub(crate) fn read(path: &Path, most_mib: u64) -> Result<String, Error> {
    let bad = |reason: String| Error::unsuitable(path.display(), reason);
    let too_large = || bad(format!("it is larger than {most_mib} MiB; check the path"));
    if path.metadata().is_ok_and(|file| file.len() > most_mib << 20) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let decoded = File::open(path).and_then(|file| {
        let decoder =
            DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(file);
        decoder.take((most_mib << 20) + 1).read_to_end(&mut bytes)
    });
    if decoded.map_err(|error| bad(format!("cannot be read: {error}")))? as u64 > most_mib << 20 {
        return Err(too_large());
    }
    String::from_utf8(bytes)
        .map_err(|_| bad("it is not text in UTF-8; check the path, or save it so".into()))
}

/// It fails with the line and the cause.
pub(crate) fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })
}

/// A duration in a file, such as `"30s"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct TomlDuration(pub(crate) Duration);

impl TryFrom<String> for TomlDuration {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        parse_duration(&text).map(Self)
    }
}

/// Reads `FIRST..END`, of which either may be left out.
pub(crate) fn parse_frames(text: &str) -> Result<Range<u64>, &'static str> {
    let bound = |text: &str, open| match text.trim() {
        "" => Some(open),
        number => number.parse().ok(),
    };
    let range = text
        .split_once("..")
        .and_then(|(first, end)| Some(bound(first, 0)?..bound(end, u64::MAX)?));
    range
        .filter(|range| !range.is_empty())
        .ok_or("write it like 100..500, which leaves out frame 500")
}

/// Reads a duration above 0.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero());
    duration.ok_or("write a duration above 0 like 250us, 16ms, 30s or 8h")
}

pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
