//! Takes escape sequences and control bytes out of a stream.
//!
//! A terminal's parser will not do: there a string that is never closed swallows all that follows.
//! Here a line's end closes any sequence.

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Text,
    Escape,
    Control,
    String,
}

#[derive(Default)]
pub struct Cleaner {
    state: State,
    cleaned: Vec<u8>,
}

fn is_control(byte: u8) -> bool {
    (byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')) || byte == 0x7f
}

impl Cleaner {
    pub fn clean<'a>(&'a mut self, chunk: &'a [u8]) -> &'a [u8] {
        // With no early exit, this is vectorised.
        if self.state == State::Text
            && !chunk.iter().fold(false, |found, &byte| found | is_control(byte))
        {
            return chunk;
        }
        self.cleaned.clear();
        for &byte in chunk {
            self.state = match (self.state, byte) {
                (_, 0x1b) => State::Escape,
                (State::Text, _) | (_, b'\n') | (State::Escape | State::Control, 0x80..) => {
                    if !is_control(byte) {
                        self.cleaned.push(byte);
                    }
                    State::Text
                }
                (State::Escape, b'[') => State::Control,
                (State::Escape, b']' | b'P' | b'X' | b'^' | b'_') => State::String,
                (State::Escape, b' '..=b'/') => State::Escape,
                (State::Escape, _) | (State::Control, b'@'..) | (State::String, 0x07) => {
                    State::Text
                }
                (state, _) => state,
            };
        }
        &self.cleaned
    }
}
