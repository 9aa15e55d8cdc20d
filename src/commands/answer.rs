//! `approve`, `deny`, `answer`, `interrupt` and `status`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};
use cotter_api::{Answer, Choice, Client, Session};
use cotter_session::Home;

use super::target::address;
use crate::cli::Request;
use crate::failure::Usage;
use crate::show::{self, Format};

pub async fn run(
    home: &Home,
    daemon: &Client,
    which: Request,
    choice: Choice,
    format: Format,
) -> Result<()> {
    let session = address(home, &which.session)?;
    let request_id = match which.request {
        Some(id) => id,
        None => confirm(&daemon.explain(&session).await?.session, &choice)?,
    };
    done(&daemon.answer(&session, &Answer { request_id, choice }).await?, format)
}

/// Returns the id of the request that the person was shown, and agreed to answer so.
fn confirm(session: &Session, choice: &Choice) -> Result<String> {
    let Some(request) = session.status.question() else {
        bail!(
            "there is nothing to answer: {}",
            show::status::summary(&session.label(), &session.status)
        );
    };
    anstream::stderr().write_all(show::status::request(request).as_bytes())?;
    if !io::stdin().is_terminal() {
        let id = &request.request_id;
        return Err(Usage(format!(
            "without a terminal to ask on, say which request is meant: --request {id}"
        ))
        .into());
    }
    let verb = match choice {
        Choice::Approve => "Approve this",
        Choice::Deny { .. } => "Deny this",
        Choice::Options { .. } | Choice::Text { .. } => "Give your answer to this",
    };
    if !agrees(verb)? {
        bail!("nothing was answered");
    }
    Ok(request.request_id.clone())
}

pub fn agrees(question: &str) -> io::Result<bool> {
    write!(io::stderr(), "{question}? [y/N] ")?;
    let reply = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(["y", "yes"].contains(&reply.trim().to_lowercase().as_str()))
}

fn done(session: &Session, format: Format) -> Result<()> {
    Ok(if format == Format::Json { show::json(session) } else { Ok(()) }?)
}

pub async fn interrupt(home: &Home, daemon: &Client, session: &str, format: Format) -> Result<()> {
    done(&daemon.interrupt(&address(home, session)?).await?, format)
}

pub async fn status(home: &Home, daemon: &Client, session: &str, format: Format) -> Result<()> {
    let explained = daemon.explain(&address(home, session)?).await?;
    Ok(if format == Format::Json {
        show::json(&explained)
    } else {
        show::status::explained(&explained)
    }?)
}
