use crate::profile::{InputRule, Pattern};
use crate::rows::Row;

/// Where a row's text starts, if the row starts with this pattern.
fn after(pattern: &Pattern, row: &Row<'_>) -> Option<usize> {
    // Blanks at the end of a row are not kept, but a prompt may end in one.
    let found = pattern.find(&format!("{}  ", row.text)).filter(|found| found.start() == 0)?.end();
    Some(found.min(row.text.len()))
}

/// The text in the box that holds the cursor.
pub fn find(
    rule: &InputRule,
    rows: &[Row<'_>],
    (column, cursor): (usize, usize),
) -> Option<String> {
    let is_below = |sign: &Pattern| rows[cursor + 1..].iter().any(|row| sign.is_match(&row.text));
    if rule.unless.as_ref().is_some_and(is_below) {
        return None;
    }
    let more = |index: usize| after(rule.more.as_ref()?, rows.get(index)?);
    let start = |index: usize| {
        let is_below = |above: &Pattern| index > 0 && above.is_match(&rows[index - 1].text);
        let is_scrolled = rule.scrolled.as_ref().is_some_and(is_below);
        let first = after(&rule.start, &rows[index])
            .filter(|_| is_scrolled || rule.above.as_ref().is_none_or(is_below));
        first.or_else(|| more(index).filter(|_| is_scrolled))
    };
    let first =
        (0..=cursor).rev().find(|&index| start(index).is_some() || more(index).is_none())?;
    let text = |index: usize, from: usize| {
        let mut typed = rows[index].typed_from(from);
        if rule.leaves_strays && index == cursor {
            let before = rows[index].before_strays(column);
            typed = before.map_or(typed, |before| {
                before.get(from..).unwrap_or_default().trim_end().to_owned()
            });
        }
        rule.ignore.as_ref().map_or(typed.clone(), |ignored| ignored.replace_all(&typed, "").into())
    };
    let mut lines = vec![text(first, start(first)?)];
    for index in first + 1.. {
        match more(index).map(|from| text(index, from)) {
            Some(line) if index <= cursor || !line.trim().is_empty() => lines.push(line),
            _ => break,
        }
    }
    let text = lines.join("\n").trim().to_owned();
    Some(if rule.placeholder.as_ref().is_some_and(|shown| shown.is_match(&text)) {
        String::new()
    } else {
        text
    })
}
