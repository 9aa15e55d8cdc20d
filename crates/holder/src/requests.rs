//! What each verb does on a control connection.

use std::fs::File;

use cotter_screen::keys::DetachKey;
use cotter_wire::{
    Answer, Attach, Bytes, Dump, Event, Failure, Fault, Hello, PROTOCOL, Position, Request, Tail,
    Verb,
};

use crate::connection::{Connection, Incoming};
use crate::disk::{Job, Scrollback};
use crate::record;
use crate::session::Session;
use crate::viewer::{Terminal, Viewer};

/// A connection that is not attached.
pub struct Controller {
    pub connection: Connection,
    /// Its later requests wait behind this one.
    dump: Option<PendingDump>,
    has_missed_events: bool,
    /// It wants one `output` event, once there is any past here.
    watches: Option<Position>,
}

struct PendingDump {
    request: u64,
    head: Dump,
    rows: Vec<u8>,
    ansi: bool,
}

/// An `attach` that was found sound.
pub struct Arrival {
    pub request: u64,
    pub attach: Attach,
    pub terminal: Option<Terminal>,
    pub detach_key: Option<DetachKey>,
}

pub fn hello(session: Option<&Session>, viewers: &[Viewer]) -> Answer {
    Answer::Hello(Box::new(Hello {
        protocol: PROTOCOL,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        info: session.map(|session| session.info.clone()),
        start: session.map(|session| session.ring.start()).unwrap_or_default(),
        end: session.map(|session| session.ring.end()).unwrap_or_default(),
        marks: session.map(Session::marks).unwrap_or_default(),
        typed_at: session.and_then(|session| session.typed_at),
        viewers: viewers.len(),
        shown_in: viewers.iter().filter_map(|viewer| viewer.inside.clone()).collect(),
    }))
}

pub fn bad_request(message: impl ToString) -> Failure {
    Failure::new(Fault::BadRequest, message)
}

impl Controller {
    pub fn new(connection: Connection) -> Self {
        Self { connection, dump: None, has_missed_events: false, watches: None }
    }

    /// A client that does not take its replies is not given more to take.
    pub fn is_busy(&self) -> bool {
        self.dump.is_some() || !self.connection.outbox.is_empty()
    }

    pub fn is_waiting_for_disk(&self) -> bool {
        self.dump.is_some()
    }

    /// Events never queue up. A client that is behind is told how things stand once it has caught up.
    pub fn announce(&mut self, events: &[Event], session: &Session, viewers: usize) {
        let is_behind = !self.connection.outbox.is_empty();
        if is_behind {
            self.has_missed_events |= !events.is_empty();
        } else if std::mem::take(&mut self.has_missed_events) {
            let info = &session.info;
            let standing = [
                Event::Title { title: info.title.clone() },
                Event::Active { at: info.active_at },
                Event::View { size: info.size, viewers },
            ];
            let all = standing.into_iter().chain(session.reports.last().map(Event::Report));
            all.for_each(|event| self.connection.announce(&event));
        }
        let sent = events.iter().filter(|event| !is_behind || matches!(event, Event::Exit(_)));
        sent.for_each(|event| self.connection.announce(event));
        if self.watches.take_if(|after| *after < session.ring.end()).is_some() {
            self.connection.announce(&Event::Output);
        }
        self.connection.flush();
    }

    /// Serves the requests that have arrived, up to an `attach`.
    pub fn serve(&mut self, session: &mut Session, viewers: &[Viewer]) -> Option<Arrival> {
        loop {
            self.connection.flush();
            if self.is_busy() {
                return None;
            }
            let (id, verb) = match self.connection.next_incoming()? {
                Incoming::Request(Request { id, verb }) => (id, verb),
                Incoming::Chunk(_) => {
                    self.connection.reply(
                        0,
                        Answer::Error(bad_request("chunks are for attached connections")),
                    );
                    continue;
                }
            };
            let answer = match verb {
                Verb::Attach(attach) => match self.admit(id, attach, session) {
                    Ok(arrival) => return Some(arrival),
                    Err(failure) => Err(failure),
                },
                Verb::Dump { history, ansi } => {
                    self.dump(id, history, ansi, session);
                    continue;
                }
                Verb::Watch { after } => {
                    self.watches = Some(after);
                    Ok(Answer::Done {})
                }
                verb => answer(verb, session, viewers),
            };
            self.connection.reply(id, answer.unwrap_or_else(Answer::Error));
        }
    }

    fn admit(
        &mut self,
        request: u64,
        attach: Attach,
        session: &Session,
    ) -> Result<Arrival, Failure> {
        let descriptor = self.connection.descriptor.take();
        if attach.tty.as_ref() == Some(&session.program.pty.name)
            || attach.inside.as_ref() == Some(&session.info.id)
        {
            let message =
                "this terminal is inside that session, which would show itself without end";
            return Err(Failure::new(Fault::Refused, message));
        }
        attach.size.map(|size| size.checked()).transpose().map_err(bad_request)?;
        let detach_key =
            attach.detach_key.as_deref().map(str::parse).transpose().map_err(bad_request)?;
        let terminal =
            descriptor.map(|descriptor| Terminal::take_over(File::from(descriptor))).transpose();
        let terminal =
            terminal.map_err(|error| bad_request(format!("cannot use that terminal: {error}")))?;
        // What sits in the socket cannot be skipped, so keep that little.
        let _ =
            rustix::net::sockopt::set_socket_send_buffer_size(&self.connection.socket, 16 << 10);
        Ok(Arrival { request, attach, terminal, detach_key })
    }

    fn dump(&mut self, request: u64, history: bool, ansi: bool, session: &mut Session) {
        let (marks, screen) = (session.marks(), &mut session.screen);
        let head = Dump {
            length: 0,
            size: screen.size(),
            cursor: screen.cursor(),
            alternate: screen.is_alternate(),
            mid_frame: screen.is_mid_frame(),
            modes: screen.input_modes(),
            marks,
        };
        self.dump = Some(PendingDump { request, head, rows: screen.rows(), ansi });
        if history {
            session.disk.submit(Job::Fetch {
                client: self.connection.id,
                scrollback: Scrollback::of(screen.history()),
            });
        } else {
            self.history_arrived(Vec::new());
        }
    }

    pub fn history_arrived(&mut self, mut history: Vec<u8>) {
        let Some(PendingDump { request, head, rows, ansi }) = self.dump.take() else { return };
        history.extend(rows);
        let text = record::render(&history, ansi);
        self.connection.reply(request, Answer::Dump(Dump { length: text.len(), ..head }));
        cotter_wire::put_chunks(&mut self.connection.outbox.bytes, text.as_bytes());
    }
}

fn answer(verb: Verb, session: &mut Session, viewers: &[Viewer]) -> Result<Answer, Failure> {
    match verb {
        Verb::Hello => return Ok(hello(Some(session), viewers)),
        Verb::Write(write) => return session.write(write).map(Answer::Written),
        Verb::Reports { after } => return Ok(Answer::Reports(session.reports.after(after))),
        Verb::Tail { bytes } => {
            let data = Bytes(session.ring.last(bytes));
            return Ok(Answer::Tail(Tail {
                data,
                end: session.ring.end(),
                size: session.info.size,
            }));
        }
        Verb::Resize { size } => session.resize(size.checked().map_err(bad_request)?),
        Verb::Signal { signal } => {
            session.program.signalled_at = Some(std::time::Instant::now());
            session.program.signal(signal);
        }
        Verb::Rest { if_unchanged } if if_unchanged == session.marks() && viewers.is_empty() => {
            session.begin_rest()
        }
        Verb::Rest { .. } => return Err(Failure::new(Fault::Refused, "it is in use")),
        Verb::Close => session.program.close(),
        Verb::Spawn(_) => {
            return Err(Failure::new(Fault::Refused, "this holder already has its program"));
        }
        Verb::Detach | Verb::Claim { .. } => {
            return Err(bad_request("this connection is not attached"));
        }
        Verb::Attach(_) | Verb::Dump { .. } | Verb::Watch { .. } | Verb::Unknown => {
            let message = format!(
                "this session's holder (cotter {}) is too old for that",
                env!("CARGO_PKG_VERSION")
            );
            return Err(Failure::new(Fault::UnknownVerb, message));
        }
    }
    Ok(Answer::Done {})
}
