//! Keeps the programs from exporting the C++ library that `cotter-screen` links into them.
//!
//! Exported, none of it could be left out, and each process would relocate all of its tables.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-bins=-Wl,--exclude-libs,ALL");
    }
}
