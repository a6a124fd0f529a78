//! The ways to format with no heap, against `format!`.

use unheap_arenas::collections::{format_inline, format_into};

use super::{SharedArena, unless_refused};
use crate::choices::Choices;

pub(super) fn check(arena: SharedArena<'_>, choices: &mut Choices<'_>) {
    let (first, second) = (choices.text(), choices.text());
    let (number, width) = (choices.any::<i8>(), choices.below(12));
    let arguments = format_args!("{first}{number:€^width$}{second}!");
    let whole = arguments.to_string();
    let start = |room: usize| {
        let fits = |(at, character): &(usize, char)| at + character.len_utf8() <= room;
        whole.char_indices().take_while(fits).map(|(_, character)| character).collect::<String>()
    };

    let room = choices.below(200);
    let mut buffer = vec![0xff; room];
    let line = format_into(&mut buffer, arguments);
    assert_eq!((line.text.as_bytes(), line.needed), (start(room).as_bytes(), whole.len()));
    assert_eq!(line.is_cut(), whole.len() > room);

    let line = format_inline::<23>(arguments);
    assert_eq!((line.text.as_bytes(), line.needed), (start(23).as_bytes(), whole.len()));

    if let Some(text) = unless_refused(arena, 0, || arena.try_alloc_fmt(arguments)) {
        assert_eq!(*text, whole);
    }
}
