//! One open transcript and one watch for each conversation, however many read it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use cotter_agents::transcript::{OpenError, Transcript, identify, sweep_index};
use cotter_agents::{Agent, Binding};
use cotter_api::{Code, Problem};
use cotter_conversation::{Body, Cursor, Kind, Kinds, Place, Selection};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::settings::Settings;
use crate::watch::{Subscription, Watches};
use crate::{Result, blocking, locked};

/// A feed stays open this long after its last reader, who is likely to be back.
const LINGER: Duration = Duration::from_secs(30);

pub struct Feeds {
    pub(crate) watches: Watches,
    open: Mutex<HashMap<Binding, Arc<Feed>>>,
    /// Where transcripts' marks are kept between processes, and what they are priced by.
    index: Option<(PathBuf, Settings)>,
}

struct Feed {
    transcript: Arc<tokio::sync::Mutex<Transcript>>,
    files: Vec<PathBuf>,
    /// Opened by the first reader that has to wait.
    subscription: OnceLock<Subscription>,
    /// Each lease holds a receiver.
    readers: watch::Sender<()>,
    last_left: Mutex<Instant>,
    delegations: Mutex<Delegations>,
    /// Its readers are about to be woken by the clock.
    has_alarm: AtomicBool,
}

/// The subagent of each call, as far as the transcript has been searched.
#[derive(Default)]
struct Delegations {
    searched: Place,
    workers: HashMap<String, String>,
}

/// One reader's hold on a feed.
pub(crate) struct Lease {
    pub binding: Binding,
    pub agent: &'static dyn Agent,
    feeds: Arc<Feeds>,
    feed: Arc<Feed>,
    _presence: watch::Receiver<()>,
}

impl Feeds {
    /// For one process's own use: nothing is written.
    pub fn in_memory() -> Arc<Self> {
        Arc::new(Self { watches: Watches::start(), open: Mutex::default(), index: None })
    }

    pub(crate) fn with_index(watches: Watches, folder: PathBuf, settings: Settings) -> Arc<Self> {
        sweep_index(&folder);
        Arc::new(Self { watches, open: Mutex::default(), index: Some((folder, settings)) })
    }

    fn open(&self, agent: &'static dyn Agent, binding: Binding) -> Transcript {
        match &self.index {
            Some((folder, settings)) => {
                Transcript::indexed(agent, binding, folder, settings.borrow().prices.clone())
            }
            None => Transcript::new(agent, binding),
        }
    }

    /// Waits until a file holds enough to tell which agent writes it.
    pub async fn await_first_record(
        &self,
        path: &Path,
    ) -> Result<(&'static dyn Agent, Binding), OpenError> {
        let subscription = self.watches.subscribe(std::path::absolute(path).into_iter().collect());
        let mut changes = subscription.changes();
        loop {
            if let Some(found) = identify(path)? {
                return Ok(found);
            }
            let _ = changes.changed().await;
        }
    }

    pub(crate) fn has_index(&self) -> bool {
        self.index.is_some()
    }

    pub(crate) fn count(&self) -> usize {
        locked(&self.open).len()
    }

    pub(crate) fn lease(self: &Arc<Self>, agent: &'static dyn Agent, binding: Binding) -> Lease {
        let mut open = locked(&self.open);
        let feed = open.entry(binding.clone()).or_insert_with(|| {
            let transcript = self.open(agent, binding.clone());
            let feed = Arc::new(Feed {
                files: transcript.files(),
                transcript: Arc::new(transcript.into()),
                subscription: OnceLock::new(),
                readers: watch::Sender::new(()),
                last_left: Instant::now().into(),
                delegations: Mutex::default(),
                has_alarm: false.into(),
            });
            tokio::spawn(self.clone().close_when_left(binding.clone(), feed.clone()));
            feed
        });
        Lease {
            binding,
            agent,
            feeds: self.clone(),
            feed: feed.clone(),
            _presence: feed.readers.subscribe(),
        }
    }

    async fn close_when_left(self: Arc<Self>, binding: Binding, feed: Arc<Feed>) {
        loop {
            feed.readers.closed().await;
            let left = *locked(&feed.last_left);
            sleep_until(left + LINGER).await;
            let mut open = locked(&self.open);
            if feed.readers.is_closed() && *locked(&feed.last_left) == left {
                open.remove(&binding);
                break;
            }
        }
        drop(feed);
        cotter_os::release_free_memory();
    }
}

impl Lease {
    /// Take this before reading, so that nothing falls between the read and the wait.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.feed
            .subscription
            .get_or_init(|| self.feeds.watches.subscribe(self.feed.files.clone()))
            .changes()
    }

    /// The id of the subagent that a call started, once that is recorded.
    pub async fn worker_of(&self, call: &str) -> Result<Option<String>> {
        let (feed, call) = (self.feed.clone(), call.to_owned());
        let selection =
            Selection { kinds: Kinds::NONE.with(Kind::Delegation), ..Selection::default() };
        self.read(move |transcript| {
            let (mut known, mut has_more) = (locked(&feed.delegations), true);
            while has_more && !known.workers.contains_key(&call) {
                let after = Cursor { place: known.searched, ..Cursor::default() };
                let Some(batch) = transcript.read(after, &selection)? else {
                    *known = Delegations::default();
                    continue;
                };
                (known.searched, has_more) = (batch.end, batch.is_full);
                for event in batch.events {
                    if let Body::Delegation { call_id, worker, .. } = event.body {
                        known.workers.insert(call_id, worker);
                    }
                }
            }
            Ok(known.workers.get(&call).cloned())
        })
        .await
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut Transcript) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut transcript = self.feed.transcript.clone().lock_owned().await;
        if self
            .feeds
            .index
            .as_ref()
            .is_some_and(|(_, settings)| !transcript.is_priced_by(&settings.borrow().prices))
        {
            *transcript = self.feeds.open(self.agent, self.binding.clone());
        }
        let unreadable = |error| {
            Problem::new(
                Code::from(&error),
                format!("cannot read {}: {error}", self.binding.path.display()),
            )
        };
        let (read, unsettled_for) =
            blocking(move || (read(&mut transcript), transcript.unsettled_for())).await?;
        if let Some(delay) =
            unsettled_for.filter(|_| !self.feed.has_alarm.swap(true, Ordering::Relaxed))
        {
            let feed = self.feed.clone();
            tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                feed.has_alarm.store(false, Ordering::Relaxed);
                feed.subscription.get().map(Subscription::wake)
            });
        }
        read.map_err(unreadable)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *locked(&self.feed.last_left) = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn readers_share_a_feed_that_closes_thirty_seconds_after_the_last() {
        let feeds = Feeds::in_memory();
        let lease = || feeds.lease(cotter_agents::AGENTS[0], Binding::new("id", "/nowhere"));
        let (first, second) = (lease(), lease());
        drop(first);
        sleep(LINGER * 2).await;
        assert_eq!(feeds.count(), 1, "one reader is still there");

        drop(second);
        sleep(Duration::from_secs(20)).await;
        drop(lease());
        sleep(Duration::from_secs(29)).await;
        assert_eq!(feeds.count(), 1, "a reader came back meanwhile");
        sleep(Duration::from_secs(2)).await;
        assert_eq!(feeds.count(), 0);
    }
}
