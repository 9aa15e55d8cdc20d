//! From the launcher's first word to a running program.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;

use cotter_os::file::{self, LifeLock};
use cotter_os::signals::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGUSR1, Signals};
use cotter_screen::Screen;
use cotter_wire::{Answer, Failure, Fault, Info, Millis, Spawn, Verb, files};

use crate::connection::{ClientId, Connection, Incoming};
use crate::disk::Disk;
use crate::holder::{Door, Holder};
use crate::program::Program;
use crate::requests;
use crate::ring::Ring;
use crate::session::Session;

/// Answers the launcher until it has asked for a spawn. Nothing comes of one that fails.
pub fn await_spawn(folder: &Path, launcher: UnixStream) -> io::Result<Option<Holder>> {
    let signals = Signals::catch(&[SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1])?;
    cotter_os::process::adopt_orphans()?;
    let mut launcher = Connection::new(ClientId(0), launcher);
    while !launcher.is_closed {
        launcher.receive(&mut [0; 4096]);
        while let Some(Incoming::Request(request)) = launcher.next_incoming() {
            let answer = match request.verb {
                Verb::Hello => requests::hello(None, &[]),
                Verb::Spawn(spawn) => match start(folder, *spawn) {
                    Ok((door, session)) => {
                        launcher.reply(request.id, requests::hello(Some(&session), &[]));
                        launcher.socket.set_nonblocking(true)?;
                        return Ok(Some(Holder::new(folder, door, signals, session, launcher)));
                    }
                    Err(error) => Answer::Error(Failure::new(Fault::Failed, error)),
                },
                _ => Answer::Error(Failure::new(
                    Fault::Refused,
                    "nothing is running yet; spawn first",
                )),
            };
            launcher.reply(request.id, answer);
        }
        launcher.flush();
    }
    Ok(None)
}

fn doing<T>(what: &str, result: io::Result<T>) -> io::Result<T> {
    result.map_err(|error| io::Error::other(format!("cannot {what}: {error}")))
}

fn start(folder: &Path, spawn: Spawn) -> io::Result<(Door, Session)> {
    spawn.size.checked().map_err(io::Error::other)?;
    let lock = doing("lock the session's folder", LifeLock::acquire(&folder.join(files::LOCK)))?;
    let door = doing("listen in the session's folder", Door::open(folder, lock))?;
    let program =
        doing(&format!("start {}", spawn.program.to_string_lossy()), Program::spawn(&spawn))?;
    let rest = doing(
        "describe the session",
        file::replace(&folder.join(files::DESCRIPTION), spawn.description.as_bytes()),
    )
    .and_then(|()| {
        doing(
            "start a thread",
            Disk::start(
                (!spawn.ephemeral).then(|| folder.to_owned()),
                program.is_interactive.then_some(program.pid),
            ),
        )
    });
    let disk = rest.inspect_err(|_| _ = program.signal(SIGKILL))?;

    let mut screen = Screen::new(spawn.size, spawn.scrollback);
    if let Some(earlier) = &spawn.restore {
        screen.feed(
            format!("\x1b]0;{}\x07", earlier.title.replace(char::is_control, "")).as_bytes(),
            |_| {},
        );
    }
    screen.feed(&spawn.preload.0, |_| {});
    let now = Millis::now();
    let info = Info {
        id: spawn.session,
        argv: spawn.argv,
        cwd: spawn.cwd.to_string_lossy(),
        group: spawn.group,
        ephemeral: spawn.ephemeral,
        pid: program.pid,
        size: spawn.size,
        title: screen.title().to_owned(),
        created_at: spawn.restore.map_or(now, |earlier| earlier.created_at),
        active_at: now,
        exit: None,
    };
    Ok((door, Session::new(program, screen, Ring::new(spawn.ring_size), disk, info)))
}
