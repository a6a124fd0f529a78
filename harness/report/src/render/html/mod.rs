//! One HTML file, which asks for no other.

mod article;
mod detail;
mod outline;
mod table;
#[cfg(test)]
mod tests;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use detail::Detail;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use outline::Article;
use sha2::{Digest, Sha256};

use super::printable;
use crate::Document;
use crate::units::{counted, list};

/// The file is always smaller than this.
const LIMIT_BYTES: usize = 2_000_000;

const STYLE: &str = concat!(
    include_str!("styles/page.css"),
    include_str!("styles/charts.css"),
    include_str!("styles/flames.css"),
);

const SCRIPT: &str = concat!(
    include_str!("scripts/dom.js"),
    include_str!("scripts/units.js"),
    include_str!("scripts/scales.js"),
    include_str!("scripts/marks.js"),
    include_str!("scripts/labels.js"),
    include_str!("scripts/plot.js"),
    include_str!("scripts/zoom.js"),
    include_str!("scripts/keys.js"),
    include_str!("scripts/controls.js"),
    include_str!("scripts/bars.js"),
    include_str!("scripts/maps.js"),
    include_str!("scripts/flames.js"),
    include_str!("scripts/tables.js"),
    include_str!("scripts/links.js"),
    include_str!("scripts/page.js"),
    include_str!("scripts/main.js"),
);

/// One command's result.
pub struct Drawn {
    /// The command's name.
    pub command: &'static str,
    /// What lists call it, in place of its title.
    pub label: Option<String>,
    /// Whether the command failed on it.
    pub has_findings: bool,
    /// With its charts.
    pub document: Document,
}

/// The most detailed page that keeps within the limit.
pub fn html(results: &[Drawn]) -> String {
    let articles = outline::articles(results);
    let mut pages = Detail::descending(articles.len()).map(|detail| page(&articles, detail).0);
    pages.find(|page| page.len() < LIMIT_BYTES).unwrap_or_default()
}

fn page(all: &[Article<'_>], detail: Detail) -> Markup {
    let articles = &all[..detail.articles];
    let title = match all {
        [only] => clipped(only.title, 100),
        _ => counted(all.len() as u64, "result"),
    };
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy());
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · unheap" }
                // Or a browser would ask the server for an icon.
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body {
                (navigation(articles, detail))
                main {
                    @if all.len() > 1 { (summary(all, articles)) }
                    noscript { p.notice { "The charts need JavaScript. The tables do not." } }
                    @if let Some(words) = detail.omissions(all.len()) { p.notice { (words) } }
                    p.spoken role="status" {}
                    @for article in articles { (article.draw(detail)) }
                    footer { "Drawn by unheap " (env!("CARGO_PKG_VERSION")) }
                }
                script type="module" { (PreEscaped(SCRIPT)) }
            }
        }
    }
}

/// Nothing may be fetched, and no script or style but the report's own may run.
fn policy() -> String {
    let [script, style] = [SCRIPT, STYLE].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; \
         img-src data:; base-uri 'none'; form-action 'none'"
    )
}

fn navigation(articles: &[Article<'_>], detail: Detail) -> Markup {
    html! {
        nav {
            div.brand {
                b { "unheap" }
                button.theme type="button" hidden { "Light or dark" }
            }
            details.contents open {
                summary { "Contents" }
                @for article in articles {
                    details name="contents" open[article.index == 0] {
                        summary { (article.name()) }
                        a href={ "#" (article.id()) } { "Overview" }
                        @for card in article.cards_shown(detail).filter(|it| !it.heading.is_empty()) {
                            a href={ "#" (card.id) } { (clipped(card.heading, 60)) }
                        }
                    }
                }
            }
        }
    }
}

/// One pass or fail for all the results, shown or not, and then the first sentence of each verdict.
fn summary(all: &[Article<'_>], shown: &[Article<'_>]) -> Markup {
    let mut failed = Vec::from_iter(all.iter().filter(|it| it.opens_findings).map(|it| it.command));
    let count = failed.len() as u64;
    failed.sort_unstable();
    failed.dedup();
    html! {
        section.card.outcome.fails[count > 0] {
            p.headline {
                @if count == 0 {
                    "Pass: no result has a finding."
                } @else {
                    "Fail: there are findings in " (counted(count, "result")) ", of " (list(failed, "and")) "."
                }
            }
            dl.summary {
                @for article in shown {
                    dt { a href={ "#" (article.id()) } { (article.name()) } }
                    dd { @if let Some(headline) = article.verdict.first() { (prose(headline)) } }
                }
            }
        }
    }
}

fn prose(text: &str) -> String {
    clipped(text, 2000)
}

/// Printable, and without its middle if it is long: a path or a symbol says most at its ends.
fn clipped(text: &str, most_characters: usize) -> String {
    let half = most_characters / 2;
    match (text.char_indices().nth(half), text.char_indices().nth_back(half - 1)) {
        (Some((head, _)), Some((tail, _))) if head < tail => {
            printable(&format!("{}…{}", &text[..head], &text[tail..]))
        }
        _ => printable(text),
    }
}
