//! Links a release for Linux with `layout.ld`, unless a linker is chosen, since not all can read it.

use std::env;

fn main() {
    let variable = |name| env::var(name).unwrap_or_default();
    let is_default_linker =
        variable("RUSTC_LINKER").is_empty() && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") == "release" && variable("CARGO_CFG_TARGET_OS") == "linux" && is_default_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/layout.ld", variable("CARGO_MANIFEST_DIR"));
    }
    println!("cargo::rerun-if-changed=layout.ld");
}
