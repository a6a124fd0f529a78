//! Finds the functions to detour in one executable or library.

use rustc_hash::FxHashMap;

use crate::AllocatorFunction;
use crate::detour::inlining::{self, OperatorNew};
use crate::detour::known::{self, NamedHook};
use crate::elf::{self, Elf, ElfFunction};
use crate::hook::{GRAPHICS, Hook, Role};
use crate::protocol::flag;

const RETURN: u8 = 0xc3;

/// The functions that the user has named.
#[derive(Default)]
pub(crate) struct NamedFunctions {
    pub(crate) frame: Option<String>,
    pub(crate) allocators: Vec<AllocatorFunction>,
}

/// A function to detour.
pub(crate) struct DetourTarget {
    /// As the user or the linker knows it.
    pub(crate) name: String,
    pub(crate) hook: Hook,
    /// Before the load bias.
    pub(super) address: u64,
    /// The function, and what lies between it and the next 16-byte boundary.
    pub(super) code: Vec<u8>,
    pub(super) size: usize,
    /// Whether the linker has folded another function into it.
    pub(super) is_folded: bool,
    pub(super) export: Option<DynamicSymbol>,
}

pub(super) struct DynamicSymbol {
    pub(super) name: String,
    /// Where the symbol holds its function's address.
    pub(super) value_at: u64,
}

#[derive(Default)]
pub(crate) struct DetourTargets {
    pub(crate) all: Vec<DetourTarget>,
    /// Why a function that the user named is left alone.
    pub(crate) refusals: Vec<String>,
    pub(crate) operator_new: OperatorNew,
    /// Whether it has the symbols of Rust's default allocator, which calls `malloc`.
    pub(crate) has_default_rust_allocator: bool,
    /// Whether its `main` is Rust's. A C program may well link a Rust library.
    pub(crate) has_rust_main: bool,
}

impl DetourTargets {
    /// The functions of `malloc`'s family, with any prefix, that make a block.
    pub(crate) fn malloc_functions(&self) -> impl Iterator<Item = &DetourTarget> {
        self.all
            .iter()
            .filter(|it| it.hook.role == Role::Alloc && it.hook.flags & flag::SOURCE == 0)
    }

    /// The same of its own `operator new`, or its own global allocator in Rust.
    pub(crate) fn language_functions(&self) -> impl Iterator<Item = &DetourTarget> {
        self.all.iter().filter(|it| {
            it.hook.role == Role::Alloc && it.hook.flags & flag::SOURCE == flag::LANGUAGE
        })
    }
}

struct TargetFinder<'a> {
    functions: &'a [ElfFunction<'a>],
    by_name: FxHashMap<&'a str, &'a ElfFunction<'a>>,
    found: Vec<FoundFunction<'a>>,
}

struct FoundFunction<'a> {
    name: &'a str,
    function: &'a ElfFunction<'a>,
    hook: Hook,
}

pub(crate) fn find(elf: &Elf<'_>, soname: &str, by_user: &NamedFunctions) -> DetourTargets {
    let functions = elf::functions(elf);
    let named = functions.iter().map(|function| (plain_name(function.name), function));
    let by_name = named.filter(|(name, _)| may_be_known(name)).collect();
    let mut finder = TargetFinder { functions: &functions, by_name, found: Vec::new() };
    let refusals = finder.add_user_named(by_user);
    match soname.split(".so").next().unwrap_or_default() {
        "ld-linux-x86-64" => finder.add([("_dl_debug_state", Hook::new(Role::ModulesChanged))]),
        // Their `operator new` calls `malloc`, which is the quicker way in.
        "libstdc++" | "libc++" | "libc++abi" => {}
        library => {
            finder.add_allocators();
            finder.add(known::by_role(&GRAPHICS));
            if library == "libc" {
                finder.add(known::by_role(known::C_LIBRARY));
                // As a thread ends, the C library empties its cache by freeing each block again.
                let frees = finder.found.iter_mut().filter(|it| it.hook.role == Role::Free);
                frees.for_each(|it| it.hook.flags |= flag::NESTED);
            }
        }
    }
    let all = finder.targets(elf);
    let operator_new = inlining::operator_new(elf, &all);
    let has_default_rust_allocator = finder.has_default_rust_allocator();
    let has_rust_main = functions.iter().any(|function| is_part_of_rust_main(function.name));
    DetourTargets { all, refusals, operator_new, has_default_rust_allocator, has_rust_main }
}

/// `std::rt::lang_start` is generic, so only a program has it. Link-time optimisation may leave just
/// the crate's `main`, whose name, unlike a C++ function's, has no parameters.
fn is_part_of_rust_main(name: &str) -> bool {
    let is_crates_main = || elf::demangle(name).split_once("::").is_some_and(|it| it.1 == "main");
    name.contains("3std2rt10lang_start") || name.contains("4main") && is_crates_main()
}

/// Most of a large program's names are mangled, and need not be hashed.
fn may_be_known(name: &str) -> bool {
    !matches!(name.as_bytes(), [b'_', b'Z', b'A'..=b'Z', ..] | [b'_', b'R', ..])
}

/// Rust mangles its allocator's names as items of a crate called `__rustc`.
fn plain_name(name: &str) -> &str {
    let item = name.strip_prefix("_RNvC").and_then(|rest| rest.split_once("_7___rustc"));
    item.and_then(|(_, rest)| rest.split_once('_')).map_or(name, |(_length, plain)| plain)
}

impl<'a> TargetFinder<'a> {
    fn add<'n>(&mut self, known: impl IntoIterator<Item = (&'n str, Hook)>) {
        for (name, mut hook) in known {
            if let Some((&name, &function)) = self.by_name.get_key_value(name) {
                // An optimiser may have changed its parameters, and a wrong size must drop no page.
                if function.is_internal {
                    hook.flags &= !flag::TRACKED;
                }
                self.found.push(FoundFunction { name, function, hook });
            }
        }
    }

    fn add_allocators(&mut self) {
        let of_jemalloc = self.by_name.keys().filter_map(|name| name.strip_suffix("mallocx"));
        let by_words = self.by_name.keys().filter_map(|&name| Some((name, known::by_words(name)?)));
        let by_words = Vec::from_iter(by_words);
        let usual = Vec::from_iter(known::hooks(known::MALLOC, 0));
        for prefix in Vec::from_iter(known::PREFIXES.into_iter().chain(of_jemalloc)) {
            let present = |(name, hook): &NamedHook| {
                let (&name, _) = self.by_name.get_key_value([prefix, name].concat().as_str())?;
                Some((name, *hook))
            };
            let its_own =
                by_words.iter().filter(|(name, _)| !prefix.is_empty() && name.starts_with(prefix));
            let family = usual.iter().filter_map(present).chain(its_own.copied()).collect();
            self.add_family(prefix, family);
        }
        self.add(known::hooks(known::VENDOR, 0));
        self.add(known::hooks(known::OPERATORS, flag::LANGUAGE));
        if !self.has_default_rust_allocator() {
            // Link-time optimisation leaves no usable function.
            let is_usable = |name| self.by_name.get(name).is_some_and(|it| !it.is_internal);
            let announce = ("__rust_no_alloc_shim_is_unstable_v2", Hook::new(Role::AnnounceAlloc));
            let usable = known::rust_allocator().chain([announce]).filter(|it| is_usable(it.0));
            self.add(usable.collect::<Vec<_>>());
        }
    }

    fn add_family(&mut self, prefix: &str, mut family: Vec<(&str, Hook)>) {
        // A program may well have a `tc_new` and a `tc_free` that mean something else.
        let makes =
            |(name, hook): &(&str, Hook)| hook.role == Role::Alloc && name.contains("alloc");
        if !family.iter().any(makes) || !family.iter().any(|(_, hook)| hook.role == Role::Free) {
            return;
        }
        // Without a telltale symbol, its parameters are not sure enough to drop pages by.
        let is_telltale = |function: &ElfFunction<'_>| {
            known::TELLTALE_SYMBOLS.iter().any(|it| function.name.contains(it))
        };
        if !prefix.is_empty() && !self.functions.iter().any(is_telltale) {
            family.iter_mut().for_each(|(_, hook)| hook.flags &= !flag::TRACKED);
        }
        self.add(family);
    }

    fn has_default_rust_allocator(&self) -> bool {
        self.by_name.contains_key("__rdl_alloc")
    }

    /// Adds the functions that the user named, and returns the refusals.
    fn add_user_named(&mut self, by_user: &'a NamedFunctions) -> Vec<String> {
        if let Some(name) = &by_user.frame
            && let Some(function) = self.named(name).into_iter().min_by_key(|it| it.is_clone())
        {
            self.found.push(FoundFunction { name, function, hook: Hook::new(Role::Frame) });
        }
        let mut refusals = Vec::new();
        for (index, wanted) in by_user.allocators.iter().enumerate() {
            let hook = Hook { flags: flag::named(index), ..wanted.hook };
            let mut functions = self.named(&wanted.name);
            functions.retain(|function| !function.is_clone() || function.name == wanted.name);
            match functions[..] {
                [] => {}
                [function] => self.found.push(FoundFunction { name: &wanted.name, function, hook }),
                _ => {
                    let names: Vec<_> = functions.iter().map(|function| function.name).collect();
                    let (name, names) = (&wanted.name, names.join(", "));
                    refusals.push(format!("{name} has overloads; name each one of {names}"));
                }
            }
        }
        refusals
    }

    /// A C++ or Rust function may be named as in the source, without its parameters.
    fn named(&self, name: &str) -> Vec<&'a ElfFunction<'a>> {
        let last_word = name.rsplit("::").next().unwrap_or(name);
        let is_named = |function: &&ElfFunction<'_>| {
            function.name == name
                || function.name.contains(last_word)
                    && elf::demangle(function.name).split('(').next() == Some(name)
        };
        let mut functions: Vec<_> = self.functions.iter().filter(is_named).collect();
        functions.sort_by_key(|function| function.address);
        functions.dedup_by_key(|function| function.address);
        functions
    }

    /// One for each address. The first hook that was found for it counts.
    fn targets(&self, elf: &Elf<'_>) -> Vec<DetourTarget> {
        let is_found = |name: &str| self.found.iter().any(|it| it.function.name == name);
        let target = |&FoundFunction { name, function, hook }: &FoundFunction<'_>| {
            let end = function.address + function.size;
            let padded = elf::bytes_at(elf, function.address..end.next_multiple_of(16));
            let code = padded.or_else(|| elf::bytes_at(elf, function.address..end))?;
            let aliases = self.functions.iter().filter(|other| other.address == function.address);
            // Linkers fold all empty functions into one, whose calls then mean nothing.
            let is_folded =
                code.first() == Some(&RETURN) && aliases.clone().any(|alias| !is_found(alias.name));
            let mut exports = aliases.filter(|alias| alias.name == function.name);
            let export = exports.find_map(|it| {
                Some(DynamicSymbol { name: it.name.to_owned(), value_at: it.export_address? })
            });
            let (name, address, size) = (name.to_owned(), function.address, function.size as usize);
            Some(DetourTarget { name, hook, address, code, size, is_folded, export })
        };
        let mut targets: Vec<_> = self.found.iter().filter_map(target).collect();
        targets.sort_by_key(|target| target.address);
        targets.dedup_by_key(|target| target.address);
        targets
    }
}
