//! The versions of Tracy's format, and what each changed before the end of the sections that are read.

use std::fmt;

use crate::error::{Result, invalid};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version([u8; 3]);

impl Version {
    const OLDEST: Self = Self([0, 11, 0]);
    pub(super) const GROUP_HINTS: Self = Self([0, 11, 1]);
    pub(super) const CPU_DIES: Self = Self([0, 11, 2]);
    pub(super) const WAKEUP_CPUS: Self = Self([0, 11, 3]);
    pub(super) const NO_QUEUE_DELAY: Self = Self([0, 12, 3]);
    pub(super) const GPU_NOTES: Self = Self([0, 12, 4]);
    pub(super) const MESSAGE_SEVERITIES: Self = Self([0, 13, 2]);
    pub(super) const SECTIONS: Self = Self([0, 13, 4]);
    pub(super) const SECTION_CATEGORIES: Self = Self([0, 13, 5]);
    pub(super) const WIDE_LOCK_THREADS: Self = Self([0, 15, 0]);
    /// Its patch releases are tried too, and must agree with their own counts.
    const NEWEST: Self = Self([0, 15, 0]);

    pub(super) fn readable(numbers: [u8; 3]) -> Result<Self> {
        let (version, [major, minor, _]) = (Self(numbers), Self::NEWEST.0);
        if version < Self::OLDEST {
            Err(too_old(version))
        } else if version > Self([major, minor, u8::MAX]) {
            Err(invalid!(
                "is a file of Tracy {version}, and the newest that this release reads is \
                 {major}.{minor}; update unheap"
            ))
        } else {
            Ok(version)
        }
    }

    /// `bytes` in a file that has a change, and otherwise 0.
    pub(super) fn bytes_since(self, change: Self, bytes: u64) -> u64 {
        if self >= change { bytes } else { 0 }
    }
}

pub(super) fn too_old(version: impl fmt::Display) -> crate::error::Cause {
    invalid!("is a file of Tracy {version}; convert it with the update tool of Tracy 0.11 or later")
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}
