//! A temporary folder with the shim and the recorder's sockets, which any user can reach, since a
//! launcher may change user.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::protocol::{EXEC_SOCKET, RING_SOCKET};
use crate::{Error, os};

pub(crate) const RECORDING_SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));
pub(crate) const LIVE_SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/live-shim.so"));
pub(crate) const SHIM_NAME: &str = "libunheap-shim.so";

pub(crate) struct ShimFolder {
    folder: TempDir,
    pub(crate) listener: UnixListener,
    pub(crate) execs: UnixDatagram,
}

impl ShimFolder {
    pub(crate) fn new(shim: &[u8]) -> Result<Self, Error> {
        if shim.is_empty() {
            return Err(Error::Unsupported);
        }
        let mut shim_folder = Self::within(&std::env::temp_dir());
        for fallback in ["/tmp", "/var/tmp", "/dev/shm"] {
            shim_folder =
                shim_folder.or_else(|first| Self::within(fallback.as_ref()).map_err(|_| first));
        }
        let remedy = "set TMPDIR to a folder from which programs may run";
        let folder = shim_folder.map_err(|cause| io::Error::other(format!("{cause}; {remedy}")))?;
        folder.add_library(SHIM_NAME, shim)?;
        Ok(folder)
    }

    fn within(parent: &Path) -> io::Result<Self> {
        let parent = parent.canonicalize()?;
        if parent.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte)) {
            return Err(io::Error::other("LD_PRELOAD cannot hold a space or a colon"));
        }
        os::check_executable_mount(&parent)?;
        let folder = tempfile::Builder::new().prefix("unheap-").tempdir_in(parent)?;
        let [ring, exec] = [RING_SOCKET, EXEC_SOCKET].map(|it| folder.path().join(it));
        let (listener, execs) = (UnixListener::bind(&ring)?, UnixDatagram::bind(&exec)?);
        listener.set_nonblocking(true)?;
        execs.set_nonblocking(true)?;
        let modes = [(&*ring, 0o777), (&exec, 0o777), (folder.path(), 0o711)];
        for (path, mode) in modes {
            fs::set_permissions(path, Permissions::from_mode(mode))?;
        }
        Ok(Self { folder, listener, execs })
    }

    /// Returns its path. A library that is there already is left alone.
    pub(crate) fn add_library(&self, name: &str, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = self.folder.path().join(name);
        if !path.exists() {
            fs::write(&path, bytes)?;
            fs::set_permissions(&path, Permissions::from_mode(0o755))?;
        }
        Ok(path)
    }

    /// It preloads the shim, then `library`, and then whatever this process was told to.
    pub(crate) fn command(
        &self,
        program: &OsStr,
        arguments: &[OsString],
        library: Option<&Path>,
    ) -> Command {
        let mut preload = OsString::from(self.folder.path().join(SHIM_NAME));
        for next in library.map(OsString::from).into_iter().chain(std::env::var_os("LD_PRELOAD")) {
            preload.extend([":".as_ref(), next.as_os_str()]);
        }
        let mut command = Command::new(program);
        command.args(arguments).env("LD_PRELOAD", preload);
        command
    }
}
