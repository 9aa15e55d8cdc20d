//! `read`: pages from the daemon or straight from a file, printed as they come.

use std::fs::File;
use std::io::{self, Read as _, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cotter_agents::transcript::identify;
use cotter_api::{Client, Code, EventsQuery, Page, Problem, Wait};
use cotter_conversation::status::Activity;
use cotter_conversation::{Kind, Kinds};
use cotter_session::Home;
use cotter_tools::{Environment, Opened};
use cotter_wire::Bytes;
use serde_json::json;

use super::history::with_progress;
use super::pages::{Extent, Pages, as_file};
use crate::cli::Read;
use crate::show::events::Printer;
use crate::show::{self, Format};

const RECENT: usize = 20;
const MOST_EVENTS: usize = 100_000;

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
            upto: None,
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
    let is_private =
        |(agent, binding): (&dyn cotter_agents::Agent, _)| agent.source(&binding).is_private();
    if let Some(path) = as_file(home, &read.source).filter(|_| read.raw && read.worker.is_none())
        && !identify(path).ok().flatten().is_some_and(is_private)
    {
        return raw(path, &read, format);
    }
    let extent = if read.follow { Extent::Follow } else { Extent::AtMost(MOST_EVENTS) };
    let Some(mut source) = Pages::of(home, daemon, &read.source, extent).await? else {
        return Ok(());
    };
    daemon.outlast_cuts(read.follow.then_some(crate::failure::tell_of_cut));
    let mut query = read.query(format);
    let mut page = match source {
        Pages::Conversation(..) => with_progress(daemon, source.next(&query)).await?,
        _ => source.next(&query).await?,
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
        let host = match &source {
            Pages::Session(_, address) => daemon.session(address).await?.host,
            Pages::Conversation(_, wanted) if !home.hosts().is_empty() => {
                daemon.conversation(wanted).await?.host
            }
            _ => None,
        };
        if let Some((host, path)) = host.zip(path.as_ref()) {
            let Opened { mut reader, length } =
                cotter_assistant::remote(&host, "/".as_ref())?.open(path.as_ref())?;
            let offset = io::copy(
                &mut reader.by_ref().take(read.offset.unwrap_or(0).min(length)),
                &mut io::sink(),
            )?;
            return print_range(reader, offset..length, &read, format);
        }
        let path = path.filter(|path| Path::new(path).exists());
        return path.map_or(Ok(()), |path| raw(path.as_ref(), &read, format));
    }
    let mut printer = Printer::new(format);
    source.pass_on(page, query, extent, |events| printer.print(&events)).await
}

/// A call may be in the transcript a moment before its subagent is.
async fn await_worker(
    source: &mut Pages<'_>,
    mut page: Page,
    query: &mut EventsQuery,
    call: &str,
) -> Result<Page> {
    /// Just under one held read.
    const PATIENCE: Duration = Duration::from_secs(19);
    let may_come =
        matches!(source, Pages::Session(..)) || page.status.activity == Activity::Working;
    let began = Instant::now();
    while page.conversation.is_none() && may_come && began.elapsed() < PATIENCE && !page.is_last() {
        query.advance(&page);
        page = source.next(&EventsQuery { wait: Wait::Hold, ..query.clone() }).await?;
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

fn raw(path: &Path, read: &Read, format: Format) -> Result<()> {
    let unreadable = |error| cotter_agents::transcript::OpenError::Io(path.to_owned(), error);
    let metadata = path.metadata().map_err(unreadable)?;
    anyhow::ensure!(
        metadata.is_file(),
        cotter_agents::transcript::OpenError::NotAFile(path.to_owned())
    );
    let (mut file, size) = (File::open(path).map_err(unreadable)?, metadata.len());
    let offset = read.offset.unwrap_or(0).min(size);
    file.seek(SeekFrom::Start(offset)).context("cannot seek in the transcript")?;
    print_range(file, offset..size, read, format)
}

/// `file` stands at the start of `rest`.
fn print_range(
    file: impl io::Read,
    rest: std::ops::Range<u64>,
    read: &Read,
    format: Format,
) -> Result<()> {
    /// JSON holds the whole range in memory.
    const MOST_AS_JSON: u64 = 8 << 20;
    let (offset, size) = (rest.start, rest.end);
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
