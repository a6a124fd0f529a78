#![no_main]

use std::env;
use std::error::Error;
use std::os::unix::process::CommandExt;
use std::process::Command;

use unheap_fuzz_subjects::backends::LibraryTarget;

thread_local!(static MALLOC: LibraryTarget = open().unwrap_or_else(|error| {
    eprintln!("error: UNHEAP_PRELOAD: {error}");
    std::process::exit(2)
}));

libfuzzer_sys::fuzz_target!(
    init: MALLOC.with(|_| ()),
    |data: &[u8]| MALLOC.with(|malloc| malloc.run(data))
);

/// Only a new process can preload a library, so this one may first replace itself.
fn open() -> Result<LibraryTarget, Box<dyn Error>> {
    let library = env::var("UNHEAP_PRELOAD").map_err(|_| "it names no library")?;
    if env::var("LD_PRELOAD").as_ref() != Ok(&library) {
        let mut again = Command::new(env::current_exe()?);
        return Err(again.args(env::args_os().skip(1)).env("LD_PRELOAD", library).exec().into());
    }
    Ok(LibraryTarget::open(&format!("preload:{library}"))?)
}
