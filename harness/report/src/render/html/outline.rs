//! Groups a document's parts: an article for each title, and in it a card for each heading.

use crate::Document;
use crate::document::Part;

pub(super) struct Article<'a> {
    pub(super) index: usize,
    pub(super) command: &'a str,
    pub(super) title: &'a str,
    /// The paragraphs right after the title.
    pub(super) lead: &'a [Part],
    /// The list that is headed "Verdict", wherever it stood.
    pub(super) verdict: &'a [String],
    pub(super) cards: Vec<Card<'a>>,
}

pub(super) struct Card<'a> {
    pub(super) id: String,
    pub(super) heading: &'a str,
    pub(super) caption: &'a str,
    pub(super) parts: &'a [Part],
}

pub(super) fn articles<'a>(results: &'a [(&'a str, Document)]) -> Vec<Article<'a>> {
    let titled = results.iter().flat_map(|(command, document)| {
        let titled = document.parts.chunk_by(|_, next| !matches!(next, Part::Title(_)));
        titled.map(move |parts| (*command, parts))
    });
    titled.enumerate().map(|(index, (command, parts))| article(index, command, parts)).collect()
}

fn article<'a>(index: usize, command: &'a str, parts: &'a [Part]) -> Article<'a> {
    let (title, parts) = match parts {
        [Part::Title(title), rest @ ..] => (title.as_str(), rest),
        untitled => ("", untitled),
    };
    let paragraphs = parts.iter().take_while(|part| matches!(part, Part::Paragraph(_)));
    let (lead, parts) = parts.split_at(paragraphs.count());
    let mut article = Article { index, command, title, lead, verdict: &[], cards: Vec::new() };
    for parts in parts.chunk_by(|_, next| !matches!(next, Part::Heading(..))) {
        let (heading, caption, parts) = match parts {
            [Part::Heading(heading, _), Part::List(sentences), rest @ ..]
                if heading == "Verdict" && article.verdict.is_empty() =>
            {
                article.verdict = sentences;
                ("", "", rest)
            }
            [Part::Heading(heading, caption), rest @ ..] => (&**heading, &**caption, rest),
            headless => ("", "", headless),
        };
        if !heading.is_empty() || !parts.is_empty() {
            let id = format!("result-{}-{}", index + 1, article.cards.len() + 1);
            article.cards.push(Card { id, heading, caption, parts });
        }
    }
    article
}
