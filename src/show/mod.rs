//! Printing. Finding is done elsewhere, so that text and JSON cannot disagree.

pub mod access;
pub mod counts;
pub mod events;
pub mod history;
pub mod sessions;
pub mod status;
pub mod table;
pub mod usage;

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use anstyle::Style;
pub use cotter_conversation::harmless;
use cotter_conversation::is_dangerous;
use jiff::Timestamp;
use serde::Serialize;

const FAINT: Style = Style::new().dimmed();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    json_lines([value])
}

fn json_lines<'a, T: Serialize + 'a>(values: impl IntoIterator<Item = &'a T>) -> io::Result<()> {
    let mut lines = Vec::new();
    for value in values {
        serde_json::to_writer(&mut lines, value)?;
        lines.push(b'\n');
    }
    let mut out = io::stdout().lock();
    if out.is_terminal() {
        // JSON escapes only the first 32 control characters, and terminals act on others too.
        let escape = |character: char| match is_dangerous(character) {
            true => format!("\\u{:04x}", u32::from(character)),
            false => character.to_string(),
        };
        lines =
            String::from_utf8_lossy(&lines).chars().map(escape).collect::<String>().into_bytes();
    }
    out.write_all(&lines)
}

/// An agent's own words: as they are for a program, and harmless on a terminal.
pub fn untrusted(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let text = if out.is_terminal() { harmless(text) } else { text.into() };
    writeln!(out, "{}", text.trim_end_matches('\n'))
}

/// As it would be typed to a shell.
pub fn quoted(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or_default()
}

pub fn ago(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_secs() {
        ..2 => "now".to_owned(),
        seconds @ ..60 => format!("{seconds}s ago"),
        seconds @ ..3600 => format!("{}m ago", seconds / 60),
        seconds @ ..86_400 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
