//! A replay writes a block's pages when the game did.

use crate::{MIB, Sandbox, assert_within};

#[test]
fn the_peak_is_that_of_the_live_game() {
    let sandbox = Sandbox::with_marks(include_str!("../programs/pages.c"));
    for (scene, mib) in [
        ("streaming", 48.0),
        ("swift", 48.0),
        ("overlapping", 96.0),
        ("decommit", 48.0),
        ("headers", 48.0),
    ] {
        sandbox.record(&format!("-- ./game {scene}"), 0);
        sandbox.run("convert t.uht -o t.csv", 0);
        for trace in ["t.uht", "t.csv"] {
            let rows = sandbox
                .compare(&format!("{trace} -b system --pass memory --runs 1 --no-huge-pages"), 0);
            println!("{scene}, {trace}");
            assert_within(&rows[0]["peak_footprint_bytes"], (mib - 2.0) * MIB..=(mib + 2.0) * MIB);
        }
    }
}

#[test]
fn a_buffer_that_is_used_in_every_frame_counts_as_written_in_each() {
    let sandbox = Sandbox::with_marks(include_str!("../programs/pages.c"));
    let blocks = sandbox.record("-- ./game scratch", 0).blocks(8 << 20);
    assert!(blocks.len() == 600 && blocks.iter().filter(|it| it.touched == it.size).count() > 590);
}

#[test]
fn a_late_write_is_paid_for_in_its_own_frame_by_every_command() {
    let sandbox = Sandbox::new();
    let frames = |count| "0,alloc,a,8\n0,free,a\n0,frame\n".repeat(count);
    let level = |op: &str, touched: u64| format!("0,{op},level,{},{touched}\n", 64 << 20);
    let rows = [
        level("alloc", 0),
        frames(20),
        level("touch", 64 << 20),
        frames(20),
        level("touch", 4096),
        frames(20),
    ];
    sandbox.trace([rows.concat() + "0,touch,unknown,,1"]);
    let row = &sandbox
        .compare("t.csv -b system --frames all --pass latency,memory --no-huge-pages", 0)[0];
    assert_eq!([&row["frame_time_touched"]["worst"][0]["frame"], &row["calls"]], [20, 121]);
    assert_within(&row["peak_footprint_bytes"], 63.0 * MIB..=65.0 * MIB);
    assert_within(&row["end_footprint_bytes"], 0.0..=MIB);
    assert!(sandbox.run("stat t.csv", 0).1.contains("1 touch of an unknown block was skipped"));
    assert_eq!(sandbox.json("stat t.csv --frames 41..", 0)["peak_touched_bytes"], 4096 + 8);
    sandbox.run("convert t.csv --frames 30..35 -o part.uht", 0);
    assert_eq!(sandbox.json("stat part.uht", 0)["peak_touched_bytes"], (64 << 20) + 8);
    sandbox.run("fit t.csv -b system --budget 60MiB", 1);
    sandbox.run("check t.csv -b system --time 1ms", 0);
    sandbox.run("advise t.csv", 0);
    let soak = sandbox.command("soak t.csv -b system --time 1s --json -").output().unwrap();
    assert!(String::from_utf8(soak.stdout).unwrap().contains(r#""status": "ok""#));
}
