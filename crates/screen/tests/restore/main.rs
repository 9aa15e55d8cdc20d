//! The law of the snapshot: output cut anywhere, restored into another emulator and then carried
//! on, leaves that emulator as the whole output would have.
//!
//! Terminals disagree in some corners, so there are two judges, each on what it does as xterm does.
//! avt shares no code with the model; alacritty also knows links, marks and the input modes.

#![allow(clippy::unwrap_used)]

mod judges;
mod output;

use cotter_screen::{Output, RESET, Screen};
use cotter_wire::Size;
use judges::{Alacritty, Avt, Judge};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn feed(screen: &mut Screen, bytes: &[u8]) -> Vec<u8> {
    let mut passed = Vec::new();
    screen.feed(bytes, |output| {
        if let Output::Bytes(bytes) | Output::Query(bytes, _) = output {
            passed.extend_from_slice(bytes);
        }
    });
    passed
}

fn snapshot(screen: &mut Screen) -> Vec<u8> {
    let blocks = screen.history().blocks();
    let mut history: Vec<u8> =
        blocks.iter().flat_map(|block| block.text.as_deref().unwrap().clone()).collect();
    history.extend_from_slice(screen.history().newest());
    screen.snapshot(screen.size()).after(history)
}

fn check<J: Judge>(
    size: Size,
    stream: &str,
    cut: prop::sample::Index,
    step: usize,
) -> Result<(), TestCaseError> {
    let (before, after) = stream.as_bytes().split_at(cut.index(stream.len() + 1));
    let mut screen = Screen::new(size, 10_000);
    let seen: Vec<u8> = before.chunks(step).flat_map(|piece| feed(&mut screen, piece)).collect();
    let (mut direct, mut restored) = (J::new(size), J::new(size));
    direct.feed(&seen);
    restored.feed(&snapshot(&mut screen));
    prop_assert_eq!(
        restored.state(),
        direct.state(),
        "at the cut, after {:?}",
        String::from_utf8_lossy(&seen)
    );

    let rest = feed(&mut screen, after);
    prop_assert_eq!([&seen[..], &rest].concat(), stream.as_bytes(), "every byte passes, once");
    direct.feed(&rest);
    restored.feed(&rest);
    prop_assert_eq!(
        restored.state(),
        direct.state(),
        "at the end, cut after {:?}",
        String::from_utf8_lossy(&seen)
    );
    Ok(())
}

fn size() -> impl Strategy<Value = Size> {
    (4..24u16, 3..9u16).prop_map(|(cols, rows)| Size::new(cols, rows))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 20_000,
        cases: ProptestConfig::default().cases * 8,
        ..Default::default()
    })]

    #[test]
    fn avt_cannot_tell_a_restore(size in size(), stream in output::for_avt(), cut: prop::sample::Index, step in 1..40usize) {
        check::<Avt>(size, &stream, cut, step)?;
    }

    #[test]
    fn alacritty_cannot_tell_a_restore(
        size in size(), stream in output::for_alacritty(), cut: prop::sample::Index, step in 1..40usize,
    ) {
        check::<Alacritty>(size, &stream, cut, step)?;
    }

    #[test]
    fn reset_undoes_whatever_a_program_did(size in size(), stream in output::for_alacritty(), cut: prop::sample::Index) {
        let mut terminal = Alacritty::new(size);
        terminal.feed(&stream.as_bytes()[..cut.index(stream.len() + 1)]);
        terminal.feed(RESET.as_bytes());
        prop_assert_eq!(terminal.modes_and_pen(), Alacritty::new(size).modes_and_pen());
    }

    #[test]
    fn odd_output_and_resizes_never_fault_the_model(
        steps in prop::collection::vec((output::anything(), 2..30u16, 1..10u16), 1..6),
    ) {
        let mut screen = Screen::new(Size::new(10, 5), 50);
        for (bytes, cols, rows) in steps {
            feed(&mut screen, &bytes);
            screen.resize(Size::new(cols, rows));
            let mut copy = Screen::new(screen.size(), 50);
            feed(&mut copy, &snapshot(&mut screen));
            prop_assert_eq!(screen.faults() + copy.faults(), 0);
        }
    }
}
