//! The law of the backlog: a screen that nobody looked at during a flood is as one that was watched.

use cotter_screen::{Screen, history};
use cotter_wire::Size;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const SCROLLBACK: usize = 40;

fn line() -> impl Strategy<Value = String> {
    let scrolling = [
        "word ",
        "a longer stretch of text, which wraps ",
        "日本語",
        "e\u{301}",
        "\t",
        "\r",
        "\x1b[K",
        "\x1b[0;K",
        "\x1b[1m",
        "\x1b[44m",
        "\x1b[38;5;9m",
        "\x1b[4:3m",
    ];
    let resets = ["\x1b[0m", "\x1b[m", "\x1b[0;3m", "\x1b[01m"];
    let part = prop_oneof![20 => prop::sample::select(scrolling.to_vec()), 1 => prop::sample::select(resets.to_vec())];
    prop::collection::vec(part, 0..6).prop_map(|parts| parts.concat() + "\r\n")
}

/// Something that is more than scrolling, a line or two, and then one line many times.
fn burst() -> impl Strategy<Value = String> {
    let others = [
        "",
        "\n",
        "\x07",
        "\x0e",
        "\x1b)0",
        "\x1b[H",
        "\x1b[2;4r",
        "\x1b[r",
        "\x1b[?1049h",
        "\x1b[?1049l",
        "\x1b[?7l",
        "\x1b[4h",
        "\x1b[>4;2m",
        "\x1b[3",
    ];
    (prop::sample::select(others.to_vec()), line(), line(), line(), 0..1500usize).prop_map(
        |(other, first, second, repeated, count)| {
            let numbered = (0..count).map(|number| format!("{number:>20} {repeated}"));
            [other, &first, &second].concat() + &numbered.collect::<String>()
        },
    )
}

/// The rows that scrollback must hold, and all else.
fn state(screen: &mut Screen) -> (Vec<String>, String) {
    let mut rows: Vec<u8> = screen
        .history()
        .blocks()
        .into_iter()
        .flat_map(|block| block.text)
        .flat_map(|text| text.to_vec())
        .collect();
    rows.extend(screen.history().newest());
    let rows = history::ansi(&rows).lines().rev().take(SCROLLBACK).map(String::from).collect();
    let snapshot = screen.snapshot(screen.size()).after(Vec::new());
    (rows, String::from_utf8_lossy(&snapshot).into_owned())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 100, ..Default::default() })]

    #[test]
    fn lines_that_are_never_drawn_leave_no_gap(bursts in prop::collection::vec(burst(), 1..4), step in 1..5000usize) {
        let [mut watched, mut unseen] = [(); 2].map(|()| Screen::new(Size::new(30, 5), SCROLLBACK));
        for burst in bursts {
            for piece in burst.as_bytes().chunks(step) {
                watched.feed(piece, |_| {});
                watched.cursor();
                unseen.feed(piece, |_| {});
            }
            prop_assert_eq!(state(&mut unseen), state(&mut watched));
        }
    }
}
