//! A row of a holder's dump, in which each change of pen is one whole sequence.

use unicode_width::UnicodeWidthChar;

pub struct Row<'a> {
    pub text: String,
    /// Each run of text, after the parameters of its pen.
    runs: Vec<(&'a str, &'a str)>,
}

/// Attributes come before colours, whose numbers could be mistaken for them.
fn has_attribute(pen: &str, attribute: &str) -> bool {
    pen.split(';')
        .take_while(|part| !["38", "48", "58"].contains(part))
        .any(|part| part == attribute)
}

fn tidy(text: String) -> String {
    text.replace('\u{a0}', " ").trim_end().to_owned()
}

impl<'a> Row<'a> {
    pub fn new(row: &'a str) -> Self {
        let (mut parts, mut pen) = (row.split('\x1b'), "");
        let mut runs = vec![(pen, parts.next().unwrap_or_default())];
        for part in parts {
            let mut text = part.strip_prefix('\\').unwrap_or_default();
            if let Some(change) = part.strip_prefix('[').and_then(|part| part.split_once('m')) {
                (pen, text) = change;
            }
            runs.push((pen, text));
        }
        runs.retain(|(_, text)| !text.is_empty());
        Self { text: tidy(runs.iter().map(|(_, text)| *text).collect()), runs }
    }

    /// From byte `start` on, less any suggestion: dim text, and a cursor drawn on its first letter.
    pub fn typed_from(&self, start: usize) -> String {
        let is_dim =
            |index: usize| self.runs.get(index).is_some_and(|(pen, _)| has_attribute(pen, "2"));
        let (mut typed, mut skipped) = (String::new(), self.text[..start].chars().count());
        for (index, (pen, text)) in self.runs.iter().enumerate() {
            if !(is_dim(index) || (has_attribute(pen, "7") && is_dim(index + 1))) {
                typed.extend(text.chars().skip(skipped));
            }
            skipped = skipped.saturating_sub(text.chars().count());
        }
        tidy(typed)
    }

    /// The text before the cursor, if all after it could be what an agent failed to erase.
    pub fn before_strays(&self, cursor: usize) -> Option<&str> {
        /// Letters that a wider emoji had pushed along.
        const MOST_LETTERS: usize = 4;
        let mut used = 0;
        let (start, _) = self.text.char_indices().find(|&(_, character)| {
            used += character.width().unwrap_or(0);
            used > cursor
        })?;
        let (before, after) = self.text.split_at(start);
        // A sidebar may follow.
        let near = after.trim_start().split("   ").next().unwrap_or_default();
        let are_strays = match near.matches(|sign: char| sign.is_ascii_alphanumeric()).count() {
            0 => after.starts_with(' '),
            letters => letters <= MOST_LETTERS && after.starts_with("  "),
        };
        are_strays.then_some(before)
    }

    pub fn pen_of(&self, label: &str) -> Option<&'a str> {
        self.runs.iter().find(|(_, text)| text.contains(label)).map(|(pen, _)| *pen)
    }
}
