//! All sessions at a glance, and what changes in them.

use std::collections::HashMap;

use std::time::Duration;

use axum::extract::State;
use axum::response::Response;
use cotter_api::{Card, Inbox, Problem};
use cotter_session::SessionId;
use futures_util::future::{join_all, select_all};
use futures_util::stream;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep_until};

use super::streams::{Manner, Message};
use super::{Caller, Shared, Who};
use crate::session::Session;

/// A burst of changes is sent as one.
const PACE: Duration = Duration::from_millis(40);

/// Every session that is still listed, with its topic and its last line.
///
/// As a stream: then the cards that have changed, and the sessions that are gone.
#[utoipa::path(get, path = "/v1/inbox", responses((status = 200, body = Inbox), (status = "4XX", body = Problem)))]
pub async fn inbox(State(daemon): Shared, caller: Who, manner: Manner) -> Response {
    let follower = Follower {
        caller: caller.0,
        news: daemon.news(),
        far: HashMap::new(),
        shown: HashMap::new(),
        looked_at: None,
    };
    manner
        .respond(stream::unfold(follower, async |mut follower| {
            Some((Message::of(&follower.next().await), follower))
        }))
        .await
}

type Shown = (Receiver<()>, Card);

struct Follower {
    caller: Caller,
    news: crate::News,
    far: HashMap<SessionId, Card>,
    shown: HashMap<SessionId, Shown>,
    looked_at: Option<Instant>,
}

/// Without what changes with every frame that an agent draws.
fn gist(card: &Card) -> Card {
    let mut card = card.clone();
    card.session.active_at = card.session.created_at;
    card.session.title.retain(|_| card.session.agent.is_none());
    card
}

/// With whether that is news.
async fn look_again(session: &Session, known: Option<Shown>) -> (Shown, bool) {
    match known {
        Some(known) if known.0.has_changed().is_ok_and(|has| !has) => (known, false),
        known => {
            let now = (session.changes(), session.card().await);
            let is_news = known.is_none_or(|(_, card)| gist(&card) != gist(&now.1));
            (now, is_news)
        }
    }
}

impl Follower {
    async fn next(&mut self) -> Inbox {
        let Some(mut looked_at) = self.looked_at else { return self.look().await };
        loop {
            let mut wakers: Vec<_> = self
                .shown
                .values()
                .map(|(changes, _)| changes)
                .chain(&self.news.0)
                .cloned()
                .collect();
            let _ = select_all(wakers.iter_mut().map(|waker| Box::pin(waker.changed()))).await;
            sleep_until(looked_at + PACE).await;
            let inbox = self.look().await;
            if !inbox.cards.is_empty() || !inbox.gone.is_empty() {
                return inbox;
            }
            looked_at = Instant::now();
        }
    }

    async fn look(&mut self) -> Inbox {
        self.news.0.iter_mut().for_each(Receiver::mark_unchanged);
        self.looked_at = Some(Instant::now());
        let mut present = self.caller.sessions().await;
        present.retain(|session| !(session.has_ended() && session.description().ephemeral));
        let mut before = std::mem::take(&mut self.shown);
        let mut looks = Vec::new();
        for session in &present {
            looks.push(look_again(session, before.remove(&session.folder.id)));
        }
        let mut inbox = Inbox { cards: Vec::new(), gone: before.into_keys().collect() };
        for ((changes, card), is_news) in join_all(looks).await {
            inbox.cards.extend(is_news.then(|| card.clone()));
            self.shown.insert(card.session.id.clone(), (changes, card));
        }
        // A machine that has been added twice, or to itself, is shown once.
        let far = self
            .caller
            .far_cards()
            .into_iter()
            .rev()
            .filter(|card| !self.shown.contains_key(&card.session.id));
        let before = std::mem::replace(
            &mut self.far,
            far.map(|card| (card.session.id.clone(), card)).collect(),
        );
        inbox.cards.extend(
            self.far.values().filter(|card| before.get(&card.session.id) != Some(card)).cloned(),
        );
        inbox.gone.extend(before.into_keys().filter(|id| !self.far.contains_key(id)));
        inbox.cards.sort_by_key(|card| card.session.created_at);
        inbox
    }
}
