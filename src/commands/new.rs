use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cotter_api::{Client, NewSession};
use cotter_daemon::launch::{enter_worktree, launch};
use cotter_os::process;
use cotter_session::{Error, Home, environment, programs};
use cotter_wire::Role;

use super::attach::{Attachment, require_terminal};
use super::block_on;
use crate::cli::New;
use crate::failure::say;
use crate::show::{self, Format};

/// With all that a session takes from this process.
pub fn request(home: &Home, new: New) -> Result<NewSession> {
    let cwd = std::path::absolute(new.cwd.as_deref().unwrap_or(".".as_ref()));
    Ok(NewSession {
        name: new.name,
        command: new.command.into_iter().map(Into::into).collect(),
        cwd: cwd
            .context("cannot tell which folder to start in; give an existing one with --cwd")?
            .into(),
        worktree: new.worktree,
        env: Some(std::env::vars_os().map(|(name, value)| (name.into(), value.into())).collect()),
        size: new.size.filter(|_| new.detached).or_else(cotter_session::window_size).or(new.size),
        parent: environment::enclosing_session().filter(|id| home.folder(id.clone()).exists()),
        group: new.group,
        ephemeral: new.ephemeral,
        will_attach: !new.detached,
        umask: Some(process::umask()),
        open_files: process::open_file_limit(),
        cotter: Some(programs::own_path()?.into()),
    })
}

pub fn run(home: &Home, daemon: &Client, new: New, format: Format) -> Result<ExitCode> {
    if let Some(host) = new.host.clone().filter(|host| host != cotter_hosts::LOCAL) {
        return super::afar::new(home, daemon, &host, new, format);
    }
    let config = home.config()?;
    if !new.detached {
        require_terminal("add -d before the command to start it detached")?;
    }
    let (is_detached, request) = (new.detached, request(home, new)?);
    if let Some(name) = request.worktree.as_ref().filter(|_| request.parent.is_some()) {
        // Here and not in the daemon, so that its set-up is seen.
        enter_worktree(
            &config,
            request.cwd.as_os_str().as_ref(),
            name,
            std::env::vars_os().collect(),
        )?;
    }

    // From the caller's own context, a session has its keychain and limits. From inside another
    // session, it would share that one's fate.
    let (folder, name, note, holder) = if request.parent.is_some() {
        let session = block_on(daemon.create(None, &request))?;
        (home.folder(session.id), session.name, session.note, None)
    } else {
        let launched = launch(home, request, None)?;
        (
            launched.folder,
            launched.description.name,
            launched.description.unbound,
            Some(launched.client),
        )
    };
    if let Some(note) = note {
        say(format_args!("{note}, so this is a plain session"));
    }

    if is_detached {
        match format {
            Format::Json => show::json(&block_on(daemon.session(folder.id.as_str()))?)?,
            Format::Text => writeln!(std::io::stdout(), "{}", folder.id)?,
        }
        drop(holder);
        super::daemon::start_quietly(home);
        return Ok(ExitCode::SUCCESS);
    }
    let attachment =
        Attachment { home, name: &name, role: Role::Driver, detach_key: config.detach_key };
    let attached = match holder {
        Some(holder) => attachment.run(holder),
        None => folder.with_holder(|holder| attachment.run(holder)),
    };
    if let (Err(Error::Ended(_)), Some(exit)) =
        (&attached, folder.last_info().and_then(|info| info.exit))
    {
        // It was over before we could attach.
        std::io::stdout().write_all(folder.screen(true, true)?.as_bytes())?;
        return Ok(ExitCode::from(exit.code as u8));
    }
    Ok(attached?)
}
