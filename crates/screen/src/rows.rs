//! Writes a row of cells as text, in the form that [`crate::history`] describes.

use rio_vt::config::colors::AnsiColor;
use rio_vt::crosswords::grid::Dimensions;
use rio_vt::crosswords::pos::Line;
use rio_vt::crosswords::square::{Extras, Hyperlink, Square};
use rio_vt::crosswords::style::{Style, StyleFlags};

use crate::history::{FORCED_WRAP, Seam, WRAPS};

pub type Grid = rio_vt::crosswords::grid::Grid<Square>;

/// How many rows from the top hold anything.
pub fn used(grid: &Grid) -> usize {
    let is_used =
        |&row: &usize| grid[Line::from(row)].inner.iter().any(|cell| !is_blank(grid, *cell));
    (0..grid.screen_lines()).rfind(is_used).map_or(0, |row| row + 1)
}

fn is_blank(grid: &Grid, cell: Square) -> bool {
    cell.is_default()
        || (matches!(cell.c(), '\0' | ' ' | '\t')
            && !cell.has_extras()
            && !grid.style_of(&cell).renders_on_blank())
}

/// Appends one row, after a row that left `before`, and returns what this one leaves.
pub fn write(grid: &Grid, line: Line, before: Seam, out: &mut Vec<u8>) -> Seam {
    let row = grid[line].inner.as_slice();
    let (cells, seam) = match row {
        [rest @ .., last] if last.wrapline() && last.is_leading_spacer() => (rest, Seam::Short),
        [.., last] if last.wrapline() => (row, Seam::Full),
        _ => (trimmed(grid, row), Seam::LineEnded),
    };
    if before != Seam::LineEnded {
        // Wrapping with a background colour would flood the new row with it.
        let wraps = cells.first().is_some_and(|first| {
            grid.style_of(first).bg == Style::default().bg
                && (before == Seam::Full || first.is_wide())
        });
        out.push(if wraps { WRAPS } else { FORCED_WRAP });
    }
    if cells.iter().fold(0, |bits, cell| bits | cell.raw()) < 0x80 {
        write_ascii(cells, out);
    } else {
        write_cells(grid, cells, out);
    }
    if seam == Seam::LineEnded {
        out.extend_from_slice(b"\r\n");
    }
    seam
}

pub fn trimmed<'a>(grid: &Grid, mut cells: &'a [Square]) -> &'a [Square] {
    // Most of a row was never written, and that is quickest to see eight cells at a time.
    while let Some((rest, last)) = cells.split_last_chunk::<8>()
        && last.iter().fold(0, |bits, cell| bits | cell.raw()) == 0
    {
        cells = rest;
    }
    while let [rest @ .., last] = cells
        && is_blank(grid, *last)
        && !last.is_spacer()
    {
        cells = rest;
    }
    cells
}

pub fn extras(grid: &Grid, cell: Square) -> Option<&Extras> {
    grid.extras_table.get(cell.extras_id_checked()?)
}

pub fn write_cells(grid: &Grid, cells: &[Square], out: &mut Vec<u8>) {
    // All of a cell but its character, width and flags; while that repeats, so does the pen.
    let looks = |cell: &Square| cell.raw() >> 30;
    let (mut style, mut link) = (Style::default(), None);
    let mut index = 0;
    while let Some(first) = cells.get(index) {
        let extras = extras(grid, *first);
        if std::mem::replace(&mut style, grid.style_of(first)) != style {
            write_style(&style, out);
        }
        if std::mem::replace(&mut link, extras.and_then(|extras| extras.hyperlink.as_ref())) != link
        {
            write_link(link, out);
        }
        let marks = extras.map_or(&[][..], |extras| &extras.zerowidth);
        while let Some(cell) = cells.get(index).filter(|cell| looks(cell) == looks(first)) {
            let is_ascii = |cell: &&Square| cell.raw() >> 7 == looks(first) << 23;
            if marks.is_empty() && is_ascii(&cell) {
                let run = &cells[index..][..cells[index..].iter().take_while(is_ascii).count()];
                write_ascii(run, out);
                index += run.len();
                continue;
            }
            let is_pair =
                cell.is_wide() && cells.get(index + 1).is_some_and(|next| next.is_spacer());
            // Insertion can part the halves of a wide character. Each is then a blank.
            write_character(if cell.is_wide() && !is_pair { ' ' } else { cell.c().max(' ') }, out);
            marks.iter().for_each(|&mark| write_character(mark, out));
            index += 1 + usize::from(is_pair);
        }
    }
    if link.is_some() {
        write_link(None, out);
    }
    if style != Style::default() {
        out.extend_from_slice(b"\x1b[0m");
    }
}

#[inline]
fn write_ascii(cells: &[Square], out: &mut Vec<u8>) {
    out.extend(cells.iter().map(|cell| (cell.raw() as u8).max(b' ')));
}

#[inline]
fn write_character(character: char, out: &mut Vec<u8>) {
    let mut bytes = [0; 4];
    if character.is_ascii() {
        out.push(character as u8);
    } else {
        let length = character.encode_utf8(&mut bytes).len();
        write_start(bytes, length, out);
    }
}

/// Copying a fixed length and cutting it back takes no call and no branch.
#[inline]
fn write_start(bytes: [u8; 4], length: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(&bytes);
    out.truncate(out.len() - bytes.len() + length);
}

#[inline]
fn write_parameter(number: u8, out: &mut Vec<u8>) {
    let digits =
        u32::from_le_bytes([b'0' + number / 100, b'0' + number / 10 % 10, b'0' + number % 10, 0]);
    let zeros = usize::from(number < 100) + usize::from(number < 10);
    write_start((digits >> (8 * zeros) << 8 | u32::from(b';')).to_le_bytes(), 4 - zeros, out);
}

pub fn write_link(link: Option<&Hyperlink>, out: &mut Vec<u8>) {
    out.extend_from_slice(b"\x1b]8;");
    match link {
        Some(link) => {
            ["id=", link.id(), ";", link.uri()].iter().for_each(|part| out.extend(part.bytes()))
        }
        None => out.push(b';'),
    }
    out.extend_from_slice(b"\x1b\\");
}

pub fn write_style(style: &Style, out: &mut Vec<u8>) {
    const FLAGS: [(StyleFlags, &str); 13] = [
        (StyleFlags::BOLD, ";1"),
        (StyleFlags::DIM, ";2"),
        (StyleFlags::ITALIC, ";3"),
        (StyleFlags::UNDERLINE, ";4"),
        (StyleFlags::DOUBLE_UNDERLINE, ";4:2"),
        (StyleFlags::UNDERCURL, ";4:3"),
        (StyleFlags::DOTTED_UNDERLINE, ";4:4"),
        (StyleFlags::DASHED_UNDERLINE, ";4:5"),
        (StyleFlags::SLOW_BLINK, ";5"),
        (StyleFlags::RAPID_BLINK, ";6"),
        (StyleFlags::INVERSE, ";7"),
        (StyleFlags::HIDDEN, ";8"),
        (StyleFlags::STRIKEOUT, ";9"),
    ];
    if *style == Style::default() {
        return out.extend_from_slice(b"\x1b[0m");
    }
    out.extend_from_slice(b"\x1b[0");
    if !style.flags.is_empty() {
        for (_, parameter) in FLAGS.iter().filter(|(flag, _)| style.flags.contains(*flag)) {
            out.extend_from_slice(parameter.as_bytes());
        }
    }
    write_colour(style.fg, 30, out);
    write_colour(style.bg, 40, out);
    if let Some(colour) = style.underline_color {
        write_colour(colour, 50, out);
    }
    out.push(b'm');
}

/// Colours keep the form that the program gave, so that the viewer's own palette applies.
#[inline]
fn write_colour(colour: AnsiColor, base: u8, out: &mut Vec<u8>) {
    let mut put =
        |parameters: &[u8]| parameters.iter().for_each(|&number| write_parameter(number, out));
    match colour {
        AnsiColor::Named(name) => match name as usize {
            index @ 0..8 => put(&[base + index as u8]),
            index @ 8..16 => put(&[base + 52 + index as u8]),
            _ => {}
        },
        AnsiColor::Indexed(index) => put(&[base + 8, 5, index]),
        AnsiColor::Spec(rgb) => put(&[base + 8, 2, rgb.r, rgb.g, rgb.b]),
    }
}
