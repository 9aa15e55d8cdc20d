use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use cotter_api::{Client, ListQuery, Session};
use cotter_conversation::status::Activity;

use crate::cli::List;
use crate::failure::Usage;
use crate::show::{self, Format};

pub async fn run(daemon: &Client, list: List, format: Format) -> Result<()> {
    let query = ListQuery { all: list.all, group: list.group };
    if list.follow {
        return follow(daemon, query, format).await;
    }
    let sessions = daemon.sessions(&query).await?;
    if let Some(template) = list.format {
        let line =
            show::counts::line(&template, &sessions.iter().collect::<Vec<_>>()).map_err(Usage)?;
        return Ok(writeln!(std::io::stdout(), "{line}")?);
    }
    match format {
        Format::Json => Ok(show::json(&sessions)?),
        Format::Text => Ok(show::sessions::table(&sessions)?),
    }
}

async fn follow(daemon: &Client, query: ListQuery, format: Format) -> Result<()> {
    // All are asked for, so that one which ends while the daemon restarts is not missed.
    let everything = ListQuery { all: true, ..query.clone() };
    let already_ended = daemon
        .sessions(&everything)
        .await?
        .into_iter()
        .filter(|session| !query.all && session.status.activity == Activity::Exited);
    let mut shown: HashMap<_, Session> =
        already_ended.map(|session| (session.address(), session)).collect();
    let print = |session: Session| {
        let reads_alike = |before: &Session| {
            format == Format::Text && show::sessions::gist(before) == show::sessions::gist(&session)
        };
        if shown
            .insert(session.address(), session.clone())
            .is_some_and(|before| !session.is_news_since(&before) || reads_alike(&before))
        {
            return Ok(());
        }
        match format {
            Format::Json => Ok(show::json(&session)?),
            Format::Text => Ok(show::sessions::change(&session)?),
        }
    };
    daemon.follow_sessions(&everything, print).await
}
