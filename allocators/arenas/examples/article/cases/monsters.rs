//! A monster's state machine: a boxed object for each state, or one enum that holds any in place.

use super::{Approach, Scenario, digest};

const MONSTERS: u32 = 1000;
const STEPS: usize = 5;

#[derive(Clone, Copy)]
struct Waking(u32);
#[derive(Clone, Copy)]
struct Eating(u32);
#[derive(Clone, Copy)]
struct Sleeping(u32, u32);
#[derive(Clone, Copy)]
struct Chasing(f64);
#[derive(Clone, Copy)]
struct Fleeing(f32);

trait MonsterState {
    fn next(&self) -> Box<dyn MonsterState>;
    fn energy(&self) -> u64;
}

/// Writes both machines from one table, so that only their storage differs.
macro_rules! machine {
    ($($state:ident($($field:ident),*) has $energy:expr => $next:ident($($value:expr),*);)*) => {
        $(impl MonsterState for $state {
            fn next(&self) -> Box<dyn MonsterState> {
                let Self($($field),*) = *self;
                Box::new($next($($value),*))
            }

            fn energy(&self) -> u64 {
                let Self($($field),*) = *self;
                $energy as u64
            }
        })*

        #[derive(Clone, Copy)]
        enum Monster {
            $($state($state)),*
        }

        impl Monster {
            fn next(self) -> Self {
                match self {
                    $(Self::$state($state($($field),*)) => Self::$next($next($($value),*))),*
                }
            }

            fn energy(self) -> u64 {
                match self {
                    $(Self::$state(state) => state.energy()),*
                }
            }
        }
    };
}

machine! {
    Waking(id) has id => Eating(id % 97);
    Eating(food) has food => Sleeping(food, food / 2);
    Sleeping(food, rest) has food + rest => Chasing(f64::from(food + rest));
    Chasing(speed) has speed => Fleeing(speed as f32);
    Fleeing(speed) has speed => Eating(speed as u32 % 97);
}

pub(super) fn cases() -> Vec<Scenario> {
    let mut boxed: Vec<Box<dyn MonsterState>> =
        (0..MONSTERS).map(|id| Box::new(Waking(id)) as _).collect();
    let mut inline: Vec<Monster> = (0..MONSTERS).map(|id| Monster::Waking(Waking(id))).collect();
    let approaches = [
        Approach::new("boxed states", move || {
            (0..STEPS).for_each(|_| boxed.iter_mut().for_each(|state| *state = state.next()));
            digest(boxed.iter().map(|state| state.energy()))
        }),
        Approach::new("an enum", move || {
            (0..STEPS).for_each(|_| inline.iter_mut().for_each(|state| *state = state.next()));
            digest(inline.iter().map(|state| state.energy()))
        }),
    ];
    vec![Scenario::new("monsters: 5 steps of 1000", approaches)]
}
