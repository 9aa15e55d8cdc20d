use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use super::wire::{Request, Wire};
use crate::{Cancel, Environment, Execution, Local, Opened};

/// Does one operation on this machine. A command inherits what `login` gives.
pub fn serve(
    socket: UnixStream,
    login: impl FnOnce() -> Vec<(OsString, OsString)>,
) -> io::Result<()> {
    let (mut wire, mut content, local) = (Wire::new(socket), Vec::new(), Local::new("/".as_ref())?);
    match serde_json::from_slice(&wire.drain(&mut content)?)? {
        Request::Enter(cwd) => {
            let cwd = local.home().unwrap_or_default().join(cwd.strip_prefix("~").unwrap_or(&cwd));
            wire.reply(Local::new(&cwd).map(|there| (there.cwd().to_owned(), there.home())))
        }
        Request::Exists(path) => wire.reply(Ok(local.exists(&path))),
        Request::NamesIn(folder) => wire.reply(Ok(local.names_in(&folder))),
        Request::RealPath(path) => wire.reply(local.real_path(&path)),
        Request::Replace(path) => wire.reply(local.replace(&path, &[&content])),
        Request::Open(path) => match local.open(&path) {
            Ok(Opened { reader, length }) => {
                wire.reply(Ok(length))?;
                let copied =
                    io::copy(&mut io::BufReader::with_capacity(64 << 10, reader), &mut wire);
                wire.reply(copied)
            }
            Err(error) => wire.reply(Err::<(), _>(error)),
        },
        Request::CreateSpill => match local.create_spill() {
            Ok((path, mut file)) => {
                wire.reply(Ok(path))?;
                let written = wire.drain(&mut file).map(drop);
                wire.reply(written)
            }
            Err(error) => wire.reply(Err::<(), _>(error)),
        },
        Request::AwaitTurn(path) => {
            until_hang_up(wire, |wire, cancel| match local.await_turn(&path, cancel) {
                Ok(_turn) => wire.reply(Ok(())).and_then(|()| wire.socket.read(&mut [0]).map(drop)),
                Err(error) => wire.reply(Err::<(), _>(error)),
            })
        }
        Request::Run(order) => until_hang_up(wire, |wire, cancel| {
            let mut execution = Execution::from(order);
            for (name, value) in execution.inherits.then(login).into_iter().flatten() {
                execution.variables.entry(name).or_insert(Some(value));
            }
            let ending = local.run(&execution, cancel, &mut |output| _ = wire.write_all(output));
            wire.reply(ending)
        }),
    }
}

fn until_hang_up(
    mut wire: Wire,
    work: impl FnOnce(&mut Wire, &Cancel) -> io::Result<()>,
) -> io::Result<()> {
    let (mut watched, cancel) = (wire.socket.try_clone()?, Cancel::default());
    let listening = cancel.on_drop();
    std::thread::spawn(move || {
        let _ = watched.read(&mut [0]);
        drop(listening);
    });
    work(&mut wire, &cancel).and(wire.socket.shutdown(Shutdown::Both))
}
