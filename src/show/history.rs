//! Past conversations, and hits in them.

use std::collections::HashMap;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use cotter_api::{Hit, Summary};
use cotter_conversation::figures::cost;

use super::table::{self, Cell, folder, line};
use cotter_hosts::on_host;

use super::{FAINT, ago, harmless, quoted};

const MATCH: Style = AnsiColor::Yellow.on_default().bold();

/// Enough of an id to be the only one, nearly always: some start with the time.
fn short(id: &str) -> &str {
    let is_random = id.len() == 36 && id.as_bytes()[14] == b'4';
    &id[..id.floor_char_boundary(if is_random {
        8
    } else if id.len() == 36 {
        13
    } else {
        18
    })]
}

fn label(summary: &Summary) -> String {
    let title = summary.title.as_deref().unwrap_or_default();
    summary.name.as_ref().map_or_else(|| title.to_owned(), |name| format!("[{name}] {title}"))
}

fn model(name: Option<&str>) -> Cell {
    let name = name.unwrap_or_default().trim_start_matches("claude-");
    let undated =
        name.rsplit_once('-').filter(|(_, last)| last.len() == 8 && last.starts_with("20"));
    Cell::of(undated.map_or(name, |(name, _)| name), 18)
}

pub fn table(all: &[Summary], with_workers: bool) -> io::Result<()> {
    let mut rows = vec![[
        "ID".into(),
        "AGENT".into(),
        "ACTIVE".into(),
        "FOLDER".into(),
        "BRANCH".into(),
        "MODEL".into(),
        Cell::number("MSGS"),
        Cell::number("COST"),
        "TITLE".into(),
    ]];
    let mut sharing = HashMap::new();
    all.iter().for_each(|summary| *sharing.entry(short(&summary.id)).or_insert(0) += 1);
    for summary in all {
        let place = summary
            .worktree
            .as_ref()
            .zip(summary.project.as_ref())
            .map(|(worktree, project)| format!("{project}:{worktree}"));
        rows.push([
            on_host(
                summary.host.as_deref(),
                if sharing[short(&summary.id)] == 1 { short(&summary.id) } else { &summary.id },
            )
            .as_str()
            .into(),
            summary.agent.as_str().into(),
            match summary.running {
                true => Cell::from("running").styled(AnsiColor::Green.on_default()),
                false => ago(summary.updated_at).as_str().into(),
            },
            folder(place.as_ref().or(summary.cwd.as_ref()).map_or("", |cwd| cwd), 24)
                .as_str()
                .into(),
            Cell::of(summary.branch.as_deref().unwrap_or_default(), 16),
            model(summary.model.as_deref()),
            Cell::number(&summary.messages.to_string()),
            Cell::number(&cost(&summary.spend)),
            Cell::of(&label(summary), 80),
        ]);
        for worker in summary.workers.iter().filter(|_| with_workers) {
            let row = [
                format!("└ {}", short(&worker.id)).as_str().into(),
                "".into(),
                "".into(),
                "".into(),
                "".into(),
                model(worker.model.as_deref()),
                Cell::number(&worker.messages.to_string()),
                Cell::number(&cost(&worker.spend)),
                "".into(),
            ];
            rows.push(row.map(|cell| cell.styled(FAINT)));
        }
    }
    anstream::stdout()
        .write_all(if all.is_empty() { String::new() } else { table::render(&rows) }.as_bytes())
}

/// A line of the picker.
pub fn choice(summary: &Summary) -> String {
    let (when, place) =
        (ago(summary.updated_at), folder(summary.cwd.as_deref().unwrap_or_default(), 24));
    let width =
        cotter_session::window_size().map_or(80, |size| usize::from(size.cols).saturating_sub(3));
    line(&format!("{when:>8}  {:<8}  {place:<24}  {}", summary.agent, label(summary)), width)
}

fn highlighted(hit: &Hit) -> String {
    let style_at = |index| {
        if hit.highlights.iter().any(|&[start, end]| (start..end).contains(&index)) {
            MATCH
        } else {
            Style::new()
        }
    };
    let characters: Vec<_> = hit
        .snippet
        .chars()
        .enumerate()
        .map(|(index, character)| (style_at(index), character))
        .collect();
    let run = |run: &[(Style, char)]| {
        let (style, text) =
            (run[0].0, run.iter().map(|(_, character)| character).collect::<String>());
        format!("{style}{}{style:#}", harmless(&text))
    };
    characters.chunk_by(|a, b| a.0 == b.0).map(run).collect()
}

/// By conversation, in the order of their best hits.
pub fn hits(hits: &[Hit]) -> io::Result<()> {
    let mut ordered: Vec<_> = hits.iter().collect();
    ordered.sort_by_cached_key(|hit| {
        hits.iter().position(|first| first.conversation == hit.conversation)
    });
    let (mut text, bold) = (String::new(), Style::new().bold());
    for group in ordered.chunk_by(|a, b| a.conversation == b.conversation) {
        let Hit { title, agent, cwd, conversation, .. } = group[0];
        let (title, place) = (
            line(title.as_ref().unwrap_or(conversation), 70),
            folder(cwd.as_deref().unwrap_or_default(), 40),
        );
        text += &format!(
            "{}{bold}{title}{bold:#}  {FAINT}{agent}  {place}{FAINT:#}\n",
            if text.is_empty() { "" } else { "\n" }
        );
        for hit in group {
            let (speaker, option) = match hit.kind.as_str() {
                "user" => ("›", ""),
                "assistant" => ("●", ""),
                "tool_call" => ("▸", " --tool-output"),
                _ => ("↳", " --tool-output --full"),
            };
            let command = format!(
                "cotter read {}{option} --after {}",
                quoted(&on_host(hit.host.as_deref(), hit.worker.as_ref().unwrap_or(conversation))),
                hit.cursor
            );
            let when = hit.time.map(ago).unwrap_or_default();
            text += &format!(
                "  {speaker} {}\n    {FAINT}{when} · {}{FAINT:#}\n",
                highlighted(hit),
                harmless(&command)
            );
        }
    }
    anstream::stdout().write_all(text.as_bytes())
}
