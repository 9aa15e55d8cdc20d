//! A prompt's text as it is safe to paste, and as it is recognised afterwards.

use cotter_conversation::SHIELD;
use cotter_signs::Profile;
use xxhash_rust::xxh3::xxh3_64;

/// At the start of the input, each of these opens a mode or a command in some agent.
const OPENERS: [char; 5] = ['!', '/', '#', '?', '&'];
const QUITTERS: [&str; 6] = ["exit", "quit", ":q", ":q!", ":wq", ":wq!"];
/// The last word opens a list that would take the Enter, if it starts with one of these.
const PICKERS: [char; 5] = ['@', '$', '/', ':', '#'];

pub fn to_paste(text: &str, is_command: bool, profile: &Profile) -> String {
    let visible = |character: char| match character {
        '\r' | '\n' => '\n',
        '\0'..' ' if character != '\t' => {
            char::from_u32(0x2400 + u32::from(character)).unwrap_or_default()
        }
        '\x7f'..='\u{9f}' => char::REPLACEMENT_CHARACTER,
        other => other,
    };
    let mut pasted: String = text.replace("\r\n", "\n").trim_end().chars().map(visible).collect();
    if is_command {
        return pasted.trim_start().to_owned();
    }
    // An agent may drop invisible characters before it looks.
    let start = pasted.trim_start_matches(|character: char| {
        !character.is_alphanumeric() && !character.is_ascii_graphic()
    });
    match start.chars().next().filter(|first| OPENERS.contains(first)) {
        Some(opener) if profile.typing.space_disarms.contains(opener) => pasted.insert(0, ' '),
        None if !QUITTERS.contains(&start) => {}
        _ => pasted.insert(0, SHIELD),
    }
    // A last backslash turns the Enter into a new line.
    if pasted.ends_with('\\')
        || pasted.split_whitespace().next_back().is_some_and(|word| word.starts_with(PICKERS))
    {
        pasted.push(' ');
    }
    pasted
}

/// The same for two texts that an agent's wrapping, trimming and tabs could have made of one.
pub fn digest(text: &str) -> u64 {
    xxh3_64(
        text.replace(|character: char| character.is_whitespace() || character == SHIELD, "")
            .as_bytes(),
    )
}

/// Whether an input box could look like this with nothing in it but `pasted`.
pub fn could_show(shown: &str, pasted: &str) -> bool {
    let letters =
        |text: &str| text.replace(|character: char| !character.is_ascii_alphanumeric(), "");
    let is_stand_in = |part: &str| {
        ["paste", "image", "truncated"]
            .iter()
            .any(|word| letters(part).to_lowercase().starts_with(word))
    };
    let whole = letters(pasted);
    let mut parts = shown.split(['[', ']']).enumerate();
    parts.all(|(index, part)| (index > 0 && is_stand_in(part)) || whole.contains(&letters(part)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_prompt_acts_as_a_key_or_a_command() {
        let paste = |text| to_paste(text, false, &Profile::default());
        assert_eq!(paste("a\x1b[201~\r\n\x03\tb\r"), "a␛[201~\n␃\tb");
        assert_eq!(
            [paste("!rm x"), paste("\u{200b}/clear it"), paste("exit")],
            ["\u{2800}!rm x", "\u{2800}\u{200b}/clear it", "\u{2800}exit"]
        );
        assert_eq!([paste("see @notes"), paste("a\\")], ["see @notes ", "a\\ "]);
        assert_eq!(to_paste(" /clear\n", true, &Profile::default()), "/clear");
    }

    #[test]
    fn a_box_with_anybody_elses_text_is_not_ours() {
        for shown in ["fix the [first]\nbug", "[Pasted text #1 +9 lines]", "the [first] bug"] {
            assert!(could_show(shown, "fix the [first] bug"), "{shown}");
        }
        for shown in ["draft fix the [first] bug", "draft [Pasted text #1]", "pasted"] {
            assert!(!could_show(shown, "fix the [first] bug"), "{shown}");
        }
    }
}
