//! The modes that a program sets once, and that a new terminal must be told of.

use std::collections::BTreeMap;

pub const APPLICATION_CURSOR: u16 = 1;
pub const ORIGIN: u16 = 6;
pub const AUTOWRAP: u16 = 7;
pub const SHOW_CURSOR: u16 = 25;
/// The one passed-on mode that most terminals start with.
const WHEEL_AS_ARROWS: u16 = 1007;
pub const SAVE_CURSOR: u16 = 1048;
pub const BRACKETED_PASTE: u16 = 2004;
pub const SYNCHRONIZED: u16 = 2026;
pub const ALTERNATE_SCREENS: [u16; 3] = [47, 1047, 1049];

/// In each of these groups, setting one mode ends the others.
const MOUSE_TRACKING: [u16; 4] = [9, 1000, 1002, 1003];
const MOUSE_ENCODINGS: [u16; 4] = [1005, 1006, 1015, 1016];

/// Reported as supported, and undone by [`crate::RESET`].
const SUPPORTED: [u16; 7] =
    [APPLICATION_CURSOR, ORIGIN, AUTOWRAP, SHOW_CURSOR, 1004, BRACKETED_PASTE, SYNCHRONIZED];
/// Restored and undone, but only a real terminal can say whether it has them.
const PASSED_ON: [u16; 13] = [5, 12, 45, 66, 67, 1007, 1034, 1036, 1039, 2027, 2031, 2048, 9001];

#[derive(Default)]
pub struct Modes {
    /// The DEC private modes that the program has changed.
    private: BTreeMap<u16, bool>,
    pub insert: bool,
    pub newline: bool,
    pub application_keypad: bool,
    pub modify_other_keys: u8,
    /// The parameter of DECSCUSR.
    pub cursor_style: u8,
    pub keyboard: KeyboardStack,
    /// Each screen has its own stack.
    pub hidden_keyboard: KeyboardStack,
}

fn is_supported(mode: u16) -> bool {
    SUPPORTED.contains(&mode) || MOUSE_TRACKING.contains(&mode) || MOUSE_ENCODINGS.contains(&mode)
}

fn starts_set(mode: u16) -> bool {
    matches!(mode, AUTOWRAP | SHOW_CURSOR)
}

impl Modes {
    pub fn set(&mut self, mode: u16, on: bool) {
        if MOUSE_TRACKING.contains(&mode) {
            self.private.retain(|other, _| !MOUSE_TRACKING.contains(other));
        } else if on && MOUSE_ENCODINGS.contains(&mode) {
            self.private.retain(|other, _| !MOUSE_ENCODINGS.contains(other));
        }
        if is_supported(mode) || PASSED_ON.contains(&mode) {
            self.private.insert(mode, on);
        }
    }

    pub fn is_set(&self, mode: u16) -> bool {
        self.private.get(&mode).copied().unwrap_or(starts_set(mode))
    }

    pub fn report(&self, mode: u16) -> Option<bool> {
        is_supported(mode).then(|| self.is_set(mode))
    }

    /// The modes that a terminal in its usual state would have to be told.
    pub fn unusual(&self) -> impl Iterator<Item = (u16, bool)> {
        let all = self.private.iter().map(|(&mode, &on)| (mode, on));
        all.filter(|&(mode, on)| on != starts_set(mode) || !is_supported(mode))
    }

    /// What undoes the changes that [`crate::RESET`] leaves alone, as the user may want them.
    pub fn undoing(&self) -> impl Iterator<Item = (u16, bool)> {
        let changed = self
            .unusual()
            .filter(|&(mode, on)| !is_supported(mode) && on != (mode == WHEEL_AS_ARROWS));
        changed.map(|(mode, on)| (mode, !on))
    }
}

/// The kitty keyboard protocol's flags.
#[derive(Default)]
pub struct KeyboardStack {
    pub base: u8,
    pub pushed: Vec<u8>,
}

impl KeyboardStack {
    const DEPTH: usize = 16;

    pub fn flags(&self) -> u8 {
        self.pushed.last().copied().unwrap_or(self.base)
    }

    pub fn replace(&mut self, flags: u8) {
        *self.pushed.last_mut().unwrap_or(&mut self.base) = flags;
    }

    pub fn push(&mut self, flags: u8) {
        if self.pushed.len() == Self::DEPTH {
            self.pushed.remove(0);
        }
        self.pushed.push(flags);
    }

    pub fn pop(&mut self, count: usize) {
        if count > self.pushed.len() {
            self.base = 0;
        }
        self.pushed.truncate(self.pushed.len().saturating_sub(count));
    }
}
