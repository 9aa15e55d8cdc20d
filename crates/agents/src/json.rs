//! Reading agents' JSON: late, leniently, and in spite of what no parser accepts.

use std::borrow::Cow;
use std::sync::LazyLock;

use cotter_conversation::{Json, Todo, TodoState};
use memchr::memmem::Finder;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A field that is only decoded when asked for. It may be absent, null, or of any type.
#[derive(Clone, Copy, Default)]
pub struct Lazy<'a>(Option<&'a RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for Lazy<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::deserialize(deserializer).map(Self)
    }
}

impl<'a> Lazy<'a> {
    pub fn raw(self) -> &'a str {
        self.0.map_or("null", RawValue::get)
    }

    pub fn is_present(self) -> bool {
        self.0.is_some()
    }

    pub fn is_empty(self) -> bool {
        matches!(self.raw(), "null" | "\"\"" | "[]")
    }

    pub fn is_true(self) -> bool {
        self.raw() == "true"
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }

    /// A string that needs no decoding, as names and ids do; otherwise "".
    pub fn word(self) -> &'a str {
        self.raw().strip_prefix('"').and_then(|raw| raw.strip_suffix('"')).unwrap_or_default()
    }

    pub fn some_word(self) -> Option<&'a str> {
        Some(self.word()).filter(|word| !word.is_empty())
    }

    pub fn some_text(self) -> Option<String> {
        self.parse().filter(|text: &String| !text.is_empty())
    }

    /// A string, or the texts in a list of strings or of parts, a line each.
    pub fn text(self) -> String {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Part<'a> {
            #[serde(borrow, rename = "type")]
            kind: Lazy<'a>,
            text: Option<String>,
        }
        let text_of = |part: Lazy<'_>| match part.parse::<Part<'_>>() {
            Some(part) if part.kind.word().ends_with("image") => Some("[image]".to_owned()),
            Some(part) => part.text,
            None => part.parse(),
        };
        if !self.raw().starts_with('[') {
            return self.parse().unwrap_or_default();
        }
        join(self.parse::<Vec<Lazy<'_>>>().unwrap_or_default().into_iter().filter_map(text_of))
    }

    pub fn json(self) -> Json {
        Json(self.0.map(ToOwned::to_owned).unwrap_or_default())
    }
}

#[derive(Deserialize)]
pub struct WrittenTodo {
    content: String,
    #[serde(default)]
    status: TodoState,
}

impl From<WrittenTodo> for Todo {
    fn from(todo: WrittenTodo) -> Self {
        Self { text: todo.content, status: todo.status }
    }
}

/// Texts one after another, each starting a line.
pub fn join(texts: impl Iterator<Item = String>) -> String {
    let joined = texts.reduce(|mut all, text| {
        if !all.is_empty() && !all.ends_with('\n') {
            all.push('\n');
        }
        all + &text
    });
    joined.unwrap_or_default()
}

/// A record as text that a JSON parser takes.
///
/// Agents cut tool output between the halves of a surrogate pair. Such a half becomes U+FFFD.
pub fn readable(record: &[u8]) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(b"\\u"));
    let mut text = simdutf8::basic::from_utf8(record)
        .map_or_else(|_| String::from_utf8_lossy(record), Cow::Borrowed);
    let unit_at = |text: &str, at: usize| {
        u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
    };
    let mut from = 0;
    while let Some(at) = ESCAPE.find(&text.as_bytes()[from..]).map(|found| from + found) {
        from = at + 2;
        let Some(unit @ 0xd800..=0xdfff) = unit_at(&text, at) else { continue };
        let is_escape =
            text.as_bytes()[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
        if is_escape && unit < 0xdc00 && matches!(unit_at(&text, at + 6), Some(0xdc00..=0xdfff)) {
            from = at + 12;
        } else if is_escape {
            text.to_mut().replace_range(at + 2..at + 6, "fffd");
        }
    }
    text
}

/// What follows `key` near the start of a record. No string can hold a key, since its quotes are escaped.
pub fn after<'a>(key: &Finder<'_>, record: &'a [u8]) -> Option<&'a [u8]> {
    const NEAR: usize = 1024;
    key.find(&record[..record.len().min(NEAR)]).map(|at| &record[at + key.needle().len()..])
}

/// What lies between `<name>` and `</name>`.
pub fn tagged<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let decode = |json: &[u8]| serde_json::from_str::<String>(&readable(json)).unwrap();
        assert_eq!(decode(br#""a\ud83c b\uDF89 \ud83c\udf89""#), "a\u{fffd} b\u{fffd} 🎉");
        assert_eq!(decode(br#""\\ud83c \\\ud83c\ud83c\udf89""#), "\\ud83c \\\u{fffd}🎉");
        assert_eq!(decode(b"\"\xff\""), "\u{fffd}");
    }
}
