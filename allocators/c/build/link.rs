//! Makes libraries from Rust's object file, with the C compiler and its binutils.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Library, Result, run, watch};

/// What Rust's own runtime exports. Another Rust library in the program would define these too.
const RUST_SYMBOLS: [&str; 5] = ["_R*", "_ZN*", "rust_*", "__rust*", "DW.ref.*"];

/// The functions that `unheap_guard_hooks.h` defines in order to count their calls. In the archive
/// they are weak, and the hooks pass each call on to its other name, `unheap_static_NAME`.
const HOOKED: [&str; 10] = [
    "aligned_alloc",
    "calloc",
    "free",
    "malloc",
    "memalign",
    "posix_memalign",
    "pvalloc",
    "realloc",
    "reallocarray",
    "valloc",
];

pub(super) struct Tools(cc::Tool);

impl Tools {
    pub(super) fn find() -> Result<Self> {
        let mut build = cc::Build::new();
        build.opt_level(2).debug(false).pic(true).inherit_rustflags(false);
        Ok(Self(build.try_get_compiler()?))
    }

    pub(super) fn link(&self, library: &Library, rust: &Path, folder: &Path) -> Result<()> {
        let mut member = rust.with_file_name(library.name).with_extension("o");
        let mut objcopy = self.binutil("objcopy")?;
        objcopy.args(["--strip-debug", "--wildcard"]);
        objcopy.args(RUST_SYMBOLS.map(|pattern| format!("--localize-symbol={pattern}")));
        // The linker would drop a group that another Rust library has too, local symbols and all.
        objcopy.args([".group", ".llvmbc", ".llvmcmd"].map(|it| format!("--remove-section={it}")));
        run(objcopy.arg(rust).arg(&member))?;

        if library.is_malloc {
            self.link_shared(library, &member, folder)?;
            member = self.make_hookable(&member)?;
        }
        let mut ar = self.binutil("ar")?;
        ar.arg("crsD").arg(folder.join(format!("lib{}.a", library.name))).arg(&member);
        for source in library.c_sources {
            let object = rust.with_file_name(source.replace('/', "_")).with_extension("o");
            watch(source);
            run(self.cc().args(["-c", source, "-o"]).arg(&object))?;
            ar.arg(object);
        }
        run(&mut ar).map(drop)
    }

    fn link_shared(&self, library: &Library, object: &Path, folder: &Path) -> Result<()> {
        let name = format!("lib{}.so", library.name);
        let mut cc = self.cc();
        cc.args(["-shared", "-DUNHEAP_SHARED"]).args(library.c_sources).arg(object);
        cc.arg(format!("-Wl,-soname,{name},-z,initfirst,-z,now,--gc-sections,--strip-debug"));
        cc.args(["-Wl,--as-needed", "-pthread", "-ldl"]);
        run(cc.arg("-o").arg(folder.join(name))).map(drop)
    }

    fn make_hookable(&self, object: &Path) -> Result<PathBuf> {
        let hookable = object.with_extension("weak.o");
        let mut cc = self.cc();
        cc.args(HOOKED.map(|name| format!("-Wl,--defsym,unheap_static_{name}={name}")));
        // If a static program still takes glibc's own allocator, these clash with it, and stop the link.
        let inner_names = ["malloc", "calloc", "realloc", "memalign", "free"];
        cc.args(inner_names.map(|name| format!("-Wl,--defsym,__libc_{name}={name}")));
        run(cc.args(["-r", "-nostdlib"]).arg(object).arg("-o").arg(&hookable))?;
        let weaken = HOOKED.map(|name| format!("--weaken-symbol={name}"));
        run(self.binutil("objcopy")?.args(weaken).arg(&hookable))?;
        Ok(hookable)
    }

    pub(super) fn cc(&self) -> Command {
        let mut cc = self.0.to_command();
        cc.args(["-Iinclude", "-fexceptions", "-fno-sanitize=all", "-fno-lto"]);
        cc
    }

    /// The compiler knows which one suits its target.
    pub(super) fn binutil(&self, name: &str) -> Result<Command> {
        Ok(Command::new(run(self.cc().arg(format!("-print-prog-name={name}")))?.trim_end()))
    }
}
