//! A table, with the value behind each figure for the script to sort by.

use maud::{Markup, html};

use super::article::left_out;
use super::clipped;
use super::detail::Detail;
use crate::Table;
use crate::chart::Ink;
use crate::units::value_of;

const BAD_NEWS: [&str; 8] =
    ["FAIL", "WORSE", "OOM", "CRASHED", "TIMEOUT", "INVALID", "failed", "growing"];
const GOOD_NEWS: [&str; 3] = ["pass", "better", "stable"];

pub(super) fn draw(table: &Table, detail: Detail) -> Markup {
    html! {
        div.scroll {
            table.scores[table.leaders.is_some()] {
                thead { tr {
                    @for (column, name) in table.header.iter().enumerate() {
                        th.text[column < table.text_columns] { (clipped(name, 100)) }
                    }
                } }
                tbody {
                    @for (row, cells) in table.rows.iter().take(detail.items).enumerate() {
                        tr class=[table.leaders.as_ref().map(|_| Ink::Backend(row).classes())] {
                            @for (column, text) in cells.iter().enumerate() {
                                (cell(table, [row, column], text))
                            }
                        }
                    }
                }
            }
        }
        (left_out(table.rows.len(), detail.items))
    }
}

fn cell(table: &Table, place @ [_, column]: [usize; 2], text: &str) -> Markup {
    let is_text = column < table.text_columns;
    let classes = [
        ("text", is_text),
        ("leader", table.leaders.as_ref().is_some_and(|leaders| leaders.contains(&place))),
        ("bad", column > 0 && BAD_NEWS.contains(&text)),
        ("good", column > 0 && GOOD_NEWS.contains(&text)),
    ];
    let classes = Vec::from_iter(classes.into_iter().filter_map(|(name, is)| is.then_some(name)));
    let classes = Some(classes.join(" ")).filter(|classes| !classes.is_empty());
    html! {
        td class=[classes] data-value=[value_of(text).filter(|_| !is_text)] { (clipped(text, 400)) }
    }
}
