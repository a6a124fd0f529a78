//! What an allocator function's parameters mean, written as in `Heap::alloc(_, size, align)`.

use crate::hook::{Hook, NONE, Role, WORDS};

/// The parameters that are passed in registers.
const MOST_PARAMETERS: usize = 6;

/// A function of the engine's own allocator, which the user named.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllocatorFunction {
    pub(crate) name: String,
    pub(crate) hook: Hook,
}

impl AllocatorFunction {
    /// One that returns a new block. By default it takes what `malloc` does.
    pub fn alloc(text: &str) -> Result<Self, String> {
        Self::parse(text, Role::Alloc, "size")
    }

    /// One that resizes a block. By default it takes what `realloc` does.
    pub fn realloc(text: &str) -> Result<Self, String> {
        Self::parse(text, Role::Realloc, "block, size")
    }

    /// One that frees a block. By default it takes what `free` does.
    pub fn free(text: &str) -> Result<Self, String> {
        Self::parse(text, Role::Free, "block")
    }

    fn parse(text: &str, role: Role, usual: &str) -> Result<Self, String> {
        let text = text.trim();
        let (name, parameters) = match text.strip_suffix(')').and_then(|it| it.rsplit_once('(')) {
            Some((name, parameters)) => (name.trim_end(), parameters),
            // To guess wrongly would be to record a pointer as a size.
            None if text.contains("::") || text.starts_with("_ZN") => {
                return Err(format!(
                    "give its parameters: '{text}(_, {usual})' for a method, where _ is this, or \
                     else '{text}({usual})'"
                ));
            }
            None => (text, usual),
        };
        let hook = hook(role, parameters)?;
        let lacks = |word| !parameters.split(',').any(|given| given.trim() == word);
        match usual.split(", ").find(|&word| lacks(word)) {
            Some(word) => {
                Err(format!("say which parameter is the {word}, as in '{name}({usual})'"))
            }
            None if name.is_empty() => Err("give the function's name".to_owned()),
            None => Ok(Self { name: name.to_owned(), hook }),
        }
    }
}

/// The hook for a function whose parameters have these meanings.
pub(super) fn hook(role: Role, parameters: &str) -> Result<Hook, String> {
    let mut hook = Hook::new(role);
    for (index, word) in parameters.split(',').map(str::trim).enumerate() {
        let place = match word {
            "_" | "" => continue,
            "block" => &mut hook.block,
            "size" => &mut hook.size,
            "words" => {
                hook.count = WORDS;
                &mut hook.size
            }
            "count" => &mut hook.count,
            "align" => &mut hook.align,
            "jemalloc_flags" => &mut hook.options,
            _ => {
                return Err(format!(
                    "'{word}' is no parameter; use block, size, count, align, or _ for any other"
                ));
            }
        };
        if index >= MOST_PARAMETERS {
            return Err(format!("{word} must be one of the first {MOST_PARAMETERS} parameters"));
        }
        if std::mem::replace(place, index as u8) != NONE {
            return Err(format!("{word} stands twice; use _ for one of them"));
        }
    }
    Ok(hook)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_found_by_their_meaning() {
        let function = AllocatorFunction::alloc(" Heap::alloc (_,size , align) ").unwrap();
        assert_eq!(function.name, "Heap::alloc");
        assert_eq!((function.hook.size, function.hook.align), (1, 2));
        let plain = AllocatorFunction::realloc("Z_Realloc").unwrap().hook;
        assert_eq!((plain.block, plain.size, plain.align), (0, 1, NONE));
    }

    #[test]
    fn a_signature_that_could_be_misread_is_refused() {
        let causes = [
            ("Heap::alloc", "give its parameters"),
            ("f(size_t)", "'size_t' is no parameter"),
            ("f(_)", "which parameter is the size"),
            ("f(size, size)", "stands twice"),
            ("f(_, _, _, _, _, _, size)", "first 6"),
            ("(size)", "function's name"),
        ];
        for (text, cause) in causes {
            let error = AllocatorFunction::alloc(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
