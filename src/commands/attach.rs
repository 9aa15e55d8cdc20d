use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use cotter_api::{Client, Code, ListQuery, Problem};
use cotter_screen::keys::DetachKey;
use cotter_session::{Error, Home, Name, SessionId, environment};
use cotter_wire::{Cause, Exit, Role};

use super::block_on;
use super::target::Target;
use crate::cli::Attach;
use crate::failure::Usage;

pub fn require_terminal(instead: &str) -> Result<(), Usage> {
    match io::stdin().is_terminal() {
        true => Ok(()),
        false => {
            Err(Usage(format!("attaching needs a terminal, and the input is not one; {instead}")))
        }
    }
}

pub fn run(home: &Home, daemon: &Client, attach: Attach) -> Result<ExitCode> {
    let config = home.config()?;
    let role = if attach.read_only { Role::ReadOnly } else { Role::Driver };
    let target = match &attach.session {
        Some(session) => Target::find(home, session)?,
        None if environment::enclosing_session().is_some() => {
            return Err(Usage(
                "this terminal is inside a session; name the one to show in it, or detach first"
                    .to_owned(),
            )
            .into());
        }
        None => Target::find(home, &last_active(daemon)?)?,
    };
    let folder = match target {
        Target::Here(folder) => folder,
        Target::Afar(address) => return super::afar::attach(home, daemon, &address, role),
    };
    let name = folder.description()?.name;
    if encloses_this_terminal(home, &folder.id) {
        bail!(
            "this terminal is inside session {name}, which would show itself without end; detach first"
        );
    }
    if !attach.read_only {
        require_terminal("`cotter screen` and `cotter keys` work without")?;
        if let Some(socket) =
            std::env::var_os(environment::SSH_AGENT).filter(|socket| !socket.is_empty())
        {
            folder.point_ssh_agent_at(socket.as_ref());
        }
    }
    let attachment = Attachment { home, name: &name, role, detach_key: config.detach_key };
    let woken = match attach.read_only || folder.holder().is_some() {
        true => None,
        false => {
            block_on(super::sleep::if_asleep(home, daemon, &folder, cotter_session::window_size()))
                .inspect_err(|error| {
                    if super::sleep::needs_asking(error) {
                        let _ = io::stdout()
                            .write_all(folder.screen(true, true).unwrap_or_default().as_bytes());
                    }
                })?
        }
    };
    Ok(woken.map_or_else(
        || folder.with_holder(|holder| attachment.run(holder)),
        |holder| attachment.run(holder),
    )?)
}

fn last_active(daemon: &Client) -> Result<String> {
    let sessions = block_on(daemon.sessions(&ListQuery::default()))?;

    let none = || {
        Problem::new(Code::NotFound, "there is no session to attach to; `cotter new` starts one")
    };
    Ok(sessions
        .iter()
        .max_by_key(|session| (session.host.is_none(), session.active_at))
        .ok_or_else(none)?
        .address())
}

/// Whether this terminal is the session's own, or that of one which is shown in it.
fn encloses_this_terminal(home: &Home, session: &SessionId) -> bool {
    let mut enclosing: Vec<SessionId> = environment::enclosing_session().into_iter().collect();
    let mut next = 0;
    while let Some(id) = enclosing.get(next).filter(|_| !enclosing.contains(session)) {
        let hello = home.folder(id.clone()).with_holder(|holder| Ok(holder.hello)).ok().flatten();
        let outer = hello
            .into_iter()
            .flat_map(|hello| hello.shown_in)
            .filter_map(|id| SessionId::parse(&id));
        let unseen: Vec<_> = outer.filter(|id| !enclosing.contains(id)).collect();
        enclosing.extend(unseen);
        next += 1;
    }
    enclosing.contains(session)
}

pub struct Attachment<'a> {
    pub home: &'a Home,
    pub name: &'a Name,
    pub role: Role,
    pub detach_key: DetachKey,
}

impl Attachment<'_> {
    pub fn run(&self, holder: cotter_session::Client) -> cotter_session::Result<ExitCode> {
        let attached = cotter_session::attach(holder, self.role, self.detach_key, || {
            super::daemon::start_quietly(self.home)
        });
        conclude(self.name.as_str(), attached)
    }
}

/// Ends as the program did, or with success on detaching.
pub fn conclude(
    name: &str,
    attached: cotter_session::Result<Option<Exit>>,
) -> cotter_session::Result<ExitCode> {
    match attached {
        Ok(Some(exit)) => {
            if exit.cause == Cause::Rest {
                crate::failure::say(Error::Asleep(name.to_owned()));
            }
            Ok(ExitCode::from(exit.code as u8))
        }
        Ok(None) => {
            let name = crate::show::quoted(name);
            // What a program drew below its cursor would be mixed into the shell's next lines.
            let _ = writeln!(io::stderr(), "\n\x1b[J[detached; `cotter attach {name}` goes back]");
            Ok(ExitCode::SUCCESS)
        }
        Err(Error::Io(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Err(Error::Io(io::Error::other(format!(
                "lost session {name}: its holder was killed; attaching again wakes it"
            ))))
        }
        Err(error) => Err(error),
    }
}
