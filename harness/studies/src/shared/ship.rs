//! The lines that put a back end, with its settings, into a game. `ci/test-ship.sh` builds them.

use serde::{Deserialize, Serialize};
use unheap_backends::{Api, Spec};
use unheap_report::{Document, command_line};

use crate::shared::live::sdk_library;

const SDK: &str = "third_party/unheap";
const JEMALLOC_SETTINGS: &str = "_RJEM_MALLOC_CONF";

/// Some lines, and where they go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShipStep {
    pub place: Place,
    pub lines: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    Shell,
    Cmake,
    /// In place of CMake's lines.
    Link,
    CSource,
    CppSource,
    Cargo,
    RustSource,
    Environment,
}

impl Place {
    fn words(self) -> &'static str {
        match self {
            Self::Shell => "In the game's folder, run:",
            Self::Cmake => "Add to CMakeLists.txt:",
            Self::Link => "Or add to the link line:",
            Self::CSource => "Add to one C or C++ file of the executable:",
            Self::CppSource => "Add to one C++ file, and allocate from this heap:",
            Self::Cargo => "Add to the [dependencies] of Cargo.toml:",
            Self::RustSource => "Add to main.rs:",
            Self::Environment => "Start the game with:",
        }
    }

    fn has(self, text: &str) -> ShipStep {
        ShipStep { place: self, lines: text.lines().map(String::from).collect() }
    }
}

/// `heap_bytes` is the length of the back end's heap, if that is fixed.
pub(crate) fn steps(spec: &Spec, api: Api, heap_bytes: Option<u64>) -> Vec<ShipStep> {
    let mut variables = Vec::from_iter(spec.environment());
    let mut take = |wanted| Some(variables.extract_if(.., |it| it.0 == wanted).next()?.1);
    let heap_bytes = spec.heap_bytes().map(|bytes| bytes as u64).or(heap_bytes);
    let mut steps = match (spec.name(), api, heap_bytes) {
        ("tlsf", _, Some(bytes)) => tlsf(bytes),
        ("arena", Api::Rust, _) => arena_in_rust(take("UNHEAP_HUGE_PAGES").is_some(), heap_bytes),
        ("arena", Api::Malloc, Some(bytes)) => fixed_arena_in_cpp(bytes),
        ("mimalloc", Api::Rust, _) => global_allocator(r#"mimalloc = "3.7""#, "mimalloc::MiMalloc"),
        ("jemalloc", Api::Rust, _) => jemalloc_in_rust(take(JEMALLOC_SETTINGS)),
        _ => {
            let settings = (spec.name() == "jemalloc").then(|| take(JEMALLOC_SETTINGS)).flatten();
            let source = settings.map(|settings| {
                Place::CSource.has(&format!(
                    "__attribute__((visibility(\"default\")))\nconst char *_rjem_malloc_conf = {settings:?};"
                ))
            });
            sdk_library(spec).into_iter().flat_map(drop_in).chain(source).collect()
        }
    };
    let assignments = String::from_iter(variables.into_iter().map(assignment));
    steps.extend(
        (!assignments.is_empty()).then(|| Place::Environment.has(&(assignments + "./game"))),
    );
    steps
}

/// A launcher may change the folder, and the loader would then skip a library with a relative path.
fn assignment((name, value): (&str, &str)) -> String {
    let is_relative = name == "LD_PRELOAD" && value.contains('/') && !value.starts_with('/');
    match is_relative {
        true => format!("{name}=$PWD/{} ", command_line([value.trim_start_matches("./")])),
        false => format!("{name}={} ", command_line([value])),
    }
}

pub(crate) fn add_to(document: &mut Document, steps: &[ShipStep]) {
    if !steps.is_empty() {
        document.heading("How to ship it", "");
    }
    for ShipStep { place, lines } in steps {
        document.paragraph(place.words());
        document.verbatim(lines.clone());
    }
}

fn from_sdk(target: &str, link_line: &str) -> Vec<ShipStep> {
    vec![
        Place::Shell.has(&format!("unheap sdk {SDK}")),
        Place::Cmake.has(&format!(
            "find_package(unheap REQUIRED PATHS ${{CMAKE_SOURCE_DIR}}/{SDK})\n\
             target_link_libraries(game PRIVATE unheap::{target})"
        )),
        Place::Link.has(link_line),
    ]
}

fn drop_in(name: &str) -> Vec<ShipStep> {
    let library = format!("{SDK}/lib/libunheap_{name}.so");
    from_sdk(name, &format!("-Wl,--no-as-needed {library} '-Wl,-rpath,$ORIGIN/{SDK}/lib'"))
}

fn fixed_arena_in_cpp(bytes: u64) -> Vec<ShipStep> {
    let mut steps =
        from_sdk("arenas", &format!("-I{SDK}/include {SDK}/lib/libunheap_arenas.a -pthread -ldl"));
    steps.push(Place::CppSource.has(&format!(
        "#include <unheap_arenas.hpp>\nunheap::heap heap(::operator new({bytes}), {bytes});"
    )));
    steps
}

fn global_allocator(dependency: &str, name: &str) -> Vec<ShipStep> {
    let source = format!("#[global_allocator]\nstatic GLOBAL: {name} = {name};");
    vec![Place::Cargo.has(dependency), Place::RustSource.has(&source)]
}

fn jemalloc_in_rust(settings: Option<&str>) -> Vec<ShipStep> {
    let mut steps = global_allocator(r#"tikv-jemallocator = "0.8""#, "tikv_jemallocator::Jemalloc");
    if let Some(settings) = settings {
        steps[1].lines.extend([
            r#"#[unsafe(export_name = "_rjem_malloc_conf")]"#.to_owned(),
            format!("static MALLOC_CONF: &u8 = &c{settings:?}.to_bytes()[0];"),
        ]);
    }
    steps
}

fn arena_in_rust(has_small_pages: bool, heap_bytes: Option<u64>) -> Vec<ShipStep> {
    let heap = match heap_bytes {
        Some(bytes) => format!(
            "use std::mem::MaybeUninit;\n\
             static mut REGION: [MaybeUninit<u8>; {bytes}] = [MaybeUninit::uninit(); {bytes}];\n\
             // SAFETY: nothing else uses the region.\n\
             static HEAP: Heap = Heap::fixed(unsafe {{ &mut *&raw mut REGION }});"
        ),
        None if has_small_pages => "static HEAP: Heap = Heap::new().without_huge_pages();".into(),
        None => "static HEAP: Heap = Heap::new();".into(),
    };
    let dependency = format!(
        "# {SDK} is a clone of unheap.\nunheap-arenas = {{ path = \"{SDK}/allocators/arenas\" }}"
    );
    let source = format!(
        "use unheap_arenas::{{GlobalHeap, Heap}};\n{heap}\n\
         #[global_allocator]\nstatic GLOBAL: GlobalHeap = GlobalHeap::new(&HEAP);"
    );
    vec![Place::Cargo.has(&dependency), Place::RustSource.has(&source)]
}

/// It is a Rust crate, whatever the game is written in.
fn tlsf(bytes: u64) -> Vec<ShipStep> {
    let source = format!(
        "fn new_heap() -> rlsf::Tlsf<'static, u64, u32, 42, 32> {{\n    \
             let mut heap = rlsf::Tlsf::new();\n    \
             heap.insert_free_block(Box::leak(Box::new_uninit_slice({bytes})));\n    \
             heap\n\
         }}"
    );
    vec![Place::Cargo.has(r#"rlsf = "0.2.3""#), Place::RustSource.has(&source)]
}
