//! What the model does with particular output, wherever that output is cut.

use cotter_screen::{Output, Screen, history};
use cotter_wire::{Notice, Size};

#[derive(Debug, Default, PartialEq)]
struct Seen {
    history: String,
    rows: String,
    answers: Vec<String>,
    notices: Vec<Notice>,
}

fn history_of(screen: &mut Screen) -> String {
    let blocks = screen.history().blocks();
    let sealed = blocks.iter().filter_map(|block| block.text.as_deref()).flatten();
    history::plain(&sealed.chain(screen.history().newest()).copied().collect::<Vec<_>>())
}

/// On a screen of 10 by 4.
fn run(output: &str) -> Seen {
    let in_pieces_of = |length: usize| {
        let (mut screen, mut seen) = (Screen::new(Size::new(10, 4), 100), Seen::default());
        let mut passed = Vec::<u8>::new();
        for piece in output.as_bytes().chunks(length) {
            screen.feed(piece, |output| match output {
                Output::Bytes(bytes) => passed.extend(bytes),
                Output::Query(bytes, query) => {
                    passed.extend(bytes);
                    seen.answers.push(query.answer);
                }
                Output::Notice(notice) => seen.notices.push(notice),
            });
        }
        assert!(passed == output.as_bytes(), "every byte is passed on");
        Seen { history: history_of(&mut screen), rows: history::plain(&screen.rows()), ..seen }
    };
    let whole = in_pieces_of(output.len());
    for length in [1, 2, 3, 7, 33, 4096] {
        assert_eq!(in_pieces_of(length), whole, "in pieces of {length}");
    }
    whole
}

#[test]
fn each_query_is_found_at_any_distance_among_colours() {
    let queries = [
        ("\x1b[c", "\x1b[?62;22c"),
        ("\x1bZ", "\x1b[?62;22c"),
        ("\x1b[>c", "\x1b[>1;10;0c"),
        ("\x1b[6n", "\x1b[1;1R"),
        ("\x1b[?u", "\x1b[?0u"),
        ("\x1b[?4m", "\x1b[>4;0m"),
        ("\x1b[4$p", "\x1b[4;2$y"),
        ("\x1b[18t", "\x1b[8;4;10t"),
        ("\x1b]4;1;?\x07", "\x1b]4;1;rgb:cdcd/0000/0000\x07"),
        ("\x1b]7501;?\x1b\\", "\x1b]7501;?\x1b\\"),
    ];
    for (query, answer) in queries {
        for distance in 0..70 {
            let colours = "\x1b[31m".repeat(10);
            let output = format!("\x1b[m{}{query}{colours}", "\r".repeat(distance));
            assert_eq!(run(&output).answers, [answer], "{output:?}");
        }
    }
}

#[test]
fn answers_tell_the_state_at_the_moment_of_asking() {
    let seen = run("\x1b[2;4r\x1b[?6h\x1b[2;3H\x1b[6nab\x1b[6n\x1b]11;#ffffff\x07\x1b[?996n");
    assert_eq!(seen.answers, ["\x1b[2;3R", "\x1b[2;5R", "\x1b[?997;2n"]);
}

#[test]
fn a_status_report_is_decoded() {
    let seen = run("\x1b]7501;state=blocked:kind=permission:msg=cnVuOiBscw==\x07");
    let details = [("kind", "permission"), ("msg", "run: ls")].map(|(k, v)| (k.into(), v.into()));
    let status = Notice::Status { state: "blocked".into(), id: None, details: details.into() };
    assert_eq!(seen.notices, [status]);
}

#[test]
fn images_and_the_clipboard_pass_by_unseen() {
    let data = "QUJD".repeat(5000);
    let seen = run(&format!("a\x1b_Ga=T;{data}\x1b\\b\x1b]52;c;{data}\x07c\x1bPq{data}\x1b\\d"));
    assert_eq!(seen, Seen { rows: "abcd\n".into(), ..Seen::default() });
}

#[test]
fn an_abandoned_sequence_swallows_nothing() {
    assert_eq!(run("\x1b[1\x1b[5na\x1b[1\x1b]7;x\x07b\x1b[1\x1b[mc").rows, "abc\n");
}

#[test]
fn a_region_at_the_top_scrolls_into_history_and_no_other_does() {
    let top = run("\x1b[4;1Hinput\x1b[1;2r1\r\n2\r\n3\r\n4");
    assert_eq!((top.history.as_str(), top.rows.as_str()), ("1\n2\n", "3\n4\n\ninput\n"));
    assert_eq!(run("\x1b[2;3r\x1b[2H1\r\n2\r\n3\r\n4").history, "");
    assert_eq!(run("\x1b[?1049h1\r\n2\r\n3\r\n4\r\n5").history, "");
}

#[test]
fn a_program_can_erase_history() {
    let seen = run("1\r\n2\r\n3\r\n4\r\n5\x1b[H\x1b[2J\x1b[3Jagain");
    assert_eq!((seen.history.as_str(), seen.rows.as_str()), ("", "again\n"));
}

#[test]
fn history_keeps_its_limit_and_little_more() {
    let output: String = (0..1000).map(|line| format!("{line}\r\n")).collect();
    let history = run(&output).history;
    assert!((100..=115).contains(&history.lines().count()) && history.ends_with("995\n996\n"));
}

#[test]
fn a_smaller_screen_loses_no_text() {
    let mut screen = Screen::new(Size::new(10, 4), 100);
    screen.feed(b"0123456789\r\nb\r\nc\r\nd", |_| {});
    screen.resize(Size::new(5, 2));
    assert_eq!(
        history_of(&mut screen) + &history::plain(&screen.rows()),
        "01234\n56789\nb\nc\nd\n"
    );
}

#[test]
fn compacting_keeps_every_colour() {
    let mut screen = Screen::new(Size::new(80, 24), 0);
    for number in 0..5000 {
        let cell = format!("\x1b[38;2;{};{};9mx", number % 256, number / 256);
        screen.feed(cell.as_bytes(), |_| {});
    }
    let before = screen.rows();
    screen.compact();
    assert_eq!(screen.rows(), before);
    assert!(history::ansi(&before).ends_with("\x1b[0;38;2;135;19;9mx\x1b[0m\n"));
}

#[test]
fn no_part_of_an_overlong_sequence_is_taken_for_text() {
    let (mut screen, output) =
        (Screen::new(Size::new(20, 3), 10), format!("a\x1b[{}31mb", "0".repeat(30_000)));
    output.as_bytes().chunks(4096).for_each(|chunk| screen.feed(chunk, |_| {}));
    assert_eq!(history::plain(&screen.rows()), "ab\n");
}
