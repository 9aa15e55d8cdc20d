use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use cotter_api::Session;
use cotter_conversation::status::Activity;
use jiff::Zoned;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{ago, harmless};
use crate::failure::say;

const HEADINGS: [&str; 7] = ["NAME", "ID", "STATUS", "ACTIVE", "FOLDER", "COMMAND", "TITLE"];
const STATUS: usize = 2;
const WIDEST: usize = 40;

pub fn status(session: &Session) -> String {
    let activity: &str = session.status.activity.into();
    session.exit_code.map_or_else(|| activity.to_owned(), |code| format!("{activity} {code}"))
}

pub fn style(session: &Session) -> Style {
    match (session.status.activity, session.exit_code) {
        (Activity::Ready, _) => AnsiColor::Green.on_default(),
        (Activity::Starting | Activity::Working, _) => AnsiColor::Cyan.on_default(),
        (Activity::Blocked, _) => AnsiColor::Yellow.on_default().bold(),
        (Activity::Stalled, _) => AnsiColor::Yellow.on_default(),
        (Activity::Exited, Some(0)) => Style::new().dimmed(),
        (Activity::Failed | Activity::Exited | Activity::Unreachable, _) => {
            AnsiColor::Red.on_default()
        }
    }
}

/// One harmless line of at most `width` columns.
pub fn cell(text: &str, width: usize) -> String {
    let text = harmless(text).replace(['\n', '\t'], " ");
    if text.width() <= width {
        return text;
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// The end of a folder's path says most.
fn folder(cwd: &str) -> String {
    let in_home = std::env::home_dir().and_then(|home| {
        Some(std::path::Path::new(cwd).strip_prefix(home).ok()?.display().to_string())
    });
    let path = in_home.map_or_else(
        || cwd.to_owned(),
        |rest| format!("~/{rest}").trim_end_matches('/').to_owned(),
    );
    let backwards: String = cell(&path, usize::MAX).chars().rev().collect();
    cell(&backwards, WIDEST).chars().rev().collect()
}

/// What a person most needs to know of it.
fn remark(session: &Session) -> &str {
    let attention = session.status.attention.as_ref().map(|attention| &attention.reason);
    attention.or(session.note.as_ref()).unwrap_or(&session.title)
}

pub fn table(sessions: &[Session]) -> io::Result<()> {
    if sessions.is_empty() {
        say("no sessions; `cotter new claude` starts one");
        return Ok(());
    }
    let row = |session: &Session| {
        let (name, command) =
            (cell(session.name.as_str(), usize::MAX), cell(&session.argv.join(" "), WIDEST));
        let remark = cell(remark(session), 2 * WIDEST);
        (
            [
                name,
                session.id.to_string(),
                status(session),
                ago(session.active_at),
                folder(&session.cwd),
                command,
                remark,
            ],
            style(session),
        )
    };
    let rows: Vec<_> = [(HEADINGS.map(String::from), Style::new())]
        .into_iter()
        .chain(sessions.iter().map(row))
        .collect();
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
        rows.iter().map(|(cells, _)| cells[column].width()).max().unwrap_or(0)
    });

    let mut text = String::new();
    for (cells, style) in &rows {
        for (column, cell) in cells.iter().enumerate() {
            let style = if column == STATUS { *style } else { Style::new() };
            text +=
                &format!("{style}{cell}{style:#}{}", " ".repeat(widths[column] - cell.width() + 2));
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    anstream::stdout().write_all(text.as_bytes())
}

pub fn change(session: &Session) -> io::Result<()> {
    let (time, style) = (Zoned::now().strftime("%T"), style(session));
    let line = format!(
        "{time}  {}  {}  {style}{}{style:#}  {}",
        session.id,
        cell(session.name.as_str(), WIDEST),
        status(session),
        cell(remark(session), 2 * WIDEST)
    );
    writeln!(anstream::stdout(), "{}", line.trim_end())
}
