//! A frame is one byte of type, four of length (big-endian), and the payload.

use serde::Serialize;

/// The longest payload, so that a corrupt length never becomes an allocation.
pub const MAX_FRAME: usize = 8 << 20;

const HEADER: usize = 5;
const JSON: u8 = 1;
const CHUNK: u8 = 2;

#[derive(Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    Json(&'a [u8]),
    /// Terminal bytes, as they are.
    Chunk(&'a [u8]),
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("frame of unknown type {0}")]
    UnknownType(u8),
    #[error("a message of {0} bytes is over the limit of 8 MiB")]
    TooLong(usize),
    #[error("malformed message: {0}")]
    Json(#[from] serde_json::Error),
}

fn put(out: &mut Vec<u8>, kind: u8, payload: &[u8]) {
    out.push(kind);
    out.extend_from_slice(&(payload.len() as u32).to_be_bytes());
    out.extend_from_slice(payload);
}

pub fn put_json(out: &mut Vec<u8>, message: &impl Serialize) -> Result<(), FrameError> {
    let payload = serde_json::to_vec(message)?;
    if payload.len() > MAX_FRAME {
        return Err(FrameError::TooLong(payload.len()));
    }
    put(out, JSON, &payload);
    Ok(())
}

/// Appends as many frames as the bytes need.
pub fn put_chunks(out: &mut Vec<u8>, bytes: &[u8]) {
    for chunk in bytes.chunks(MAX_FRAME) {
        put(out, CHUNK, chunk);
    }
}

/// Cuts a stream into frames. It only ever holds bytes that have arrived.
#[derive(Default)]
pub struct Decoder {
    buffer: Vec<u8>,
    consumed: usize,
}

impl Decoder {
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.buffer.extend_from_slice(bytes);
    }

    /// The next whole frame. After an error the stream has no meaning, and must be closed.
    pub fn next_frame(&mut self) -> Result<Option<Frame<'_>>, FrameError> {
        let waiting = &self.buffer[self.consumed..];
        let frame = match waiting.first() {
            None => return Ok(None),
            Some(&JSON) => Frame::Json,
            Some(&CHUNK) => Frame::Chunk,
            Some(&other) => return Err(FrameError::UnknownType(other)),
        };
        let Some(([_, length @ ..], rest)) = waiting.split_first_chunk::<HEADER>() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes(*length) as usize;
        if length > MAX_FRAME {
            return Err(FrameError::TooLong(length));
        }
        let Some(payload) = rest.get(..length) else { return Ok(None) };
        self.consumed += HEADER + length;
        Ok(Some(frame(payload)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_oversized_length_is_refused_from_its_header_alone() {
        let mut decoder = Decoder::default();
        decoder.push(&[CHUNK, 0, 0x80, 0, 0]);
        assert!(matches!(decoder.next_frame(), Ok(None)), "exactly 8 MiB is allowed");

        let mut decoder = Decoder::default();
        decoder.push(&[CHUNK, 0, 0x80, 0, 1]);
        assert!(matches!(decoder.next_frame(), Err(FrameError::TooLong(0x80_0001))));
    }

    #[test]
    fn garbage_is_refused_at_its_first_byte() {
        let mut decoder = Decoder::default();
        decoder.push(b"G");
        assert!(matches!(decoder.next_frame(), Err(FrameError::UnknownType(b'G'))));
    }

    #[test]
    fn an_oversized_message_is_not_written() {
        let mut out = Vec::new();
        assert!(put_json(&mut out, &"x".repeat(MAX_FRAME)).is_err());
        assert!(out.is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn cutting_the_stream_changes_nothing(
            payloads in prop::collection::vec(prop::collection::vec(any::<u8>(), 1..40), 0..10),
            step in 1..50usize,
        ) {
            let mut stream = Vec::new();
            payloads.iter().for_each(|payload| put_chunks(&mut stream, payload));
            let (mut decoder, mut decoded) = (Decoder::default(), Vec::new());
            for piece in stream.chunks(step) {
                decoder.push(piece);
                while let Some(Frame::Chunk(payload)) = decoder.next_frame().unwrap() {
                    decoded.push(payload.to_vec());
                }
            }
            prop_assert_eq!(decoded, payloads);
        }
    }
}
