//! The tools that change nothing, which work on every session.

use std::cmp::Reverse;

use anstream::adapter::strip_str;
use anyhow::Result;
use cotter_api::{EventsQuery, Hit, ListQuery, SearchQuery, Verdict, WaitQuery, Waited};
use cotter_conversation::{Body, Event, Kind, Kinds};
use jiff::tz::TimeZone;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::{tool, tool_router};
use serde_json::{Value, json};

use super::arguments::{List, One, Read, Search, Wait, patience};
use super::views::{self, MOST_BYTES, terse};
use super::{Server, reply};
use crate::cli::Among;
use crate::commands::pages::Pages;
use crate::commands::target::address;
use crate::commands::wait::wait_on;
use crate::show::Format;
use crate::show::events::Printer;

const MOST_LISTED: usize = 100;
const MOST_HITS: usize = 50;
const LONGEST_TEXT: usize = 200_000;
const SPOKEN: Kinds = Kinds::NONE
    .with(Kind::User)
    .with(Kind::Assistant)
    .with(Kind::Error)
    .with(Kind::TurnEnd)
    .with(Kind::Reset);

fn shown(events: &[Event]) -> String {
    strip_str(&Printer::new(Format::Text).cut_hint("a larger limit shows more").styled(events))
        .to_string()
}

/// As many as fit, and one at least.
fn fitting<'a>(events: impl Iterator<Item = &'a Event>) -> usize {
    let mut bytes = 0;
    let fits = |event: &Event| {
        bytes += json!(shown(std::slice::from_ref(event))).to_string().len();
        (bytes <= MOST_BYTES).then_some(())
    };
    events.map_while(fits).count().max(1)
}

impl Server {
    async fn list(&self, List { all }: List) -> Result<String> {
        let mut sessions = self.daemon.sessions(&ListQuery { all, group: None }).await?;
        sessions.sort_by_key(|session| {
            Reverse((session.group.as_ref() == Some(&self.group), session.active_at))
        });
        let shown: Value = sessions
            .iter()
            .take(MOST_LISTED)
            .map(|session| views::session(session, &self.group))
            .collect();
        Ok(terse(json!({"sessions": shown, "left_out": sessions.len().checked_sub(MOST_LISTED)}))
            .to_string())
    }

    /// Of the last turn.
    async fn last_answer(&self, session: &str) -> Option<String> {
        let types = Kinds::NONE.with(Kind::User).with(Kind::Assistant);
        let query = EventsQuery {
            types,
            recent: Some(1),
            wait: cotter_api::Wait::None,
            ..EventsQuery::default()
        };
        match self.daemon.session_events(session, &query).await.ok()?.events.pop()?.body {
            Body::Assistant { text } => Some(views::answer(&text)),
            _ => None,
        }
    }

    async fn wait(&self, Wait { session, prompt, timeout_seconds }: Wait) -> Result<String> {
        let id = address(&self.home, &session)?;
        if let Some(prompt) = prompt {
            return self.await_answer(id.as_str(), &prompt, timeout_seconds).await;
        }
        let Waited { verdict, session, .. } =
            wait_on(&self.daemon, &id, &WaitQuery::default(), Some(patience(timeout_seconds)))
                .await?;
        let mut shown = views::session(&session, &self.group);
        (shown["result"], shown["next"]) = (json!(verdict), views::advice(verdict).into());
        if verdict == Verdict::Failed {
            shown["reason"] =
                crate::show::status::summary(&session.label(), &session.status).into();
        }
        if verdict == Verdict::Done {
            shown["answer"] = self.last_answer(id.as_str()).await.into();
        }
        let shown = terse(shown).to_string();
        if verdict == Verdict::Failed { Err(anyhow::Error::msg(shown)) } else { Ok(shown) }
    }

    async fn read(&self, Read { session, recent, after, tools, limit }: Read) -> Result<String> {
        let query = EventsQuery {
            recent: recent.or(after.is_none().then_some(10)),
            after: after.map(|cursor| cursor.parse()).transpose()?,
            types: if tools { SPOKEN.union(Kinds::TOOLS) } else { SPOKEN },
            limit: Some(limit.unwrap_or(2000).min(LONGEST_TEXT)),
            wait: cotter_api::Wait::None,
            ..EventsQuery::default()
        };
        let mut page = Pages::named(&self.home, &self.daemon, &session)?.next(&query).await?;
        let (count, mut note) = (page.events.len(), "");
        // Reading on must skip nothing; otherwise the newest matter most.
        if query.after.is_some() || page.more {
            let fit = fitting(page.events.iter());
            page.events.truncate(fit);
            page.more |= fit < count;
            page.cursor =
                page.events.last().filter(|_| fit < count).map_or(page.cursor, |last| last.cursor);
        } else if let hidden @ 1.. = count.saturating_sub(fitting(page.events.iter().rev())) {
            page.events.drain(..hidden);
            note = "[Earlier messages did not fit.]\n";
        }

        let (activity, more) = (
            <&str>::from(page.status.activity),
            if page.more { "There is more" } else { "For what comes next" },
        );
        Ok(format!(
            "{note}{}[It is {activity}. {more}: after={}]",
            shown(&page.events),
            page.cursor
        ))
    }

    async fn search(
        &self,
        Search { query, here, all_hosts, agent, since, limit }: Search,
    ) -> Result<String> {
        let agent =
            agent.map(|name| crate::cli::agent(&name)).transpose().map_err(anyhow::Error::msg)?;
        let among = Among { here, agent, since, until: None, all_hosts };
        let (hosts, filter) = (among.hosts(), among.filter(TimeZone::system())?);
        let query = SearchQuery { q: query, limit: Some(limit.unwrap_or(10).clamp(1, MOST_HITS)) };
        let found = self.daemon.search(&filter, &hosts, &query).await?;
        let hit = |Hit {
                       conversation,
                       worker,
                       host,
                       agent,
                       title,
                       time,
                       kind,
                       snippet,
                       cursor,
                       ..
                   }| {
            terse(
                json!({"conversation": cotter_hosts::on_host(host.as_deref(), worker.unwrap_or(conversation)), "agent": agent, "title": title, "time": time, "type": kind, "snippet": snippet, "after": cursor}),
            )
        };
        let (hits, notes): (Value, _) =
            (found.found.into_iter().map(hit).collect(), &found.notes[..found.notes.len().min(5)]);
        Ok(terse(json!({"hits": hits, "notes": (!notes.is_empty()).then_some(notes)})).to_string())
    }
}

#[tool_router(router = reading, vis = "pub")]
impl Server {
    /// Lists the sessions on this machine and its hosts, and what each is doing, your own first.
    #[tool(annotations(read_only_hint = true, destructive_hint = false, open_world_hint = false))]
    async fn session_list(&self, Parameters(list): Parameters<List>) -> CallToolResult {
        reply(self.list(list).await)
    }

    /// Waits until an agent has answered, has failed or needs a person, and returns its answer.
    #[tool(annotations(read_only_hint = true, destructive_hint = false, open_world_hint = false))]
    async fn session_wait(&self, Parameters(wait): Parameters<Wait>) -> CallToolResult {
        reply(self.wait(wait).await)
    }

    /// Reads the last messages of a session or a past conversation, or those after a cursor.
    #[tool(annotations(read_only_hint = true, destructive_hint = false, open_world_hint = false))]
    async fn session_read(&self, Parameters(read): Parameters<Read>) -> CallToolResult {
        reply(self.read(read).await)
    }

    /// Shows a session's terminal as text.
    #[tool(annotations(read_only_hint = true, destructive_hint = false, open_world_hint = false))]
    async fn session_screen(&self, Parameters(One { session }): Parameters<One>) -> CallToolResult {
        let screen = async {
            Ok(self.daemon.screen(&address(&self.home, &session)?, &Default::default()).await?.text)
        };
        reply(screen.await.map(|text| views::bounded(text.trim_end(), "the screen is very large")))
    }

    /// Searches every agent's past conversations on this machine. session_read takes a hit's conversation and after.
    #[tool(annotations(read_only_hint = true, destructive_hint = false, open_world_hint = false))]
    async fn history_search(&self, Parameters(search): Parameters<Search>) -> CallToolResult {
        reply(self.search(search).await)
    }
}
