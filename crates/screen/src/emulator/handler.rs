//! Takes each action from rio's parser: notes it, corrects it, or hands it to rio's terminal.
//!
//! An action that is not listed does nothing. That keeps images, files and the clipboard out.

use rio_vt::ansi::mode::{Mode, PrivateMode};
use rio_vt::ansi::{
    ClearMode, CursorShape, KeyboardModes, KeyboardModesApplyBehavior, LineClearMode,
    TabulationClearMode,
};
use rio_vt::codepoint_width::codepoint_width;
use rio_vt::config::colors::ColorRgb;
use rio_vt::crosswords::Mode as TermMode;
use rio_vt::crosswords::attr::Attr;
use rio_vt::crosswords::pos::{CharsetIndex, Column, Line, Pos, StandardCharset};
use rio_vt::crosswords::square::{Hyperlink, Wide};
use rio_vt::performer::handler::Handler;

use super::Emulator;
use crate::modes::{self, Modes};
use crate::rows;

/// More combining marks than any script puts on one character.
const MAX_MARKS: usize = 32;
const MAX_TITLES: usize = 16;

macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline]
        fn $name(&mut self, $($argument: $type),*) {
            self.term.$name($($argument),*);
        }
    )*};
}

impl Emulator {
    fn room_in_row(&self) -> usize {
        usize::from(self.size.cols) - self.cursor().0
    }

    fn wraps(&self) -> bool {
        self.term.mode().contains(TermMode::LINE_WRAP)
    }

    /// Wraps before rio would, so that a row which scrolls away is seen first.
    fn wrap(&mut self) {
        self.term.grid.cursor_cell().set_wrapline(true);
        self.linefeed();
        self.term.carriage_return();
    }

    #[inline]
    fn wrap_if_pending(&mut self) {
        if self.term.grid.cursor.should_wrap && self.wraps() {
            self.wrap();
        }
    }

    fn has_room_for_mark(&self) -> bool {
        let Pos { row, col } = self.term.grid.cursor.pos;
        let marks = |col| self.term.grid.cell_text(Pos::new(row, Column(col))).count();
        (col.saturating_sub(2)..=col.0).all(|col| marks(col) <= MAX_MARKS)
    }

    pub(super) fn set_private(&mut self, mode: u16, on: bool) {
        self.modes.set(mode, on);
        match mode {
            modes::AUTOWRAP if on => self.term.set_private_mode(PrivateMode::new(mode)),
            modes::AUTOWRAP => self.term.unset_private_mode(PrivateMode::new(mode)),
            modes::ORIGIN => self.goto(Line(0), Column(0)),
            modes::SAVE_CURSOR if on => self.save_cursor_position(),
            modes::SAVE_CURSOR => self.restore_cursor_position(),
            _ if modes::ALTERNATE_SCREENS.contains(&mode) => self.switch_screen(on, mode == 1049),
            _ => {}
        }
    }

    fn note_mode(&mut self, mode: Mode, on: bool) {
        match mode.raw() {
            4 => self.modes.insert = on,
            20 => self.modes.newline = on,
            _ => {}
        }
    }
}

impl Handler for Emulator {
    forward! {
        fn terminal_attribute(attribute: Attr);
        fn set_hyperlink(link: Option<Hyperlink>);
        fn configure_charset(index: CharsetIndex, charset: StandardCharset);
        fn carriage_return();
        fn backspace();
        fn move_forward(cols: Column);
        fn move_backward(cols: Column);
        fn move_forward_tabs(count: u16);
        fn move_backward_tabs(count: u16);
        fn set_horizontal_tabstop();
        fn clear_tabs(mode: TabulationClearMode);
        fn save_cursor_position();
        fn restore_cursor_position();
        fn reverse_index();
        fn scroll_down(count: usize);
        fn insert_blank_lines(count: usize);
        fn insert_blank(count: usize);
        fn erase_chars(count: Column);
        fn clear_line(mode: LineClearMode);
        fn decaln();
    }

    fn input(&mut self, character: char) {
        match codepoint_width(character.into()) {
            None => return,
            Some(0) if !self.has_room_for_mark() => return,
            Some(0) => {}
            Some(width) => {
                self.wrap_if_pending();
                if usize::from(width) > self.room_in_row() && self.wraps() {
                    self.term.write_at_cursor(' ');
                    self.term.grid.cursor_cell().set_wide(Wide::LeadingSpacer);
                    self.wrap();
                }
            }
        }
        self.term.input(character);
    }

    fn input_ascii_str(&mut self, mut text: &str) {
        while !text.is_empty() {
            self.wrap_if_pending();
            let (fits, rest) = text.split_at(self.room_in_row().min(text.len()));
            self.term.input_ascii_str(fits);
            text = rest;
        }
    }

    /// rio takes at once those that have a width and fit in the row.
    fn input_codepoints(&mut self, mut codepoints: &[u32]) {
        loop {
            let room = if self.term.grid.cursor.should_wrap { 0 } else { self.room_in_row() };
            let fitting = codepoints.iter().scan(room, |room, &codepoint| {
                let width = codepoint_width(codepoint).filter(|&width| width > 0)?;
                room.checked_sub(width.into()).map(|left| *room = left)
            });
            let (run, rest) = codepoints.split_at(fitting.count());
            if !run.is_empty() {
                self.term.input_codepoints(run);
            }
            let [odd, later @ ..] = rest else { return };
            self.input(char::from_u32(*odd).unwrap_or(char::REPLACEMENT_CHARACTER));
            codepoints = later;
        }
    }

    fn put_tab(&mut self, count: u16) {
        self.term.move_forward_tabs(count);
    }

    fn linefeed(&mut self) {
        if self.cursor().1 + 1 == self.region.end {
            self.keep_rows(self.region.start, 1);
        }
        self.term.linefeed();
    }

    fn scroll_up(&mut self, count: usize) {
        self.keep_rows(self.region.start, count.min(self.region.len()));
        self.term.scroll_up(count);
    }

    fn delete_lines(&mut self, count: usize) {
        let row = self.cursor().1;
        if self.region.contains(&row) {
            let count = count.min(self.region.end - row);
            self.keep_rows(row, count);
            self.term.delete_lines(count);
        }
    }

    fn delete_chars(&mut self, count: usize) {
        // With a larger count, rio also blanks cells to the left of the cursor.
        self.term.delete_chars(count.min(self.room_in_row()));
    }

    fn clear_screen(&mut self, mode: ClearMode) {
        match mode {
            ClearMode::Saved if self.main.is_none() => self.history.clear(),
            // As in tmux and most terminals, `clear` pushes the screen into history.
            ClearMode::All => self.keep_rows(0, rows::used(self.grid())),
            // rio leaves the top row when the cursor is on the second.
            ClearMode::Above if self.cursor().1 == 1 => {
                self.term.grid.sync_template_style();
                self.term.grid.reset_region(..Line(1));
            }
            _ => {}
        }
        self.term.clear_screen(mode);
    }

    fn goto(&mut self, line: Line, col: Column) {
        let row = line.0.max(0) as usize;
        let confined = self.modes.is_set(modes::ORIGIN);
        self.place_cursor(
            col.0,
            if confined { (self.region.start + row).min(self.region.end - 1) } else { row },
        );
    }

    fn goto_line(&mut self, line: Line) {
        self.goto(line, Column(self.cursor().0));
    }

    fn goto_col(&mut self, col: Column) {
        self.place_cursor(col.0, self.cursor().1);
    }

    fn move_up(&mut self, count: usize) {
        let (col, row) = self.cursor();
        let top = if row >= self.region.start { self.region.start } else { 0 };
        self.place_cursor(col, row.saturating_sub(count).max(top));
    }

    fn move_down(&mut self, count: usize) {
        let (col, row) = self.cursor();
        let end = if row < self.region.end { self.region.end } else { self.size.rows.into() };
        self.place_cursor(col, (row + count).min(end - 1));
    }

    fn move_up_and_cr(&mut self, count: usize) {
        self.move_up(count);
        self.carriage_return();
    }

    fn move_down_and_cr(&mut self, count: usize) {
        self.move_down(count);
        self.carriage_return();
    }

    fn set_scrolling_region(&mut self, top: usize, bottom: Option<usize>) {
        let rows = usize::from(self.size.rows);
        let bottom = bottom.map_or(rows, |bottom| bottom.min(rows));
        if top < bottom {
            self.region = top - 1..bottom;
            self.term.set_scrolling_region(top, Some(bottom));
            self.goto(Line(0), Column(0));
        }
    }

    fn reset_state(&mut self) {
        if let Some(main) = self.main.take() {
            self.term.grid = *main;
        }
        self.term.reset_state();
        self.history.clear();
        self.region = 0..self.size.rows.into();
        self.modes = Modes::default();
        self.charset = CharsetIndex::G0;
        self.title.clear();
        self.titles.clear();
    }

    fn set_mode(&mut self, mode: Mode) {
        self.note_mode(mode, true);
        self.term.set_mode(mode);
    }

    fn unset_mode(&mut self, mode: Mode) {
        self.note_mode(mode, false);
        self.term.unset_mode(mode);
    }

    fn set_private_mode(&mut self, mode: PrivateMode) {
        self.set_private(mode.raw(), true);
    }

    fn unset_private_mode(&mut self, mode: PrivateMode) {
        self.set_private(mode.raw(), false);
    }

    fn set_keypad_application_mode(&mut self) {
        self.modes.application_keypad = true;
    }

    fn unset_keypad_application_mode(&mut self) {
        self.modes.application_keypad = false;
    }

    fn set_active_charset(&mut self, index: CharsetIndex) {
        self.charset = index;
        self.term.set_active_charset(index);
    }

    fn set_cursor_style(&mut self, shape: Option<CursorShape>, blinking: bool) {
        self.modes.cursor_style = match shape {
            Some(CursorShape::Block) => 2 - u8::from(blinking),
            Some(CursorShape::Underline) => 4 - u8::from(blinking),
            Some(CursorShape::Beam) => 6 - u8::from(blinking),
            _ => 0,
        };
    }

    fn set_modify_other_keys(&mut self, level: u8) {
        self.modes.modify_other_keys = level;
    }

    fn push_keyboard_mode(&mut self, flags: KeyboardModes) {
        self.modes.keyboard.push(flags.bits());
    }

    fn pop_keyboard_modes(&mut self, count: u16) {
        self.modes.keyboard.pop(count.into());
    }

    fn set_keyboard_mode(&mut self, flags: KeyboardModes, how: KeyboardModesApplyBehavior) {
        let keyboard = &mut self.modes.keyboard;
        keyboard.replace(match how {
            KeyboardModesApplyBehavior::Replace => flags.bits(),
            KeyboardModesApplyBehavior::Union => keyboard.flags() | flags.bits(),
            KeyboardModesApplyBehavior::Difference => keyboard.flags() & !flags.bits(),
        });
    }

    fn set_title(&mut self, title: Option<String>) {
        self.title = title.unwrap_or_default();
    }

    fn push_title(&mut self) {
        if self.titles.len() == MAX_TITLES {
            self.titles.remove(0);
        }
        self.titles.push(self.title.clone());
    }

    fn pop_title(&mut self) {
        if let Some(title) = self.titles.pop() {
            self.title = title;
        }
    }

    fn set_color(&mut self, index: usize, colour: ColorRgb) {
        self.colours.insert(index, colour);
    }

    fn reset_color(&mut self, index: usize) {
        self.colours.remove(&index);
    }

    fn bell(&mut self) {
        self.rang = true;
    }
}
