use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::harmless;

pub struct Cell {
    text: String,
    style: Style,
    is_number: bool,
}

impl Cell {
    pub fn of(text: &str, width: usize) -> Self {
        Self { text: line(text, width), style: Style::new(), is_number: false }
    }

    /// At the right of its column.
    pub fn number(text: &str) -> Self {
        Self { is_number: true, ..text.into() }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::of(text, usize::MAX)
    }
}

/// One harmless line of at most `width` columns.
pub fn line(text: &str, width: usize) -> String {
    let text = harmless(text).replace(['\n', '\t'], " ");
    if text.width() <= width {
        return text;
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// The end of a folder's path says most.
pub fn folder(cwd: &str, width: usize) -> String {
    let in_home = std::env::home_dir().and_then(|home| {
        Some(std::path::Path::new(cwd).strip_prefix(home).ok()?.display().to_string())
    });
    let path = in_home.map_or_else(
        || cwd.to_owned(),
        |rest| format!("~/{rest}").trim_end_matches('/').to_owned(),
    );
    let backwards: String = line(&path, usize::MAX).chars().rev().collect();
    line(&backwards, width).chars().rev().collect()
}

/// The first row holds the headings. A column with nothing below its heading is left out, and the
/// last is cut to the terminal.
pub fn render<const N: usize>(rows: &[[Cell; N]]) -> String {
    const LEAST: usize = 20;
    let width = |column: usize| rows.iter().map(|row| row[column].text.width()).max().unwrap_or(0);
    let is_used = |&column: &usize| rows.iter().skip(1).any(|row| !row[column].text.is_empty());
    let mut columns: Vec<_> =
        (0..N).filter(is_used).map(|column| (column, width(column))).collect();
    let used: usize = columns.iter().map(|(_, width)| width + 2).sum();
    let room = std::io::IsTerminal::is_terminal(&std::io::stdout())
        .then(cotter_session::window_size)
        .flatten();
    if let (Some((_, last)), Some(size)) = (columns.last_mut(), room) {
        *last = (*last).min((usize::from(size.cols) + *last + 2).saturating_sub(used).max(LEAST));
    }

    let mut table = String::new();
    for row in rows {
        for &(column, width) in &columns {
            let Cell { text, style, is_number } = &row[column];
            let (text, style) =
                (line(text, width), if text.is_empty() { Style::new() } else { *style });
            let gap = " ".repeat(width.saturating_sub(text.width()));
            let (before, after) = if *is_number { (&*gap, "") } else { ("", &*gap) };
            table += &format!("{before}{style}{text}{style:#}{after}  ");
        }
        table.truncate(table.trim_end_matches(' ').len());
        table.push('\n');
    }
    table
}
