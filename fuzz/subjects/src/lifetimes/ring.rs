//! A `FrameRing`'s tickets.

use std::mem::MaybeUninit;

use unheap_arenas::{FrameRing, Ticket};

use crate::choices::Choices;
use crate::failing_parent::FailingParent;

type Ring<'a, const N: usize> = FrameRing<'a, N, &'a FailingParent>;

/// A ticket of each kind, unless the ring refused, with what it should lead to.
struct Tickets {
    frame: usize,
    number: Option<(Ticket<u128>, u128)>,
    slice: Option<(Ticket<[u16]>, Vec<u16>)>,
    text: Option<(Ticket<str>, String)>,
}

impl Tickets {
    fn new<const N: usize>(ring: &Ring<'_, N>, frame: usize, text: String) -> Self {
        let slice: Vec<u16> = text.encode_utf16().collect();
        let (number, refusals) = (!(text.len() as u128), ring.usage().refusals);
        let number = ring.try_keep(number).ok().map(|ticket| (ticket, number));
        let slice = ring.try_keep_slice(&slice).ok().map(|ticket| (ticket, slice));
        let text = ring.try_keep_str(&text).ok().map(|ticket| (ticket, text));
        let failures = [number.is_none(), slice.is_none(), text.is_none()].map(u64::from);
        assert_eq!(ring.usage().refusals - refusals, failures.iter().sum());
        Self { frame, number, slice, text }
    }

    fn assert_found<const N: usize>(&self, ring: &Ring<'_, N>, is_alive: bool) {
        if let Some((ticket, number)) = &self.number {
            assert_eq!(ring.get(*ticket), is_alive.then_some(number));
        }
        if let Some((ticket, slice)) = &self.slice {
            assert_eq!(ring.get(*ticket), is_alive.then_some(&slice[..]));
        }
        if let Some((ticket, text)) = &self.text {
            assert_eq!(ring.get(*ticket), is_alive.then_some(&text[..]));
        }
    }
}

pub(super) fn run<const N: usize>(
    buffer: &mut [MaybeUninit<u8>],
    parent: &FailingParent,
    choices: &mut Choices<'_>,
) {
    let mut ring = FrameRing::<N>::new(buffer).spill_to(parent);
    let other_ring = FrameRing::<N>::new(&mut []).spill_to(parent);
    let (mut kept, mut frame) = (Vec::<Tickets>::new(), 0);
    while choices.remain() {
        match choices.below(8) {
            0 => parent.fail_at(choices.any()),
            1 => {
                ring.end_frame();
                frame += 1;
                assert_eq!(ring.usage().used, 0);
                kept.iter().for_each(|one| one.assert_found(&ring, frame - one.frame < N));
                kept.retain(|one| frame - one.frame <= 2 * N);
            }
            2 => {
                let Some(mut one) = choices.take(&mut kept) else { continue };
                if let Some((ticket, model)) = &mut one.slice {
                    ring.get_mut(*ticket).map(<[u16]>::reverse).inspect(|()| model.reverse());
                }
                one.assert_found(&ring, frame - one.frame < N);
                one.assert_found(&other_ring, false);
                kept.push(one);
            }
            // A ticket made while a scope is open outlives that scope.
            3 => ring.arena().scope(|scope| {
                let _ = scope.try_alloc_slice_with(choices.below(200), |_| 0xeeu8);
                kept.push(Tickets::new(&ring, frame, choices.text()));
            }),
            _ => kept.push(Tickets::new(&ring, frame, choices.text())),
        }
    }
    kept.iter().for_each(|one| one.assert_found(&ring, frame - one.frame < N));
    (0..N).for_each(|_| ring.end_frame());
    assert_eq!(parent.live_blocks(), 0, "a chunk outlives its frame");
}
