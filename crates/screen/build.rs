//! Links the little of the C++ library that the emulator needs into the program.
//!
//! Loading the shared one costs each holder a fifth of its memory, and a millisecond to start.

use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let mut compiler = cc::Build::new().cpp(true).get_compiler().to_command();
    let Ok(found) = compiler.arg("-print-file-name=libstdc++.a").output() else { return };
    let archive = PathBuf::from(String::from_utf8_lossy(&found.stdout).trim());
    // Not every system has it, and there the shared one is used.
    if let Some(folder) = archive.parent().filter(|_| archive.is_absolute()) {
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-lib=static:-bundle=stdc++");
    }
}
