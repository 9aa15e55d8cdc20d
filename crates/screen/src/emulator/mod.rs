//! `rio-vt`'s terminal, and the state around it that a snapshot needs.
//!
//! rio keeps its scroll region, its hidden screen and most modes private, and its own history
//! costs a megabyte before the first line. So it is given one screen and no history. The rest is
//! kept here, by standing between its parser and its terminal: see `handler.rs`.

mod handler;

use std::collections::BTreeMap;
use std::ops::Range;

use cotter_wire::Size;
use rio_vt::ansi::CursorShape;
use rio_vt::config::colors::ColorRgb;
use rio_vt::crosswords::attr::Attr;
use rio_vt::crosswords::grid::Dimensions;
use rio_vt::crosswords::grid::storage::Storage;
use rio_vt::crosswords::pos::{CharsetIndex, Column, Cursor, Line};
use rio_vt::crosswords::{Crosswords, CrosswordsSize};
use rio_vt::event::{VoidListener, WindowId};
use rio_vt::performer::handler::Handler;

use crate::history::{History, Seam};
use crate::modes::{self, Modes};
use crate::rows::{self, Grid};

pub struct Emulator {
    /// Boxed, like the hidden screen: every copy made in passing would stay on the stack for good.
    term: Box<Crosswords<VoidListener>>,
    /// The main screen, while the alternate one shows.
    pub main: Option<Box<Grid>>,
    pub history: History,
    pub size: Size,
    pub region: Range<usize>,
    pub modes: Modes,
    pub charset: CharsetIndex,
    pub title: String,
    titles: Vec<String>,
    /// What the program changed, by rio's index: the palette, then foreground, background, cursor.
    pub colours: BTreeMap<usize, ColorRgb>,
    pub rang: bool,
}

fn dimensions(size: Size) -> CrosswordsSize {
    CrosswordsSize::new(size.cols.into(), size.rows.into())
}

fn blank_grid(size: Size) -> Grid {
    Grid::new(size.rows.into(), size.cols.into(), 0)
}

fn blank_term(size: Size) -> Box<Crosswords<VoidListener>> {
    let mut term = Box::new(Crosswords::new(
        dimensions(size),
        CursorShape::Block,
        VoidListener,
        WindowId::from(0),
        0,
        0,
    ));
    // Most terminals still measure by code point, and a snapshot must fit theirs.
    term.set_grapheme_clustering(false);
    term
}

impl Emulator {
    pub fn new(size: Size, history: History) -> Self {
        Self {
            term: blank_term(size),
            main: None,
            history,
            size,
            region: 0..size.rows.into(),
            modes: Modes::default(),
            charset: CharsetIndex::G0,
            title: String::new(),
            titles: Vec::new(),
            colours: BTreeMap::new(),
            rang: false,
        }
    }

    /// Replaces the grids after a fault. Modes stay: the program will not set them again.
    pub fn start_over(&mut self) {
        self.term = blank_term(self.size);
        self.main = self.main.is_some().then(|| blank_grid(self.size).into());
        self.region = 0..self.size.rows.into();
    }

    pub fn grid(&self) -> &Grid {
        &self.term.grid
    }

    pub fn cursor(&self) -> (usize, usize) {
        let position = self.term.grid.cursor.pos;
        (position.col.0, position.row.0 as usize)
    }

    /// The row that cursor addressing counts from.
    pub fn origin(&self) -> usize {
        if self.modes.is_set(modes::ORIGIN) { self.region.start } else { 0 }
    }

    /// How many lines push all before them off the screen and out of history, if lines do that now.
    pub fn depth(&self) -> Option<usize> {
        let rows = usize::from(self.size.rows);
        (self.region == (0..rows)).then(|| self.history.most_rows() + 2 * (rows + 1))
    }

    pub fn visible_rows(&self) -> Vec<u8> {
        let mut text = Vec::new();
        let mut seam = if self.main.is_some() { Seam::LineEnded } else { self.history.seam };
        if seam != self.history.seam {
            text.push(crate::history::FORCED_WRAP);
        }
        for row in 0..rows::used(self.grid()) {
            seam = rows::write(self.grid(), Line::from(row), seam, &mut text);
        }
        text
    }

    /// rio does not list its tab stops, but it will visit them.
    pub fn tab_stops(&mut self) -> Vec<usize> {
        let col = std::mem::take(&mut self.term.grid.cursor.pos.col);
        let last = usize::from(self.size.cols) - 1;
        let next = || {
            self.term.move_forward_tabs(1);
            Some(self.term.grid.cursor.pos.col.0).filter(|&stop| stop < last)
        };
        let stops = std::iter::from_fn(next).collect();
        self.term.grid.cursor.pos.col = col;
        stops
    }

    /// Puts the top rows into history, if a scroll by `count` from `top` is about to lose them.
    fn keep_rows(&mut self, top: usize, count: usize) {
        if top == 0 && self.main.is_none() {
            for row in 0..count {
                self.history
                    .push(|seam, out| rows::write(&self.term.grid, Line::from(row), seam, out));
            }
        }
    }

    fn place_cursor(&mut self, col: usize, row: usize) {
        self.term.goto(Line::from(row), Column(col));
    }

    /// Shows `grid`, with the cursor and pen of the screen that it replaces.
    fn show(&mut self, grid: Grid) -> Grid {
        let hidden = std::mem::replace(&mut self.term.grid, grid);
        // Styles and links are numbered by grid, so the pen is carried over by value.
        self.term.grid.cursor =
            Cursor { template: Default::default(), style_dirty: true, ..hidden.cursor.clone() };
        let link = rows::extras(&hidden, hidden.cursor.template)
            .and_then(|extras| extras.hyperlink.clone());
        self.term.set_hyperlink(link);
        std::mem::swap(&mut self.modes.keyboard, &mut self.modes.hidden_keyboard);
        hidden
    }

    fn switch_screen(&mut self, alternate: bool, with_cursor: bool) {
        match self.main.take() {
            None if alternate => {
                if with_cursor {
                    self.term.save_cursor_position();
                }
                self.main = Some(self.show(blank_grid(self.size)).into());
                self.term.grid.sync_template_style();
                self.term.grid.reset_region(..);
            }
            Some(main) if !alternate => {
                self.show(*main);
                if with_cursor {
                    self.term.restore_cursor_position();
                }
            }
            None if with_cursor => self.term.restore_cursor_position(),
            unchanged => self.main = unchanged,
        }
    }

    /// DECSTR, which rio's parser does not know.
    pub fn soft_reset(&mut self) {
        let position = self.term.grid.cursor.pos;
        self.set_scrolling_region(1, None);
        self.term.grid.cursor = Cursor { pos: position, ..Cursor::default() };
        self.term.grid.saved_cursor = Cursor::default();
        self.terminal_attribute(Attr::Reset);
        self.set_active_charset(CharsetIndex::G0);
        self.unset_mode(rio_vt::ansi::mode::Mode::new(4));
        self.set_private(modes::AUTOWRAP, true);
        self.modes.set(modes::SHOW_CURSOR, true);
        self.modes.set(modes::ORIGIN, false);
        self.modes.set(modes::APPLICATION_CURSOR, false);
        self.modes.application_keypad = false;
    }

    pub fn resize(&mut self, size: Size) {
        let old = std::mem::replace(&mut self.size, size);
        if size.has_cells_of(old) {
            return;
        }
        let (cols, lines) = (usize::from(size.cols), usize::from(size.rows));
        // rio resizes its tab stops and region along with a stand-in; the real grids follow.
        let shown = std::mem::replace(&mut self.term.grid, blank_grid(old));
        self.term.resize(dimensions(size));
        self.term.grid = shown;
        self.region = 0..lines;

        if self.main.is_some() {
            self.term.grid.resize(false, lines, cols);
        }
        let main = self.main.as_deref_mut().unwrap_or(&mut self.term.grid);
        self.history.ragged |= size.cols != old.cols && self.history.seam != Seam::LineEnded;
        main.update_history(usize::from(old.cols) * usize::from(old.rows));
        main.resize(true, lines, cols);
        for row in main.topmost_line().0..0 {
            self.history.push(|seam, out| rows::write(main, Line(row), seam, out));
        }
        main.update_history(0);
        // Drop the thousand spare rows that rio allocates for any history at all.
        let kept = main.raw.take_all();
        main.raw = Storage::with_capacity(lines, cols);
        main.raw.replace_inner(kept);
    }

    /// Renumbers the styles in use, if the table has grown far past them.
    pub fn compact(&mut self) {
        const SMALL_TABLE: usize = 1024;
        let old = &mut self.term.grid;
        if old.styles().len() < SMALL_TABLE {
            return;
        }
        old.reclaim_extras();
        let mut new = blank_grid(self.size);
        for line in (0..old.screen_lines()).map(Line::from) {
            let mut row = old[line].clone();
            for cell in row.inner.iter_mut().filter(|cell| !cell.is_bg_only()) {
                new.set_template_style(old.style_of(cell));
                new.sync_template_style();
                cell.set_style_id(new.template_style_id());
            }
            new[line] = row;
        }
        for (from, to) in
            [(&old.cursor, &mut new.cursor), (&old.saved_cursor, &mut new.saved_cursor)]
        {
            *to = Cursor { style_dirty: true, ..from.clone() };
            to.template.set_style_id(0);
        }
        new.extras_table = std::mem::take(&mut old.extras_table);
        *old = new;
    }
}
