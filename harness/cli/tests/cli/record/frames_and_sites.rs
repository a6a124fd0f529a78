//! Frames and call sites where drivers, overlays and hot reloads are in the way.

use crate::Sandbox;

const DRIVERS: &str = include_str!("../programs/drivers.c");

#[test]
fn a_frame_counts_once_behind_an_overlay_and_on_a_layered_driver() {
    let sandbox = Sandbox::new();
    sandbox.compile(DRIVERS, "-O1 -DOVERLAY -shared -fPIC -o overlay.so");
    for driver in ["-DEMPTY_DRIVER", "-DLAYERED_DRIVER"] {
        sandbox.compile(DRIVERS, &format!("-O1 {driver} -shared -fPIC -pthread -o driver.so"));
        for binding in ["now", "lazy"] {
            sandbox.compile(DRIVERS, &format!("-O1 -DGAME ./driver.so -Wl,-z,{binding} -o game"));
            for preload in ["$LD_PRELOAD", "./overlay.so:$LD_PRELOAD", "$LD_PRELOAD:./overlay.so"] {
                sandbox.write("launch", format!("LD_PRELOAD={preload} ./game"));
                let frames = sandbox.record("-- bash launch", 0).trace.summary().frames;
                assert_eq!(frames, 100, "{driver} {binding} {preload}");
            }
        }
    }
}

#[test]
fn dlsym_finds_what_a_plug_in_links_to_and_nothing_more() {
    let sandbox = Sandbox::with_host();
    sandbox.compile(DRIVERS, "-O1 -DEMPTY_DRIVER -shared -fPIC -o driver.so");
    sandbox.compile(DRIVERS, "-O1 -DGAME -shared -fPIC ./driver.so -o a.so");
    assert_eq!(sandbox.record("-- ./host plain a.so", 0).trace.summary().frames, 100);
}

#[test]
fn sites_and_the_frame_function_outlast_a_hot_reload() {
    let sandbox = Sandbox::with_host();
    for way in ["plain", "copy"] {
        for name in ["orc", "elf"] {
            let flags = format!("-O1 -g -DSPAWN=spawn_{name} -shared -fPIC -o {name}.so");
            sandbox.compile(include_str!("../programs/logic.c"), &flags);
        }
        let options = "--stacks --frame-symbol run";
        let game = sandbox.record(&format!("{options} -- ./host {way} orc.so elf.so"), 0);
        let label = |block: &unheap_trace::Block| game.trace.symbols().label(block.site.unwrap());
        let labels: Vec<_> = game.blocks(9001).iter().map(label).collect();
        assert_eq!(labels, [["spawn_orc"; 500], ["spawn_elf"; 500]].concat(), "{way}");
        assert_eq!(game.trace.summary().frames, 2);
    }
}

#[test]
fn a_frame_function_that_begins_with_a_call_keeps_its_site() {
    let sandbox = Sandbox::new();
    let source = "#include <stdlib.h>
        void *volatile kept;
        __attribute__((noipa)) void tick(size_t size) { kept = malloc(size); }
        int main(void) { tick(3003); return 0; }";
    for linking in ["-fplt", "-fno-plt"] {
        sandbox.compile(source, &format!("-O1 -g -fcf-protection=none {linking} -o game"));
        let game = sandbox.record("--stacks --frame-symbol tick -- ./game", 0);
        assert_eq!(game.stack(3003)[..2], ["tick", "main"]);
        let site = game.trace.symbols().site(game.blocks(3003)[0].site.unwrap());
        assert_eq!((site.line, game.trace.summary().frames), (3, 1));
    }
}
