//! Which sequences are queries, and what the model answers.

use rio_vt::config::colors::{ColorRgb, NamedColor};

use crate::emulator::Emulator;
use crate::modes;
use crate::scanner::ControlString;

#[derive(Debug, PartialEq)]
pub struct Query {
    /// The model's answer; empty where it would be a lie, as for images or the clipboard.
    pub answer: String,
    pub answerer: Answerer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answerer {
    /// Every terminal answers this, so silence means that nobody is there.
    EveryTerminal,
    SomeTerminals,
    /// It asks for something that cotter provides, whatever the terminal.
    Cotter,
}

const ASSUMED_CELL: (usize, usize) = (8, 16);

fn universal(answer: impl Into<String>) -> Option<Query> {
    Some(Query { answer: answer.into(), answerer: Answerer::EveryTerminal })
}

fn optional(answer: impl Into<String>) -> Option<Query> {
    Some(Query { answer: answer.into(), answerer: Answerer::SomeTerminals })
}

pub fn control(sequence: &[u8], emulator: &Emulator) -> Option<Query> {
    let (cols, rows) = (usize::from(emulator.size.cols), usize::from(emulator.size.rows));
    let (cell_width, cell_height) =
        match (usize::from(emulator.size.width), usize::from(emulator.size.height)) {
            (0, _) | (_, 0) => ASSUMED_CELL,
            (width, height) => (width / cols, height / rows),
        };
    let (col, row) = emulator.cursor();
    let (col, row) = (col + 1, row.saturating_sub(emulator.origin()) + 1);

    match str::from_utf8(&sequence[1..]).ok()? {
        "Z" | "[c" | "[0c" => universal("\x1b[?62;22c"),
        "[5n" => universal("\x1b[0n"),
        "[6n" => universal(format!("\x1b[{row};{col}R")),
        "[?6n" => optional(format!("\x1b[?{row};{col};1R")),
        "[>c" | "[>0c" => optional("\x1b[>1;10;0c"),
        "[=c" | "[=0c" => optional("\x1bP!|00000000\x1b\\"),
        "[>q" | "[>0q" => optional(concat!("\x1bP>|cotter ", env!("CARGO_PKG_VERSION"), "\x1b\\")),
        "[?u" => optional(format!("\x1b[?{}u", emulator.modes.keyboard.flags())),
        "[?4m" => optional(format!("\x1b[>4;{}m", emulator.modes.modify_other_keys)),
        "[?996n" => {
            let ColorRgb { r, g, b } = colour(emulator, NamedColor::Background as usize);
            let is_light = u16::from(r) + u16::from(g) + u16::from(b) > 384;
            optional(if is_light { "\x1b[?997;2n" } else { "\x1b[?997;1n" })
        }
        "[14t" => optional(format!("\x1b[4;{};{}t", rows * cell_height, cols * cell_width)),
        "[16t" => optional(format!("\x1b[6;{cell_height};{cell_width}t")),
        "[18t" => optional(format!("\x1b[8;{rows};{cols}t")),
        "[19t" => optional(format!("\x1b[9;{rows};{cols}t")),
        "[11t" | "[13t" | "[13;2t" | "[14;2t" | "[15t" | "[20t" | "[21t" | "[x" | "[0x" | "[1x" => {
            optional("")
        }
        other => match other.strip_suffix("$p") {
            Some(mode) => mode_report(&mode[1..], emulator),
            None if other.starts_with("[?") && other.ends_with(['n', 'm', 'S']) => optional(""),
            None => None,
        },
    }
}

fn mode_report(mode: &str, emulator: &Emulator) -> Option<Query> {
    let is_set = match mode.strip_prefix('?').map(str::parse) {
        Some(Ok(number)) if modes::ALTERNATE_SCREENS.contains(&number) => {
            Some(emulator.main.is_some())
        }
        Some(Ok(number)) => emulator.modes.report(number),
        Some(Err(_)) => return None,
        None => match mode.parse::<u16>().ok()? {
            4 => Some(emulator.modes.insert),
            20 => Some(emulator.modes.newline),
            _ => None,
        },
    };
    let state = is_set.map_or(0, |is_set| if is_set { 1 } else { 2 });
    optional(format!("\x1b[{mode};{state}$y"))
}

pub fn string(string: ControlString<'_>, emulator: &Emulator) -> Option<Query> {
    match (string.kind, string.body) {
        (b'P', [b'+', b'q', ..]) => return optional("\x1bP0+r\x1b\\"),
        (b'P', [b'$', b'q', ..]) => return optional("\x1bP0$r\x1b\\"),
        (b'_', [b'G', keys @ ..])
            if keys.split(|byte| b",;".contains(byte)).any(|key| key == b"a=q") =>
        {
            return optional("");
        }
        _ => {}
    }
    let end = string.terminator();
    let spell = |prefix: String, index: usize| {
        let ColorRgb { r, g, b } = colour(emulator, index);
        format!("\x1b]{prefix};rgb:{r:02x}{r:02x}/{g:02x}{g:02x}/{b:02x}{b:02x}{end}")
    };
    let (number, rest) = string.command()?;
    let fields: Vec<&str> = rest.split(';').collect();
    match number {
        // Titles, links and notifications may hold a question mark.
        0..=2 | 7..=9 | 777 => None,
        _ if !fields.contains(&"?") => None,
        7501 => Some(Query { answer: format!("\x1b]7501;?{end}"), answerer: Answerer::Cotter }),
        4 => {
            let asked = fields.chunks_exact(2).filter(|pair| pair[1] == "?");
            let indices = asked.filter_map(|pair| pair[0].parse::<u8>().ok());
            optional(
                indices.map(|index| spell(format!("4;{index}"), index.into())).collect::<String>(),
            )
        }
        10..=12 => {
            let asked = (usize::from(number)..=12).zip(fields).filter(|(_, field)| *field == "?");
            let first = NamedColor::Foreground as usize;
            optional(
                asked
                    .map(|(number, _)| spell(number.to_string(), first + number - 10))
                    .collect::<String>(),
            )
        }
        _ => optional(""),
    }
}

/// What the program set, or else xterm's colour, light on dark.
fn colour(emulator: &Emulator, index: usize) -> ColorRgb {
    const BASIC: [u32; 16] = [
        0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5, //
        0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
    ];
    if let Some(colour) = emulator.colours.get(&index) {
        return *colour;
    }
    let level = |step: usize| if step == 0 { 0 } else { 55 + 40 * step as u32 };
    let rgb = match index {
        0..16 => BASIC[index],
        16..232 => {
            level((index - 16) / 36) << 16
                | level((index - 16) / 6 % 6) << 8
                | level((index - 16) % 6)
        }
        232..256 => 0x010101 * (8 + 10 * (index as u32 - 232)),
        _ if index == NamedColor::Background as usize => BASIC[0],
        _ => BASIC[7],
    };
    let [_, r, g, b] = rgb.to_be_bytes();
    ColorRgb { r, g, b }
}
