//! Untrusted text, as it is shown to a person.

use std::borrow::Cow;

use serde_json::Value;

/// The fields that say most about a call, best first.
const SUBJECTS: [&str; 9] =
    ["command", "cmd", "file_path", "files", "pattern", "path", "url", "query", "description"];

/// What a tool call is about, told from its input.
pub fn subject_of(input: &Value) -> String {
    match SUBJECTS.iter().find_map(|field| input.get(field)).unwrap_or(input) {
        Value::String(text) => text.clone(),
        Value::Array(words) if words.iter().all(Value::is_string) => {
            words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}

pub fn is_dangerous(character: char) -> bool {
    let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders_text || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// Colours are dropped, and any other control is shown, not obeyed.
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

#[cfg(test)]
mod tests {
    use super::harmless;

    #[test]
    fn controls_are_shown_and_colours_dropped() {
        assert_eq!(harmless("a\x1b[1;31mb\x1b[0m\r\n\tc"), "ab\n\tc");
        assert_eq!(harmless("\x1b]52;c;aGk=\x07\x1b[2J\rx\u{9b}\u{202e}"), "␛]52;c;aGk=␇␛[2J␍x��");
    }
}
