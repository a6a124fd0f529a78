//! Seeded random games, with and without leaks.

use std::fmt::Write;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::shared::sites::Hints;

const FRAMES: u64 = 900;
const SEEDS: u64 = 8;

/// Writes a trace as CSV.
struct Game {
    csv: String,
    rng: Xoshiro256PlusPlus,
    has_sites: bool,
    last_id: u64,
    /// The blocks that a behaviour holds on to, and a size that it keeps.
    held: Vec<u64>,
    size: u64,
}

/// What a game does in a frame, beside replacing entities.
type Behaviour = fn(&mut Game, u64);

impl Game {
    fn alloc(&mut self, size: u64, site: &str) -> u64 {
        self.last_id += 1;
        let site = if self.has_sites { site } else { "" };
        writeln!(self.csv, "alloc,{},{size},{site}", self.last_id).unwrap();
        self.last_id
    }

    fn free(&mut self, id: u64) {
        writeln!(self.csv, "free,{id},,").unwrap();
    }

    fn hold(&mut self, size: u64) {
        let id = self.alloc(size, "behaviour");
        self.held.push(id);
    }

    fn hold_if(&mut self, is_time: bool, size: u64) {
        if is_time {
            self.hold(size);
        }
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.rng.random_range(0..limit)
    }

    fn free_any(&mut self) {
        let index = self.below(self.held.len() as u64);
        let id = self.held.swap_remove(index as usize);
        self.free(id);
    }

    /// Appends 2,000 bytes a frame to a buffer that doubles.
    fn append(&mut self, frame: u64, by_realloc: bool) {
        if (frame + 1) * 2000 <= self.size {
            return;
        }
        self.size = 2 * self.size + 3000 + self.below(3000);
        match self.held.pop() {
            Some(id) if by_realloc => {
                let site = if self.has_sites { "behaviour" } else { "" };
                writeln!(self.csv, "realloc,{id},{},{site}", self.size).unwrap();
                self.held.push(id);
            }
            old => {
                self.hold(self.size);
                old.into_iter().for_each(|id| self.free(id));
            }
        }
    }
}

fn play(behaviour: Behaviour, seed: u64, has_sites: bool) -> Game {
    let (csv, rng) = ("op,id,size,site\n".into(), Xoshiro256PlusPlus::seed_from_u64(seed));
    let mut game = Game { csv, rng, has_sites, last_id: 0, held: Vec::new(), size: 0 };
    let mut entities: Vec<_> = (0..200).map(|_| game.alloc(96, "spawn")).collect();
    for frame in 0..FRAMES {
        let entity = &mut entities[game.below(200) as usize];
        game.free(*entity);
        *entity = game.alloc(96, "spawn");
        behaviour(&mut game, frame);
        game.csv += "frame,,,\n";
    }
    game
}

fn leaks_in(csv: &str, frames: &str, accepted: &[String]) -> Leaks {
    let open = || Trace::from_bytes("game.csv", csv).unwrap();
    let play = crate::shared::phases::find(&mut open(), frames.parse().unwrap()).unwrap().chosen;
    find(open(), &play, &Owners::learn(open(), &Hints::default()).unwrap(), accepted).unwrap()
}

/// Each name comes with the bytes that leak in a frame.
const LEAKING: [(&str, f64, Behaviour); 9] = [
    ("steady", 64.0, |game, _| game.hold(64)),
    ("rare", 50_000.0 / 60.0, |game, _| {
        let is_time = game.below(60) == 0;
        game.hold_if(is_time, 50_000);
    }),
    ("periodic", 100.0, |game, frame| game.hold_if(frame % 200 == 150, 20_000)),
    ("by realloc", 2000.0, |game, frame| game.append(frame, true)),
    ("by copying", 2000.0, |game, frame| game.append(frame, false)),
    ("after warm-up", 300.0, |game, frame| {
        (0..if frame < 90 { 20 } else { 1 }).for_each(|_| game.hold(300))
    }),
    ("among temporaries", 100.0, |game, _| {
        let id = game.alloc(5000, "behaviour");
        (game.below(50) != 0).then(|| game.free(id));
    }),
    ("among blocks that live a while", 100.0, |game, _| {
        game.hold(2000);
        (game.held.len() > 20).then(|| game.free_any());
        (game.below(20) == 0).then(|| game.alloc(2000, "behaviour"));
    }),
    ("among blocks that live long", 500.0, |game, frame| {
        (0..if frame == 0 { 300 } else { 2 }).for_each(|_| game.hold(500));
        game.free_any();
    }),
];

const BOUNDED: [(&str, Behaviour); 10] = [
    ("a pool that is full", |game, frame| game.hold_if(frame < 600, 4000)),
    ("a cache that levels off", |game, _| {
        (game.below(150) >= game.held.len() as u64).then(|| game.hold(30_000));
    }),
    ("a ring that is full", |game, _| {
        game.hold(4000);
        if game.held.len() > 500 {
            let oldest = game.held.remove(0);
            game.free(oldest);
        }
    }),
    ("textures replaced at random", |game, frame| {
        for _ in 0..if frame == 0 { 200 } else { 1 } {
            let size = 1000 + game.below(90_000);
            let id = game.alloc(size, "behaviour");
            (frame > 0).then(|| game.free_any());
            game.held.push(id);
        }
    }),
    ("a population that wanders", |game, frame| match game.below(2) {
        _ if frame == 0 => (0..300).for_each(|_| game.hold(8000)),
        0 => game.hold(8000),
        _ => game.free_any(),
    }),
    ("loaded here and renewed there", |game, frame| {
        if frame == 0 {
            game.held = (0..2000).map(|_| game.alloc(700, "load")).collect();
        }
        let oldest = game.held.remove(0);
        game.free(oldest);
        game.hold(700);
    }),
    ("warm-up", |game, frame| {
        let is_time = frame < 150 && game.below(10) == 0;
        game.hold_if(is_time, 50_000);
    }),
    ("two late loads", |game, frame| game.hold_if(frame % 420 > 400, 50_000)),
    ("a buffer that is large enough", |game, frame| game.append(frame.min(200), true)),
    ("a scratch buffer at its high-water mark", |game, _| {
        let needed = (0..4).map(|_| game.below(100_000)).sum();
        if needed > game.size {
            let old = game.held.pop();
            game.size = needed;
            game.hold(needed);
            old.into_iter().for_each(|id| game.free(id));
        }
    }),
];

/// `UNHEAP_LEAK_SEEDS` measures the error rates on more games.
fn seeds() -> u64 {
    std::env::var("UNHEAP_LEAK_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap())
}

/// The names of the games that `is_right` got wrong for more than one seed in 50.
fn wrong(
    games: &[(&str, Behaviour)],
    is_right: impl Fn(usize, bool, &[Leak]) -> bool,
) -> Vec<String> {
    let mut wrong = Vec::new();
    for (index, &(name, behaviour)) in games.iter().enumerate() {
        for has_sites in [true, false] {
            let is_wrong = |&seed: &u64| {
                let leaks = leaks_in(&play(behaviour, seed, has_sites).csv, "play", &[]).saved();
                !is_right(index, has_sites, &leaks)
            };
            let errors = (0..seeds()).filter(is_wrong).count() as u64;
            let line = format!("{name}, sites {has_sites}: {errors} of {} wrong", seeds());
            println!("{line}");
            wrong.extend((errors > seeds() / 50).then_some(line));
        }
    }
    wrong
}

#[test]
fn each_kind_of_leak_is_found_with_its_site_and_rate() {
    let is_right = |index: usize, has_sites: bool, leaks: &[Leak]| {
        let [leak] = leaks else { return false };
        let ratio = leak.bytes_per_frame.unwrap() / LEAKING[index].1;
        (leak.holder.name == "behaviour") == has_sites && (0.25..=2.0).contains(&ratio)
    };
    assert_eq!(wrong(&LEAKING.map(|(name, _, behaviour)| (name, behaviour)), is_right), [""; 0]);
}

#[test]
fn bounded_memory_is_no_leak() {
    assert_eq!(wrong(&BOUNDED, |_, _, leaks| leaks.is_empty()), [""; 0]);
}

#[test]
fn a_list_that_is_freed_at_exit_is_a_leak() {
    let mut game = play(|game, _| game.hold(64), 1, true);
    std::mem::take(&mut game.held).into_iter().for_each(|id| game.free(id));
    for frames in ["play", "all"] {
        let leaks = leaks_in(&game.csv, frames, &[]).saved();
        assert!((890 * 64..=FRAMES * 64).contains(&leaks[0].holder.bytes), "{leaks:?}");
    }
}

#[test]
fn a_site_is_accepted_by_its_name_or_a_pattern_that_must_match() {
    for (has_sites, pattern, is_accepted) in
        [(true, "beh*", true), (true, "spawn", false), (false, "up to 64 B", true)]
    {
        let accepted = [pattern.to_owned(), "absent".to_owned()];
        let leaks = leaks_in(&play(|game, _| game.hold(64), 1, has_sites).csv, "play", &accepted);
        assert_eq!(leaks.sites[0].leak.is_accepted, is_accepted);
        assert!(check_accepted(&accepted[..1], [&leaks]).is_ok());
        assert!(check_accepted(&accepted, [&leaks]).unwrap_err().to_string().contains("absent"));
    }
}
