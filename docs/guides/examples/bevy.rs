//! A Bevy game with no window: 500 units look for neighbours, and fire shots that leave trails.

use std::alloc::System;
use std::fs::File;

use bevy::prelude::*;
use unheap_arenas::{SharedPool, SharedPooled};
use unheap_record::{Capture, Recorded};

#[global_allocator]
static ALLOCATOR: Recorded<System> = Recorded(System);

#[derive(Component)]
struct Unit(Vec2);

#[derive(Resource)]
struct Trails(SharedPool<[Vec3; 64]>);

#[derive(Component)]
struct Trail(#[expect(dead_code, reason = "nothing draws it")] SharedPooled<[Vec3; 64]>);

fn spawn_units(mut commands: Commands) {
    commands.spawn_batch(
        (0..500).map(|index| Unit(Vec2::new(index as f32 % 25.0, index as f32 / 25.0))),
    );
}

fn find_neighbours(units: Query<&Unit>) {
    for unit in &units {
        let near: Vec<Vec2> =
            units.iter().map(|other| other.0).filter(|at| at.distance(unit.0) < 2.0).collect();
        std::hint::black_box(near);
    }
}

fn fire(mut commands: Commands, trails: Res<Trails>, old: Query<Entity, With<Trail>>) {
    old.iter().for_each(|shot| commands.entity(shot).despawn());
    if let Ok(points) = trails.0.try_alloc([Vec3::ZERO; 64]) {
        commands.spawn(Trail(points));
    }
}

fn end_frame(mut frames: Local<u32>, mut exit: MessageWriter<AppExit>) {
    unheap_record::frame();
    *frames += 1;
    if *frames == 300 {
        exit.write(AppExit::Success);
    }
}

fn main() -> std::io::Result<()> {
    let _capture = Capture::start_with_stacks(File::create("game.uhc")?)?;
    App::new()
        .add_plugins(MinimalPlugins)
        .insert_resource(Trails(SharedPool::with_capacity(500)))
        .add_systems(Startup, spawn_units)
        .add_systems(Update, (find_neighbours, fire))
        .add_systems(Last, end_frame)
        .run();
    Ok(())
}
