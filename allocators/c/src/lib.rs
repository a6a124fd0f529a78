//! The arenas and the heap of [`unheap_arenas`], for C and C++.
//!
//! The interface is in `include/`, and `unheap sdk DIR` writes it out with the built libraries. To
//! build the toolkit for another system, run this in a clone:
//!
//! ```sh
//! cargo rustc --release -p unheap-c --crate-type staticlib --features toolkit --target TARGET
//! ```
#![cfg_attr(not(feature = "std"), no_std)]

#[cfg(feature = "embedded")]
mod sdk;
#[cfg(feature = "toolkit")]
mod toolkit;

#[cfg(feature = "embedded")]
pub use sdk::{SdkFile, sdk_files};
