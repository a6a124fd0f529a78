//! The typed `Pool`.

use std::mem::MaybeUninit;

use unheap_arenas::Pool;

use super::{CountedValue, ValueCounter};
use crate::choices::Choices;
use crate::failing_parent::FailingParent;
use crate::unwinding::caught;

pub(super) fn run<A: Default>(
    buffer: &mut [MaybeUninit<u8>],
    parent: &FailingParent,
    counter: &ValueCounter,
    choices: &mut Choices<'_>,
) {
    let padding = buffer.as_ptr().align_offset(align_of::<CountedValue<A>>());
    let own_slots = buffer.len().saturating_sub(padding) / Pool::<CountedValue<A>>::SLOT_BYTES;
    let pool = Pool::<CountedValue<A>>::new(buffer).spill_to(parent);
    let (mut held, mut most_held) = (Vec::new(), own_slots);
    while choices.remain() {
        let (before, mark) = (pool.usage(), choices.any());
        match choices.below(8) {
            0 => parent.fail_at(mark),
            way @ 1..=3 => {
                let Some((mut value, mark)) = choices.take(&mut held) else { continue };
                let counted: &mut CountedValue<A> = std::ops::DerefMut::deref_mut(&mut value);
                counted.assert_is(mark);
                counted.unwinds_when_dropped = way == 1;
                caught(|| drop(value));
                assert_eq!(before.used - pool.usage().used, Pool::<CountedValue<A>>::SLOT_BYTES);
            }
            _ => {
                let value = pool.try_alloc(counter.new_value(mark)).ok();
                let after = pool.usage();
                assert_eq!(after.refusals - before.refusals, u64::from(value.is_none()));
                if held.len() < most_held {
                    assert!(value.is_some() && after.spills == before.spills, "a slot was free");
                }
                held.extend(value.map(|value| (value, mark)));
                most_held = most_held.max(held.len());
            }
        }
        assert_eq!(counter.alive(), held.len());
    }
    held.iter().for_each(|(value, mark)| value.assert_is(*mark));
}
