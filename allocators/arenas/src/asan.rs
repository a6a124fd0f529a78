//! Tells AddressSanitizer which bytes are free. In any other build this is nothing.

#[cfg(asan)]
unsafe extern "C" {
    safe fn __asan_poison_memory_region(start: *const u8, length: usize);
    safe fn __asan_unpoison_memory_region(start: *const u8, length: usize);
}

#[inline(always)]
pub(crate) fn poison(_start: *const u8, _length: usize) {
    #[cfg(asan)]
    __asan_poison_memory_region(_start, _length);
}

#[inline(always)]
pub(crate) fn unpoison(_start: *const u8, _length: usize) {
    #[cfg(asan)]
    __asan_unpoison_memory_region(_start, _length);
}

#[inline(always)]
pub(crate) fn resize(start: *const u8, old_length: usize, new_length: usize) {
    poison(start, old_length);
    unpoison(start, new_length);
}
