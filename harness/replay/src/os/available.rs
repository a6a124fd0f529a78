//! How much more memory and disk this process and its workers may use.

use std::fs::{File, read_to_string};
use std::path::Path;

use rustix::process::{Resource, getrlimit};

use super::machine::meminfo;
use super::procfs::kib_field;

/// Where one version of control groups keeps its figures.
struct CgroupVersion {
    /// As `/proc/self/cgroup` names it, which is also its folder.
    controller: &'static str,
    /// Above these a process is killed, or throttled and swapped.
    limits: &'static [&'static str],
    usage: &'static str,
    /// Counted in the usage, but given up before anything is killed.
    caches: &'static [&'static str],
}

const CGROUP_VERSIONS: [CgroupVersion; 2] = [
    CgroupVersion {
        controller: "",
        limits: &["memory.max", "memory.high"],
        usage: "memory.current",
        caches: &["active_file", "inactive_file"],
    },
    CgroupVersion {
        controller: "memory",
        limits: &["memory.limit_in_bytes"],
        usage: "memory.usage_in_bytes",
        caches: &["total_active_file", "total_inactive_file"],
    },
];

/// The bytes that this process can have without swapping, within any container's limit and any
/// `ulimit`.
pub fn available_memory() -> Option<u64> {
    [unused_memory(), available_in_ulimits()].into_iter().flatten().min()
}

/// The same for a worker, which has a `ulimit` to itself, and is held to it by the kernel.
pub(crate) fn unused_memory() -> Option<u64> {
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let in_groups = available_in_cgroups(&groups, Path::new("/sys/fs/cgroup"));
    [meminfo("MemAvailable:"), in_groups].into_iter().flatten().min()
}

/// The bytes by which a file could grow.
pub(crate) fn available_disk(file: &File) -> Option<u64> {
    let disk = rustix::fs::fstatvfs(file).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

fn available_in_ulimits() -> Option<u64> {
    let room = |(resource, used)| {
        let limit = getrlimit(resource).current?;
        Some(limit.saturating_sub(kib_field(&read_to_string("/proc/self/status").ok()?, used)?))
    };
    [(Resource::As, "VmSize:"), (Resource::Data, "VmData:")].into_iter().filter_map(room).min()
}

/// The least room in this process's groups and those above them. In a container only the top one
/// may be there.
fn available_in_cgroups(groups: &str, mounts: &Path) -> Option<u64> {
    let rooms = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let is_named =
            |kind: &&CgroupVersion| controllers.split(',').any(|it| it == kind.controller);
        let version = CGROUP_VERSIONS.iter().find(is_named)?;
        let folders = Path::new(group).ancestors().map(|it| mounts.join(controllers).join(it));
        folders.filter_map(|folder| version.available_in(&folder)).min()
    });
    rooms.min()
}

impl CgroupVersion {
    fn available_in(&self, folder: &Path) -> Option<u64> {
        let read = |file: &str| read_to_string(folder.join(file)).ok();
        let number = |text: &str| text.trim().parse::<u64>().ok();
        let limit = self.limits.iter().filter_map(|file| number(&read(file)?)).min()?;
        let usage = number(&read(self.usage)?)?;
        let stat = read("memory.stat").unwrap_or_default();
        let fields = stat.lines().filter_map(|line| line.split_once(' '));
        let caches = fields.filter(|(name, _)| self.caches.contains(name));
        let cached = caches.filter_map(|(_, bytes)| number(bytes)).sum();
        Some(limit.saturating_sub(usage.saturating_sub(cached)))
    }
}

#[cfg(test)]
mod tests {
    use super::available_in_cgroups;

    #[test]
    fn the_tightest_group_counts_and_its_cache_is_room() {
        let mounts = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("pod/memory.max", "1000\n"),
            ("pod/memory.current", "700\n"),
            ("pod/memory.stat", "anon 450\nactive_file 50\ninactive_file 200\n"),
            ("pod/job/memory.max", "max\n"),
            ("pod/slow/memory.max", "max\n"),
            ("pod/slow/memory.high", "110\n"),
            ("pod/slow/memory.current", "10\n"),
            ("pod/job/memory.current", "10\n"),
            ("memory/memory.limit_in_bytes", "900\n"),
            ("memory/memory.usage_in_bytes", "800\n"),
            ("memory/memory.stat", "inactive_file 7\ntotal_inactive_file 100\n"),
        ] {
            let path = mounts.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let room = |groups| available_in_cgroups(groups, mounts.path());
        assert_eq!(room("0::/pod/job\n"), Some(550));
        assert_eq!(room("5:cpu:/pod\n4:memory:/hidden/by/a/container\n0::/\n"), Some(200));
        assert_eq!(room("0::/pod/slow\n"), Some(100));
        assert_eq!(room("0::/\n"), None);
    }
}
