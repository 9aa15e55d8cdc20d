//! Tells whether the daemon is older than this command, with no request.

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use cotter_session::{Home, programs};

use crate::socket;

fn path(home: &Home) -> PathBuf {
    socket::path(home).with_file_name("version")
}

fn numbers(text: &str) -> Vec<u64> {
    text.split(|sign: char| !sign.is_ascii_digit())
        .filter_map(|number| number.parse().ok())
        .collect()
}

/// The version, and then the program's time, which tells two builds of one version apart.
fn own() -> String {
    let built = programs::own_path()
        .ok()
        .and_then(|path| path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok());
    let version = [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ];
    format!("{} {}\n", version.join("."), built.unwrap_or_default().as_secs())
}

/// For whoever takes the daemon's post. On a full disk, the daemon must still start.
pub(crate) fn write(home: &Home) {
    if cotter_os::file::replace(&path(home), own().as_bytes()).is_err() {
        let _ = std::fs::remove_file(path(home));
    }
}

pub(crate) fn is_outdated(home: &Home) -> bool {
    std::fs::read_to_string(path(home)).is_ok_and(|theirs| numbers(&theirs) < numbers(&own()))
}
