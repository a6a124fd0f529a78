//! A cure as code, with the library's type for it in the game's language.

use unheap_arenas::SizeClassPool;

use super::result::{Advice, Cures, SiteAdvice};
use crate::shared::sites::{Element, Language};

impl SiteAdvice {
    /// A sentence with what to write, if the site has a cure and its language is known.
    pub(super) fn code(&self) -> Option<String> {
        let (language, element) = (self.language?, self.element.as_ref());
        let Cures { frame_arena, inline, pool, reserve, .. } = self.cures;
        let code = match self.advice {
            Advice::FrameArena => arena(language, frame_arena?.worst_bytes),
            Advice::Inline => stack_buffer(language, inline?.buffer_bytes, element),
            Advice::Pool => {
                pool.map(|it| slots(language, it.capacity, it.block_bytes, it.is_shared))?
            }
            Advice::Reserve => capacity(language, reserve?.capacity_bytes, element)?,
            Advice::Leak | Advice::Keep => return None,
        };
        let name = ["C", "C++", "Rust"][language as usize];
        Some(format!("In {name}: {code}."))
    }
}

fn arena(language: Language, bytes: u64) -> String {
    match language {
        Language::C => format!("an `unheap_arena` over {bytes} bytes"),
        Language::Cpp => format!("an `unheap::arena` over {bytes} bytes"),
        Language::Rust => format!("`Arena::with_capacity({bytes})`"),
    }
}

fn stack_buffer(language: Language, bytes: u64, element: Option<&Element>) -> String {
    let buffer = match language {
        Language::C => format!("an `unheap_arena` over an array of {bytes} bytes"),
        Language::Cpp => format!("`unheap::stack_arena<{bytes}>`"),
        Language::Rust => format!("an `Arena` over a `Buffer<{bytes}>`"),
    };
    match element {
        Some(Element { name, bytes: each }) => {
            format!("{buffer}, with room reserved for {} of `{name}`", bytes / each)
        }
        None => buffer,
    }
}

fn slots(language: Language, count: u64, bytes: u64, is_shared: bool) -> String {
    // The pool for C and C++ has size classes, and is for one thread.
    let buffer = SizeClassPool::slot_bytes(bytes as usize).unwrap_or(usize::MAX) as u64;
    let buffer = buffer.saturating_mul(count);
    match (language, is_shared) {
        (Language::C, false) => format!("an `unheap_pool` over {buffer} bytes"),
        (Language::C, true) => format!("an `unheap_pool` over {buffer} bytes, behind a lock"),
        (Language::Cpp, false) => format!("an `unheap::pool` over {buffer} bytes"),
        (Language::Cpp, true) => format!("an `unheap::pool` over {buffer} bytes, behind a lock"),
        (Language::Rust, false) => format!("`Pool::with_capacity({count})`"),
        (Language::Rust, true) => format!("`SharedPool::with_capacity({count})`"),
    }
}

/// C has no container to name.
fn capacity(language: Language, bytes: u64, element: Option<&Element>) -> Option<String> {
    let (method, size_of) = match language {
        Language::C => return None,
        Language::Cpp => ("reserve", "sizeof(T)"),
        Language::Rust => ("with_capacity", "size_of::<T>()"),
    };
    Some(match element {
        Some(Element { name, bytes: each }) => {
            format!("`{method}({})`, for elements of `{name}`", bytes.div_ceil(*each))
        }
        None => format!("`{method}({bytes} / {size_of})`"),
    })
}
