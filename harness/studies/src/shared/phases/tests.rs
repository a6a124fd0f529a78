use std::fmt::Write;

use super::*;

/// Writes a game's run as CSV.
#[derive(Default)]
struct Game {
    rows: String,
    next_id: u64,
    held: Vec<u64>,
}

impl Game {
    fn keep(&mut self, count: usize, size: u64) -> &mut Self {
        for _ in 0..count {
            self.next_id += 1;
            self.held.push(self.next_id);
            writeln!(self.rows, "alloc,{},{size}", self.next_id).unwrap();
        }
        self
    }

    fn release(&mut self, count: usize) -> &mut Self {
        for id in self.held.split_off(self.held.len() - count) {
            writeln!(self.rows, "free,{id},").unwrap();
        }
        self
    }

    fn churn(&mut self, count: usize, size: u64) -> &mut Self {
        (0..count).fold(self, |game, _| game.keep(1, size).release(1))
    }

    fn mark(&mut self, op: &str) -> &mut Self {
        writeln!(self.rows, "{op},,").unwrap();
        self
    }

    fn frames(&mut self, count: usize, each: impl Fn(&mut Self) -> &mut Self) -> &mut Self {
        (0..count).fold(self, |game, _| each(game).mark("frame"))
    }

    fn calm(&mut self, frames: usize) -> &mut Self {
        self.frames(frames, |game| game.churn(50, 64))
    }

    fn phases(&self, choice: &str) -> Phases {
        let mut trace = Trace::from_bytes("t.csv", format!("op,id,size\n{}", self.rows)).unwrap();
        find(&mut trace, choice.parse().unwrap()).unwrap()
    }

    /// The first and the end of each judged stretch.
    fn judged(&self, choice: &str) -> Vec<[u64; 2]> {
        self.phases(choice).chosen.judged().map(|it| it.frames.unwrap_or(it.events)).collect()
    }
}

fn game() -> Game {
    Game::default()
}

#[test]
fn loading_is_found_whether_it_builds_blocks_bytes_or_nothing() {
    assert_eq!(game().keep(5000, 48).calm(200).judged("play"), [[1, 200]]);
    assert_eq!(game().keep(10, 1 << 20).calm(200).judged("play"), [[1, 200]]);
    assert_eq!(game().churn(50_000, 200).calm(200).judged("play"), [[1, 200]]);
    assert_eq!(game().frames(60, |it| it.keep(300, 64)).calm(200).judged("play"), [[60, 260]]);
    assert_eq!(game().frames(30, |it| it.churn(5000, 9)).calm(200).judged("play"), [[30, 230]]);
    let mut streamed = game();
    streamed.frames(40, |it| it.churn(50, 64).keep(1, 1 << 20));
    assert_eq!(streamed.calm(300).judged("play"), [[40, 340]]);
}

#[test]
fn loading_may_follow_a_menu_or_outlast_play() {
    let mut menu = game();
    menu.keep(500, 32).frames(100, |it| it.churn(3, 500)).frames(5, |it| it.keep(4000, 96));
    assert_eq!(menu.calm(400).judged("play"), [[105, 505]]);
    assert_eq!(game().frames(300, |it| it.keep(100, 96)).calm(200).judged("play"), [[300, 500]]);
}

#[test]
fn a_hitch_in_the_middle_of_play_is_play() {
    for at in [20, 100, 300, 580] {
        for hitch in [
            (|it| it.keep(1, 40 << 20)) as fn(&mut Game) -> &mut Game,
            |it| it.keep(50_000, 96),
            |it| it.churn(50_000, 200),
            |it| it.release(4000),
        ] {
            let mut game = game();
            hitch(game.keep(5000, 48).calm(at)).calm(600 - at);
            assert_eq!(game.judged("play"), [[1, 600]], "at {at}");
        }
    }
}

#[test]
fn a_hitch_that_recurs_is_play_even_right_after_loading() {
    let mut game = game();
    game.keep(5000, 48).calm(1);
    (0..8).for_each(|_| _ = game.churn(2000, 200).calm(120));
    assert_eq!(game.judged("play"), [[1, 961]]);
}

#[test]
fn play_that_grows_or_calms_down_is_play_throughout() {
    assert_eq!(game().frames(500, |it| it.keep(100, 1000)).judged("play"), [[0, 500]]);
    assert_eq!(game().frames(400, |it| it.churn(900, 24)).calm(200).judged("play"), [[0, 600]]);
    assert_eq!(game().calm(400).frames(200, |it| it.churn(900, 24)).judged("play"), [[0, 600]]);
    assert_eq!(game().keep(5000, 48).frames(100, |it| it).judged("play"), [[1, 100]]);
}

#[test]
fn shutdown_is_found_after_the_last_mark_or_among_the_frames() {
    let mut game = game();
    game.keep(6000, 48).calm(200);
    assert_eq!(game.frames(3, |it| it.release(1000)).judged("play"), [[1, 200]]);
    assert_eq!(game.frames(30, |it| it).release(3000).judged("play"), [[1, 200]]);
    let phases = game.phases("play").found.stretches;
    let phases: Vec<_> = phases.iter().map(|it| (it.phase, it.allocations, it.frees)).collect();
    let expected =
        [(Phase::Loading, 6050, 50), (Phase::Play, 9950, 9950), (Phase::Shutdown, 0, 6000)];
    assert_eq!(phases, expected);
}

#[test]
fn a_range_is_taken_as_typed_and_an_open_one_ends_with_play() {
    let mut game = game();
    game.keep(6000, 48).calm(200).release(6000);
    let ranges = [
        ("1..", [1, 200]),
        ("..100", [0, 100]),
        ("150..9999", [150, 200]),
        ("150..201", [150, 201]),
        ("200..", [200, 201]),
        ("all", [0, 201]),
    ];
    for (choice, expected) in ranges {
        assert_eq!(game.judged(choice), [expected], "{choice}");
    }
    assert!(game.judged("201..").is_empty());
    assert_eq!(game.phases("all").found.frames(), Some(1..200));
}

#[test]
fn marks_overrule_the_trace_and_may_split_play() {
    let mut game = game();
    game.mark("loading").calm(50).mark("play").calm(100);
    game.churn(1, 8).mark("loading").calm(20).churn(1, 8).mark("play").calm(100).churn(1, 8);
    assert_eq!(game.judged("play"), [[50, 150], [171, 270]]);
    assert_eq!(game.phases("play").found.basis, Basis::Marks);
}

#[test]
fn play_before_the_first_mark_of_loading_is_still_play() {
    let mut game = game();
    game.keep(5000, 48).calm(100).mark("loading").keep(5000, 96).mark("play").calm(100);
    assert_eq!(game.judged("play"), [[1, 100], [101, 200]]);
}

#[test]
fn with_no_frames_play_is_found_among_the_events() {
    let [[first, end]] =
        game().keep(50_000, 48).churn(50_000, 64).release(50_000).judged("play")[..]
    else {
        panic!("play is not one stretch")
    };
    assert!(first.abs_diff(50_001) < 256 && end.abs_diff(150_001) < 256, "{first}..{end}");
    // With no steady part, nothing shows which calls matter.
    assert_eq!(
        game().keep(60_000, 48).release(60_000).churn(1, 5000).judged("play"),
        [[1, 120_003]]
    );
    assert_eq!(game().keep(500, 48).churn(500, 64).release(500).judged("play"), [[1, 2001]]);
    assert_eq!(game().keep(9, 48).mark("play").churn(5, 8).judged("play"), [[11, 21]]);
}

#[test]
fn a_very_long_run_keeps_its_last_frames() {
    let [[first, end]] =
        game().keep(5000, 48).frames(50_001, |it| it.churn(1, 8)).judged("play")[..]
    else {
        panic!("play is not one stretch")
    };
    assert!((1..=4).contains(&first) && end == 50_001, "{first}..{end}");
}

#[test]
fn a_few_frames_written_by_hand_are_all_play() {
    assert_eq!(game().frames(3, |it| it.keep(1, 100)).judged("play"), [[0, 3]]);
    assert_eq!(game().frames(1, |it| it.keep(9, 100)).keep(9, 100).judged("play"), [[0, 2]]);
}

#[test]
fn a_lighter_second_level_is_no_shutdown() {
    let light = |game: &mut Game| _ = game.keep(300, 200).frames(150, |it| it.churn(5, 300));
    let mut unmarked = game();
    light(unmarked.keep(5000, 48).calm(400).release(5000));
    assert_eq!(unmarked.judged("play"), [[1, 550]]);
    assert_eq!(unmarked.frames(2, |it| it.release(150)).judged("play"), [[1, 550]]);
    let mut marked = game();
    marked.keep(5000, 48).mark("play").calm(400).mark("loading").release(5000).mark("frame");
    assert_eq!(
        marked.mark("play").frames(9, |it| it.churn(5, 300)).judged("play"),
        [[1, 400], [401, 410]]
    );
}

#[test]
fn a_hitch_does_not_turn_the_play_before_it_into_loading() {
    let mut game = game();
    game.keep(5000, 48);
    for frame in 0..600 {
        game.churn(5 + frame / 10, 64)
            .churn(if frame == 60 { 40_000 } else { 0 }, 200)
            .mark("frame");
    }
    assert_eq!(game.judged("play"), [[1, 600]]);
}

#[test]
fn a_pause_is_not_the_games_time() {
    let frame = |number: u64| {
        let ns = (number * 16 + if number > 100 { 60_000 } else { 0 }) * 1_000_000;
        format!("alloc,a,8,{ns}\nfree,a,,{ns}\nframe,,,{ns}\n")
    };
    let rows = format!("op,id,size,time_ns\n{}", String::from_iter((0..200).map(frame)));
    let play =
        find(&mut Trace::from_bytes("t.csv", rows).unwrap(), FrameChoice::Play).unwrap().found;
    assert_eq!(play.paused_ns, 60_000_000_000);
}
