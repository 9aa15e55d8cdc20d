use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use cotter_api::Session;
use cotter_conversation::figures;
use cotter_conversation::status::Activity;
use jiff::Zoned;

use super::ago;
use super::table::{Cell, folder, line, render};
use crate::failure::say;

const HEADINGS: [&str; 10] =
    ["NAME", "ID", "STATUS", "ACTIVE", "COST", "CONTEXT", "FOLDER", "WORKTREE", "COMMAND", "TITLE"];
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
        (Activity::Asleep, _) => AnsiColor::Blue.on_default(),
        (Activity::Exited, Some(0) | None) => Style::new().dimmed(),
        (Activity::Failed | Activity::Exited | Activity::Unreachable, _) => {
            AnsiColor::Red.on_default()
        }
    }
}

/// What a person most needs to know of it.
fn remark(session: &Session) -> &str {
    let attention = session.status.attention.as_ref().map(|attention| &attention.reason);
    // After a reboot, all would have the same note.
    let is_plain = session.status.activity == Activity::Asleep
        && session.exit_code.is_none()
        && !session.title.is_empty();
    attention.or(session.note.as_ref().filter(|_| !is_plain)).unwrap_or(&session.title)
}

pub fn table(sessions: &[Session]) -> io::Result<()> {
    if sessions.is_empty() {
        say("no sessions; `cotter new claude` starts one");
        return Ok(());
    }
    let row = |session: &Session| {
        [
            session.label().as_str().into(),
            session.id.as_str().into(),
            Cell::from(status(session).as_str()).styled(style(session)),
            ago(session.active_at).as_str().into(),
            Cell::number(
                &session.usage.map(|usage| figures::cost(&usage.spend)).unwrap_or_default(),
            ),
            Cell::number(&session.usage.as_ref().map(figures::context).unwrap_or_default()),
            folder(
                session
                    .cwd
                    .split(&format!("/{}/", cotter_git::WORKTREES))
                    .next()
                    .unwrap_or_default(),
                WIDEST,
            )
            .as_str()
            .into(),
            Cell::of(session.worktree.as_deref().unwrap_or_default(), WIDEST),
            Cell::of(&session.argv.join(" "), WIDEST),
            Cell::of(remark(session), 2 * WIDEST),
        ]
    };
    let rows: Vec<_> =
        [HEADINGS.map(Cell::from)].into_iter().chain(sessions.iter().map(row)).collect();
    anstream::stdout().write_all(render(&rows).as_bytes())
}

/// All that is said of a change, but its time.
pub fn gist(session: &Session) -> String {
    let (name, style) = (line(&session.label(), WIDEST), style(session));
    format!(
        "{}  {name}  {style}{}{style:#}  {}",
        session.id,
        status(session),
        line(remark(session), 2 * WIDEST)
    )
}

pub fn change(session: &Session) -> io::Result<()> {
    writeln!(anstream::stdout(), "{}  {}", Zoned::now().strftime("%T"), gist(session).trim_end())
}
