//! Reads a session's or a conversation's events a page at a time, and waits for more.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use cotter_agents::transcript::Transcript;
use cotter_agents::{Agent, Binding};
use cotter_api::{Code, Conversation, EventsQuery, Page, Problem, Wait};
use cotter_conversation::status::{
    Activity, Assessment, Life, Observations, Sight, Timing, assess,
};
use cotter_conversation::{Cursor, Event, Key, Place, Progress, Selection, Tally};
use futures_util::future::select_all;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::feed::{Feeds, Lease};
use crate::session::{Session, sleep_till};
use crate::watch::Subscription;
use crate::{Result, blocking};

/// Short enough for any proxy's patience.
pub(crate) const HOLD: Duration = Duration::from_secs(20);

enum Subject {
    /// Whichever conversation the session is in.
    Session(Arc<Session>),
    /// One conversation, and the session that is in it, if one is.
    Conversation(&'static dyn Agent, Binding, Option<Arc<Session>>),
}

pub struct Reader {
    feeds: Arc<Feeds>,
    subject: Subject,
    main: Option<Lease>,
    worker: Option<Worker>,
}

/// The search for a subagent's conversation, and then the hold on it.
struct Worker {
    parent: Binding,
    folder: Option<Subscription>,
    lease: Option<Lease>,
}

/// What a transcript says of one query.
#[derive(Default)]
struct Reading {
    events: Vec<Event>,
    end: Place,
    more: bool,
    tally: Tally,
    title: Option<String>,
}

impl Reader {
    pub fn of_conversation(feeds: Arc<Feeds>, agent: &'static dyn Agent, binding: Binding) -> Self {
        Self::of_bound(feeds, agent, binding, None)
    }

    pub(crate) fn of_session(feeds: Arc<Feeds>, session: Arc<Session>) -> Self {
        Self { feeds, subject: Subject::Session(session), main: None, worker: None }
    }

    /// Stays with one conversation. `session` is the last that was in it.
    pub(crate) fn of_bound(
        feeds: Arc<Feeds>,
        agent: &'static dyn Agent,
        binding: Binding,
        session: Option<Arc<Session>>,
    ) -> Self {
        Self {
            feeds,
            subject: Subject::Conversation(agent, binding, session),
            main: None,
            worker: None,
        }
    }

    pub(crate) async fn images(&self, after: Place, upto: Place) -> Result<Vec<String>> {
        let Subject::Conversation(agent, binding, _) = &self.subject else { return Ok(Vec::new()) };
        self.feeds
            .lease(*agent, binding.clone())
            .read(move |transcript| transcript.images(after, upto))
            .await
    }

    pub async fn page(&mut self, query: &EventsQuery) -> Result<Page> {
        let deadline = Instant::now() + HOLD;
        let mut query = query.clone();
        loop {
            let mut wakers = (query.wait == Wait::Hold).then(Vec::new);
            let (page, changes_at) = self.page_now(&query, &mut wakers).await?;
            let Some(mut wakers) = wakers.filter(|_| page.holds && Instant::now() < deadline)
            else {
                return Ok(page);
            };
            query.advance(&page);
            tokio::select! {
            _ = select_all(wakers.iter_mut().map(|waker| Box::pin(waker.changed()))) => {}
            () = sleep_till(changes_at) => {}
            () = sleep_until(deadline) => {}
            }
        }
    }

    /// Adds to `wakers`, before looking, whatever could make the page different. Also returns when
    /// the clock alone could.
    async fn page_now(
        &mut self,
        query: &EventsQuery,
        wakers: &mut Option<Vec<watch::Receiver<()>>>,
    ) -> Result<(Page, Option<Timestamp>)> {
        let mut wake_on = |changes: &dyn Fn() -> watch::Receiver<()>| {
            wakers.iter_mut().for_each(|wakers| wakers.push(changes()))
        };
        let (session, subject) = match &self.subject {
            Subject::Session(session) => (Some(session.clone()), session.folder.id.to_string()),
            Subject::Conversation(_, binding, session) => (session.clone(), binding.id.clone()),
        };
        session.iter().for_each(|session| wake_on(&|| session.news()));
        // Taken before the transcript is read, so that a page which says "exited" holds the last words.
        session.iter().for_each(|session| session.hear_hooks());
        let timing = session.as_ref().map(|session| session.timing()).unwrap_or_default();
        let (seen, bound) = session
            .as_ref()
            .map(|session| session.state(|state| (state.observations(), state.conversation())))
            .unzip();
        let (conversation, seen) = match (&self.subject, bound.flatten()) {
            (Subject::Session(session), None)
                if session.occupant().is_none_or(|occupant| occupant.agent.is_none()) =>
            {
                return Err(session
                    .lacks_agent("has no conversation", "`cotter screen` shows its terminal"));
            }
            (Subject::Session(_), bound) => (bound, seen),
            (Subject::Conversation(_, own, _), Some(bound)) if bound.1.id == own.id => (
                Some(bound),
                seen.filter(|seen| ![Life::Exited, Life::Asleep].contains(&seen.life)),
            ),
            (Subject::Conversation(agent, own, _), _) => (Some((*agent, own.clone())), None),
        };
        let left_at =
            session.filter(|session| session.has_ended()).map(|session| session.view().active_at);
        if self.main.as_ref().map(|lease| &lease.binding)
            != conversation.as_ref().map(|(_, binding)| binding)
        {
            self.main = conversation.map(|(agent, binding)| self.feeds.lease(agent, binding));
        }
        self.main.iter().for_each(|lease| wake_on(&|| lease.changes()));

        let lease = match (&query.worker, &self.main) {
            (Some(call), Some(parent)) => {
                let worker = self.worker.take().filter(|worker| worker.parent == parent.binding);
                let worker = self.worker.insert(worker.unwrap_or_else(|| Worker::of(parent)));
                if worker.lease.is_none() && query.wait == Wait::Hold {
                    let folder = || {
                        self.feeds
                            .watches
                            .subscribe(vec![parent.agent.worker_folder(&parent.binding.path)])
                    };
                    let folder = worker.folder.get_or_insert_with(folder);
                    wake_on(&|| folder.changes());
                }
                worker.find(call, parent, &self.feeds).await?;
                worker.lease.iter().for_each(|lease| wake_on(&|| lease.changes()));
                worker.lease.as_ref()
            }
            (_, main) => main.as_ref(),
        };

        let subject = Key::of(&[&subject, query.worker.as_deref().unwrap_or_default()]);
        let start = Cursor {
            subject,
            conversation: lease.map(|lease| lease.binding.key()).unwrap_or_default(),
            ..Cursor::default()
        };
        let reading = read(lease, start, query, self.feeds.has_index()).await?;
        let progress = match &self.main {
            // While a subagent is awaited, the status is its parent's.
            Some(parent) if lease.is_none() => {
                parent.read(|transcript| Ok(transcript.tally().progress.clone())).await?
            }
            _ => reading.tally.progress.clone(),
        };
        let now = Timestamp::now();
        let Assessment { status, changes_at, .. } = match seen {
            Some(seen)
                if query.worker.is_none()
                    || lease.is_none()
                    || [Life::Exited, Life::Asleep].contains(&seen.life) =>
            {
                assess(&Observations { transcript: progress, ..seen }, timing, now)
            }
            _ => assess_unattended(progress, left_at, timing, now),
        };
        let stand_in = reading.tally.first_prompt.filter(|_| reading.title.is_none());
        let title_due =
            stand_in.as_ref().and_then(|first| first.at.checked_add(timing.title_wait).ok());
        let title =
            reading.title.or(stand_in.filter(|_| title_due <= Some(now)).map(|first| first.what));

        let conversation = lease.map(|Lease { binding, agent, .. }| Conversation {
            id: binding.id.clone(),
            agent: agent.name().to_owned(),
            path: (!agent.source(binding).is_private())
                .then(|| binding.path.to_string_lossy().into_owned()),
        });
        let id = conversation.as_ref().map_or("", |conversation| &conversation.id);
        let request = status.attention.as_ref().map_or("", |attention| &attention.request_id);
        let seen =
            Key::of(&[status.activity.into(), request, title.as_deref().unwrap_or_default(), id]);
        let is_news = !reading.events.is_empty()
            || query.after.and_then(|after| after.seen).is_some_and(|before| before != seen);
        let page = Page {
            holds: !is_news && query.upto.is_none() && status.activity != Activity::Exited,
            events: reading.events,
            cursor: Cursor { place: reading.end, seen: Some(seen), ..start },
            more: reading.more,
            status,
            title,
            usage: reading.tally.usage,
            conversation,
            unread: reading.tally.unread,
        };
        Ok((page, changes_at.into_iter().chain(title_due.filter(|&due| due > now)).min()))
    }
}

/// Of a conversation that no session is in, the transcript is all that is known.
fn assess_unattended(
    transcript: Progress,
    left_at: Option<Timestamp>,
    timing: Timing,
    now: Timestamp,
) -> Assessment {
    /// A turn with no record for this long has been abandoned.
    const SILENCE: SignedDuration = SignedDuration::from_hours(1);
    let horizon = left_at.map(|at| at + SignedDuration::from_secs(1)).max(Some(now - SILENCE));
    let is_abandoned = transcript.is_in_turn() && transcript.time < horizon;
    let agent_since = is_abandoned.then_some(Timestamp::MAX);
    assess(
        &Observations {
            agent_since,
            screen: Sight::Input(String::new()),
            transcript,
            ..Observations::default()
        },
        timing,
        now,
    )
}

/// `with_totals` reads on to the end after a full page, which only pays where marks are kept.
async fn read(
    lease: Option<&Lease>,
    start: Cursor,
    query: &EventsQuery,
    with_totals: bool,
) -> Result<Reading> {
    // `None` is a place that is gone.
    let from = match query.after {
        None => Some(Place::default()),
        Some(after) if after.conversation == start.conversation => Some(after.place),
        Some(after) if after.subject == start.subject => {
            (after.conversation == Key::default()).then(Place::default)
        }
        Some(_) => {
            return Err(Problem::new(
                Code::StaleCursor,
                "that cursor is from another conversation; leave it out to start again",
            ));
        }
    };
    let selection = query.selection();
    match lease {
        Some(lease) => {
            lease
                .read(move |transcript| {
                    read_transcript(transcript, start, from, &selection, with_totals)
                })
                .await
        }
        None => Ok(Reading {
            events: from.is_none().then(|| Event::reset(start)).into_iter().collect(),
            ..Reading::default()
        }),
    }
}

fn read_transcript(
    transcript: &mut Transcript,
    start: Cursor,
    from: Option<Place>,
    selection: &Selection,
    with_totals: bool,
) -> io::Result<Reading> {
    let earliest = selection
        .recent
        .map(|count| transcript.place_before(count, selection.counted(), selection.upto))
        .transpose()?;
    let earliest = Cursor { place: earliest.unwrap_or_default(), ..start };
    let mut batch = None;
    if let Some(place) = from.map(|place| if place.offset == 0 { earliest.place } else { place }) {
        // Read from the cursor even where `recent` starts later: that is what checks it.
        batch = transcript.read(Cursor { place, ..start }, selection)?;
        if batch.is_some() && earliest.place.is_after(place) {
            batch = transcript.read(earliest, selection)?;
        }
    }
    let mut events = Vec::new();
    if batch.is_none() {
        events.push(Event::reset(earliest));
        batch = transcript.read(earliest, selection)?;
    }
    let (end, more) =
        batch.as_ref().map_or((Place::default(), true), |batch| (batch.end, batch.is_full));
    events.extend(batch.into_iter().flat_map(|batch| batch.events));
    if (more || selection.upto.is_some()) && with_totals {
        transcript.refresh()?;
    }
    Ok(Reading {
        events,
        end,
        more,
        tally: transcript.tally().clone(),
        title: transcript.title().map(Into::into),
    })
}

impl Worker {
    fn of(parent: &Lease) -> Self {
        Self { parent: parent.binding.clone(), folder: None, lease: None }
    }

    async fn find(&mut self, call: &str, parent: &Lease, feeds: &Arc<Feeds>) -> Result<()> {
        if self.lease.is_none() {
            let (agent, binding, id) =
                (parent.agent, self.parent.clone(), parent.worker_of(call).await?);
            let call = call.to_owned();
            let found = blocking(move || agent.find_worker(&binding, &call, id.as_deref())).await?;
            self.lease = found.map(|binding| feeds.lease(agent, binding));
        }
        Ok(())
    }
}
