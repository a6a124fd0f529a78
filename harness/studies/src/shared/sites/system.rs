//! The code that a game runs on, and that its makers cannot change.

use rustc_hash::FxHashSet;
use unheap_recorder::is_driver_or_jit;
use unheap_trace::{Name, Symbols};

use super::source::file_name;

/// Where the system's libraries lie: on the host, as a container sees the host's, and on Android.
const SYSTEM_FOLDERS: [&str; 7] =
    ["/lib", "/usr/lib", "/run/host/lib", "/run/host/usr/lib", "/system/", "/vendor/", "/apex/"];

/// A trace's modules that are drivers or system libraries.
pub(super) fn libraries(symbols: &Symbols) -> FxHashSet<Name> {
    let mut modules = FxHashSet::from_iter(symbols.sites().iter().filter_map(|site| site.module));
    modules.retain(|&module| is_system_library(symbols.text(module)));
    modules
}

fn is_system_library(path: &str) -> bool {
    let name = file_name(path);
    let is_in = |folder: &&str| {
        let rest = path.strip_prefix(folder).map(|rest| rest.trim_start_matches(char::is_numeric));
        rest.is_some_and(|rest| folder.ends_with('/') || rest.starts_with('/'))
    };
    let is_library = name.ends_with(".so") || name.contains(".so.");
    let is_of_windows = path.get(1..).is_some_and(|it| it.to_lowercase().starts_with(":/windows/"));
    is_driver_or_jit(name) || is_of_windows || is_library && SYSTEM_FOLDERS.iter().any(is_in)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_games_own_files_are_never_the_systems() {
        let paths = [
            ("/usr/lib/x86_64-linux-gnu/libfreetype.so.6", true),
            ("/usr/lib64/dri/radeonsi_dri.so", true),
            ("/lib64/ld-linux-x86-64.so.2", true),
            ("/opt/drivers/libnvidia-glcore.so.570", true),
            ("C:/WINDOWS/System32/d3d12.dll", true),
            ("C:/Games/Windows/engine.dll", false),
            ("/opt/mesa/lib/libvulkan_radeon.so", true),
            ("/home/u/quest/libvulkan_renderer.so", false),
            ("/home/u/quest/libGLESRenderer.so", false),
            ("/usr/lib/quest/quest", false),
            ("/usr/games/quest", false),
            ("/library/quest/libengine.so", false),
            ("/home/u/quest/lib/libengine.so", false),
        ];
        for (path, expected) in paths {
            assert_eq!(super::is_system_library(path), expected, "{path}");
        }
    }
}
