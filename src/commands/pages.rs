//! A conversation's pages, from the daemon or straight from a file.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use anyhow::Result;
use cotter_agents::transcript::identify;
use cotter_api::{Client, EventsQuery, Page, Wait};
use cotter_conversation::{Event, Settling};
use cotter_daemon::{Feeds, Reader};
use cotter_session::Home;

use super::target::Target;
use crate::failure::{say, unless_missing};
use crate::show;

pub enum Pages<'a> {
    Session(&'a Client, String),
    /// On a host, which will say which of the two it is.
    Either(&'a Client, String),
    Conversation(&'a Client, String),
    Local(Box<Reader>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    AtMost(usize),
    All,
    /// And all that is yet to come.
    Follow,
}

/// A name may have a dot too, so only what is there, or is plainly a path, is one.
pub fn as_file<'a>(home: &Home, source: &'a OsStr) -> Option<&'a Path> {
    let (path, wanted) = (Path::new(source), source.to_string_lossy());
    let is_file =
        wanted.contains('/') || wanted.ends_with(".jsonl") || (path.exists() && !path.is_dir());
    Some(path).filter(|_| is_file && home.find(&wanted).is_err())
}

impl<'a> Pages<'a> {
    /// `None` for a file that holds nothing yet, unless it is to be followed.
    pub async fn of(
        home: &Home,
        daemon: &'a Client,
        source: &OsStr,
        extent: Extent,
    ) -> Result<Option<Self>> {
        if let Some(path) = as_file(home, source) {
            let feeds = Feeds::in_memory();
            let found = if extent == Extent::Follow {
                Some(feeds.await_first_record(path).await?)
            } else {
                identify(path)?
            };
            return Ok(found.map(|(agent, binding)| {
                Self::Local(Reader::of_conversation(feeds, agent, binding).into())
            }));
        }
        Self::named(home, daemon, &source.to_string_lossy()).map(Some)
    }

    /// A session's, or else a conversation's.
    pub fn named(home: &Home, daemon: &'a Client, wanted: &str) -> Result<Self> {
        Ok(match Target::find(home, wanted) {
            Err(cotter_session::Error::NotFound(_)) => {
                Self::Conversation(daemon, wanted.to_owned())
            }
            Ok(Target::Afar(address)) => Self::Either(daemon, address),
            session => Self::Session(daemon, session?.address().to_owned()),
        })
    }

    pub async fn next(&mut self, query: &EventsQuery) -> Result<Page> {
        if let Self::Either(daemon, wanted) = self {
            if let Some(page) = unless_missing(daemon.session_events(wanted, query).await)? {
                *self = Self::Session(daemon, wanted.clone());
                return Ok(page);
            }
            *self = Self::Conversation(daemon, wanted.clone());
        }
        Ok(match self {
            Self::Session(daemon, id) | Self::Either(daemon, id) => {
                daemon.session_events(id, query).await?
            }
            Self::Conversation(daemon, wanted) => {
                let page = daemon.conversation_events(wanted, query).await?;
                // A name can be given to another meanwhile, and a prefix can stop being unique.
                page.conversation.iter().filter(|_| query.worker.is_none()).for_each(|found| {
                    wanted.replace_range(wanted.find(':').map_or(0, |colon| colon + 1).., &found.id)
                });
                page
            }
            Self::Local(reader) => reader.page(query).await?,
        })
    }

    /// Gives `take` the events of `page` and of those after it, each as it was last amended.
    pub async fn pass_on(
        &mut self,
        mut page: Page,
        mut query: EventsQuery,
        extent: Extent,
        mut take: impl FnMut(Vec<Event>) -> io::Result<()>,
    ) -> Result<()> {
        let most = if let Extent::AtMost(most) = extent { most } else { usize::MAX };
        let (mut waiting, mut room, mut unread, mut last) = (Settling::default(), most, 0, None);
        loop {
            query.advance(&page);
            let mut ready = waiting.add(std::mem::take(&mut page.events), page.more);
            let is_cut = ready.len() > room;
            ready.truncate(room);
            (room, last) = (room - ready.len(), ready.last().map(|event| event.cursor).or(last));
            take(ready)?;
            if is_cut {
                let after = last.unwrap_or(page.cursor);
                say(format_args!(
                    "stopped at {most} events, and there are more; go on with --after {after}"
                ));
                return Ok(());
            }
            if !page.more {
                if page.unread > std::mem::replace(&mut unread, page.unread) {
                    say(format_args!(
                        "skipped {} (broken, over 256 MiB, or of an unknown kind)",
                        show::count(page.unread, "record")
                    ));
                }
                if extent != Extent::Follow || page.is_last() {
                    return Ok(());
                }
                query.wait = Wait::Hold;
            }
            page = self.next(&query).await?;
        }
    }
}
