//! A command's result, and the forms in which it is shown and saved.

use std::any::Any;

use unheap_report::{Document, Drawn, Sheet, TestSuite};

use crate::shared::saved::ToJson;

/// A command's result. Its fields are JSON keys, so they may be added and never renamed.
pub trait Report: Any + ToJson {
    /// The command's name.
    fn kind(&self) -> &'static str;

    /// Whether the exit status is 1.
    fn has_findings(&self) -> bool;

    /// What kept a part of it from a verdict. With any, the exit status is 2.
    fn errors(&self) -> Vec<String> {
        Vec::new()
    }

    /// Its verdict in a few sentences, for a gate's summary.
    fn summary(&self) -> Vec<String> {
        Vec::new()
    }

    /// The results of other commands that it holds, each with its label. HTML and CSV show them after it.
    fn parts(&self) -> Vec<(String, Box<dyn Report>)> {
        Vec::new()
    }

    /// The result for people to read.
    fn document(&self) -> Document;

    /// As much of that as a terminal shows by default.
    fn brief(&self) -> Document {
        self.document()
    }

    /// What goes to standard error beside the brief form.
    fn warnings(&self) -> &[String] {
        &[]
    }

    /// The document for HTML.
    fn with_charts(&self) -> Document {
        self.document()
    }

    /// Its main figures, for CSV.
    fn sheet(&self) -> Option<Sheet> {
        None
    }

    /// Its verdicts, for JUnit.
    fn test_suite(&self) -> Option<TestSuite> {
        None
    }

    /// Its call stacks, as [`Format::Folded`] or [`Format::Pprof`], or what that form needs.
    fn call_stacks(&self, _format: Format) -> Result<Vec<u8>, &'static str> {
        Err("it needs a run of top")
    }

    /// Takes in another result if that is a shard of the same run, and says whether it did.
    fn merge(&mut self, _other: &dyn Report) -> bool {
        false
    }
}

impl dyn Report {
    pub(crate) fn downcast<R: Report>(&self) -> Option<&R> {
        (self as &dyn Any).downcast_ref()
    }
}

/// A form in which results are saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Format {
    Json,
    Markdown,
    Html,
    Csv,
    Junit,
    Folded,
    Pprof,
}

impl Format {
    /// Draws the results in one file, or says what this form needs.
    pub fn render(self, results: &[&dyn Report]) -> Result<Vec<u8>, &'static str> {
        let has_parts = matches!(self, Self::Html | Self::Csv);
        let parts = Vec::from_iter(results.iter().filter(|_| has_parts).flat_map(|it| it.parts()));
        let labelled = || {
            let parts = parts.iter().map(|(label, part)| (Some(label), part.as_ref()));
            results.iter().map(|&it| (None, it)).chain(parts)
        };
        let each = || labelled().map(|(_, it)| it);
        let text = match (self, results) {
            (Self::Folded | Self::Pprof, [only]) => return only.call_stacks(self),
            (Self::Folded | Self::Pprof, _) => return Err("it needs one result"),
            (Self::Json, [only]) => only.to_json(only.kind()),
            (Self::Json, _) => return Err("it needs the shards of one soak or gate"),
            (Self::Markdown, _) => Document::from_iter(each().map(|it| it.document())).markdown(),
            (Self::Html, _) => {
                unheap_report::html(&Vec::from_iter(labelled().map(|(label, it)| Drawn {
                    command: it.kind(),
                    label: label.cloned(),
                    has_findings: it.has_findings(),
                    document: it.with_charts(),
                })))
            }
            (Self::Csv, _) => match &Vec::from_iter(each().filter_map(|it| it.sheet()))[..] {
                [] => return Err("it needs a result of compare"),
                sheets => unheap_report::csv(sheets),
            },
            (Self::Junit, _) => {
                match &Vec::from_iter(each().filter_map(|it| it.test_suite()))[..] {
                    [] => return Err("it needs a result of soak or gate"),
                    suites => {
                        unheap_report::junit(&format!("unheap {}", results[0].kind()), suites)
                    }
                }
            }
        };
        Ok(text.into_bytes())
    }
}
