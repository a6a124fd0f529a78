#![no_main]

use std::ffi::c_char;

use unheap_fuzz_subjects::backends::LibraryTarget;

thread_local!(static PLUGIN: LibraryTarget = open());

// It is opened before the first input, so that libFuzzer counts any coverage that it has.
libfuzzer_sys::fuzz_target!(
    init: PLUGIN.with(|_| ()),
    |data: &[u8]| PLUGIN.with(|plugin| plugin.run(data))
);

fn open() -> LibraryTarget {
    let opened = match std::env::var("UNHEAP_PLUGIN") {
        Ok(arguments) => {
            LibraryTarget::open(&format!("plugin:{arguments}")).map_err(|error| error.to_string())
        }
        Err(_) => Err("it names no plug-in; set UNHEAP_PLUGIN=LIB[,heap=SIZE]".to_owned()),
    };
    opened.unwrap_or_else(|error| {
        eprintln!("error: UNHEAP_PLUGIN: {error}");
        std::process::exit(2)
    })
}

/// A plug-in may pass a huge request on to `malloc`, and may keep blocks where no leak check looks.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"allocator_may_return_null=1:detect_leaks=0".as_ptr()
}
