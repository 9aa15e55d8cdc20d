//! Tells apart what a viewer's terminal sends: typing, answers, mere presence and the detach key.

use std::time::Duration;

use crate::keys::DetachKey;
use crate::scanner::{opens_string, string_end};

const ESC: u8 = 0x1b;
pub(crate) const PASTE_START: &[u8] = b"\x1b[200~";
pub(crate) const PASTE_END: &[u8] = b"\x1b[201~";

/// No key is this long, so the rest of such a sequence is passed on as it comes.
const LONGEST_SEQUENCE: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// Keys, clicks and pastes: a person acts.
    Typed,
    /// The answer to a query.
    Reply,
    /// Mouse motion, focus and key releases, which happen to a terminal that is only looked at.
    Passive,
    Detach,
}

pub struct InputReader {
    detach_key: Option<DetachKey>,
    held: Vec<u8>,
    in_paste: bool,
}

/// Whether Ctrl-Z is among these keys, in any of its spellings.
pub fn has_suspend_key(keys: &[u8]) -> bool {
    let mut found = false;
    if memchr::memchr2(0x1a, ESC, keys).is_some() {
        InputReader::new(Some(DetachKey::SUSPEND))
            .read(keys, |input, _| found |= input == Input::Detach);
    }
    found
}

impl InputReader {
    pub fn new(detach_key: Option<DetachKey>) -> Self {
        Self { detach_key, held: Vec::new(), in_paste: false }
    }

    /// Takes input that may be cut anywhere. An unfinished sequence waits: see [`Self::patience`].
    pub fn read(&mut self, bytes: &[u8], mut emit: impl FnMut(Input, &[u8])) {
        let mut waiting = std::mem::take(&mut self.held);
        waiting.extend_from_slice(bytes);
        let mut rest = waiting.as_slice();
        while let Some((input, length)) = self.next(rest) {
            emit(input, &rest[..length]);
            rest = &rest[length..];
        }
        self.held = rest.to_vec();
    }

    /// How long to wait for more before calling [`Self::give_up`], if anything is unfinished.
    pub fn patience(&self) -> Option<Duration> {
        match self.held.len() {
            // A paste whose end was lost must not disable the detach key for good.
            _ if self.in_paste => Some(Duration::from_secs(5)),
            0 => None,
            // Esc, or Alt with a key: a person is waiting.
            1 | 2 => Some(Duration::from_millis(20)),
            _ => Some(Duration::from_millis(500)),
        }
    }

    /// What was unfinished, which was typing after all.
    pub fn give_up(&mut self) -> Vec<u8> {
        self.in_paste = false;
        std::mem::take(&mut self.held)
    }

    fn next(&mut self, bytes: &[u8]) -> Option<(Input, usize)> {
        if self.in_paste {
            return self
                .pasted(bytes)
                .filter(|&length| length > 0)
                .map(|length| (Input::Typed, length));
        }
        let detach_byte = self.detach_key.map(DetachKey::byte);
        match bytes.iter().position(|&byte| byte == ESC || Some(byte) == detach_byte) {
            None if bytes.is_empty() => None,
            None => Some((Input::Typed, bytes.len())),
            Some(0) if bytes[0] == ESC => self
                .sequence(bytes)
                .or((bytes.len() > LONGEST_SEQUENCE).then_some((Input::Typed, bytes.len()))),
            Some(0) => Some((Input::Detach, 1)),
            Some(length) => Some((Input::Typed, length)),
        }
    }

    fn pasted(&mut self, bytes: &[u8]) -> Option<usize> {
        if let Some(end) = memchr::memmem::find(bytes, PASTE_END) {
            self.in_paste = false;
            return Some(end + PASTE_END.len());
        }
        let unfinished =
            (0..PASTE_END.len()).rfind(|&length| bytes.ends_with(&PASTE_END[..length]))?;
        Some(bytes.len() - unfinished)
    }

    fn sequence(&mut self, bytes: &[u8]) -> Option<(Input, usize)> {
        match *bytes.get(1)? {
            b'[' => {}
            kind if opens_string(kind) && is_reply_string(kind, bytes.get(2)?) => {
                return string_end(kind, &bytes[2..])
                    .map(|(body, end)| (Input::Reply, 2 + body + end));
            }
            _ => return Some((Input::Typed, 1)),
        }
        let last = 2 + bytes[2..].iter().position(|byte| !(0x20..0x40).contains(byte))?;
        if !(0x40..0x7f).contains(&bytes[last]) {
            return Some((Input::Typed, last));
        }
        let parameters = str::from_utf8(&bytes[2..last]).unwrap_or_default();
        if parameters.is_empty() && bytes[last] == b'M' {
            // The oldest mouse encoding: three bytes follow, the button first.
            return Some((mouse(u32::from(bytes.get(3..6)?[0]).saturating_sub(32)), 6));
        }
        self.in_paste = bytes.starts_with(PASTE_START);
        Some((self.classify(parameters, bytes[last]), last + 1))
    }

    fn classify(&self, parameters: &str, last: u8) -> Input {
        let number = |field: usize, part: usize| -> Option<u32> {
            parameters
                .trim_start_matches('<')
                .split(';')
                .nth(field)?
                .split(':')
                .nth(part)?
                .parse()
                .ok()
        };
        let is_detach = |code: Option<u32>, modifiers: Option<u32>| {
            self.detach_key
                .zip(code)
                .is_some_and(|(key, code)| key.matches(code, modifiers.unwrap_or(1)))
        };
        const RELEASE: Option<u32> = Some(3);
        // With every key reported, pressing Ctrl or Shift alone is one.
        const MODIFIER_KEYS: std::ops::RangeInclusive<u32> = 57441..=57454;
        match last {
            b'I' | b'O' if parameters.is_empty() => Input::Passive,
            b'M' | b'm' if parameters.starts_with('<') => mouse(number(0, 0).unwrap_or(0)),
            b'M' => mouse(number(0, 0).unwrap_or(0).saturating_sub(32)),
            _ if parameters.starts_with(['?', '>', '=']) => Input::Reply,
            b'R' | b'n' | b't' | b'x' | b'y' => Input::Reply,
            _ if number(1, 1) == RELEASE => Input::Passive,
            b'u' if number(0, 0).is_some_and(|code| MODIFIER_KEYS.contains(&code)) => {
                Input::Passive
            }
            // The third part is the key in the US layout, for those who type in another script.
            b'u' if is_detach(number(0, 0), number(1, 0))
                || is_detach(number(0, 2), number(1, 0)) =>
            {
                Input::Detach
            }
            b'~' if number(0, 0) == Some(27) && is_detach(number(2, 0), number(1, 0)) => {
                Input::Detach
            }
            _ => Input::Typed,
        }
    }
}

/// `ESC ]` and `ESC P` are also Alt with a key; what follows tells which.
fn is_reply_string(kind: u8, first: &u8) -> bool {
    match kind {
        b']' => first.is_ascii_digit() || b"lL".contains(first),
        b'P' => b"01>!".contains(first),
        b'_' => *first == b'G',
        _ => false,
    }
}

fn mouse(button: u32) -> Input {
    const MOTION: u32 = 32;
    if button & MOTION == 0 { Input::Typed } else { Input::Passive }
}

#[cfg(test)]
mod tests {
    use super::Input::*;
    use super::*;

    /// The kinds in `bytes`, which must be the same wherever they are cut, with no byte lost.
    fn kinds(key: &str, bytes: &[u8]) -> Vec<Input> {
        let read = |cut: usize| {
            let mut reader = InputReader::new(Some(key.parse().unwrap()));
            let (mut kinds, mut passed) = (Vec::new(), Vec::new());
            for part in [&bytes[..cut], &bytes[cut..]] {
                reader.read(part, |kind, bytes| {
                    kinds.push(kind);
                    passed.extend_from_slice(bytes);
                });
            }
            assert_eq!(passed, bytes);
            kinds.dedup();
            kinds
        };
        (1..bytes.len()).for_each(|cut| assert_eq!(read(cut), read(0), "cut at {cut}"));
        read(0)
    }

    fn assert_all(kind: Input, sequences: &[&str]) {
        for sequence in sequences {
            assert_eq!(kinds("C-\\", sequence.as_bytes()), [kind], "{sequence:?}");
        }
    }

    #[test]
    fn the_detach_key_is_found_under_every_keyboard_protocol() {
        let kitty =
            ["\x1b[92;5u", "\x1b[92;133u", "\x1b[92;69u", "\x1b[92;5:1u", "\x1b[92:124;5;28u"];
        assert_all(Detach, &kitty);
        assert_all(Detach, &["\x1c", "\x1b[27;5;92~", "\x1b[1105::92;5u"]);
    }

    #[test]
    fn another_detach_key_frees_the_default() {
        assert_eq!(kinds("C-]", b"\x1c\x1b[92;5u"), [Typed]);
        assert_eq!(kinds("C-]", b"a\x1db\x1b[93;5u"), [Typed, Detach, Typed, Detach]);
        assert_eq!(kinds("ctrl+Q", b"\x1b[113;5u"), [Detach]);
    }

    #[test]
    fn other_keys_are_typing() {
        let near_misses = ["\\", "\x1b[92u", "\x1b[92;7u", "\x1b[92;6u", "\x1b[27;3;92~"];
        assert_all(Typed, &near_misses);
        assert_all(
            Typed,
            &[
                "\x1b[13;2u",
                "\x1b[A",
                "\x1bOP",
                "\x1bx",
                "\x1b]x",
                "é",
                "\x1b[<0;3;4M",
                "\x1b[M \x1c!",
            ],
        );
    }

    #[test]
    fn nothing_in_a_paste_is_a_key() {
        assert_eq!(kinds("C-\\", b"\x1b[200~\x1c\x1b[92;5u\x1b[I\x1b[201~\x1c"), [Typed, Detach]);
    }

    #[test]
    fn looking_is_not_typing() {
        assert_all(
            Passive,
            &["\x1b[I", "\x1b[O", "\x1b[<35;42;15M", "\x1b[MC!!", "\x1b[92;5:3u", "\x1b[57442;5u"],
        );
    }

    #[test]
    fn answers_are_not_typing() {
        let strings =
            ["\x1b]11;rgb:1c1c/0000/0000\x1b\\", "\x1b]10;rgb:ff/ff/ff\x07", "\x1bP>|kitty\x1b\\"];
        assert_all(Reply, &strings);
        assert_all(
            Reply,
            &[
                "\x1b[?62;22c",
                "\x1b[12;1R",
                "\x1b[?7u",
                "\x1b[?2026;2$y",
                "\x1b[8;40;120t",
                "\x1b[0n",
            ],
        );
    }

    #[test]
    fn a_lone_escape_waits_briefly_and_is_then_a_key() {
        let mut reader = InputReader::new(None);
        reader.read(b"\x1b", |kind, _| panic!("too early: {kind:?}"));
        assert!(reader.patience().unwrap() < Duration::from_millis(50));
        assert_eq!(reader.give_up(), b"\x1b");
        assert_eq!(reader.patience(), None);
    }
}
