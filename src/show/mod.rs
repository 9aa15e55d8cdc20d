//! Printing. Finding is done elsewhere, so that text and JSON cannot disagree.

pub mod events;
pub mod sessions;
pub mod status;

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use jiff::Timestamp;
use serde::Serialize;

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

fn is_dangerous(character: char) -> bool {
    let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders_text || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// Untrusted text for a terminal. Colours are dropped, and any other control is shown, not obeyed.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(is_dangerous) {
        return text.into();
    }
    let (mut shown, mut rest) = (String::with_capacity(text.len()), text.chars());
    while let Some(character) = rest.next() {
        let parameters = rest.as_str().strip_prefix('[').filter(|_| character == '\x1b');
        let colour = parameters.and_then(|after| {
            after
                .trim_start_matches(|c: char| c.is_ascii_digit() || ";:".contains(c))
                .strip_prefix('m')
        });
        match (character, colour) {
            (_, Some(after)) => rest = after.chars(),
            ('\r', _) if rest.as_str().starts_with('\n') => {}
            _ if !is_dangerous(character) => shown.push(character),
            ('\0'..' ', _) => shown.extend(char::from_u32(0x2400 + u32::from(character))),
            _ => shown.push(char::REPLACEMENT_CHARACTER),
        }
    }
    shown.into()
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

#[cfg(test)]
mod tests {
    use super::harmless;

    #[test]
    fn controls_are_shown_and_colours_dropped() {
        assert_eq!(harmless("a\x1b[1;31mb\x1b[0m\r\n\tc"), "ab\n\tc");
        assert_eq!(harmless("\x1b]52;c;aGk=\x07\x1b[2J\rx\u{9b}\u{202e}"), "␛]52;c;aGk=␇␛[2J␍x��");
    }
}
