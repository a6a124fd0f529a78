//! Makes drop-in libraries of the very mimalloc and jemalloc that are unheap's back ends.

use std::env::var;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::link::Tools;
use super::{Result, run, watch};

/// The crate's jemalloc has each of these under a prefix.
const JEMALLOC_FUNCTIONS: [&str; 12] = [
    "aligned_alloc",
    "calloc",
    "free",
    "free_aligned_sized",
    "free_sized",
    "malloc",
    "malloc_usable_size",
    "memalign",
    "posix_memalign",
    "pvalloc",
    "realloc",
    "valloc",
];

pub(super) fn link(tools: &Tools, objects: &Path, folder: &Path) -> Result<()> {
    let mut cc = shared(tools, folder, "libunheap_mimalloc.so");
    run(cc.arg(compile_mimalloc(tools, objects)?))?;

    let mut cc = shared(tools, folder, "libunheap_jemalloc.so");
    cc.args(JEMALLOC_FUNCTIONS.map(|name| format!("-Wl,--defsym,{name}=_rjem_{name}")));
    let archive = Path::new(&var("DEP_JEMALLOC_ROOT")?).join("lib/libjemalloc_pic.a");
    run(cc.arg("-Wl,--whole-archive").arg(archive).arg("-Wl,--no-whole-archive")).map(drop)
}

fn compile_mimalloc(tools: &Tools, objects: &Path) -> Result<PathBuf> {
    let (include, object) = (var("DEP_MIMALLOC_INCLUDE")?, objects.join("mimalloc.o"));
    let mut cc = tools.cc();
    cc.args([
        "-O3",
        "-w",
        "-fvisibility=hidden",
        "-ftls-model=initial-exec",
        "-fno-builtin-malloc",
    ]);
    cc.args(["-DNDEBUG", "-DMI_MALLOC_OVERRIDE", "-DMI_SHARED_LIB", "-DMI_SHARED_LIB_EXPORT"]);
    cc.args([format!("-I{include}"), format!("-ffile-prefix-map={include}=mimalloc")]);
    run(cc.arg("-c").arg(format!("{include}/../src/static.c")).arg("-o").arg(&object))?;
    let mut objcopy = tools.binutil("objcopy")?;
    run(objcopy.args(["--wildcard", "--localize-symbol=_Z[nd]*"]).arg(&object))?;
    Ok(object)
}

fn shared(tools: &Tools, folder: &Path, name: &str) -> Command {
    const OPERATORS: &str = "src/new_over_malloc.c";
    watch(OPERATORS);
    let mut cc = tools.cc();
    cc.args(["-shared", "-DUNHEAP_SHARED", "-fno-plt", OPERATORS, "-pthread", "-ldl"]);
    cc.arg(format!("-Wl,-soname,{name},-z,now,--strip-debug")).arg("-o").arg(folder.join(name));
    cc
}
