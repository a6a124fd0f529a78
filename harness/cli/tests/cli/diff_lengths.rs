//! The lengths of loading and play change no verdict of `unheap diff`.

use crate::Sandbox;
use crate::diff_defaults::regressions;

const HEADER: &str = "op,id,size,site\n";

fn calls(count: usize, size: usize, site: &str) -> String {
    format!("alloc,a,{size},{site}\nfree,a,,\n").repeat(count)
}

fn frames(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(|frame| each(frame) + "frame,,,\n").collect()
}

fn calm(count: usize) -> String {
    frames(count, |_| calls(50, 64, "update"))
}

fn sandbox(games: &[(&str, String)]) -> Sandbox {
    let sandbox = Sandbox::new();
    games.iter().for_each(|(name, rows)| sandbox.write(name, format!("{HEADER}{rows}")));
    sandbox
}

#[test]
fn each_marked_level_is_compared_with_itself() {
    let game = |length, busy| {
        let first =
            frames(length, |frame| calls(20, 64, "a") + &format!("alloc,h{frame},4096,history\n"));
        let second = frames(length, |_| calls(busy, 64, "b"));
        format!("play,,,\n{first}loading,,,\nalloc,l,999999,level\nframe,,,\nplay,,,\n{second}")
    };
    let sandbox =
        sandbox(&[("long", game(300, 200)), ("short", game(200, 200)), ("worse", game(200, 230))]);
    sandbox.run("diff long short", 0);
    sandbox.run("diff short long", 0);
    assert_eq!(
        regressions(&sandbox.json("diff long worse", 1))[0],
        ["allocations in the mean frame", "b"]
    );
}

#[test]
fn quicker_loading_hides_no_hitch() {
    for [loading, play] in [["loading,,,\n", "play,,,\n"], ["", ""]] {
        let game = |length, hitch| {
            let load = |frame| {
                String::from_iter((0..300).map(|it| format!("alloc,{frame}-{it},48,load\n")))
            };
            let burst = calls(hitch, 200, "hitch");
            format!("{loading}{}{play}{}{burst}{}", frames(length, load), calm(30), calm(600))
        };
        let diff =
            sandbox(&[("old", game(100, 0)), ("new", game(20, 1000))]).json("diff old new", 1);
        assert!(regressions(&diff).contains(&["allocations in a new hitch", "hitch"]));
    }
}

#[test]
fn a_peak_in_shutdown_counts_at_any_length() {
    let game = |length, save| calm(length) + &calls(1, save, "save");
    let sandbox = sandbox(&[
        ("old", game(300, 1 << 20)),
        ("same", game(299, 1 << 20)),
        ("new", game(299, 9 << 20)),
    ]);
    sandbox.run("diff old same", 0);
    assert_eq!(regressions(&sandbox.json("diff old new", 1)), [["peak live bytes", "save"]]);
}

#[test]
fn an_old_rare_leak_that_struck_more_often_by_chance_is_not_new() {
    let game = |period| {
        let leak = |frame| {
            format!("alloc,{frame},40000,remember\n").repeat(usize::from(frame % period == 20))
        };
        "alloc,l,99000000,level\n".to_owned()
            + &frames(2000, |frame| calls(5, 400_000, "update") + &leak(frame))
    };
    let sandbox = sandbox(&[("old", game(1000)), ("unlucky", game(260)), ("worse", game(40))]);
    sandbox.run("diff old unlucky", 0);
    assert_eq!(
        regressions(&sandbox.json("diff old worse", 1)),
        [["bytes newly leaked in a frame", "remember"]]
    );
}

#[test]
fn an_old_leak_under_another_name_is_not_new() {
    let game = |leaks: &[(&str, usize)]| {
        let leak = |frame| {
            leaks
                .iter()
                .map(move |(site, size)| format!("alloc,{site}{size}-{frame},{size},{site}\n"))
        };
        "alloc,l,99000000,level\n".to_owned()
            + &frames(2000, |frame| calls(100, 4000, "update") + &String::from_iter(leak(frame)))
    };
    let sandbox = sandbox(&[
        ("old", game(&[("remember", 100)])),
        ("renamed", game(&[("keep", 100)])),
        ("stripped", game(&[("game+0x10", 30), ("game+0x20", 70)])),
        ("inlined", game(&[("update", 100)])),
        ("split", game(&[("a", 30), ("b", 70)])),
        ("merged", game(&[("c", 30), ("c", 70)])),
        ("other", game(&[("keep", 200)])),
        ("both", game(&[("remember", 100), ("keep", 100)])),
    ]);
    for (pair, status) in [
        ("old renamed", 0),
        ("stripped old", 0),
        ("old stripped", 0),
        ("old inlined", 0),
        ("split merged", 0),
        ("old other", 1),
        ("old both", 1),
    ] {
        sandbox.run(&format!("diff {pair}"), status);
    }
}

#[test]
fn a_shorter_run_is_the_same_program() {
    let game = |length| frames(length, |_| (1..40).map(|size| calls(1, 8 * size, "f")).collect());
    sandbox(&[("long", game(90)), ("short", game(40))]).run("diff long short", 0);
}
