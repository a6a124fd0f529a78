//! Names the facts about the target and the compiler that stable Rust cannot ask in one `cfg`.

use std::env::var;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let has = |key: &str, values: &[&str]| {
        let found = var(format!("CARGO_CFG_{key}")).unwrap_or_default();
        found.split(',').any(|value| values.contains(&value))
    };
    let has_std = has("FEATURE", &["std"]);
    let is_unix_or_windows = has("TARGET_FAMILY", &["unix", "windows"]);
    // Elsewhere, `thread_local!` calls the global allocator until Rust 1.93.
    let has_native_tls = has("TARGET_OS", &["linux", "freebsd"])
        || has("TARGET_VENDOR", &["apple"])
        || has("TARGET_ENV", &["msvc"]);
    let facts = [
        ("asan", has("SANITIZE", &["address"])),
        ("known_os", has_std && has("TARGET_OS", &["linux", "macos", "windows"])),
        ("sleeping_lock", has_std && has("TARGET_OS", &["linux", "android", "windows"])),
        (
            "thread_caches",
            has_std && is_unix_or_windows && (has_native_tls || rust_minor() >= Some(93)),
        ),
        (
            "initial_exec_tls",
            has("FEATURE", &["initial-exec-tls"])
                && has("TARGET_OS", &["linux"])
                && has("TARGET_ARCH", &["x86_64"]),
        ),
    ];
    for (name, holds) in facts {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }
}

fn rust_minor() -> Option<u32> {
    let version = Command::new(var("RUSTC").ok()?).arg("--version").output().ok()?.stdout;
    String::from_utf8_lossy(&version).split('.').nth(1)?.parse().ok()
}
