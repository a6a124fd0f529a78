//! The TOML file of budgets for tags, and limits for frames. See `docs/reference/fit.md`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;

use super::threads::ThreadSpec;
use crate::shared::error::Error;
use crate::shared::text::{self, TomlDuration};

const MOST_MIB: u64 = 1;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BudgetFile {
    #[serde(skip)]
    pub(super) name: String,
    budget: Option<Size>,
    #[serde(default)]
    pub(super) tags: BTreeMap<String, Size>,
    #[serde(default, rename = "limit")]
    pub(super) limits: Vec<Limit>,
}

/// The most that may happen in one frame.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Limit {
    name: Option<String>,
    frames: Option<Frames>,
    #[serde(default)]
    pub(super) thread: ThreadSpec,
    pub(super) allocations: Option<u64>,
    pub(super) bytes: Option<Size>,
    pub(super) time: Option<TomlDuration>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Size(pub(super) u64);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Frames(Range<u64>);

impl BudgetFile {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let (name, text) = (path.display().to_string(), text::read(path, MOST_MIB)?);
        let file = Self::parse(&text).map_err(|reason| Error::unsuitable(&name, reason))?;
        Ok(Self { name, ..file })
    }

    fn parse(text: &str) -> Result<Self, String> {
        text::parse_toml(text).and_then(Self::checked)
    }

    pub(crate) fn checked(self) -> Result<Self, String> {
        let is_idle = |l: &&Limit| l.allocations.is_none() && l.bytes.is_none() && l.time.is_none();
        match self.limits.iter().find(is_idle) {
            Some(idle) => Err(format!(
                "the limit for {} limits nothing; add allocations, bytes or time",
                idle.name(&idle.thread)
            )),
            None if self.budget.is_none() && self.tags.is_empty() && self.limits.is_empty() => {
                Err("it sets nothing; add a budget, [tags] or a [[limit]]".into())
            }
            None => Ok(self),
        }
    }

    pub(super) fn total_bytes(&self) -> Option<u64> {
        self.budget.map(|Size(bytes)| bytes)
    }
}

impl Limit {
    /// The frames that the file gives it, if any.
    pub(super) fn frames(&self) -> Option<Range<u64>> {
        self.frames.clone().map(|Frames(frames)| frames)
    }

    /// `diff` matches limits by this, so it leaves out frames that the file does not give.
    pub(super) fn name(&self, threads: &ThreadSpec) -> String {
        let threads = match threads {
            ThreadSpec::Together => "all threads".to_owned(),
            ThreadSpec::Each => "each thread".to_owned(),
            ThreadSpec::Numbered(thread) => format!("thread {thread}"),
            ThreadSpec::Named(name) => format!("thread \"{name}\""),
        };
        self.name.clone().unwrap_or(match self.frames() {
            None | Some(Range { start: 0, end: u64::MAX }) => threads,
            Some(Range { start, end: u64::MAX }) => format!("{threads}, frames {start}.."),
            Some(Range { start, end }) => format!("{threads}, frames {start}..{end}"),
        })
    }
}

impl TryFrom<toml::Value> for Size {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::Integer(bytes @ 0..) => Ok(Self(bytes as u64)),
            toml::Value::String(text) => {
                unheap_backends::parse_size(&text).map(Self).map_err(|error| error.to_string())
            }
            _ => {
                Err(r#"write a size like "512MiB" or 4096, and put a name with a dot in quotes"#
                    .into())
            }
        }
    }
}

impl TryFrom<String> for Frames {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text::parse_frames(if text.eq_ignore_ascii_case("all") { ".." } else { &text }).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_told_with_its_line() {
        for (text, expected) in [
            ("", "it sets nothing"),
            ("budget = 1\n[tags]\nai = \"lots\"", "line 3: \"lots\" is not a size"),
            ("[tags]\nai.paths = 1", "with a dot in quotes"),
            ("[[limit]]\nallocs = 0", "line 2: unknown field `allocs`"),
            ("[[limit]]\nthread = \"Main\"", "for thread \"Main\" limits nothing"),
            ("[[limit]]\nbytes = 1\nthread = -1", "line 3: a thread is"),
            ("[[limit]]\ntime = \"5\"", "line 2: write a duration"),
            ("[[limit]]\nbytes = 1\nframes = \"9..3\"", "line 3: write it like"),
        ] {
            let error = BudgetFile::parse(text).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
