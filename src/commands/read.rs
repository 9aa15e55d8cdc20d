//! `read`: pages from the daemon or straight from a file, printed as they come.

use std::fs::File;
use std::io::{self, Read as _, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cotter_agents::Setting;
use cotter_agents::transcript::identify;
use cotter_api::{Client, Code, EventsQuery, Page, Problem, Wait};
use cotter_conversation::status::Activity;
use cotter_conversation::{Event, Kind, Kinds, merge};
use cotter_daemon::{Feeds, Reader, find_conversation};
use cotter_session::{Home, SessionId};
use cotter_wire::Bytes;
use serde_json::json;

use crate::cli::Read;
use crate::failure::{is_not_found, say};
use crate::show::events::Printer;
use crate::show::{self, Format};

const RECENT: usize = 20;
const MOST_EVENTS: usize = 100_000;
/// The end of a page waits for the next, which may amend it.
const HELD_BACK: usize = 64;

enum Source<'a> {
    Session(&'a Client, SessionId),
    Conversation(&'a Client, String),
    Local(Box<Reader>),
}

impl Source<'_> {
    async fn page(&mut self, query: &EventsQuery) -> Result<Page> {
        Ok(match self {
            Self::Session(daemon, id) => daemon.session_events(id.as_str(), query).await?,
            Self::Conversation(daemon, id) => daemon.conversation_events(id, query).await?,
            Self::Local(reader) => reader.page(query).await?,
        })
    }
}

impl Read {
    fn query(&self, format: Format) -> EventsQuery {
        let union = |lists: &[Kinds]| lists.iter().copied().reduce(Kinds::union);
        // Token counts after every reply are for programs, or for those who ask.
        let hidden =
            if format == Format::Json { Kinds::TOOLS } else { Kinds::TOOLS.with(Kind::Usage) };
        let types = union(&self.include).unwrap_or(Kinds::ALL.without(hidden)).union(match self {
            Self { tool_output: true, .. } => Kinds::TOOLS,
            Self { tools: true, .. } => Kinds::NONE.with(Kind::ToolCall),
            _ => Kinds::NONE,
        });
        EventsQuery {
            after: self.after,
            wait: Wait::None,
            worker: self.worker.clone(),
            types: types.without(union(&self.exclude).unwrap_or(Kinds::NONE)),
            recent: if self.raw {
                Some(0)
            } else {
                self.recent.or((!self.all && self.after.is_none()).then_some(RECENT))
            },
            limit: (!self.full).then_some(self.limit),
        }
    }
}

pub async fn run(home: &Home, daemon: &Client, read: Read, format: Format) -> Result<()> {
    let path = Path::new(&read.source);
    let wanted = read.source.to_string_lossy();
    let session = Some(home.find(&wanted))
        .filter(|found| !matches!(found, Err(cotter_session::Error::NotFound(_))));
    let mut source = match session.transpose()? {
        Some(folder) => Source::Session(daemon, folder.id),
        None if wanted.contains(['/', '.']) || path.exists() => {
            let is_private = |(agent, binding): (&dyn cotter_agents::Agent, _)| {
                agent.source(&binding).is_private()
            };
            if read.raw
                && read.worker.is_none()
                && !identify(path).ok().flatten().is_some_and(is_private)
            {
                return raw(path, &read, format);
            }
            match open_file(path, read.follow).await? {
                Some(reader) => Source::Local(reader.into()),
                None => return Ok(()),
            }
        }
        None => Source::Conversation(daemon, wanted.to_string()),
    };

    let mut query = read.query(format);
    let mut page = match source.page(&query).await {
        // This command's variables may lead to folders that the daemon's do not.
        Err(error) if matches!(source, Source::Conversation(..)) && is_not_found(&error) => {
            let (agent, binding) = find_conversation(&wanted, &Setting::own().all_folders())?;
            source =
                Source::Local(Reader::of_conversation(Feeds::in_memory(), agent, binding).into());
            source.page(&query).await?
        }
        page => page?,
    };
    if let Some(call) = read.worker.as_ref().filter(|_| !read.follow) {
        page = await_worker(&mut source, page, &mut query, call).await?;
    }
    if read.raw {
        let no_bytes = "this conversation is rows in a database that also holds credentials; --all --tool-output --full --json gives all of it";
        let path = page
            .conversation
            .map(|conversation| conversation.path.context(no_bytes))
            .transpose()?;
        let path = path.filter(|path| Path::new(path).exists());
        return path.map_or(Ok(()), |path| raw(path.as_ref(), &read, format));
    }
    print(source, page, query, read.follow, Printer::new(format)).await
}

/// `None` for a file that holds nothing yet, unless it is to be followed.
async fn open_file(path: &Path, follow: bool) -> Result<Option<Reader>> {
    let feeds = Feeds::in_memory();
    let found = if follow { Some(feeds.await_first_record(path).await?) } else { identify(path)? };
    Ok(found.map(|(agent, binding)| Reader::of_conversation(feeds, agent, binding)))
}

/// A call may be in the transcript a moment before its subagent is.
async fn await_worker(
    source: &mut Source<'_>,
    mut page: Page,
    query: &mut EventsQuery,
    call: &str,
) -> Result<Page> {
    /// Just under one held read.
    const PATIENCE: Duration = Duration::from_secs(19);
    let may_come =
        matches!(source, Source::Session(..)) || page.status.activity == Activity::Working;
    let began = Instant::now();
    while page.conversation.is_none() && may_come && began.elapsed() < PATIENCE && !page.is_last() {
        query.advance(&page);
        page = source.page(&EventsQuery { wait: Wait::Hold, ..query.clone() }).await?;
    }
    let missing = || {
        format!(
            "no subagent is recorded for the call {call:?}; `--include delegation` lists the calls that have one"
        )
    };
    if page.conversation.is_some() {
        Ok(page)
    } else {
        Err(Problem::new(Code::NotFound, missing()).into())
    }
}

async fn print(
    mut source: Source<'_>,
    mut page: Page,
    mut query: EventsQuery,
    follow: bool,
    mut printer: Printer,
) -> Result<()> {
    let (mut waiting, mut room, mut unread) = (Vec::<Event>::new(), MOST_EVENTS, 0);
    loop {
        query.advance(&page);
        std::mem::take(&mut page.events).into_iter().for_each(|event| merge(&mut waiting, event));
        if !follow && waiting.len() > room + if page.more { HELD_BACK } else { 0 } {
            printer.print(&waiting[..room])?;
            let after = waiting[..room].last().map_or(page.cursor, |last| last.cursor);
            say(format_args!(
                "stopped at {MOST_EVENTS} events, and there are more; go on with --after {after}"
            ));
            return Ok(());
        }
        let ready = waiting.len().saturating_sub(if page.more { HELD_BACK } else { 0 });
        // One is always kept for the end, as the cursor to go on from.
        let ready = if follow || !page.more { ready } else { ready.min(room - 1) };
        printer.print(&waiting[..ready])?;
        waiting.drain(..ready);
        room = room.saturating_sub(ready);

        if !page.more {
            if page.unread > std::mem::replace(&mut unread, page.unread) {
                say(format_args!(
                    "skipped {} (broken, or of an unknown kind)",
                    show::count(page.unread, "record")
                ));
            }
            if !follow || page.is_last() {
                return Ok(());
            }
            query.wait = Wait::Hold;
        }
        page = source.page(&query).await?;
    }
}

fn raw(path: &Path, read: &Read, format: Format) -> Result<()> {
    /// JSON holds the whole range in memory.
    const MOST_AS_JSON: u64 = 8 << 20;
    let unreadable = |error| cotter_agents::transcript::OpenError::Io(path.to_owned(), error);
    let metadata = path.metadata().map_err(unreadable)?;
    anyhow::ensure!(
        metadata.is_file(),
        cotter_agents::transcript::OpenError::NotAFile(path.to_owned())
    );
    let (mut file, size) = (File::open(path).map_err(unreadable)?, metadata.len());
    let offset = read.offset.unwrap_or(0).min(size);
    file.seek(SeekFrom::Start(offset)).context("cannot seek in the transcript")?;
    let mut range = file.take(read.bytes.unwrap_or(u64::MAX).min(size - offset));
    if format == Format::Text {
        return Ok(io::copy(&mut range, &mut io::stdout().lock()).map(drop)?);
    }
    let mut bytes = Vec::new();
    let next = offset + range.take(MOST_AS_JSON).read_to_end(&mut bytes)? as u64;
    Ok(show::json(
        &json!({"offset": offset, "next": next, "eof": next == size, "base64": Bytes(bytes)}),
    )?)
}
