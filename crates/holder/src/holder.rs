//! The loop: wait for something to happen, act on it, and move all output along.

use std::fs;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Instant;

use cotter_os::file::LifeLock;
use cotter_os::signals::{SIGCHLD, SIGINT, SIGTERM, SIGUSR1, Signals};
use cotter_wire::{Answer, Cause, Event, Exit, Request, Size, Verb, files};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::audience::Audience;
use crate::connection::{ClientId, Connection, Incoming};
use crate::disk::Done;
use crate::program::DOUBT;
use crate::requests::{Arrival, Controller, bad_request};
use crate::session::Session;
use crate::viewer::Viewer;

/// The most output read before anyone else gets a turn.
const READ_BATCH: usize = 32 << 10;
/// Twice what a PTY gives at a time.
const READ_SIZE: usize = 8 << 10;
/// After the program's end, a process that it left behind may go on writing. This much is read.
const LAST_OUTPUT: usize = 1 << 20;

const MAX_CLIENTS: usize = 100;

/// What shows the world that the session is alive.
pub struct Door {
    listener: UnixListener,
    socket: PathBuf,
    _lock: LifeLock,
}

impl Door {
    pub fn open(folder: &Path, lock: LifeLock) -> io::Result<Self> {
        let socket = folder.join(files::SOCKET);
        Ok(Self { listener: Self::listen(&socket)?, socket, _lock: lock })
    }

    fn listen(socket: &Path) -> io::Result<UnixListener> {
        let listener = cotter_os::socket::listen(socket)?;
        listener.set_nonblocking(true)?;
        Ok(listener)
    }

    /// A client that finds the lock held but the socket gone asks for this, by SIGUSR1.
    fn listen_again(&mut self) {
        if !self.socket.exists()
            && let Ok(listener) = Self::listen(&self.socket)
        {
            self.listener = listener;
        }
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.socket);
    }
}

#[derive(Clone, Copy)]
enum Phase {
    /// Nobody has attached and the launcher has not hung up, so output waits in the PTY.
    Launching,
    Running,
    Draining {
        exit: Exit,
        budget: usize,
    },
    Recording(Exit),
    /// The last viewers are being seen off.
    Ended(Exit),
}

#[derive(Clone, Copy)]
enum Source {
    Signals,
    Disk,
    Door,
    Program,
    Controller(usize),
    ViewerSocket(usize),
    ViewerTerminal(usize),
}

pub struct Holder {
    folder: PathBuf,
    door: Option<Door>,
    signals: Signals,
    session: Session,
    audience: Audience,
    controllers: Vec<Controller>,
    /// Connections with nothing more to do than deliver their last bytes.
    parting: Vec<Connection>,
    clients: u64,
    phase: Phase,
    ended_at: Option<Instant>,
    announced_view: (Size, usize),
}

impl Holder {
    pub fn new(
        folder: &Path,
        door: Door,
        signals: Signals,
        session: Session,
        launcher: Connection,
    ) -> Self {
        Self {
            folder: folder.to_owned(),
            door: Some(door),
            signals,
            announced_view: (session.info.size, 0),
            session,
            audience: Audience::default(),
            controllers: vec![Controller::new(launcher)],
            parting: Vec::new(),
            clients: 0,
            phase: Phase::Launching,
            ended_at: None,
        }
    }

    pub fn run(mut self) -> io::Result<()> {
        let mut buffer = vec![0; READ_SIZE];
        loop {
            let began = Instant::now();
            self.advance(&mut buffer);
            let last_words = self.parting.iter().any(|connection| !connection.outbox.is_stalled());
            let is_serving = self
                .controllers
                .iter()
                .any(|client| client.is_busy() && !client.connection.outbox.is_stalled());
            if matches!(self.phase, Phase::Ended(_))
                && self.audience.viewers.is_empty()
                && !last_words
                && !is_serving
                && self.doubts_until().is_none_or(|until| until <= began)
                && !self.session.is_saving()
            {
                return Ok(());
            }
            for source in self.wait(began)? {
                self.handle(source, &mut buffer)?;
            }
        }
    }

    fn doubts_until(&self) -> Option<Instant> {
        self.ended_at.filter(|_| self.is_in_doubt()).map(|at| at + DOUBT)
    }

    fn is_in_doubt(&self) -> bool {
        let Session { info, rest, .. } = &self.session;
        !info.ephemeral
            && rest.is_none()
            && info.exit.is_some_and(|exit| exit.cause == Cause::Doubtful)
    }

    fn shut_down(&mut self) {
        if self.session.info.ephemeral {
            self.session.program.close();
        } else if self.is_in_doubt()
            || self.session.program.exit().is_none_or(|exit| exit.cause == Cause::Doubtful)
        {
            self.session.begin_rest();
        }
    }

    /// Does all that can be done without waiting.
    fn advance(&mut self, buffer: &mut [u8]) {
        let now = Instant::now();
        self.serve_controllers();
        self.session.program.tick(now);
        self.audience.tick(now, &mut self.session);
        self.advance_phase(buffer);
        self.session.program.flush_input();
        if matches!(self.phase, Phase::Running)
            && self.session.save_due().is_some_and(|due| due <= now)
        {
            self.session.save();
        }

        let gone = self.audience.viewers.extract_if(.., |viewer| viewer.has_left());
        self.parting.extend(gone.map(|viewer| viewer.connection));
        self.parting.iter_mut().for_each(Connection::flush);
        self.parting.retain(|connection| !connection.is_closed && !connection.outbox.is_empty());
        self.announce();
    }

    fn serve_controllers(&mut self) {
        let mut index = 0;
        while let Some(controller) = self.controllers.get_mut(index) {
            let arrival = controller.serve(&mut self.session, &self.audience.viewers);
            if arrival.is_none() && !controller.connection.is_closed {
                index += 1;
                continue;
            }
            let connection = self.controllers.remove(index).connection;
            if let Some(Arrival { request, attach, terminal, detach_key }) = arrival {
                let from = attach.from;
                self.audience.join(
                    request,
                    Viewer::new(connection, terminal, attach, detach_key),
                    from,
                    &mut self.session,
                );
                self.serve_viewer(self.audience.viewers.len() - 1);
            }
        }
    }

    fn serve_viewer(&mut self, index: usize) {
        while let Some(incoming) = self.audience.viewers[index].connection.next_incoming() {
            let viewer = &mut self.audience.viewers[index];
            match incoming {
                Incoming::Chunk(bytes) => self.audience.input(index, &bytes, &mut self.session),
                Incoming::Request(Request { id, verb: Verb::Resize { size } })
                    if size.checked().is_ok() =>
                {
                    viewer.size = Some(size);
                    viewer.connection.reply(id, Answer::Done {});
                    self.audience.window_changed(index, &mut self.session);
                }
                Incoming::Request(Request { id, verb: Verb::Claim { size } })
                    if size.checked().is_ok() =>
                {
                    viewer.connection.reply(id, Answer::Done {});
                    self.audience.claim(index, size, &mut self.session);
                }
                Incoming::Request(Request { id, verb: Verb::Detach }) => {
                    viewer.connection.reply(id, Answer::Done {});
                    viewer.leave(&self.session, None);
                }
                Incoming::Request(Request { id, .. }) => {
                    let failure =
                        bad_request("a viewer may only detach, or resize to a valid size");
                    viewer.connection.reply(id, Answer::Error(failure));
                }
            }
        }
    }

    fn advance_phase(&mut self, buffer: &mut [u8]) {
        let exit = self.session.program.exit();
        let launcher_waits =
            || self.controllers.iter().any(|client| client.connection.id == ClientId(0));
        let is_wanted = !self.audience.viewers.is_empty() || self.session.program.was_closed;
        if matches!(self.phase, Phase::Launching) && (is_wanted || !launcher_waits()) {
            self.phase = Phase::Running;
        }
        if let (Phase::Running, Some(exit)) = (self.phase, exit) {
            self.phase = Phase::Draining { exit, budget: LAST_OUTPUT };
        }
        while let Phase::Draining { exit, budget } = self.phase
            && !self.audience.holds_program_back()
        {
            self.phase = match self.read_output(buffer) {
                count @ 1.. if count < budget => Phase::Draining { exit, budget: budget - count },
                _ => {
                    self.session.ring.push(&self.session.screen.take_unfinished());
                    let exit = self.session.rest.unwrap_or(exit);
                    self.session.info.exit = Some(exit);
                    if self.session.rest.is_none() {
                        self.session.save();
                    }
                    Phase::Recording(exit)
                }
            };
            self.audience.tick(Instant::now(), &mut self.session);
        }
        if let Phase::Recording(exit) = self.phase
            && !self.session.is_saving()
        {
            let exit = self.session.rest.unwrap_or(exit);
            // Whoever hears of the exit finds the record in place, and the name free.
            if self.session.info.ephemeral {
                let _ = fs::remove_dir_all(&self.folder);
            }
            self.accept();
            self.door = None;
            self.session.events.push(Event::Exit(exit));
            (self.phase, self.ended_at) = (Phase::Ended(exit), Some(Instant::now()));
        }
        if let Phase::Ended(exit) = self.phase {
            self.audience.dismiss(exit, &mut self.session);
        }
    }

    fn announce(&mut self) {
        let view @ (size, viewers) = (self.session.info.size, self.audience.viewers.len());
        if std::mem::replace(&mut self.announced_view, view) != view {
            self.session.events.push(Event::View { size, viewers });
        }
        let events = std::mem::take(&mut self.session.events);
        for controller in &mut self.controllers {
            controller.announce(&events, &self.session, viewers);
        }
        self.controllers.retain(|client| !client.connection.is_closed);
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        let viewers = self.audience.viewers.iter().map(|viewer| viewer.deadline(now));
        let connections =
            self.parting.iter().chain(self.controllers.iter().map(|client| &client.connection));
        let stalls =
            connections.map(|connection| connection.outbox.stalls_at().filter(|&at| at > now));
        let save = self.session.save_due().filter(|_| matches!(self.phase, Phase::Running));
        viewers
            .chain(stalls)
            .chain([
                save,
                self.session.program.deadline(),
                self.doubts_until().filter(|&at| at > now),
            ])
            .flatten()
            .min()
    }

    /// Sleeps until a descriptor is ready or a deadline comes; returns what can be read. A deadline
    /// that came after this round `began` may not have been acted on.
    fn wait(&self, began: Instant) -> io::Result<Vec<Source>> {
        let (mut sources, mut polled) = (Vec::with_capacity(8), Vec::with_capacity(8));
        let mut watch = |source: Option<Source>, descriptor, read: bool, write: bool| {
            let mut flags = PollFlags::empty();
            flags.set(PollFlags::IN, read);
            flags.set(PollFlags::OUT, write);
            if read || write {
                sources.push(source.filter(|_| read));
                polled.push(PollFd::from_borrowed_fd(descriptor as BorrowedFd<'_>, flags));
            }
        };
        let program = &self.session.program;
        for (index, viewer) in self.audience.viewers.iter().enumerate() {
            let Viewer { connection, terminal, .. } = viewer;
            let takes_input = program.has_room() && viewer.is_present();
            if !connection.is_closed {
                let read = takes_input || terminal.is_some();
                watch(
                    Some(Source::ViewerSocket(index)),
                    connection.socket.as_fd(),
                    read,
                    !connection.outbox.is_empty(),
                );
            }
            if let Some(terminal) = terminal {
                watch(
                    Some(Source::ViewerTerminal(index)),
                    terminal.file.as_fd(),
                    takes_input,
                    !viewer.outbox().is_empty(),
                );
            }
        }
        let takes_output =
            matches!(self.phase, Phase::Running) && !self.audience.holds_program_back();
        watch(
            Some(Source::Program),
            program.pty.master.as_fd(),
            takes_output,
            !program.input.is_empty(),
        );
        for (index, client) in
            self.controllers.iter().enumerate().filter(|(_, client)| !client.is_waiting_for_disk())
        {
            watch(
                Some(Source::Controller(index)),
                client.connection.socket.as_fd(),
                !client.is_busy(),
                client.is_busy(),
            );
        }
        self.parting
            .iter()
            .for_each(|connection| watch(None, connection.socket.as_fd(), false, true));
        watch(Some(Source::Signals), self.signals.as_fd(), true, false);
        watch(Some(Source::Disk), self.session.disk.bell.as_fd(), true, false);
        if let Some(door) = &self.door {
            watch(Some(Source::Door), door.listener.as_fd(), true, false);
        }

        let now = Instant::now();
        let timeout = self
            .deadline(began)
            .and_then(|at| Timespec::try_from(at.saturating_duration_since(now)).ok());
        match poll(&mut polled, timeout.as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let readable = polled
            .iter()
            .map(|descriptor| !descriptor.revents().difference(PollFlags::OUT).is_empty());
        Ok(sources
            .into_iter()
            .zip(readable)
            .filter_map(|(source, readable)| source.filter(|_| readable))
            .collect())
    }

    fn handle(&mut self, source: Source, buffer: &mut [u8]) -> io::Result<()> {
        match source {
            Source::Program => _ = self.read_output(buffer),
            Source::ViewerTerminal(index) => {
                let input = self.audience.viewers[index].read_terminal(buffer, &self.session);
                self.audience.input(index, input, &mut self.session);
            }
            Source::ViewerSocket(index) => {
                self.audience.viewers[index].connection.receive(buffer);
                self.serve_viewer(index);
            }
            Source::Controller(index) => self.controllers[index].connection.receive(buffer),
            Source::Door => self.accept(),
            Source::Disk => match self.session.disk.take_done()? {
                Done::Saved(outcome) => self.session.saved(&outcome),
                Done::Fetched { client, text } => self.deliver_history(client, text),
            },
            Source::Signals => {
                for signal in self.signals.take() {
                    match (signal, &mut self.door) {
                        (SIGCHLD, _) => self.session.program.reap(),
                        (SIGTERM | SIGINT, _) => self.shut_down(),
                        (SIGUSR1, Some(door)) => door.listen_again(),
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    fn read_output(&mut self, buffer: &mut [u8]) -> usize {
        // A short read means that the PTY is empty, and asking again would only delay an echo.
        const FULL_READ: usize = 1024;
        let mut total = 0;
        while total < READ_BATCH
            && let count @ 1.. = self.session.program.read(buffer)
        {
            // Each read is absorbed at once: the kernel refills the PTY meanwhile.
            self.session.absorb(&buffer[..count], |query| self.audience.ask(query));
            total += count;
            if count < FULL_READ {
                break;
            }
        }
        total
    }

    fn accept(&mut self) {
        while let Some(Ok((socket, _))) = self.door.as_ref().map(|door| door.listener.accept()) {
            let count = self.controllers.len() + self.audience.viewers.len() + self.parting.len();
            if count < MAX_CLIENTS && socket.set_nonblocking(true).is_ok() {
                self.clients += 1;
                self.controllers
                    .push(Controller::new(Connection::new(ClientId(self.clients), socket)));
            }
        }
    }

    fn deliver_history(&mut self, client: ClientId, text: Vec<u8>) {
        if let Some(viewer) =
            self.audience.viewers.iter_mut().find(|viewer| viewer.connection.id == client)
        {
            viewer.history_arrived(text);
        } else if let Some(controller) =
            self.controllers.iter_mut().find(|other| other.connection.id == client)
        {
            controller.history_arrived(text);
        }
    }
}
