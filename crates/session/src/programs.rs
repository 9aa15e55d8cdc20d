//! Finding programs: the user's, and cotter's own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cotter_os::process::{DAEMON_NAME, HOLDER_NAME};
use rustix::fs::{Access, access};

use crate::{Error, Result};

/// Stands in for the daemon's first argument, which is a name and no path.
pub const CALLED_BY: &str = "COTTER_DAEMON_PROGRAM";
const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

fn is_runnable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

/// The file that a shell in `cwd` would run for a command.
pub fn find(command: &OsStr, search_path: Option<&OsStr>, cwd: &Path) -> Result<PathBuf> {
    let problem = if command.as_bytes().contains(&b'/') {
        match cwd.join(command) {
            path if is_runnable(&path) => return Ok(path),
            path if path.is_dir() => "it is a folder; to start in it, use --cwd",
            path if path.exists() => "it is not executable; see `chmod +x`",
            _ => "there is no such file",
        }
    } else {
        let folders = std::env::split_paths(search_path.unwrap_or(USUAL_PATH.as_ref()));
        match folders.map(|folder| cwd.join(folder).join(command)).find(|path| is_runnable(path)) {
            Some(path) => return Ok(path),
            None if command.as_bytes().contains(&b' ') => {
                "it was not found; give a command's words apart, or use `sh -c`"
            }
            None => "it was not found on PATH; install it, or give its path",
        }
    };
    Err(Error::Invalid(format!("cannot run {command:?}: {problem}")))
}

/// This program, by the path that it was called by. Hooks keep that path for as long as their
/// session lives, and what a link points at may be gone after an upgrade.
pub fn own_path() -> Result<PathBuf> {
    let real = std::env::current_exe()?;
    let called = || {
        let cwd = std::env::current_dir().unwrap_or_else(|_| "/".into());
        let first = std::env::args_os().next()?;
        let first = if first == DAEMON_NAME { std::env::var_os(CALLED_BY)? } else { first };
        let path = find(&first, std::env::var_os("PATH").as_deref(), &cwd).ok()?;
        // If the running file has been replaced, the path now leads to its successor.
        (!real.exists() || path.canonicalize().ok()? == real.canonicalize().ok()?).then_some(path)
    };
    Ok(called().unwrap_or(real))
}

/// The holder that was installed with `cotter`.
pub fn holder_beside(cotter: &Path) -> Result<PathBuf> {
    let places = cotter.canonicalize().into_iter().chain([cotter.to_owned()]);
    places.map(|path| path.with_file_name(HOLDER_NAME)).find(|path| is_runnable(path)).ok_or_else(
        || {
            Error::Invalid(format!(
                "{HOLDER_NAME} is not beside {}; install the two programs together",
                cotter.display()
            ))
        },
    )
}
