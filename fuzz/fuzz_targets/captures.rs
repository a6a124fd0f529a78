#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| unheap_fuzz_subjects::captures::run(data));
