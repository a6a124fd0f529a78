//! Values that must live exactly as long as their slot, their frames or their scope.

mod pool;
mod ring;
mod scopes;

use std::mem::MaybeUninit;
use std::rc::Rc;

use crate::choices::Choices;
use crate::failing_parent::FailingParent;
use crate::unwinding::unwind;

/// Each value keeps its content while it lives, and is dropped once. Memory comes back when it ends.
pub fn run(data: &[u8]) {
    let (choices, parent, counter) =
        (&mut Choices::new(data), FailingParent::default(), ValueCounter::default());
    let mut buffer = vec![MaybeUninit::uninit(); choices.below(2048) + 16];
    let buffer = &mut buffer[choices.below(17)..];
    match choices.below(5) {
        0 => pool::run::<u8>(buffer, &parent, &counter, choices),
        1 => pool::run::<Align64>(buffer, &parent, &counter, choices),
        2 => ring::run::<1>(buffer, &parent, choices),
        3 => ring::run::<3>(buffer, &parent, choices),
        _ => scopes::run(buffer, &parent, &counter, choices),
    }
    assert_eq!(counter.alive(), 0);
}

#[derive(Default)]
#[repr(align(64))]
struct Align64;

/// Counts the values that have been made and not dropped.
#[derive(Default)]
struct ValueCounter(Rc<()>);

/// As strictly aligned as an `A`.
struct CountedValue<A> {
    mark: u8,
    unwinds_when_dropped: bool,
    _counted: Rc<()>,
    _aligned: A,
}

impl ValueCounter {
    fn new_value<A: Default>(&self, mark: u8) -> CountedValue<A> {
        CountedValue {
            mark,
            unwinds_when_dropped: false,
            _counted: self.0.clone(),
            _aligned: A::default(),
        }
    }

    fn alive(&self) -> usize {
        Rc::strong_count(&self.0) - 1
    }
}

impl<A> CountedValue<A> {
    #[track_caller]
    fn assert_is(&self, mark: u8) {
        // The compiler takes a reference's alignment for granted.
        assert!(std::hint::black_box(std::ptr::from_ref(self)).is_aligned());
        assert_eq!(self.mark, mark);
    }
}

impl<A> Drop for CountedValue<A> {
    fn drop(&mut self) {
        if self.unwinds_when_dropped {
            unwind();
        }
    }
}
