//! Whether a process's allocations go to the allocator that it was given.

use crate::detour::inlining::{OperatorNew, returns_without_a_call};
use crate::elf;
use crate::live::Allocator;
use crate::modules::{Module, Modules};

/// Messages that stay in a program which links one of these and is then stripped.
const MESSAGES: [(&str, &str); 3] = [
    ("mimalloc: warning: ", "mimalloc"),
    ("<jemalloc>: Error in munmap", "jemalloc"),
    ("src/central_freelist.cc", "tcmalloc"),
];

/// Why they do not, with the remedy. It goes after the process's name. The addresses are those of
/// the first `malloc` and `operator new` in any library.
pub(super) fn bypass(
    pid: u32,
    modules: &Modules<'_>,
    [malloc, operator_new]: [u64; 2],
    allocator: &Allocator,
) -> Option<String> {
    const IN_LAUNCHER: &str = "put unheap inside the launcher, just before the game";
    let executable = std::fs::read_link(format!("/proc/{pid}/exe")).ok();
    let executable = modules.loaded.iter().find(|it| Some(&it.mapped_path) == executable.as_ref());
    if let Some(own) = executable.and_then(own_allocator) {
        return Some(format!("has {own}, which would bypass the back end; build it without that"));
    }
    let is_chosen = |module: &Module| match &allocator.library {
        Some(library) => module.mapped_path == *library,
        None => module.name() == "libc.so.6",
    };
    let Some(server) = modules.at(malloc) else {
        return Some("hides which library serves its malloc; run it without its sandbox".into());
    };
    if !modules.loaded.iter().any(is_chosen) {
        let name = server.name();
        return Some(format!(
            "did not load the back end, so {name} serves its malloc; {IN_LAUNCHER}"
        ));
    }
    let is_other_allocator =
        |module: &&Module| !is_chosen(module) && module.file.targets.malloc_functions().count() > 0;
    let others = [
        ("malloc", Some(server).filter(|it| !is_chosen(it))),
        ("operator new", modules.at(operator_new).filter(is_other_allocator)),
    ];
    if let Some((function, name)) =
        others.into_iter().find_map(|(it, module)| Some((it, module?.name())))
    {
        return Some(format!(
            "gets its {function} from {name}, which it links or preloads; remove that, or name it with -b preload:"
        ));
    }
    let lost = lost_variable(pid, allocator)?;
    Some(format!("did not get the settings in {lost}; {IN_LAUNCHER}"))
}

fn own_allocator(executable: &Module) -> Option<String> {
    let targets = &executable.file.targets;
    // SDL has a dlmalloc, for the systems that have no `malloc`.
    if let Some(function) = targets.malloc_functions().find(|it| !it.name.starts_with("dl")) {
        return Some(format!("an allocator of its own, with {}", function.name));
    }
    if targets.operator_new != OperatorNew::NotItsOwn {
        return Some("an operator new of its own".into());
    }
    if targets
        .language_functions()
        .any(|it| it.name == "__rust_alloc" && returns_without_a_call(it))
    {
        return Some("a global allocator of its own".into());
    }
    let by_text = executable.file.allocator_by_text.get_or_init(|| {
        let texts = MESSAGES.map(|(text, _)| text);
        let found = elf::with_elf(&executable.open()?, |elf| elf::find_text(elf, &texts))?;
        MESSAGES.into_iter().find_map(|(text, name)| (text == found).then_some(name))
    });
    by_text.map(|name| format!("a {name} of its own"))
}

fn lost_variable(pid: u32, allocator: &Allocator) -> Option<&str> {
    // glibc may cut `GLIBC_TUNABLES` into pieces where it lies.
    let cut = |text: &str| format!("\0{}\0", text.replace(':', "\0"));
    let environment = std::fs::read(format!("/proc/{pid}/environ")).ok()?;
    let environment = cut(&String::from_utf8_lossy(&environment));
    let is_lost =
        |(name, value): &&(String, String)| !environment.contains(&cut(&format!("{name}={value}")));
    allocator.environment.iter().find(is_lost).map(|(name, _)| name.as_str())
}
