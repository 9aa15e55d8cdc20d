use cotter_conversation::status::Dialog;
use unicode_width::UnicodeWidthStr;

use crate::profile::DialogRule;
use crate::rows::Row;

const MARKERS: [char; 5] = ['❯', '›', '●', '→', '>'];
const BORDERS: [char; 3] = ['│', '┃', ' '];
/// Rows of hints and of an option's description that may lie between a list and the foot.
const BELOW_LIST: usize = 8;

/// A row as an option of a list.
struct Entry<'a> {
    is_selected: bool,
    number: Option<usize>,
    /// The column where its number or label starts.
    indent: usize,
    tick: Option<bool>,
    label: &'a str,
}

fn entry<'a>(row: &'a Row<'_>) -> Entry<'a> {
    let inside = row.text.trim_matches(BORDERS);
    let marked = inside.strip_prefix(MARKERS).and_then(|rest| rest.strip_prefix(' '));
    let rest = marked.unwrap_or(inside).trim_start();
    let numbered =
        rest.split_once(". ").and_then(|(number, label)| Some((number.parse().ok()?, label)));
    let label = numbered.map_or(rest, |(_, label)| label).trim_start();
    let boxed = label
        .strip_prefix('[')
        .and_then(|rest| rest.split_once("] "))
        .filter(|(mark, _)| mark.chars().count() == 1);
    let label = boxed.map_or(label, |(_, label)| label);
    Entry {
        tick: boxed.map(|(mark, _)| mark != " "),
        is_selected: marked.is_some(),
        number: numbered.map(|(number, _)| number),
        indent: row.text.trim_end_matches(BORDERS).chars().count() - rest.chars().count(),
        // A description may follow in a column of its own.
        label: label.split("  ").next().unwrap_or(label),
    }
}

/// The rows of the last list in `entries`.
fn list(entries: &[Entry<'_>]) -> Vec<usize> {
    let near_end =
        || (0..entries.len()).rev().filter(|&row| !entries[row].label.is_empty()).take(BELOW_LIST);
    if let Some(last) = near_end().find(|&row| entries[row].number.is_some()) {
        let earlier = |&row: &usize| {
            let number = entries[row].number?.checked_sub(1)?;
            (0..row).rev().take(BELOW_LIST).find(|&above| entries[above].number == Some(number))
        };
        let mut rows: Vec<_> = std::iter::successors(Some(last), earlier).collect();
        rows.reverse();
        return rows;
    }
    let Some(marked) = near_end().find(|&row| entries[row].is_selected) else { return Vec::new() };
    let is_sibling = |row: &usize| {
        entries[*row].indent == entries[marked].indent && !entries[*row].label.is_empty()
    };
    let first = (0..=marked).rev().take_while(is_sibling).last().unwrap_or(marked);
    (first..entries.len()).take_while(is_sibling).collect()
}

/// With the rows that it wraps to. A description lies there too, but in another pen or after a row with room.
fn whole_label(rows: &[Row<'_>], entries: &[Entry<'_>], width: usize) -> String {
    /// What a dialog may leave free beside its text.
    const MARGIN: usize = 4;
    let first = &entries[0];
    let goes_on = |&row: &usize| {
        let (entry, above) = (&entries[row], rows[row - 1].text.trim_end_matches(BORDERS));
        let word = entry.label.split(' ').next().unwrap_or_default();
        let pen = |row: usize| rows[row].pen_of(entries[row].label.split(' ').next()?);
        !word.is_empty()
            && entry.number.is_none()
            && entry.indent > first.indent
            && above.ends_with(entries[row - 1].label)
            && above.width() + 1 + word.width() + MARGIN > width
            && pen(row) == pen(0)
    };
    let rest = (1..rows.len()).take_while(goes_on).map(|row| entries[row].label);
    [first.label].into_iter().chain(rest).collect::<Vec<_>>().join(" ")
}

/// Of those that are shown only by colour, the one that differs from the others.
fn odd_one_out(pens: &[Option<&str>]) -> Option<usize> {
    let mut odd =
        (0..pens.len()).filter(|&one| pens.iter().filter(|&&pen| pen == pens[one]).count() == 1);
    odd.next().filter(|_| odd.next().is_none())
}

fn is_blank(row: &Row<'_>) -> bool {
    row.text.trim_matches(BORDERS).is_empty()
}

fn is_rule(row: &Row<'_>) -> bool {
    ["────", "▔▔▔▔", "╭──"].iter().any(|start| row.text.trim_start().starts_with(start))
}

pub fn find(rule: &DialogRule, rows: &[Row<'_>], width: usize) -> Option<Dialog> {
    // A conversation's name may stand in a rule below a dialog.
    let is_text = |row: &Row<'_>| !is_blank(row) && !row.text.starts_with("────");
    let mut last =
        (0..rows.len()).rev().filter(|&row| is_text(&rows[row])).take(rule.above_end + 1);
    let foot = last.find_map(|row| {
        let is_wrapped = |above: &usize| {
            let (start, rest) = (&rows[*above].text, rows[row].text.trim_start_matches(BORDERS));
            rule.foot
                .find(&format!("{start} {rest}"))
                .is_some_and(|found| found.end() > start.len())
        };
        Some(row)
            .filter(|&row| rule.foot.is_match(&rows[row].text))
            .or_else(|| row.checked_sub(1).filter(is_wrapped))
    })?;
    let start = (0..foot)
        .rfind(|&row| rule.top.as_ref().is_some_and(|top| top.is_match(&rows[row].text)))
        .unwrap_or(0);
    let (rows, foot) = (&rows[start..], foot - start);
    let entries: Vec<_> = rows[..=foot].iter().map(entry).collect();
    let listed = if rule.buttons.is_empty() { list(&entries) } else { Vec::new() };

    let end = listed.first().copied().unwrap_or(foot + usize::from(rule.buttons.is_empty()));
    let is_top = |&row: &usize| match &rule.top {
        Some(top) => top.is_match(&rows[row].text),
        None => {
            is_rule(&rows[row])
                || (row > 0 && rows[row].text.is_empty() && rows[row - 1].text.is_empty())
        }
    };
    let last_text = (0..end).rfind(|&row| !is_blank(&rows[row])).unwrap_or(0);
    let top = (0..last_text).rev().find(is_top).map_or(0, |row| row + 1);
    let lines = rows[top..end].iter().map(|row| row.text.trim_matches(BORDERS));
    let is_text = |line: &&str| line.contains(|character| !matches!(character, '─'..='▟' | ' '));
    let text = lines.filter(is_text).collect::<Vec<_>>().join("\n");
    if rule.text.as_ref().is_some_and(|wanted| !wanted.is_match(&text)) {
        return None;
    }

    let shown: Vec<(&Row<'_>, &str)> = match &rule.buttons[..] {
        [] => listed.iter().map(|&row| (&rows[row], entries[row].label)).collect(),
        buttons => buttons.iter().map(|label| (&rows[foot], label.as_str())).collect(),
    };
    let pens: Vec<_> = shown.iter().map(|(row, label)| row.pen_of(label)).collect();
    Some(Dialog {
        kind: rule.kind,
        text,
        options: match &rule.buttons[..] {
            [] => listed
                .iter()
                .map(|&row| whole_label(&rows[row..foot.max(row + 1)], &entries[row..], width))
                .collect(),
            buttons => buttons.to_vec(),
        },
        selected: match entries[end.min(foot)..].iter().any(|entry| entry.is_selected) {
            true => listed.iter().position(|&row| entries[row].is_selected),
            false => odd_one_out(&pens),
        },
        ticks: listed.iter().filter_map(|&row| entries[row].tick).collect(),
        is_horizontal: !rule.buttons.is_empty(),
    })
}
