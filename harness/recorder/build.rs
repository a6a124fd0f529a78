//! Compiles the shim in both its forms, which the launcher embeds. It is no package of its own, because stable Cargo
//! cannot depend on a built library, and `cargo package` would leave a nested one out.

use std::env::var;
use std::error::Error;
use std::path::Path;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    for input in ["shim", "src/hook.rs", "src/pages.rs", "src/protocol.rs"] {
        println!("cargo::rerun-if-changed={input}");
    }
    compile("shim.so", "-Clink-arg=-Wl,-z,initfirst")?;
    // This one may call `malloc` as it starts. Any sooner, an allocator would not find its settings.
    compile("live-shim.so", "--cfg=live")
}

fn compile(name: &str, flag: &str) -> Result<(), Box<dyn Error>> {
    let (target, shim) = (var("TARGET")?, Path::new(&var("OUT_DIR")?).join(name));
    if target != "x86_64-unknown-linux-gnu" {
        return Ok(std::fs::write(shim, [])?);
    }
    let mut rustc = Command::new(var("RUSTC")?);
    rustc.args(["shim/lib.rs", "--crate-name=unheap_shim", "--crate-type=cdylib"]);
    rustc.args(["--edition=2024", "-Copt-level=3", "-Clto", "-Cstrip=symbols"]);
    rustc.args(["-Cpanic=abort", "-Cforce-unwind-tables", flag]);
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let status = rustc.args(["--target", &target, "-o"]).arg(shim).status()?;
    if status.success() { Ok(()) } else { Err("the shim did not compile".into()) }
}
