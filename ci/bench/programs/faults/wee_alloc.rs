//! `wee_alloc`, which maps its own memory.

static HEAP: wee_alloc::WeeAlloc = wee_alloc::WeeAlloc::INIT;

unheap_backends::export_plugin!(HEAP);
