//! Groups a document's parts: an article for each title, and in it a card for each heading.

use super::Drawn;
use crate::document::Part;

pub(super) struct Article<'a> {
    pub(super) index: usize,
    pub(super) command: &'a str,
    /// Whether it is the first article of a result that has findings.
    pub(super) opens_findings: bool,
    pub(super) label: Option<&'a str>,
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

pub(super) fn articles(results: &[Drawn]) -> Vec<Article<'_>> {
    let mut articles = Vec::new();
    for Drawn { command, label, has_findings, document } in results {
        let titled = document.parts.chunk_by(|_, next| !matches!(next, Part::Title(_)));
        for (place, parts) in titled.enumerate() {
            let opens_findings = *has_findings && place == 0;
            let article = article(articles.len(), command, parts);
            articles.push(Article { opens_findings, label: label.as_deref(), ..article });
        }
    }
    articles
}

fn article<'a>(index: usize, command: &'a str, parts: &'a [Part]) -> Article<'a> {
    let (title, parts) = match parts {
        [Part::Title(title), rest @ ..] => (title.as_str(), rest),
        untitled => ("", untitled),
    };
    let paragraphs = parts.iter().take_while(|part| matches!(part, Part::Paragraph(_)));
    let (lead, parts) = parts.split_at(paragraphs.count());
    let (opens_findings, label, verdict, cards) = Default::default();
    let mut article =
        Article { index, command, opens_findings, label, title, lead, verdict, cards };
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
