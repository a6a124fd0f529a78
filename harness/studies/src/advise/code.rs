//! A cure as code, with the library's type for it in the game's language.

use super::result::{Advice, Cures, FrameArena, Pool, SiteAdvice};
use crate::shared::sites::{Element, Language};

impl SiteAdvice {
    /// A sentence with what to write, if the site has a cure and its language is known.
    pub(super) fn code(&self) -> Option<String> {
        let (language, element) = (self.language?, self.element.as_ref());
        let Cures { frame_arena, inline, pool, reserve, .. } = self.cures;
        let code = match self.advice {
            Advice::FrameArena => arena(language, frame_arena?),
            Advice::Inline => stack_buffer(language, inline?.buffer_bytes, element),
            Advice::Pool => slots(language, pool?)?,
            Advice::Reserve => capacity(language, reserve?.capacity_bytes, element)?,
            Advice::Leak | Advice::Keep => return None,
        };
        let name = ["C", "C++", "Rust"][language as usize];
        Some(format!("In {name}: {code}."))
    }
}

/// Another run may need more than this one did, so each type is told to spill. In C++ that is the
/// default.
fn spilling(language: Language) -> &'static str {
    match language {
        Language::C => " that spills to `unheap_system()`",
        Language::Cpp => "",
        Language::Rust => " with `.spill_to(Global)`",
    }
}

fn arena(language: Language, FrameArena { worst_bytes, is_shared, .. }: FrameArena) -> String {
    let arena = match language {
        Language::C => format!("an `unheap_arena` over {worst_bytes} bytes"),
        Language::Cpp => format!("an `unheap::arena` over {worst_bytes} bytes"),
        Language::Rust => format!("`Arena::with_capacity({worst_bytes})`"),
    };
    arena + spilling(language) + if is_shared { ", one for each thread" } else { "" }
}

fn stack_buffer(language: Language, bytes: u64, element: Option<&Element>) -> String {
    let buffer = match language {
        Language::C => format!("an `unheap_arena` over an array of {bytes} bytes"),
        Language::Cpp => format!("`unheap::stack_arena<{bytes}>`"),
        Language::Rust => format!("an `Arena` over a `Buffer<{bytes}>`"),
    } + spilling(language);
    match element {
        Some(Element { name, bytes: each }) => {
            format!("{buffer}, with room reserved for {} of `{name}`", bytes / each)
        }
        None if language == Language::C => buffer,
        None => buffer + ", with a container's room reserved at the start",
    }
}

fn slots(language: Language, pool: Pool) -> Option<String> {
    let Pool { capacity, size_class_bytes, is_shared, .. } = pool;
    let pool = match language {
        Language::C => format!("an `unheap_pool` over {} bytes", size_class_bytes?),
        Language::Cpp => format!("an `unheap::pool` over {} bytes", size_class_bytes?),
        Language::Rust if is_shared => {
            return Some(format!("`SharedPool::with_capacity({capacity})`"));
        }
        Language::Rust => format!("`Pool::with_capacity({capacity})`"),
    };
    Some(pool + spilling(language) + if is_shared { ", behind a lock" } else { "" })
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
