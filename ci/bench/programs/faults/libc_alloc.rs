//! `libc_alloc`, which wraps `malloc`.

unheap_backends::export_plugin!(libc_alloc::LibcAlloc);
