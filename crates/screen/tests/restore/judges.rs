//! Two other emulators, and all that each shows.

use std::cell::RefCell;
use std::fmt::Write;
use std::rc::Rc;

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term};
use alacritty_terminal::vte::ansi::{Color, NamedColor, Processor};
use cotter_wire::Size;

pub trait Judge {
    fn new(size: Size) -> Self;
    fn feed(&mut self, bytes: &[u8]);
    /// History, screen, cursor and modes, a line each.
    fn state(&self) -> Vec<String>;
}

/// A row's characters, with each change of looks in brackets.
fn describe_row(cells: impl Iterator<Item = (String, String)>) -> String {
    let (mut row, mut last) = (String::new(), String::new());
    for (text, looks) in cells {
        if looks != last {
            let _ = write!(row, "⟦{looks}⟧");
            last = looks;
        }
        row += &text;
    }
    row
}

pub struct Avt(avt::Terminal);

impl Judge for Avt {
    fn new(size: Size) -> Self {
        Self(avt::Terminal::new(size.cols.into(), size.rows.into()).expect("a valid size"))
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.0.feed(str::from_utf8(bytes).expect("whole characters"));
    }

    fn state(&self) -> Vec<String> {
        let cell = |cell: &avt::Cell| {
            let pen = cell.pen();
            let looks = match cell.char() {
                ' ' => pen.background().map(|colour| format!("{colour:?}")).unwrap_or_default(),
                _ if pen.is_default() => String::new(),
                _ => format!("{pen:?}"),
            };
            (cell.char().to_string(), looks)
        };
        let screens = [self.0.primary_screen(), self.0.screen()];
        let rows = screens.into_iter().flat_map(|screen| screen.all_rows());
        let modes = (
            self.0.active_screen_kind(),
            self.0.cursor_key_app_mode(),
            self.0.bracketed_paste_mode(),
        );
        let rows = rows.map(|row| describe_row(row.cells().iter().map(cell)));
        rows.chain([format!("{:?} {modes:?}", self.0.cursor())]).collect()
    }
}

#[derive(Clone, Default)]
struct Title(Rc<RefCell<String>>);

impl EventListener for Title {
    fn send_event(&self, event: Event) {
        if let Event::Title(title) = event {
            self.0.replace(title);
        }
    }
}

pub struct Alacritty {
    term: Term<Title>,
    parser: Processor,
    title: Title,
}

fn looks(cell: &Cell) -> String {
    let flags = cell.flags - Flags::WRAPLINE - Flags::WIDE_CHAR;
    let link = cell.hyperlink().map(|link| link.uri().to_owned());
    let all = |cell: &Cell, flags, link| {
        format!("{:?}", (cell.fg, cell.bg, flags, cell.underline_color(), link))
    };
    let looks = all(cell, flags, link);
    if looks == all(&Cell::default(), Flags::empty(), None) { String::new() } else { looks }
}

impl Alacritty {
    pub fn modes_and_pen(&self) -> String {
        let cursor = &self.term.grid().cursor;
        format!(
            "{:?} {:?} {:?} {}",
            self.term.mode(),
            self.term.cursor_style(),
            cursor.charsets,
            looks(&cursor.template)
        )
    }
}

impl Judge for Alacritty {
    fn new(size: Size) -> Self {
        let (config, title) =
            (Config { kitty_keyboard: true, ..Config::default() }, Title::default());
        let size = TermSize::new(size.cols.into(), size.rows.into());
        Self { term: Term::new(config, &size, title.clone()), parser: Processor::new(), title }
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.parser.advance(&mut self.term, bytes);
    }

    fn state(&self) -> Vec<String> {
        let cell = |cell: &Cell| {
            let marks = cell.zerowidth().unwrap_or_default();
            let text: String = [cell.c.max(' ')].iter().chain(marks).collect();
            let is_spacer =
                cell.flags.intersects(Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER);
            match text.as_str() {
                " " if is_spacer || cell.bg == Color::Named(NamedColor::Background) => {
                    (text, String::new())
                }
                // An erased cell may name a basic colour by its number in the palette.
                " " => match cell.bg {
                    Color::Named(name) => (text, format!("{:?}", Color::Indexed(name as u8))),
                    other => (text, format!("{other:?}")),
                },
                _ => (text, looks(cell)),
            }
        };
        let grid = self.term.grid();
        let rows =
            (grid.topmost_line().0..=grid.bottommost_line().0).map(|row| &grid[Line(row)][..]);
        let cursor = (grid.cursor.point, grid.cursor.input_needs_wrap);
        let rest = format!("{cursor:?} {} {:?}", self.modes_and_pen(), self.title.0.borrow());
        rows.map(|row| describe_row(row.iter().map(cell))).chain([rest]).collect()
    }
}
