//! `history`, `search` and `usage`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result};
use cotter_api::{
    AllHosts, Client, Filter, Found, HistoryQuery, Progress, SearchQuery, Summary, UsageQuery,
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
use serde_json::value::RawValue;

use crate::cli::{self, Among, dates};
use crate::failure::{Usage, say};
use crate::show::{self, Format};

const SCREENFUL: usize = 30;
const USUAL_HITS: usize = 20;

/// Shows a bar on a terminal, while the daemon has much to read first.
pub async fn with_progress<T>(daemon: &Client, question: impl Future<Output = T>) -> T {
    let show = async {
        let mut bar = None;
        while io::stderr().is_terminal() {
            tokio::time::sleep(Duration::from_millis(if bar.is_none() { 300 } else { 100 })).await;
            if let Ok(Progress { done, total: total @ 1.. }) = daemon.progress().await {
                let style = ProgressStyle::with_template(
                    "reading transcripts {bar:30} {decimal_bytes} of {decimal_total_bytes}",
                );
                let new = || {
                    ProgressBar::new(total)
                        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
                        .with_finish(ProgressFinish::AndClear)
                };
                let bar = bar.get_or_insert_with(new);
                bar.set_length(total);
                bar.set_position(done);
            }
        }
        std::future::pending().await
    };
    tokio::select! {
        answer = question => answer,
        never = show => never,
    }
}

/// Its notes come last, where they are seen.
fn print<T>(
    Found { found, notes }: Found<T>,
    show: impl FnOnce(&T) -> io::Result<()>,
) -> Result<()> {
    let shown = show(&found);
    notes.iter().for_each(say);
    Ok(shown?)
}

pub fn here() -> Result<String> {
    Ok(std::env::current_dir()
        .context("cannot tell which folder this is")?
        .to_string_lossy()
        .into_owned())
}

impl Among {
    pub fn hosts(&self) -> AllHosts {
        AllHosts { all_hosts: self.all_hosts }
    }

    pub fn filter(self, zone: TimeZone) -> Result<Filter> {
        let now = Zoned::new(Timestamp::now(), zone);
        let [since, until] = [self.since, self.until]
            .map(|text| text.map(|text| dates::parse(&text, &now).map_err(Usage)).transpose());
        let (since, until) = (since?.map(|range| range.start), until?.map(|range| range.end));
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(Usage("--since is later than --until; swap them".to_owned()).into());
        }
        Ok(Filter { folder: self.here.then(here).transpose()?, agent: self.agent, since, until })
    }
}

pub async fn list(daemon: &Client, history: cli::History, format: Format) -> Result<()> {
    let (hosts, filter) = (history.among.hosts(), history.among.filter(TimeZone::system())?);
    let is_cut = format == Format::Text
        && history.limit.is_none()
        && !history.all
        && io::stdout().is_terminal();
    let query = HistoryQuery { limit: history.limit.or(is_cut.then_some(SCREENFUL + 1)) };
    if format == Format::Json {
        return print(
            with_progress(daemon, daemon.history::<Box<RawValue>>(&filter, &hosts, &query)).await?,
            show::json,
        );
    }
    let mut listed =
        with_progress(daemon, daemon.history::<Vec<Summary>>(&filter, &hosts, &query)).await?;
    if is_cut && listed.found.len() > SCREENFUL {
        listed.found.truncate(SCREENFUL);
        listed.notes.push(format!("these are the newest {SCREENFUL}; --all lists the rest"));
    }
    listed.notes.extend(listed.found.is_empty().then(|| "no conversations".to_owned()));
    print(listed, |found| show::history::table(found, history.workers))
}

pub async fn search(daemon: &Client, search: cli::Search, format: Format) -> Result<()> {
    let is_phrase =
        |words: &str| words.trim().contains(char::is_whitespace) && !words.contains('"');
    let term = |words: &String| match words.matches('"').count() % 2 {
        _ if is_phrase(words) => format!("\"{}\"", words.trim()),
        0 => words.clone(),
        // It must not pair up with one in another word.
        _ => format!("\"{}\"", words.replace('"', " ")),
    };
    let q = search.words.iter().map(term).collect::<Vec<_>>().join(" ");
    let query =
        SearchQuery { q, limit: search.limit.or((format == Format::Text).then_some(USUAL_HITS)) };
    let (hosts, filter) = (search.among.hosts(), search.among.filter(TimeZone::system())?);
    let mut hits = with_progress(daemon, daemon.search(&filter, &hosts, &query)).await?;
    if format == Format::Json {
        return print(hits, show::json);
    }
    let hint = match search.words.iter().any(|words| is_phrase(words)) {
        true => "no hits for that phrase; given one by one, the words need not be side by side",
        false => "no hits; a word that ends in * also finds longer ones",
    };
    hits.notes.extend(hits.found.is_empty().then(|| hint.to_owned()));
    print(hits, |found| show::history::hits(found))
}

pub async fn usage(daemon: &Client, usage: cli::Usage, format: Format) -> Result<()> {
    let query =
        UsageQuery { by: usage.by, tz: usage.timezone.or_else(|| std::env::var("TZ").ok()) };
    let zone = query.zone().map_err(Usage)?;
    let (hosts, filter) = (usage.among.hosts(), usage.among.filter(zone.clone())?);
    print(
        with_progress(daemon, daemon.usage(&filter, &hosts, &query)).await?,
        |report| match format {
            Format::Json => show::json(report),
            Format::Text if usage.csv => show::usage::csv(report, usage.by),
            Format::Text => show::usage::table(report, usage.by, &zone),
        },
    )
}
