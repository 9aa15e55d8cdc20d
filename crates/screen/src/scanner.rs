//! Finds where sequences begin and end, without acting on any.
//!
//! The emulator's parser does not say whether it is inside a sequence, and it would act on
//! graphics and file transfers. So output is cut here first: the emulator and the viewers get
//! only whole sequences, and a snapshot can be taken between any two calls.

pub const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
pub const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;

/// Anything longer is an image or a clipboard: passed on as it comes, and never looked at.
const LONGEST_SEQUENCE: usize = 8192;

#[derive(Clone, Copy)]
pub enum Piece<'a> {
    /// Text, and sequences that cannot be queries.
    Drawing(&'a [u8]),
    /// One sequence that may be a query.
    Control(&'a [u8]),
    String(ControlString<'a>),
    /// Part of an overlong sequence.
    Opaque(&'a [u8]),
}

impl<'a> Piece<'a> {
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Drawing(bytes) | Self::Control(bytes) | Self::Opaque(bytes) => bytes,
            Self::String(string) => string.bytes,
        }
    }
}

/// An OSC, DCS, APC, PM or SOS.
#[derive(Clone, Copy)]
pub struct ControlString<'a> {
    pub bytes: &'a [u8],
    /// The byte after the opening ESC.
    pub kind: u8,
    pub body: &'a [u8],
}

impl<'a> ControlString<'a> {
    /// The number of an OSC, and what follows it.
    pub fn command(self) -> Option<(u16, &'a str)> {
        let body = str::from_utf8(self.body).ok().filter(|_| self.kind == b']')?;
        let (number, rest) = body.split_once(';').unwrap_or((body, ""));
        Some((number.parse().ok()?, rest))
    }

    /// Titles, links and colours are all that the emulator is trusted with.
    pub fn is_drawing(self) -> bool {
        matches!(self.command(), Some((0 | 2 | 4 | 8 | 10..=12 | 104 | 110..=112, _)))
    }

    /// An answer ends the way that its query did.
    pub fn terminator(self) -> &'static str {
        if self.bytes.ends_with(&[BEL]) { "\x07" } else { "\x1b\\" }
    }
}

#[derive(Default)]
pub struct Scanner {
    held: Vec<u8>,
    /// The kind of the overlong string or CSI that is passing through.
    open_string: Option<u8>,
}

impl Scanner {
    pub fn scan(&mut self, bytes: &[u8], mut emit: impl FnMut(Piece<'_>)) {
        if self.held.is_empty() {
            let done = self.cut(bytes, &mut emit);
            self.held.extend_from_slice(&bytes[done..]);
        } else {
            let mut joined = std::mem::take(&mut self.held);
            joined.extend_from_slice(bytes);
            let done = self.cut(&joined, &mut emit);
            self.held = joined[done..].to_vec();
        }
    }

    pub fn open_string(&self) -> Option<u8> {
        self.open_string
    }

    pub fn take_held(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }

    /// Emits all that is whole, and returns its length.
    fn cut(&mut self, bytes: &[u8], emit: &mut impl FnMut(Piece<'_>)) -> usize {
        let mut done = 0;
        if let Some(kind) = self.open_string {
            done = self.pass_string(kind, bytes, 0, emit);
            if self.open_string.is_some() {
                return done;
            }
        }
        let mut at = done;
        let whole = loop {
            let Some(start) = next_to_measure(&bytes[at..]).map(|found| at + found) else {
                break bytes.len() - unfinished_character(&bytes[at..]);
            };
            let rest = &bytes[start..];
            let (length, piece) = match measure(rest) {
                Sequence::Drawing(length) => {
                    at = start + length;
                    continue;
                }
                Sequence::Apart(piece) => (piece.bytes().len(), Some(piece)),
                Sequence::Unfinished if rest.len() <= LONGEST_SEQUENCE => break start,
                Sequence::Unfinished => (rest.len(), None),
            };
            if done < start {
                emit(Piece::Drawing(&bytes[done..start]));
            }
            match piece {
                Some(piece) if length <= LONGEST_SEQUENCE => emit(piece),
                None if opens_string(rest[1]) || rest[1] == b'[' => {
                    return start + self.pass_string(rest[1], rest, 2, emit);
                }
                _ => emit(Piece::Opaque(&rest[..length])),
            }
            done = start + length;
            at = done;
        };
        if done < whole {
            emit(Piece::Drawing(&bytes[done..whole]));
        }
        whole
    }

    /// Passes on an overlong string, whose body goes on at `from`, up to its end if that is here.
    fn pass_string(
        &mut self,
        kind: u8,
        bytes: &[u8],
        from: usize,
        emit: &mut impl FnMut(Piece<'_>),
    ) -> usize {
        let end = string_end(kind, &bytes[from..]);
        self.open_string = end.is_none().then_some(kind);
        let length = match end {
            Some((body, terminator)) => from + body + terminator,
            None => bytes.len() - usize::from(bytes.ends_with(&[ESC])),
        };
        emit(Piece::Opaque(&bytes[..length]));
        length
    }
}

enum Sequence<'a> {
    Drawing(usize),
    Apart(Piece<'a>),
    Unfinished,
}

pub fn opens_string(byte: u8) -> bool {
    matches!(byte, b']' | b'P' | b'_' | b'^' | b'X')
}

fn may_end_query(byte: u8) -> bool {
    b"cnpqtux".iter().fold(false, |found, &end| found | (byte == end))
}

/// The first sequence that may be more than drawing, or else the last, which may be unfinished.
///
/// Nearly all are colours and moves. Measuring each took a tenth of the time, so they are passed
/// over by a test of neighbouring bytes that has no branch, and runs on a block at once.
fn next_to_measure(bytes: &[u8]) -> Option<usize> {
    const BLOCK: usize = 32;
    let is_sign = |(&before, &byte): (&u8, &u8)| {
        let is_parameter = (before.wrapping_sub(0x21) < 0x1f) | (before == b'[');
        ((before == ESC) & (byte != b'['))
            | ((before == b'[') & (byte == b'?'))
            | (is_parameter & may_end_query(byte))
    };
    let mut at = memchr::memchr(ESC, bytes)?;
    while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + 1 }>()
        && !block.iter().zip(&block[1..]).fold(false, |found, pair| found | is_sign(pair))
    {
        at += BLOCK;
    }
    let sign = bytes[at..].iter().zip(&bytes[at + 1..]).position(is_sign);
    memchr::memrchr(ESC, &bytes[..sign.map_or(bytes.len(), |sign| at + sign + 1)])
}

/// Measures the sequence that `bytes` starts with.
#[inline]
fn measure(bytes: &[u8]) -> Sequence<'_> {
    let (opener, first_final) = match bytes.get(1) {
        None => return Sequence::Unfinished,
        Some(b'[') => (2, 0x40),
        Some(b'Z') => return Sequence::Apart(Piece::Control(&bytes[..2])),
        Some(&kind) if opens_string(kind) => {
            let Some((body, terminator)) = string_end(kind, &bytes[2..]) else {
                return Sequence::Unfinished;
            };
            let string = ControlString {
                bytes: &bytes[..2 + body + terminator],
                kind,
                body: &bytes[2..2 + body],
            };
            return Sequence::Apart(Piece::String(string));
        }
        Some(0x20..=0x7e) => (1, 0x30),
        // Terminals differ on whether the sequence goes on; none draws anything for the ESC.
        Some(_) => return Sequence::Apart(Piece::Opaque(&bytes[..1])),
    };
    let ends = |&byte: &u8| (first_final..0x7f).contains(&byte) || matches!(byte, ESC | CAN | SUB);
    let Some(last) = bytes[opener..].iter().position(ends).map(|found| opener + found) else {
        return Sequence::Unfinished;
    };
    match bytes[last] {
        // Abandoned for another sequence.
        ESC => Sequence::Drawing(last),
        byte if opener == 2 && may_end_query(byte) => {
            Sequence::Apart(Piece::Control(&bytes[..=last]))
        }
        b'm' | b'S' if bytes.get(2) == Some(&b'?') => {
            Sequence::Apart(Piece::Control(&bytes[..=last]))
        }
        _ => Sequence::Drawing(last + 1),
    }
}

/// The lengths of a string's body and of its terminator. Any ESC ends it.
pub fn string_end(kind: u8, body: &[u8]) -> Option<(usize, usize)> {
    if kind == b'[' {
        let end = body.iter().position(|byte| matches!(*byte, 0x40..0x7f | ESC | CAN | SUB))?;
        return Some((end, usize::from(body[end] != ESC)));
    }
    let escape = memchr::memchr(ESC, body);
    let bell = if kind == b']' { BEL } else { CAN };
    if let Some(end) = memchr::memchr3(bell, CAN, SUB, &body[..escape.unwrap_or(body.len())]) {
        return Some((end, 1));
    }
    let end = escape?;
    Some((end, if *body.get(end + 1)? == b'\\' { 2 } else { 0 }))
}

/// How many bytes at the end are the start of a UTF-8 character.
fn unfinished_character(text: &[u8]) -> usize {
    let lead = text.iter().rev().take(3).position(|byte| byte & 0xc0 != 0x80);
    lead.map(|back| back + 1)
        .filter(|&have| text[text.len() - have].leading_ones() as usize > have)
        .unwrap_or(0)
}
