//! Follows the screen or the conversation of what is chosen.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use cotter_api::{Client, EventsQuery, ScreenQuery, Wait};
use cotter_conversation::{Body, Kind, Kinds};
use cotter_session::Home;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::sleep;

use crate::commands::afar;
use crate::show::events::Printer;
use crate::show::{Format, harmless};

/// So that running down the list reads nothing.
const SETTLING: Duration = Duration::from_millis(15);
const PACE: Duration = Duration::from_millis(80);
const MESSAGES: usize = 30;
const SHOWN: Kinds = Kinds::NONE
    .with(Kind::User)
    .with(Kind::Assistant)
    .with(Kind::ToolCall)
    .with(Kind::Error)
    .with(Kind::TurnEnd)
    .with(Kind::Reset);

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Screen,
    Conversation,
    /// A conversation that no session need be in.
    Past,
}

#[derive(Clone, PartialEq)]
pub struct Subject {
    pub id: String,
    pub side: Side,
    pub is_awake: bool,
}

pub async fn follow(
    home: &Home,
    daemon: &Client,
    subject: Option<Subject>,
    shown: UnboundedSender<String>,
) -> Infallible {
    if let Some(subject) = subject {
        sleep(SETTLING).await;
        let show = |text: String| _ = shown.send(text);
        let followed = match subject.side {
            Side::Screen => screen(home, daemon, &subject.id, show).await,
            Side::Conversation | Side::Past => conversation(daemon, &subject, show).await,
        };
        followed.unwrap_or_else(|error| show(harmless(&format!("{error:#}")).into_owned()));
    }
    std::future::pending().await
}

async fn screen(home: &Home, daemon: &Client, address: &str, show: impl Fn(String)) -> Result<()> {
    let socket = match home.find(address) {
        Ok(folder) => folder.try_socket(),
        Err(_) => {
            let (home, session) = (home.clone(), daemon.session(address).await?);
            tokio::task::spawn_blocking(move || afar::socket(&home, &session)).await?
        }
    };
    if let Ok(socket) = socket {
        // It ends with the session's program, whose last screen is then on the disk.
        let _ = cotter_daemon::watch_screen(socket, PACE, &show).await;
    }
    show(daemon.screen(address, &ScreenQuery { history: false, ansi: true }).await?.text);
    Ok(())
}

async fn conversation(daemon: &Client, subject: &Subject, show: impl Fn(String)) -> Result<()> {
    let mut query = EventsQuery {
        types: SHOWN,
        recent: Some(MESSAGES),
        limit: Some(2000),
        wait: Wait::None,
        ..EventsQuery::default()
    };
    let mut events = Vec::new();
    loop {
        let page = match subject.side {
            Side::Past => daemon.conversation_events(&subject.id, &query).await?,
            _ => daemon.session_events(&subject.id, &query).await?,
        };
        query.advance(&page);
        query.wait = Wait::Hold;
        let has_news = !page.events.is_empty();
        for event in page.events {
            if event.body == Body::Reset {
                events.clear()
            } else {
                cotter_conversation::merge(&mut events, event)
            }
        }
        events.drain(..events.len().saturating_sub(2 * MESSAGES));
        if has_news {
            show(Printer::new(Format::Text).cut_hint("`cotter read` shows more").styled(&events));
        }
        if !page.more && (!subject.is_awake || !page.status.activity.is_awake()) {
            return Ok(());
        }
    }
}
