//! One result: its title, its verdict, and then its cards.

use maud::{Markup, html};
use serde_json::Value;

use super::detail::Detail;
use super::outline::{Article, Card};
use super::{clipped, prose, table};
use crate::chart::Chart;
use crate::document::Part;
use crate::units::count;

impl Article<'_> {
    pub(super) fn draw(&self, detail: Detail) -> Markup {
        html! {
            article id=(self.id()) {
                header {
                    p.command { "unheap " (self.command) }
                    h1 { (clipped(self.title, 300)) }
                    (parts(self.lead, detail))
                }
                @if let Some((headline, reasons)) = self.verdict.split_first() {
                    section.card.verdict {
                        h2 { "Verdict" }
                        p.headline { (prose(headline)) }
                        @if !reasons.is_empty() { (list(reasons, detail)) }
                    }
                }
                @for card in self.cards_shown(detail) {
                    section.card id=(card.id) {
                        @if !card.heading.is_empty() { h2 { (clipped(card.heading, 300)) } }
                        @if !card.caption.is_empty() { p.caption { (prose(card.caption)) } }
                        (parts(card.parts, detail))
                    }
                }
                (left_out(self.cards.len(), self.cards_shown(detail).count()))
            }
        }
    }

    pub(super) fn cards_shown(&self, detail: Detail) -> impl Iterator<Item = &Card<'_>> {
        self.cards.iter().take(if self.index < detail.whole { detail.items } else { 1 })
    }

    pub(super) fn name(&self) -> Markup {
        html! { small { (self.command) } " " (clipped(self.label.unwrap_or(self.title), 60)) }
    }

    pub(super) fn id(&self) -> String {
        format!("result-{}", self.index + 1)
    }
}

fn parts(parts: &[Part], detail: Detail) -> Markup {
    html! {
        @for part in parts.iter().take(detail.items) {
            @match part {
                Part::Title(text) | Part::Heading(text, _) | Part::Paragraph(text) => {
                    p { (prose(text)) }
                }
                Part::List(items) => (list(items, detail)),
                Part::Verbatim(lines) => {
                    pre { @for line in lines.iter().take(detail.items) { (prose(line)) "\n" } }
                    (left_out(lines.len(), detail.items))
                }
                Part::Table(table) => (table::draw(table, detail)),
                Part::Chart(chart) => figure data-chart=(json(&chart.thinned(detail.points))) {}
            }
        }
        (left_out(parts.len(), detail.items))
    }
}

fn list(items: &[String], detail: Detail) -> Markup {
    html! {
        ul { @for item in items.iter().take(detail.items) { li { (prose(item)) } } }
        (left_out(items.len(), detail.items))
    }
}

pub(super) fn left_out(all: usize, shown: usize) -> Markup {
    html! {
        @if all > shown { p.cut { "And " (count((all - shown) as u64)) " more, left out for size." } }
    }
}

fn json(chart: &Chart) -> String {
    fn clip_names(value: &mut Value) {
        match value {
            Value::String(name) => *name = clipped(name, 160),
            Value::Array(items) => items.iter_mut().for_each(clip_names),
            Value::Object(fields) => fields.values_mut().for_each(clip_names),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(chart).expect("charts have only string keys");
    clip_names(&mut value);
    value.to_string()
}
