//! A temporary folder with the shim and the recorder's sockets, which any user can reach, since a
//! launcher may change user.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::protocol::{EXEC_SOCKET, RING_SOCKET};
use crate::{Error, Options, os};

const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));
pub(crate) const SHIM_NAME: &str = "libunheap-shim.so";

pub(crate) struct ShimFolder {
    folder: TempDir,
    pub(crate) listener: UnixListener,
    pub(crate) execs: UnixDatagram,
}

impl ShimFolder {
    pub(crate) fn new() -> Result<Self, Error> {
        if SHIM.is_empty() {
            return Err(Error::Unsupported);
        }
        let mut shim_folder = Self::within(&std::env::temp_dir());
        for fallback in ["/tmp", "/var/tmp", "/dev/shm"] {
            shim_folder =
                shim_folder.or_else(|first| Self::within(fallback.as_ref()).map_err(|_| first));
        }
        let remedy = "set TMPDIR to a folder from which programs may run";
        Ok(shim_folder.map_err(|cause| io::Error::other(format!("{cause}; {remedy}")))?)
    }

    fn within(parent: &Path) -> io::Result<Self> {
        let parent = parent.canonicalize()?;
        if parent.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte)) {
            return Err(io::Error::other("LD_PRELOAD cannot hold a space or a colon"));
        }
        os::check_executable_mount(&parent)?;
        let folder = tempfile::Builder::new().prefix("unheap-").tempdir_in(parent)?;
        let [shim, ring, exec] =
            [SHIM_NAME, RING_SOCKET, EXEC_SOCKET].map(|it| folder.path().join(it));
        fs::write(&shim, SHIM)?;
        let (listener, execs) = (UnixListener::bind(&ring)?, UnixDatagram::bind(&exec)?);
        listener.set_nonblocking(true)?;
        execs.set_nonblocking(true)?;
        let modes = [(&*shim, 0o755), (&ring, 0o777), (&exec, 0o777), (folder.path(), 0o711)];
        for (path, mode) in modes {
            fs::set_permissions(path, Permissions::from_mode(mode))?;
        }
        Ok(Self { folder, listener, execs })
    }

    pub(crate) fn command(&self, options: &Options) -> Command {
        let mut preload = OsString::from(self.folder.path().join(SHIM_NAME));
        if let Some(theirs) = std::env::var_os("LD_PRELOAD") {
            preload.extend([":".as_ref(), theirs.as_os_str()]);
        }
        let mut command = Command::new(&options.program);
        command.args(&options.arguments).env("LD_PRELOAD", preload);
        if options.touch {
            // A huge page would make untouched neighbours look written.
            os::deny_huge_pages(&mut command);
        }
        command
    }
}
