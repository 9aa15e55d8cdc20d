//! Which of a dialog's options an answer means. Each is given by its index.

use cotter_conversation::status::Dialog;

fn starts_with_any(label: &str, starts: &[&str]) -> bool {
    let words = label.to_lowercase().replace(',', " ") + " ";
    starts.iter().any(|start| words.starts_with(&format!("{start} ")))
}

/// The first option that agrees, and changes nothing about what is asked later.
pub fn agreeing(dialog: &Dialog) -> Option<usize> {
    const LASTING: [&str; 9] = [
        "yes, and",
        "always",
        "don't ask",
        "switch to",
        "session",
        "auto",
        "bypass",
        "all edits",
        "clear context",
    ];
    let is_lasting = |label: &str| {
        let label = label.to_lowercase();
        let (said, aside) = label.split_once('(').unwrap_or((&label, ""));
        !aside.contains("ask each time") && LASTING.iter().any(|words| said.contains(words))
    };
    dialog.options.iter().position(|label| {
        starts_with_any(label, &["yes", "allow", "trust", "proceed"]) && !is_lasting(label)
    })
}

pub fn refusing(dialog: &Dialog) -> Option<usize> {
    dialog.options.iter().rposition(|label| starts_with_any(label, &["no", "reject", "don't"]))
}

/// The agent puts it after the model's options, which may start with the same words.
pub fn own_answer(dialog: &Dialog) -> Option<usize> {
    dialog.options.iter().rposition(|label| {
        starts_with_any(label, &["type", "none of the above", "other", "enter a custom"])
    })
}

pub fn numbered(dialog: &Dialog, number: usize) -> Option<usize> {
    number.checked_sub(1).filter(|&index| index < dialog.options.len())
}

/// By its label or, where that cannot be taken for a label, by its number.
pub fn named(dialog: &Dialog, text: &str) -> Option<usize> {
    let (text, number) = (text.trim().to_lowercase(), |text: &str| text.parse().ok());
    let by_number = || {
        let are_numbers_free = dialog.options.iter().all(|label| number(label).is_none());
        numbered(dialog, number(&text).filter(|_| are_numbers_free)?)
    };
    dialog.options.iter().position(|label| label.to_lowercase() == text).or_else(by_number)
}

/// With commas between. A label may have commas of its own, so the longest is tried first.
pub fn all_named(dialog: &Dialog, mut text: &str) -> Option<Vec<usize>> {
    let longest = dialog.options.iter().map(|label| label.matches(',').count()).max()?;
    let mut found = Vec::new();
    while !text.trim().is_empty() {
        let ends = text.match_indices(',').map(|(end, _)| end).chain([text.len()]);
        let firsts =
            ends.take(longest + 1).filter_map(|end| Some((end, named(dialog, &text[..end])?)));
        let (end, option) = firsts.last()?;
        found.push(option);
        text = text.get(end + 1..).unwrap_or_default();
    }
    Some(found).filter(|found| !found.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn approving_never_widens_what_is_allowed() {
        for (options, expected) in [
            (&["Yes, and use auto mode", "Yes, manually approve edits", "No"][..], Some(1)),
            (
                &["Yes, clear context and auto-accept edits", "Yes, and bypass permissions", "No"],
                None,
            ),
            (&["Yes, and switch to default (ask each time) for this session", "No"], Some(0)),
            (&["Allow always", "Allow for this session", "Allow once"], Some(2)),
            (&["Trust folder (autoparts)", "Don't trust"], Some(0)),
        ] {
            let dialog = Dialog {
                options: options.iter().map(|&label| label.into()).collect(),
                ..Dialog::default()
            };
            assert_eq!(agreeing(&dialog), expected, "{options:?}");
        }
    }

    #[test]
    fn a_number_is_a_position_only_where_no_label_is_one() {
        let of = |labels: &[&str]| Dialog {
            options: labels.iter().map(|&label| label.into()).collect(),
            ..Dialog::default()
        };
        let (words, numbers) = (of(&["Red, dark", "Red", "Blue"]), of(&["2", "4", "8", "1"]));
        assert_eq!(["2", " blue", "4"].map(|text| named(&words, text)), [Some(1), Some(2), None]);
        assert_eq!(["2", "1", "3"].map(|text| named(&numbers, text)), [Some(0), Some(3), None]);
        assert_eq!(all_named(&words, "Red, dark,Blue"), Some(vec![0, 2]));
        assert_eq!(all_named(&words, "red, 3"), Some(vec![1, 2]));
        assert_eq!(all_named(&numbers, "1,3"), None);
    }
}
