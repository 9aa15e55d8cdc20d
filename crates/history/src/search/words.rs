//! What a word is, for the index, for a query and for a snippet alike.
//!
//! SQLite's `ascii` tokenizer splits at ASCII punctuation and folds ASCII case. The rest is done
//! here: accents and case go, and each character of a script without spaces is a word, so that any
//! run of them can be found as a phrase.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

fn is_unspaced(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3005}'..='\u{3007}' | '\u{3041}'..='\u{30fa}' | '\u{30fc}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Adds a character as it is compared, and a space for one that is in no word.
fn fold(character: char, out: &mut String) {
    if is_unspaced(character) {
        return out.extend([' ', character, ' ']);
    }
    decompose_compatible(character, |part| match part {
        '\u{300}'..='\u{36f}' | '\u{fe00}'..='\u{fe0f}' => {}
        'ß' | 'ẞ' => out.push_str("ss"),
        'ı' => out.push('i'),
        'ø' | 'Ø' => out.push('o'),
        'ł' | 'Ł' => out.push('l'),
        'đ' | 'Đ' => out.push('d'),
        'ς' => out.push('σ'),
        _ if is_unspaced(part) => out.extend([' ', part, ' ']),
        _ if part.is_alphanumeric() || is_combining_mark(part) => out.extend(part.to_lowercase()),
        _ => out.push(' '),
    });
}

/// A colour's code would run into the word after it.
pub fn without_colours(text: String) -> String {
    if text.contains('\x1b') { anstream::adapter::strip_str(&text).collect() } else { text }
}

pub fn for_index(text: &str) -> String {
    let (mut folded, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(ascii) = rest.bytes().position(|byte| !byte.is_ascii()) {
        let mut after = rest[ascii..].chars();
        folded.push_str(&rest[..ascii]);
        after.next().into_iter().for_each(|character| fold(character, &mut folded));
        rest = after.as_str();
    }
    folded + rest
}

/// Each word, with the bytes that it comes from.
pub fn words(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    let mut folded = String::new();
    let characters = text.char_indices().chain([(text.len(), ' ')]);
    let pieces = characters.flat_map(move |(at, character)| {
        folded.clear();
        fold(character, &mut folded);
        let span = at..at + character.len_utf8();
        // An accent of its own adds nothing to a word but its bytes.
        let parts: Vec<_> =
            folded.chars().map(Some).chain(folded.is_empty().then_some(None)).collect();
        parts.into_iter().map(move |part| (span.clone(), part))
    });
    let (mut word, mut span) = (String::new(), 0..0);
    pieces.filter_map(move |(from, part)| {
        if part == Some(' ') {
            return (!word.is_empty()).then(|| (span.clone(), std::mem::take(&mut word)));
        }
        span = if word.is_empty() { from } else { span.start..from.end };
        word.extend(part);
        None
    })
}
