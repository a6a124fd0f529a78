//! Short strings on the heap end up far apart, which slows whatever walks them. In an arena they
//! lie side by side.

use rand::RngExt;
use rand::seq::SliceRandom;
use unheap_arenas::Arena;

use super::{Approach, Scenario, digest, rng};

const MADE: usize = 1000;
const WALKED: usize = 100_000;
/// The longest string, and a reference to it.
const ROOM: usize = 60 + size_of::<&str>();

fn pack<'a>(texts: &[&str], arena: &'a Arena<'_>) -> &'a [&'a str] {
    arena.alloc_slice_with(texts.len(), |index| &*arena.alloc_str(texts[index]))
}

/// As after some play: made in no order, with other objects between them.
fn scatter(texts: &[&str]) -> Vec<String> {
    let (mut rng, mut order) = (rng(), Vec::from_iter(0..texts.len()));
    order.shuffle(&mut rng);
    let mut strings = vec![String::new(); texts.len()];
    for index in order {
        strings[index] = texts[index].to_owned();
        std::hint::black_box(vec![1u8; rng.random_range(16..400)].leak());
    }
    strings
}

fn walk(strings: &[impl AsRef<str>]) -> u64 {
    let ends = |text: &[u8]| u64::from(text[0]) + u64::from(text[text.len() - 1]);
    digest(strings.iter().map(|text| ends(text.as_ref().as_bytes())))
}

pub(super) fn cases() -> Vec<Scenario> {
    const PROSE: &str =
        "The quick imp throws a fireball over the lazy baron, who wakes, and is not pleased.";
    let mut rng = rng();
    let text = |_: usize| &PROSE[rng.random_range(0..20)..][..rng.random_range(20..=60)];
    let texts: &[&str] = (0..WALKED).map(text).collect::<Vec<_>>().leak();

    let few = &texts[..MADE];
    let made = [
        Approach::new("heap", || {
            walk(&few.iter().map(|&text| text.to_owned()).collect::<Vec<_>>())
        }),
        Approach::new("arena", || walk(pack(few, &Arena::with_capacity(MADE * ROOM)))),
    ];
    let in_order: Vec<String> = texts.iter().map(|&text| text.to_owned()).collect();
    let scattered = scatter(texts);
    let packed = pack(texts, Box::leak(Box::new(Arena::with_capacity(WALKED * ROOM))));
    let walked = [
        Approach::new("scattered", move || walk(&scattered)),
        Approach::new("in order on the heap", move || walk(&in_order)),
        Approach::new("packed", || walk(packed)),
    ];
    vec![Scenario::new("strings: make 1000", made), Scenario::new("strings: walk 100,000", walked)]
}
