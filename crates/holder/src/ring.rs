//! The most recent output, addressed by position.

use std::collections::VecDeque;
use std::ops::Range;

use cotter_wire::Position;

/// Grows on demand, so that a quiet session pays nothing for it.
pub struct Ring {
    bytes: VecDeque<u8>,
    capacity: usize,
    end: Position,
}

impl Ring {
    /// Well above one batch of output, which a viewer in control must never lose.
    const SMALLEST: usize = 128 << 10;
    /// What a `tail` can carry in one frame.
    const LARGEST: usize = 4 << 20;

    pub fn new(capacity: Option<usize>) -> Self {
        let capacity = capacity.unwrap_or(0).clamp(Self::SMALLEST, Self::LARGEST);
        Self { bytes: VecDeque::new(), capacity, end: Position(0) }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.end = self.end + bytes.len();
        let kept = &bytes[bytes.len().saturating_sub(self.capacity)..];
        self.bytes.drain(..(self.bytes.len() + kept.len()).saturating_sub(self.capacity));
        let needed = self.bytes.len() + kept.len();
        if needed > self.bytes.capacity() {
            self.bytes
                .reserve_exact(needed.next_power_of_two().min(self.capacity) - self.bytes.len());
        }
        self.bytes.extend(kept);
    }

    pub fn start(&self) -> Position {
        Position(self.end.0 - self.bytes.len() as u64)
    }

    pub fn end(&self) -> Position {
        self.end
    }

    pub fn has(&self, position: Position) -> bool {
        (self.start()..=self.end).contains(&position)
    }

    /// The bytes of a range that the ring has, in two parts.
    pub fn get(&self, range: Range<Position>) -> [&[u8]; 2] {
        let [from, to] =
            [range.start, range.end].map(|position| (position.0 - self.start().0) as usize);
        let (front, back) = self.bytes.as_slices();
        let split = front.len();
        [
            &front[from.min(split)..to.min(split)],
            &back[from.max(split) - split..to.max(split) - split],
        ]
    }

    pub fn last(&self, count: usize) -> Vec<u8> {
        self.get(Position(self.end.0 - count.min(self.bytes.len()) as u64)..self.end).concat()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn it_holds_the_end_of_the_stream_at_its_true_positions(
            writes in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..40), 0..20),
            back in 0..=24usize,
        ) {
            let mut ring = Ring { capacity: 24, ..Ring::new(None) };
            writes.iter().for_each(|bytes| ring.push(bytes));
            let stream = writes.concat();
            let from = stream.len().saturating_sub(back);

            prop_assert_eq!(ring.start().0 as usize, stream.len().saturating_sub(24));
            prop_assert_eq!(ring.get(Position(from as u64)..ring.end()).concat(), &stream[from..]);
            prop_assert!(ring.bytes.capacity() <= 24);
        }
    }
}
