//! One session's status, requests and prompts.

use std::io::{self, Write};

use anstyle::Style;
use cotter_api::{Delivery, Explained, Receipt};
use cotter_conversation::figures;
use cotter_conversation::status::{Attention, Status};

use super::table::line;
use super::{FAINT, ago, count, harmless, quoted};

/// One line, with the next step where a person is needed.
pub fn summary(session: &str, status: &Status) -> String {
    let activity: &str = status.activity.into();
    match status.question() {
        Some(request) => format!(
            "{session} needs a person: {}; `cotter status {}` shows request {}",
            line(&request.reason, 200),
            quoted(session),
            request.request_id
        ),
        None if status.activity == cotter_conversation::status::Activity::Asleep => {
            format!("{session} is asleep; `cotter wake {}` wakes it", quoted(session))
        }
        None => format!("{session} is {activity}")
            .replace("is exited", "has exited")
            .replace("is failed", "has failed"),
    }
}

pub fn request(request: &Attention) -> String {
    let Attention { kind, reason, request_id, since, detail, options, .. } = request;
    let (kind, bold) = (<&str>::from(kind), Style::new().bold());
    let mut text = format!(
        "{bold}{kind}: {}{bold:#}  {FAINT}request {request_id}, {}{FAINT:#}\n",
        line(reason, 500),
        ago(*since)
    );
    let options =
        options.iter().enumerate().map(|(index, label)| format!("{}. {label}", index + 1));
    detail
        .lines()
        .map(str::to_owned)
        .chain(options)
        .for_each(|line| text += &format!("  {FAINT}│{FAINT:#} {}\n", harmless(&line)));
    text
}

pub fn explained(Explained { session, evidence }: &Explained) -> io::Result<()> {
    let (status, style) = (&session.status, super::sessions::style(session));
    let mut text =
        format!("{}  {style}{}{style:#}", session.name, super::sessions::status(session));
    if status.turn.0 > 0 {
        text +=
            &format!("  turn {} {}", status.turn.0, status.outcome.map_or("running", Into::into));
    }
    if session.queued > 0 {
        text += &format!("  {} queued", count(session.queued as u64, "prompt"));
    }
    text.push('\n');
    text.extend(session.note.as_deref().map(|note| format!("{}\n", harmless(note))));
    text.extend(session.usage.map(|usage| figures::brief(&usage) + "\n"));
    text.extend(status.attention.as_ref().map(request));
    for item in evidence {
        let when = item.at.map(ago).unwrap_or_default();
        text += &format!(
            "  {FAINT}{:<11}{FAINT:#}{}  {FAINT}{when}{FAINT:#}\n",
            item.source,
            line(&item.says, 100)
        );
    }
    anstream::stdout().write_all(text.as_bytes())
}

pub fn prompts(prompts: &[Receipt]) -> io::Result<()> {
    prompts.iter().try_for_each(|prompt| {
        let state = if prompt.state == Delivery::Typing { "typing" } else { "queued" };
        writeln!(
            io::stdout(),
            "{:<5} {state}  {:<8} {}",
            prompt.id,
            ago(prompt.created_at),
            line(&prompt.text, 80)
        )
    })
}
