//! Keys by name, and pastes, as the bytes that a terminal would send.

use std::fmt;
use std::str::FromStr;

use cotter_wire::InputModes;

use crate::input::{PASTE_END, PASTE_START};

const SHIFT: u8 = 1;
const ALT: u8 = 2;
const CTRL: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    code: Code,
    modifiers: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Code {
    Character(char),
    /// Sent as `CSI letter`, or `SS3 letter` in application mode.
    Cursor(char),
    /// F1 to F4: `SS3 letter`.
    Function(char),
    /// `CSI number ~`.
    Numbered(u8),
}

#[derive(Debug)]
pub struct KeyError(String);

impl fmt::Display for KeyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for KeyError {}

fn named(name: &str) -> Option<Code> {
    Some(match name.to_ascii_lowercase().as_str() {
        "enter" | "return" => Code::Character('\r'),
        "tab" => Code::Character('\t'),
        "esc" | "escape" => Code::Character('\x1b'),
        "space" => Code::Character(' '),
        "backspace" | "bspace" => Code::Character('\x7f'),
        "up" => Code::Cursor('A'),
        "down" => Code::Cursor('B'),
        "right" => Code::Cursor('C'),
        "left" => Code::Cursor('D'),
        "end" => Code::Cursor('F'),
        "home" => Code::Cursor('H'),
        "insert" => Code::Numbered(2),
        "delete" | "del" => Code::Numbered(3),
        "pageup" | "pgup" => Code::Numbered(5),
        "pagedown" | "pgdn" => Code::Numbered(6),
        other => match other.strip_prefix('f')?.parse::<u8>().ok()? {
            number @ 1..=4 => Code::Function(char::from(b'O' + number)),
            number @ 5..=12 => {
                Code::Numbered([15, 17, 18, 19, 20, 21, 23, 24][usize::from(number) - 5])
            }
            _ => return None,
        },
    })
}

impl FromStr for Key {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let (mut rest, mut modifiers) = (text, 0);
        if let Some(key) = rest.strip_prefix('^').filter(|key| !key.is_empty()) {
            (rest, modifiers) = (key, CTRL);
        }
        while let Some((prefix, key)) =
            rest.split_once(['-', '+']).filter(|(_, key)| !key.is_empty())
        {
            modifiers |= match prefix.to_ascii_lowercase().as_str() {
                "c" | "ctrl" | "control" => CTRL,
                "m" | "a" | "alt" | "meta" => ALT,
                "s" | "shift" => SHIFT,
                _ => break,
            };
            rest = key;
        }
        let code = match rest.parse::<char>() {
            Ok(letter) if modifiers & CTRL != 0 => {
                Some(Code::Character(letter.to_ascii_lowercase()))
            }
            Ok(letter) => Some(Code::Character(letter)),
            Err(_) => named(rest),
        };
        code.map(|code| Self { code, modifiers }).ok_or_else(|| {
            KeyError(format!(
                "{text:?} is not a key; keys look like a, Enter, Esc, Up, F5, C-c, M-x or S-Tab"
            ))
        })
    }
}

fn control_byte(character: char) -> Option<u8> {
    match character {
        ' ' | '@'..='_' | 'a'..='z' => Some(character as u8 & 0x1f),
        '/' => Some(0x1f),
        '?' => Some(0x7f),
        _ => None,
    }
}

impl Key {
    pub const ENTER: Self = Self::plain(Code::Character('\r'));
    pub const ESCAPE: Self = Self::plain(Code::Character('\x1b'));
    pub const TAB: Self = Self::plain(Code::Character('\t'));
    pub const BACKSPACE: Self = Self::plain(Code::Character('\x7f'));
    pub const DELETE: Self = Self::plain(Code::Numbered(3));
    pub const UP: Self = Self::plain(Code::Cursor('A'));
    pub const DOWN: Self = Self::plain(Code::Cursor('B'));
    pub const RIGHT: Self = Self::plain(Code::Cursor('C'));
    pub const LEFT: Self = Self::plain(Code::Cursor('D'));

    const fn plain(code: Code) -> Self {
        Self { code, modifiers: 0 }
    }

    pub const fn ctrl(letter: char) -> Self {
        Self { code: Code::Character(letter), modifiers: CTRL }
    }

    pub fn bytes(self, modes: InputModes) -> Vec<u8> {
        let parameter = self.modifiers + 1;
        let text = match (self.code, self.modifiers) {
            (Code::Character(character), _) => self.character(character, modes),
            (Code::Cursor(letter), 0) if !modes.application_cursor => format!("\x1b[{letter}"),
            (Code::Cursor(letter) | Code::Function(letter), 0) => format!("\x1bO{letter}"),
            (Code::Cursor(letter) | Code::Function(letter), _) => {
                format!("\x1b[1;{parameter}{letter}")
            }
            (Code::Numbered(number), 0) => format!("\x1b[{number}~"),
            (Code::Numbered(number), _) => format!("\x1b[{number};{parameter}~"),
        };
        text.into_bytes()
    }

    fn character(self, character: char, modes: InputModes) -> String {
        let is_ambiguous = character == '\x1b' || (self.modifiers != 0 && character.is_control());
        let (code, parameter) = (u32::from(character), self.modifiers + 1);
        if modes.kitty_flags & 1 != 0 && (is_ambiguous || self.modifiers & (CTRL | ALT) != 0) {
            return if parameter == 1 {
                format!("\x1b[{code}u")
            } else {
                format!("\x1b[{code};{parameter}u")
            };
        }
        let plain = match control_byte(character) {
            Some(byte) if self.modifiers & CTRL != 0 => char::from(byte).to_string(),
            _ if self.modifiers & SHIFT == 0 => character.to_string(),
            _ if character == '\t' => "\x1b[Z".to_owned(),
            _ => character.to_uppercase().to_string(),
        };
        if self.modifiers & ALT == 0 { plain } else { format!("\x1b{plain}") }
    }
}

/// Ctrl and one character: the only keys that every terminal sends in a form of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DetachKey(char);

impl DetachKey {
    pub(crate) const SUSPEND: Self = Self('z');
}

impl Default for DetachKey {
    fn default() -> Self {
        Self('\\')
    }
}

impl FromStr for DetachKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        match text.trim().parse() {
            // Ctrl with these is also Backspace, Tab or Enter.
            Ok(Key {
                code: Code::Character(key @ ('a'..='z' | '\\' | ']' | '^' | '_' | ' ')),
                modifiers: CTRL,
            }) if !"hijm".contains(key) => Ok(Self(key)),
            _ => Err(KeyError(format!(
                "{text:?} cannot be the detach key; use Ctrl with \\, ], ^, _, Space or a letter \
                 other than h, i, j and m, such as 'C-]'"
            ))),
        }
    }
}

impl fmt::Display for DetachKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == ' ' { f.write_str("Ctrl-Space") } else { write!(f, "Ctrl-{}", self.0) }
    }
}

impl DetachKey {
    pub(crate) fn byte(self) -> u8 {
        self.0 as u8 & 0x1f
    }

    /// Whether a key code and modifier parameter, as kitty and xterm send them, are this key.
    pub(crate) fn matches(self, code: u32, parameter: u32) -> bool {
        const LOCKS: u32 = 64 | 128;
        let modifiers = parameter.saturating_sub(1) & !LOCKS;
        // These two take Shift, and the kitty protocol names the key under them.
        let unshifted = match self.0 {
            '^' => Some('6'),
            '_' => Some('-'),
            _ => None,
        };
        let shift = if unshifted.is_some() { u32::from(SHIFT) } else { 0 };
        let pressed = char::from_u32(code).map(|key| key.to_ascii_lowercase());
        modifiers & !shift == u32::from(CTRL)
            && pressed.is_some_and(|key| key == self.0 || Some(key) == unshifted)
    }
}

/// Text as a paste: bracketed only if the program asks for that, and unable to end itself.
pub fn paste(text: &[u8], modes: InputModes) -> Vec<u8> {
    let mut body = Vec::with_capacity(text.len());
    for &byte in text {
        body.push(byte);
        // Checked on the result, since taking one marker out can join the halves of another.
        if body.ends_with(PASTE_END) {
            body.truncate(body.len() - PASTE_END.len());
        }
    }
    if modes.bracketed_paste { [PASTE_START, &body, PASTE_END].concat() } else { body }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spell(keys: &str, modes: InputModes) -> String {
        let bytes =
            keys.split(' ').flat_map(|key| key.parse::<Key>().unwrap().bytes(modes)).collect();
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn keys_follow_the_programs_modes() {
        let usual = InputModes::default();
        assert_eq!(
            spell("a - + é Enter esc C-c ctrl+D ^z C-Space", usual),
            "a-+é\r\x1b\x03\x04\x1a\0"
        );
        assert_eq!(
            spell("M-x S-Tab Up C-Left F1 F12 Delete", usual),
            "\x1bx\x1b[Z\x1b[A\x1b[1;5D\x1bOP\x1b[24~\x1b[3~"
        );
        assert_eq!(spell("Up", InputModes { application_cursor: true, ..usual }), "\x1bOA");
        let kitty = InputModes { kitty_flags: 1, ..usual };
        assert_eq!(spell("a Enter S-Enter Esc C-c", kitty), "a\r\x1b[13;2u\x1b[27u\x1b[99;5u");
    }

    #[test]
    fn words_and_everyday_keys_are_refused() {
        assert!(["hello", "", "F13", "X-a"].iter().all(|text| text.parse::<Key>().is_err()));
        assert!(
            ["q", "C-m", "C-[", "M-C-a", "F1"]
                .iter()
                .all(|text| text.parse::<DetachKey>().is_err())
        );
    }

    #[test]
    fn a_detach_key_reads_back_as_it_is_shown() {
        for key in
            ["C-\\", "^]", "Ctrl+Space", "C-_"].map(|text| text.parse::<DetachKey>().unwrap())
        {
            assert_eq!(key.to_string().parse::<DetachKey>().unwrap(), key);
        }
    }

    #[test]
    fn a_paste_cannot_end_itself() {
        let text = b"a\x1b[20\x1b[201~1~b";
        assert_eq!(paste(text, InputModes::default()), b"ab");
        assert_eq!(
            paste(text, InputModes { bracketed_paste: true, ..Default::default() }),
            b"\x1b[200~ab\x1b[201~"
        );
    }
}
