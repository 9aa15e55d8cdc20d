//! `new` and `attach`, for a session on a host.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use cotter_api::{Client, Code, NewSession, ScreenQuery, Session, Wake};
use cotter_conversation::status::Activity;
use cotter_hosts::Service;
use cotter_session::{Error, Home, window_size};
use cotter_wire::Role;

use super::attach::{conclude, require_terminal};
use super::block_on;
use crate::cli::New;
use crate::failure::{problem_in, say};
use crate::show::{self, Format};

const PAUSE: Duration = Duration::from_millis(200);

/// It takes nothing from this process: its variables are those of a login there.
pub fn request(new: New) -> NewSession {
    NewSession {
        worktree: new.worktree,
        size: new.size.filter(|_| new.detached).or_else(window_size).or(new.size),
        group: new.group,
        ephemeral: new.ephemeral,
        will_attach: !new.detached,
        ..NewSession::of(
            new.name,
            new.command.into_iter().map(Into::into).collect(),
            new.cwd.unwrap_or("~".into()).into(),
        )
    }
}

pub fn new(home: &Home, daemon: &Client, host: &str, new: New, format: Format) -> Result<ExitCode> {
    let is_detached = new.detached;
    if !is_detached {
        require_terminal("add -d before the command to start it detached")?;
    }
    let session = block_on(daemon.create(Some(host), &request(new)))?;
    session.note.iter().for_each(|note| say(format_args!("{note}, so this is a plain session")));
    match format {
        _ if !is_detached => return view(home, daemon, &session, Role::Driver),
        Format::Json => show::json(&session)?,
        Format::Text => writeln!(io::stdout(), "{}", session.id)?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn attach(home: &Home, daemon: &Client, address: &str, role: Role) -> Result<ExitCode> {
    if role != Role::ReadOnly {
        require_terminal("`cotter screen` and `cotter keys` work without")?;
    }
    let mut session = block_on(daemon.session(address))?;
    if session.status.activity == Activity::Asleep && role != Role::ReadOnly {
        session = block_on(daemon.wake(address, &Wake { size: window_size(), ..Wake::default() }))?;
        session.note.iter().for_each(say);
    }
    match session.status.activity {
        Activity::Asleep => Err(Error::Asleep(session.label()).into()),
        Activity::Exited => Err(Error::Ended(session.label()).into()),
        _ => view(home, daemon, &session, role),
    }
}

pub fn socket(home: &Home, session: &Session) -> io::Result<std::os::unix::net::UnixStream> {
    cotter_api::tunnel(
        home,
        session.host.as_deref().unwrap_or_default(),
        &Service::Holder(session.id.clone()),
    )
}

/// `None` while that may still come right.
fn reach(home: &Home, session: &Session) -> cotter_session::Result<Option<cotter_session::Client>> {
    if let Ok(holder) =
        socket(home, session).map_err(Error::from).and_then(cotter_session::Client::greet)
    {
        return Ok(Some(holder));
    }
    let is_over = match block_on(Client::new(home.clone()).session(&session.address())) {
        Ok(now) => !now.status.activity.is_awake(),
        Err(error) => problem_in(&error).is_some_and(|problem| problem.error == Code::NotFound),
    };
    if is_over {
        return Err(Error::Ended(session.label()));
    }
    std::thread::sleep(PAUSE);
    Ok(None)
}

fn view(home: &Home, daemon: &Client, session: &Session, role: Role) -> Result<ExitCode> {
    let (own_home, own_session, detach_key) =
        (home.clone(), session.clone(), home.config()?.detach_key);
    let reconnect = move || reach(&own_home, &own_session);
    let first = std::iter::repeat_with(&reconnect).find_map(Result::transpose).transpose();
    let was_shown = first.is_ok();
    match first.and_then(|holder| {
        holder.map_or(Ok(None), |holder| {
            cotter_session::attach_afar(holder, role, detach_key, reconnect)
        })
    }) {
        Err(Error::Ended(_)) => {
            // Its last output came while nobody was connected.
            let last = block_on(
                daemon.screen(&session.address(), &ScreenQuery { history: true, ansi: true }),
            )?;
            write!(
                io::stdout(),
                "{}{}",
                if was_shown { cotter_session::WIPE } else { "" },
                last.text
            )?;
            let code = block_on(daemon.session(&session.address()))?.exit_code;
            Ok(ExitCode::from(code.ok_or(Error::Asleep(session.label()))? as u8))
        }
        attached => Ok(conclude(&session.label(), attached)?),
    }
}
