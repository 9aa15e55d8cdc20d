//! A session's holder. `cotter` starts it with the session's folder, and a socket as its input.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitCode;

fn hold(folder: &Path) -> io::Result<()> {
    cotter_os::process::close_inherited();
    let launcher = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    launcher
        .local_addr()
        .map_err(|_| io::Error::other("this program is started by `cotter new`, not by hand"))?;
    cotter_os::process::release_standard_streams()?;
    // Done here and not before the exec, which would cost the launcher a whole fork.
    rustix::process::setsid()?;
    cotter_holder::run(folder, launcher)
}

fn main() -> ExitCode {
    let argument = std::env::args_os().nth(1).unwrap_or_default();
    if argument == "--version" {
        println!("cotter-hold {}", env!("CARGO_PKG_VERSION"));
        return ExitCode::SUCCESS;
    }
    match hold(argument.as_ref()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("cotter-hold: {error}");
            ExitCode::FAILURE
        }
    }
}
