//! Random terminal output.

use proptest::prelude::*;
use proptest::sample::select;

fn one_of(choices: &'static [&'static str]) -> impl Strategy<Value = String> {
    select(choices).prop_map(str::to_owned)
}

fn counted(finals: &'static [char]) -> impl Strategy<Value = String> {
    (0..4u8, select(finals)).prop_map(|(count, last)| format!("\x1b[{count}{last}"))
}

fn switched(modes: &'static [u16]) -> impl Strategy<Value = String> {
    (select(modes), select(&['h', 'l'][..])).prop_map(|(mode, how)| format!("\x1b[?{mode}{how}"))
}

/// Stands for entering or leaving the alternate screen, whichever is a change.
const SWITCH_SCREEN: &str = "switch screen!";

/// What every terminal does alike. A carriage return settles a pending wrap where they differ.
fn common() -> impl Strategy<Value = String> {
    let colour =
        (select(&[38, 48][..]), any::<[u8; 3]>()).prop_map(|(layer, [r, g, b])| match r % 2 {
            0 => format!("\x1b[{layer};5;{g}m"),
            _ => format!("\x1b[{layer};2;{r};{g};{b}m"),
        });
    let attribute = select(&[0, 0, 0, 1, 3, 4, 7, 9, 22, 24, 27, 31, 39, 44, 49, 92, 103][..]);
    let position = || (1..10u8, 1..26u8).prop_map(|(row, col)| format!("\x1b[{row};{col}H"));
    prop_oneof![
        8 => "[a-z ]{1,30}",
        6 => one_of(&["\r\n", "\r\n", "\r\x1bD", "\r\x1bM", "\r\tx", "\x1b(0lqk\x1b(B"]),
        2 => attribute.prop_map(|attribute| format!("\x1b[{attribute}m")),
        1 => colour,
        2 => position(),
        1 => counted(&['S', 'T']).prop_map(|scroll| format!("\r{scroll}")),
        // The second row is inside every region that is set below.
        1 => counted(&['L', 'M']).prop_map(|edit| format!("\x1b[2H{edit}")),
        1 => (position(), one_of(&["\x1b[K", "\x1b[1K", "\x1b[2K", "\x1b[J"])).prop_map(|(at, erase)| at + &erase),
        1 => (1..3u8, 1..3u8).prop_map(|(top, height)| format!("\x1b[{top};{}r", (top + height).min(3))),
        1 => one_of(&["\x1b[r", "\r\x1b7", "\x1b8", "\x1b[2J\x1b[3J", "\x1b[3g\r\x1b[2C\x1bH", "\x1b[c"]),
        1 => prop_oneof![switched(&[1, 25, 2004]), one_of(&[SWITCH_SCREEN])],
    ]
}

fn stream(piece: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    prop::collection::vec(piece, 0..60).prop_map(|mut pieces| {
        let switches = pieces.iter_mut().filter(|piece| *piece == SWITCH_SCREEN);
        switches
            .zip("hl".chars().cycle())
            .for_each(|(piece, how)| *piece = format!("\r\x1b[?1049{how}"));
        pieces.concat()
    })
}

pub fn for_avt() -> impl Strategy<Value = String> {
    stream(prop_oneof![
        10 => common(),
        1 => counted(&['A', 'B', 'C', 'E', 'F', 'G']).prop_map(|movement| format!("\r{movement}")),
        1 => counted(&['@', 'P', 'X']).prop_map(|edit| format!("\r\x1b[2C{edit}")),
        1 => one_of(&["é", "─", "\x1b[2;2H\x1b[1J", "\r\x1b[4hnew\x1b[4l"]),
    ])
}

pub fn for_alacritty() -> impl Strategy<Value = String> {
    let links =
        &["\x1b]8;id=a;http://a.test/\x1b\\", "\x1b]8;;http://b.test/\x07", "\x1b]8;;\x1b\\"];
    // Wide text only flows onward: terminals differ on overwriting half a character.
    let wide = stream(prop_oneof![
        4 => "[ab 日本🦀]{1,16}",
        2 => one_of(&["\r\n", "\r\n", "\x1b[41m", "\x1b[1;32m", "\x1b[0m", "日\u{301}", "x\x1b[2J\x1b[H"]),
        1 => one_of(links),
    ]);
    let narrow = stream(prop_oneof![
        12 => common(),
        1 => one_of(&["e\u{301}", "n\u{303}\u{323}", "\x1b[4:3m", "\x1b[58;5;9m", "\x1b[2m", "\x1b[8m"]),
        1 => one_of(links),
        1 => switched(&[1004, 1006]),
        1 => one_of(&["\x1b[?1000h", "\x1b[?1002h", "\x1b[?1003h", "\x1b[?1000;1002;1003l", "\x1b=", "\x1b>"]),
        1 => one_of(&["\x1b[>1u", "\x1b[>7u", "\x1b[<u", "\x1b[4 q", "\x1b[5 q", "\x1b]0;one\x07", "\x1b]2;two\x1b\\"]),
    ]);
    prop_oneof![1 => wide, 3 => narrow]
}

/// Including what no two terminals agree on, and what is not output at all.
pub fn anything() -> impl Strategy<Value = Vec<u8>> {
    let odd = &[
        "👨\u{200d}👩\u{200d}👧",
        "\u{301}",
        "❤\u{fe0f}",
        "日本",
        "\x1b[4h",
        "\x1bc",
        "\x1b#8",
        "\x1b[!p",
        "\t",
        "\x08",
    ];
    let sequence = (0..70_000u32, 0..40u8, "[@-~]")
        .prop_map(|(a, b, last)| format!("\x1b[{};{b}{last}", a % (a % 5 * 999 + 9)));
    let text = prop_oneof![
        for_alacritty(),
        one_of(odd),
        switched(&[3, 6, 7, 47, 1047, 1048, 1049, 2027]),
        sequence
    ];
    let piece = prop_oneof![8 => text.prop_map(String::into_bytes), 1 => prop::collection::vec(any::<u8>(), 0..12)];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}
