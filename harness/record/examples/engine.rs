//! A Rust engine that marks its frames, scopes and subsystems.
//!
//! ```sh
//! cargo build --example engine
//! unheap record -o engine.uht -- target/debug/examples/engine
//! ```

use std::alloc::System;
use std::hint::black_box;

use unheap_record::{Recorded, frame, scope, tag};

#[global_allocator]
static ALLOCATOR: Recorded<System> = Recorded(System);

#[repr(align(64))]
struct Particle {
    _state: [f32; 16],
}

fn main() {
    let mut particles = Vec::new();
    for _ in 0..60 {
        {
            let _tag = tag("particles");
            particles.push(Box::new(Particle { _state: [0.0; 16] }));
        }
        {
            let (_tag, _scope) = (tag("ui"), scope());
            black_box(format!("{} particles", particles.len()));
        }
        frame();
    }
    black_box(particles);
}
