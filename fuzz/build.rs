//! A plug-in that was compiled with coverage looks for libFuzzer's hooks in the executable.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-bin=plugin=-rdynamic");
}
