//! Devices, tokens and invitations.

use std::io::{self, Write};

use anstyle::{Ansi256Color, Style};
use cotter_api::{Grant, GrantKind, Invitation};

use super::table::{self, Cell};
use super::{FAINT, ago};
use crate::failure::say;

pub fn grants(all: &[Grant]) -> io::Result<()> {
    if all.is_empty() {
        say("nobody has access; `cotter web`, `cotter pair` and `cotter token create` give it");
        return Ok(());
    }
    let row = |grant: &Grant| {
        let verb = if grant.read_only { "read" } else { "use" };
        let access = grant
            .session
            .as_ref()
            .map_or(format!("{verb} all"), |id| format!("{verb} session {id}"));
        let ends = grant
            .expires_at
            .map(|at| at.to_zoned(jiff::tz::TimeZone::system()).strftime("%F %R").to_string());
        let kind = if grant.kind == GrantKind::Device { "device" } else { "token" };
        [
            &grant.id,
            kind,
            &grant.name,
            &access,
            &grant.used_at.map_or("never".to_owned(), ago),
            &ends.unwrap_or_default(),
        ]
        .map(|text| Cell::of(text, 40))
    };
    let headings =
        ["ID", "KIND", "NAME", "MAY", "USED", "EXPIRES"].map(|text| Cell::from(text).styled(FAINT));
    let rows: Vec<_> = [headings].into_iter().chain(all.iter().map(row)).collect();
    anstream::stdout().write_all(table::render(&rows).as_bytes())
}

pub fn invitation(Invitation { login_url, code, qr, .. }: &Invitation) -> io::Result<()> {
    const MARGIN: usize = 2;
    // A camera needs dark on light, whatever the terminal's own colours are.
    let style = Style::new()
        .fg_color(Some(Ansi256Color(16).into()))
        .bg_color(Some(Ansi256Color(231).into()));
    let is_dark = |row: usize, column: usize| {
        qr.get(row.wrapping_sub(MARGIN))
            .and_then(|row| row.as_bytes().get(column.wrapping_sub(MARGIN)))
            == Some(&b'#')
    };
    let (side, mut out) = (qr.len() + 2 * MARGIN, anstream::stdout());
    for row in (0..side).step_by(2) {
        let cell = |column| {
            [[' ', '▄'], ['▀', '█']][usize::from(is_dark(row, column))]
                [usize::from(is_dark(row + 1, column))]
        };
        writeln!(out, "{style}{}{style:#}", (0..side).map(cell).collect::<String>())?;
    }
    writeln!(
        out,
        "\n{login_url}\nIn the installed app, enter {code}. It works once, within five minutes."
    )
}
