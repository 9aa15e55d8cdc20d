//! Attaches this process's terminal to a session.
//!
//! The terminal is handed to the holder, and this process then only reports its size. Where it
//! cannot be opened anew, as after `su`, bytes are relayed instead.

use std::io::{self, Write};
use std::os::fd::AsFd;

use cotter_os::signals::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH, Signals};
use cotter_os::terminal::{self, Settings};
use cotter_screen::RESET;
use cotter_screen::keys::DetachKey;
use cotter_wire::{Attach, Departure, Event, Exit, Frame, Message, Role, Size, Verb};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::stdio::{stdin, stdout};

use crate::{Client, Result, environment};

pub fn window_size() -> Option<Size> {
    let window = rustix::termios::tcgetwinsize(stdout())
        .or_else(|_| rustix::termios::tcgetwinsize(stdin()))
        .ok()?;
    let (cols, rows) = (window.ws_col.min(Size::MAX), window.ws_row.min(Size::MAX));
    Size { cols, rows, width: window.ws_xpixel, height: window.ws_ypixel }.checked().ok()
}

/// Resets the terminal on the way out, even by a panic, unless the holder has.
struct Reset {
    is_needed: bool,
}

impl Drop for Reset {
    fn drop(&mut self) {
        if self.is_needed {
            let _ = show(RESET.as_bytes());
        }
    }
}

fn show(bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes)?;
    out.flush()
}

/// Returns once detached, with how the program ended if that was why.
///
/// `meanwhile` is run once the terminal is attached, so that it delays nothing.
pub fn attach(
    mut holder: Client,
    role: Role,
    detach_key: DetachKey,
    meanwhile: impl FnOnce(),
) -> Result<Option<Exit>> {
    let settings = Settings::save(stdin()).ok();
    let mut signals = Signals::catch(&[SIGWINCH, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
    let tty = terminal::name(stdout());
    let is_whole = tty.is_some() && tty == terminal::name(stdin());
    let handed = tty.as_deref().filter(|_| is_whole).and_then(|name| terminal::reopen(name).ok());

    let (size, detach_key, inside) =
        (window_size(), Some(detach_key.to_string()), environment::enclosing_session());
    let request =
        Attach { from: None, size, role, detach_key, tty, inside: inside.map(|id| id.to_string()) };
    holder.send(Verb::Attach(request), handed.as_ref().map(AsFd::as_fd))?;
    holder.answer()?;

    let mut reset = Reset { is_needed: true };
    let mut relays_input = handed.is_none();
    if let Some(settings) = settings.as_ref().filter(|_| relays_input) {
        settings.make_raw()?;
    }
    meanwhile();
    let mut is_leaving = false;
    loop {
        if let Some(departure) = relay_output(&mut holder)? {
            reset.is_needed = !departure.clean;
            return Ok(departure.exit);
        }
        let watched = [holder.socket.as_fd(), signals.as_fd(), stdin()];
        let mut polled =
            watched.map(|descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN));
        match poll(&mut polled[..2 + usize::from(relays_input)], None) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(io::Error::from(error).into()),
        }
        let [has_output, has_signals, has_input] =
            polled.map(|descriptor| !descriptor.revents().is_empty());

        // A send may cross the holder's last words, which are then still there to be read.
        if has_output {
            holder.receive()?;
        }
        if has_input {
            relays_input = relay_input(&mut holder).unwrap_or(false);
        }
        for signal in if has_signals { signals.take() } else { Vec::new() } {
            let verb = match (signal, window_size()) {
                (SIGWINCH, Some(size)) => Verb::Resize { size },
                (SIGWINCH, None) => continue,
                // Asked twice: the holder is not answering.
                _ if std::mem::replace(&mut is_leaving, true) => return Ok(None),
                _ => Verb::Detach,
            };
            let _ = holder.send(verb, None);
        }
    }
}

fn relay_output(holder: &mut Client) -> Result<Option<Departure>> {
    while let Some(frame) = holder.decoder.next_frame()? {
        match frame {
            Frame::Chunk(bytes) => show(bytes)?,
            Frame::Json(json) => {
                if let Ok(Message::Event(Event::Detached(departure))) = serde_json::from_slice(json)
                {
                    return Ok(Some(departure));
                }
            }
        }
    }
    Ok(None)
}

/// Whether more input may come.
fn relay_input(holder: &mut Client) -> io::Result<bool> {
    let (mut buffer, mut frame) = ([0; 4096], Vec::new());
    let count = rustix::io::retry_on_intr(|| rustix::io::read(stdin(), &mut buffer))?;
    cotter_wire::put_chunks(&mut frame, &buffer[..count]);
    holder.socket.write_all(&frame)?;
    Ok(count > 0)
}
