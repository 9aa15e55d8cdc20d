//! What a program says about itself in an OSC.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use cotter_wire::Notice;

use crate::scanner::ControlString;

pub fn parse(string: ControlString<'_>) -> Option<Notice> {
    match string.command()? {
        (7501, pairs) => status(pairs),
        (7577, pairs) => {
            let words = pairs.split(':').find_map(|pair| pair.strip_prefix("argv="));
            let argv = words.into_iter().flat_map(|words| words.split(',')).map(from_base64);
            Some(Notice::Resume { argv: argv.collect::<Option<_>>()? })
        }
        (9, text) => match text.split_once(';') {
            Some(("4", numbers)) => {
                let mut numbers = numbers.split(';').map(|number| number.parse().ok());
                Some(Notice::Progress {
                    state: numbers.next()??,
                    percent: numbers.next().flatten(),
                })
            }
            // ConEmu's other numbered commands.
            Some((command, _)) if command.parse::<u8>().is_ok() => None,
            _ => Some(Notice::Notification { text: text.to_owned() }),
        },
        (777, text) => Some(Notice::Notification {
            text: text.strip_prefix("notify;")?.replacen(';', ": ", 1),
        }),
        _ => None,
    }
}

fn from_base64(text: &str) -> Option<String> {
    let bytes = BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn status(pairs: &str) -> Option<Notice> {
    let decode = |(key, value): (&str, &str)| {
        let value = match key {
            "msg" | "title" => from_base64(value)?,
            _ => value.to_owned(),
        };
        Some((key.to_owned(), value))
    };
    let mut details: BTreeMap<_, _> =
        pairs.split(':').filter_map(|pair| decode(pair.split_once('=')?)).collect();
    Some(Notice::Status { state: details.remove("state")?, id: details.remove("id"), details })
}
