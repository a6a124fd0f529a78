//! A cure as code, with the library's type for it in the game's language.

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
        Language::C => format!("`TODO({bytes})`"),
        Language::Cpp => format!("`TODO({bytes})`"),
        Language::Rust => format!("`Arena::with_capacity({bytes})`"),
    }
}

fn stack_buffer(language: Language, bytes: u64, element: Option<&Element>) -> String {
    let buffer = match language {
        Language::C => format!("`TODO({bytes})`"),
        Language::Cpp => format!("`TODO<{bytes}>`"),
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
    match (language, is_shared) {
        (Language::C | Language::Cpp, _) => format!("`TODO({bytes}, {count})`"),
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
