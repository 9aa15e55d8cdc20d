//! `move`. The daemon's `moving` module says why the steps are these.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use cotter_api::{Client, Code, Offer, Problem, Session, Verdict, WaitQuery};
use cotter_conversation::status::Activity;
use cotter_hosts::LOCAL;
use cotter_session::{Departure, Home};
use jiff::SignedDuration;

use super::target::address;
use super::wait::wait_on;
use crate::cli::Move;
use crate::failure::{Usage, say};
use crate::show::{self, Format};

const STARTING: SignedDuration = SignedDuration::from_secs(60);

/// Has it laid out there, and gives it up here.
async fn carry(
    daemon: &Client,
    original: &Session,
    host: &str,
    offer: &Offer,
) -> Result<Departure> {
    let berth = daemon.berth(host, offer).await?;
    let arrival = daemon.carry(&original.address(), &berth, host).await?;
    arrival.notes.iter().for_each(say);
    let departure = Departure { host: host.to_owned(), arrival: arrival.id, stamp: arrival.stamp };
    daemon.depart(&original.address(), Some(&departure)).await?;
    Ok(departure)
}

enum Opening {
    Started(Box<Session>),
    /// It is certain that nothing runs there, or has run.
    Refused(anyhow::Error),
    /// It was finished long ago.
    Spent(Problem),
}

async fn open(daemon: &Client, departure: &Departure) -> Result<Opening> {
    let session = match daemon.open_arrival(&departure.host, &departure.arrival).await {
        Err(cotter_api::Error::Problem(problem)) if problem.error == Code::StaleRequest => {
            return Ok(Opening::Spent(problem));
        }
        Err(cotter_api::Error::Problem(problem))
            if problem.error != Code::Failed && !problem.is_of_the_link() =>
        {
            return Ok(Opening::Refused(problem.into()));
        }
        opened => opened?,
    };
    let waited = wait_on(daemon, &session.address(), &WaitQuery::default(), Some(STARTING)).await?;
    if waited.session.status.activity == Activity::Exited {
        return Ok(Opening::Refused(anyhow::anyhow!(
            "its agent exited there at once; `cotter screen {}` shows why",
            session.address()
        )));
    } else if waited.verdict != Verdict::Done {
        say(show::status::summary(&session.label(), &waited.session.status));
    }
    Ok(Opening::Started(waited.session.into()))
}

pub async fn run(home: &Home, daemon: &Client, asked: Move, format: Format) -> Result<()> {
    let original = daemon.session(&address(home, &asked.session)?).await?;
    let (name, host) = (original.label(), asked.host.trim_end_matches(':'));
    if original.host.as_deref().unwrap_or(LOCAL) == host {
        return Err(Usage(format!("session {name} is there already")).into());
    }
    let mut offer = daemon.offer(&original.address()).await?;
    (offer.is_chosen, offer.project) = (asked.to.is_some(), asked.to.unwrap_or(offer.project));
    let again = format!("`cotter move {} {}`", original.address(), show::quoted(host));
    let whole =
        || format!("session {name} was not moved, and is whole (if it sleeps, any use wakes it)");
    let departure = match offer.departure.take() {
        Some(departure) if departure.host != host => {
            bail!("session {name} has gone to {} already", departure.host)
        }
        Some(departure) => {
            daemon.depart(&original.address(), Some(&departure)).await.map(|_| departure)?
        }
        None => carry(daemon, &original, host, &offer).await.with_context(whole)?,
    };
    let unfinished = || {
        format!(
            "session {name} has been handed over, and may not have started; {again} finishes that"
        )
    };
    let moved = match open(daemon, &departure).await.with_context(unfinished)? {
        Opening::Started(moved) => moved,
        Opening::Spent(problem) => return Err(problem.into()),
        Opening::Refused(error) => {
            daemon.depart(&original.address(), None).await.with_context(unfinished)?;
            return Err(error.context(whole()));
        }
    };
    say(format_args!("it goes on in {}", moved.cwd));
    Ok(match format {
        Format::Json => show::json(&moved),
        Format::Text => writeln!(io::stdout(), "{}", show::harmless(&moved.label())),
    }?)
}
