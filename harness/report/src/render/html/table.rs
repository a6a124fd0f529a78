//! A table, with the value behind each figure for the script to sort by.

use maud::{Markup, html};

use super::article::left_out;
use super::detail::Detail;
use super::{clipped, prose};
use crate::chart::Ink;
use crate::{Cell, Link, Table};

const BAD_NEWS: [&str; 8] =
    ["FAIL", "WORSE", "OOM", "CRASHED", "TIMEOUT", "INVALID", "failed", "growing"];
const GOOD_NEWS: [&str; 3] = ["pass", "better", "stable"];

pub(super) fn draw(table: &Table, detail: Detail) -> Markup {
    html! {
        div.scroll {
            table.scores[table.leaders.is_some()] {
                thead { tr {
                    @for (column, name) in table.header.iter().enumerate() {
                        th.text[column < table.text_columns]
                            .deciding[table.deciding_column == Some(column)] { (clipped(name, 100)) }
                    }
                } }
                tbody {
                    @for (row, cells) in table.rows.iter().take(detail.items).enumerate() {
                        tr class=[table.leaders.as_ref().map(|_| Ink::Backend(row).classes())] {
                            @for (column, one) in cells.iter().enumerate() {
                                (cell(table, [row, column], one))
                            }
                        }
                    }
                }
            }
        }
        (left_out(table.rows.len(), detail.items))
    }
}

fn cell(table: &Table, place @ [_, column]: [usize; 2], cell: &Cell) -> Markup {
    let classes = [
        ("text", column < table.text_columns),
        ("leader", table.leaders.as_ref().is_some_and(|leaders| leaders.contains(&place))),
        ("bad", column > 0 && BAD_NEWS.contains(&&*cell.text)),
        ("good", column > 0 && GOOD_NEWS.contains(&&*cell.text)),
    ];
    let classes = Vec::from_iter(classes.into_iter().filter_map(|(name, is)| is.then_some(name)));
    let classes = Some(classes.join(" ")).filter(|classes| !classes.is_empty());
    html! { td class=[classes] data-value=[cell.value] { (content(cell)) } }
}

fn content(Cell { text, link, .. }: &Cell) -> Markup {
    let text = clipped(text, 400);
    html! {
        @match link {
            None => (text),
            Some(Link::Frame { frame, plot }) => {
                button.frame type="button" data-frame=(frame) data-plot=(clipped(plot, 160))
                    title="Zoom the charts to this frame" { (text) }
            }
            Some(Link::Site { function, cure, callers }) => {
                details.site data-function=(clipped(function, 160)) {
                    summary { (text) }
                    @if let Some(cure) = cure { p { (prose(cure)) } }
                    @if callers.is_empty() {
                        p.caption { "No caller is known." }
                    } @else {
                        p.caption { "Mostly called from" }
                        ol { @for caller in callers { li { (clipped(caller, 400)) } } }
                    }
                }
            }
        }
    }
}
