//! The functions behind `unheap_arenas.h`.
