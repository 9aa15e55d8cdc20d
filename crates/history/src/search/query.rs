//! What was asked for, and where a text has it.

use std::collections::VecDeque;
use std::ops::Range;

use super::words::words;
use crate::{Error, Result};

/// Bytes.
const LONGEST: usize = 2000;
/// Characters before the first match, and in all.
const LEAD: usize = 60;
const SNIPPET: usize = 220;

/// All of its phrases must be in one message.
pub struct Query(Vec<Phrase>);

/// `read_file` and `src/main.rs` are phrases too.
struct Phrase {
    words: Vec<String>,
    is_prefix: bool,
}

impl Phrase {
    fn ends(&self, recent: &VecDeque<(Range<usize>, String)>) -> Option<Range<usize>> {
        let last = recent.range(recent.len().checked_sub(self.words.len())?..);
        let is_match = last.clone().rev().zip(self.words.iter().rev()).enumerate().all(
            |(back, ((_, word), wanted))| {
                word == wanted || (back == 0 && self.is_prefix && word.starts_with(wanted))
            },
        );
        is_match.then(|| Some(last.clone().next()?.0.start..recent.back()?.0.end))?
    }
}

impl Query {
    /// A pair of quotes makes a phrase, and a last `*` a prefix. Any other sign only parts words.
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > LONGEST {
            return Err(Error::Invalid(format!(
                "a search may have {LONGEST} bytes at most; a few words of it will do"
            )));
        }
        let pieces: Vec<_> = text.split(['"', '“', '”']).collect();
        let terms = pieces.iter().enumerate().flat_map(|(index, piece)| {
            let is_quoted = index % 2 == 1 && index + 1 < pieces.len();
            piece.split(move |character: char| !is_quoted && character.is_whitespace())
        });
        let phrase = |term: &str| Phrase {
            words: words(term).map(|(_, word)| word).collect(),
            is_prefix: term.ends_with('*'),
        };
        Ok(Self(terms.map(phrase).filter(|phrase| !phrase.words.is_empty()).collect()))
    }

    /// For FTS5; `None` if there is no word. A word holds no quote, so none can leave its string.
    pub fn expression(&self) -> Option<String> {
        let quoted = |phrase: &Phrase| {
            format!("\"{}\"{}", phrase.words.join(" "), if phrase.is_prefix { "*" } else { "" })
        };
        self.0.iter().map(quoted).reduce(|all, next| all + " " + &next)
    }

    /// One line around the first match, with the ranges of the matches in it, in code points.
    pub fn snippet(&self, text: &str) -> (String, Vec<[usize; 2]>) {
        let longest = self.0.iter().map(|phrase| phrase.words.len()).max().unwrap_or(0);
        let (mut recent, mut matches) = (VecDeque::new(), Vec::<Range<usize>>::new());
        for word in words(text) {
            if matches.first().is_some_and(|first| word.0.start > first.end + 4 * SNIPPET) {
                break;
            }
            recent.push_back(word);
            recent.drain(..recent.len().saturating_sub(longest));
            matches.extend(self.0.iter().filter_map(|phrase| phrase.ends(&recent)));
        }
        let first = matches.first().map_or(0, |first| first.start);
        let start = text[..first].char_indices().rev().nth(LEAD).map_or(0, |(at, _)| at);
        let start =
            text[start..first].find(' ').filter(|_| start > 0).map_or(start, |space| start + space);

        let (mut snippet, mut length, mut highlights) = (
            String::from(if start > 0 { "…" } else { "" }),
            usize::from(start > 0),
            Vec::<[usize; 2]>::new(),
        );
        for (at, character) in text[start..].trim_end().char_indices() {
            let is_space = character.is_whitespace() || character.is_control();
            if length == SNIPPET {
                snippet.push('…');
                break;
            } else if is_space && (snippet.is_empty() || snippet.ends_with([' ', '…'])) {
                continue;
            }
            snippet.push(if is_space { ' ' } else { character });
            length += 1;
            if matches.iter().any(|found| found.contains(&(start + at))) {
                match highlights.last_mut().filter(|[_, end]| *end == length - 1) {
                    Some([_, end]) => *end = length,
                    None => highlights.push([length - 1, length]),
                }
            }
        }
        (snippet, highlights)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(query: &str, text: &str) -> Vec<String> {
        let (snippet, highlights) = Query::parse(query).unwrap().snippet(text);
        highlights
            .iter()
            .map(|&[start, end]| snippet.chars().take(end).skip(start).collect())
            .collect()
    }

    #[test]
    fn nothing_typed_is_syntax_by_accident() {
        let expression = |text| Query::parse(text).unwrap().expression();
        assert_eq!(
            expression(r#"a OR -b NEAR(c) d:e ^f "g h" i* "j"#).unwrap(),
            r#""a" "or" "b" "near c" "d e" "f" "g h" "i"* "j""#
        );
        assert_eq!(expression("\" * ()"), None);
    }

    #[test]
    fn a_snippet_marks_each_match_as_it_was_written() {
        assert_eq!(
            marked("cafe STRASSE", "Cafe\u{301}\n\n an der Straße"),
            ["Cafe\u{301}", "Straße"]
        );
        assert_eq!(marked("東京 pars*", "昨日東京都で parser"), ["東京", "parser"]);
        let far = format!("{} main.c in src/main.rs", "filler ".repeat(5000));
        assert_eq!(marked("main.rs", &far), ["main.rs"]);
    }
}
