//! A saved result of any kind.

use serde::Deserialize;
use serde_json::Value;

use crate::advise::Advisory;
use crate::check::Check;
use crate::compare::Comparison;
use crate::diff::Diff;
use crate::fit::Fit;
use crate::hunt::Hunt;
use crate::soak::{self, Soak};
use crate::{Document, Report, SCHEMA, Stat, render};

const MOST_PARSED_BYTES: usize = 1 << 30;

/// What some command saved.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[expect(missing_docs, reason = "each is its command's")]
pub enum AnyResult {
    Stat(Box<Stat>),
    Compare(Box<Comparison>),
    Check(Box<Check>),
    Hunt(Box<Hunt>),
    Fit(Box<Fit>),
    Soak(Box<Soak>),
    Diff(Box<Diff>),
    Advise(Box<Advisory>),
}

impl AnyResult {
    /// Fails with the cause and the remedy.
    pub fn parse(json: &str) -> Result<Self, String> {
        const REMEDY: &str = "give a file that unheap saved with --json";
        if parsed_bytes(json) > MOST_PARSED_BYTES {
            return Err(format!("it has too many values to hold in 1 GiB; {REMEDY}"));
        }
        let mut value: Value = serde_json::from_str(json)
            .map_err(|error| format!("it is not JSON: {error}; {REMEDY}"))?;
        match (value["schema"].as_u64(), value.as_object_mut()) {
            (Some(newer), _) if newer > SCHEMA => {
                return Err(format!("it has schema {newer}, from a newer release; upgrade unheap"));
            }
            (Some(_), Some(keys))
                if !keys.contains_key("kind") && !keys.contains_key("results") =>
            {
                return Err(format!("it has no results; {REMEDY}"));
            }
            // A script that writes a baseline need not say that it is a comparison.
            (Some(_), Some(keys)) => keys.entry("kind").or_insert(Comparison::KIND.into()),
            (None, Some(keys)) if keys.contains_key("schema") => {
                return Err(format!("its schema is not written as a whole number; {REMEDY}"));
            }
            _ => return Err(format!("it has no schema; {REMEDY}")),
        };
        Self::deserialize(value)
            .map_err(|error| format!("it is no whole result: {error}; {REMEDY}"))
    }

    /// The command that made it.
    pub fn kind(&self) -> &'static str {
        self.report().kind()
    }

    fn report(&self) -> &dyn AnyReport {
        match self {
            Self::Stat(result) => &**result,
            Self::Compare(result) => &**result,
            Self::Check(result) => &**result,
            Self::Hunt(result) => &**result,
            Self::Fit(result) => &**result,
            Self::Soak(result) => &**result,
            Self::Diff(result) => &**result,
            Self::Advise(result) => &**result,
        }
    }
}

/// About the most memory that parsing takes, which for tiny objects is a hundred times the text.
fn parsed_bytes(json: &str) -> usize {
    let cost = |byte| match byte {
        b'{' => 1000,
        b'[' | b',' => 200,
        _ => 2,
    };
    json.bytes().map(cost).sum()
}

/// [`Report`], in a form that can be a trait object.
trait AnyReport {
    fn kind(&self) -> &'static str;
    fn to_document(&self) -> Document;
    fn to_brief(&self) -> Document;
    fn to_illustrated(&self) -> Document;
    fn to_json(&self) -> String;
}

impl<R: Report> AnyReport for R {
    fn kind(&self) -> &'static str {
        R::KIND
    }

    fn to_document(&self) -> Document {
        self.document()
    }

    fn to_brief(&self) -> Document {
        self.brief()
    }

    fn to_illustrated(&self) -> Document {
        self.illustrated()
    }

    fn to_json(&self) -> String {
        self.json()
    }
}

/// Several results, among which the shards of a soak are one.
#[derive(Debug, Default)]
pub struct Collection(Vec<AnyResult>);

impl FromIterator<AnyResult> for Collection {
    fn from_iter<I: IntoIterator<Item = AnyResult>>(results: I) -> Self {
        let mut all = Vec::new();
        for result in results {
            let like = all.iter_mut().find_map(|earlier| match (earlier, &result) {
                (AnyResult::Soak(earlier), AnyResult::Soak(new)) if earlier.is_like(new) => {
                    Some(earlier)
                }
                _ => None,
            });
            match (like, result) {
                (Some(earlier), AnyResult::Soak(shard)) => earlier.absorb(*shard),
                (_, result) => all.push(result),
            }
        }
        Self(all)
    }
}

impl Collection {
    /// Each result in turn.
    pub fn document(&self) -> Document {
        let documents = self.0.iter().map(|result| result.report().to_document());
        Document { parts: documents.flat_map(|document| document.parts).collect() }
    }

    /// The same without the details.
    pub fn brief(&self) -> Document {
        Document {
            parts: self.0.iter().flat_map(|result| result.report().to_brief().parts).collect(),
        }
    }

    /// Each result in turn, with its charts, as one HTML file.
    pub fn html(&self) -> String {
        let results = self.0.iter().map(|result| (result.kind(), result.report().to_illustrated()));
        render::html(&results.collect::<Vec<_>>())
    }

    /// `None` unless they have merged into one.
    pub fn json(&self) -> Option<String> {
        let [only] = &self.0[..] else { return None };
        Some(only.report().to_json())
    }

    /// The rows of all the comparisons, if there are any.
    pub fn csv(&self) -> Option<String> {
        let mut sheets = self.0.iter().filter_map(|result| match result {
            AnyResult::Compare(comparison) => Some(comparison.csv()),
            _ => None,
        });
        let rows = |sheet: String| sheet.split_once('\n').unwrap_or_default().1.to_owned();
        sheets.next().map(|first| first + &sheets.map(rows).collect::<String>())
    }

    /// All the soaks, if there are any.
    pub fn junit(&self) -> Option<String> {
        let soaks = self.0.iter().filter_map(|result| match result {
            AnyResult::Soak(soak) => Some(&**soak),
            _ => None,
        });
        Some(soaks.collect::<Vec<_>>())
            .filter(|soaks| !soaks.is_empty())
            .map(|soaks| soak::junit(&soaks))
    }
}
