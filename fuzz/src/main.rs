//! Gives libFuzzer's input to the parser that `TARGET` names. See `scripts/fuzz`.
#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cotter_agents::Binding;
use cotter_agents::transcript::Transcript;
use cotter_conversation::{Cursor, Selection};
use cotter_holder::record::Record;
use cotter_screen::input::InputReader;
use cotter_screen::keys::Key;
use cotter_screen::{Output, Screen, history};
use cotter_tools::{Call, Cancel, Local, Replacement, Tools};
use cotter_wire::{Decoder, Frame, Message, Request, Size};

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("TARGET").as_deref() {
    Ok("frames") => frames,
    Ok("terminal") => terminal,
    Ok("keys") => keys,
    Ok("transcripts") => transcripts,
    Ok("checkpoints") => checkpoints,
    Ok("edits") => edits,
    other => panic!("no such target: {other:?}"),
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

fn scratch(name: &str, contents: &[u8]) -> PathBuf {
    let folder = std::env::temp_dir().join(std::process::id().to_string());
    fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(name), contents)).unwrap();
    folder.join(name)
}

/// How it is cut changes nothing.
fn frames(input: &[u8]) {
    let decode = |step| {
        let (mut decoder, mut all) = (Decoder::default(), Vec::new());
        for piece in input.chunks(step) {
            decoder.push(piece);
            loop {
                match decoder.next_frame() {
                    Ok(Some(Frame::Json(bytes) | Frame::Chunk(bytes))) => all.push(bytes.to_vec()),
                    Ok(None) => break,
                    Err(_) => return all,
                }
            }
        }
        all
    };
    assert_eq!(decode(3), decode(usize::MAX));
    let _ = (serde_json::from_slice::<Request>(input), serde_json::from_slice::<Message>(input));
}

/// Every byte passes once, and a snapshot can be taken and drawn. A zero byte resizes.
fn terminal(input: &[u8]) {
    let (mut screen, mut passed) = (Screen::new(Size::new(20, 6), 50), Vec::new());
    for piece in input.split_inclusive(|&byte| byte == 0) {
        screen.feed(piece, |output| {
            if let Output::Bytes(bytes) | Output::Query(bytes, _) = output {
                passed.extend_from_slice(bytes);
            }
        });
        screen.resize(Size::new(2 + piece.len() as u16 % 30, 1 + u16::from(piece[0]) % 8));
    }
    passed.extend(screen.take_unfinished());
    assert_eq!(passed, input);
    Screen::new(screen.size(), 50).feed(&screen.snapshot(screen.size()).repaint(), |_| {});
    let _ = (screen.excerpt(Size::new(5, 2)), screen.farewell(), history::plain(screen.history().newest()));
    let text = history::ansi(&screen.rows());
    for profile in cotter_agents::AGENTS.map(cotter_agents::profile) {
        let _ = profile.read_screen(&text, screen.size().cols.into(), (input.len() % 30, input.len() % 8));
    }
}

/// Every byte passes once, however it is cut.
fn keys(input: &[u8]) {
    let (mut reader, mut passed) = (InputReader::new("C-\\".parse().ok()), Vec::new());
    for piece in input.chunks(1 + input.len() % 7) {
        reader.read(piece, |_, bytes| passed.extend_from_slice(bytes));
    }
    passed.extend(reader.give_up());
    assert_eq!(passed, input);
    let _ = String::from_utf8_lossy(input).parse::<Key>().map(|key| key.bytes(Default::default()));
}

/// Whatever was read can be read on from.
fn transcripts(input: &[u8]) {
    let path = scratch("transcript.jsonl", input);
    for agent in cotter_agents::AGENTS {
        let mut transcript = Transcript::new(agent, Binding::new("id", &path));
        let Ok(Some(batch)) = transcript.read(Cursor::default(), &Selection::default()) else { continue };
        if let Some(event) = batch.events.get(batch.events.len() / 2) {
            assert!(transcript.read(event.cursor, &Selection::default()).unwrap().is_some());
        }
    }
}

fn checkpoints(input: &[u8]) {
    let folder = scratch("screen.json", input).with_file_name("");
    let _ = Record::read(&folder).map(|record| [true, false].map(|ansi| record.text(&folder, true, ansi)));
    let _ = (history::plain(input), history::ansi(input));
}

/// The file, and then old and new texts, with zero bytes between. One that fails changes nothing.
fn edits(input: &[u8]) {
    let mut parts = input.split(|&byte| byte == 0);
    let before = parts.next().unwrap_or_default();
    let texts: Vec<_> = parts.map(|part| String::from_utf8_lossy(part).into_owned()).collect();
    let edits = texts.chunks_exact(2).map(|pair| Replacement { old: pair[0].clone(), new: pair[1].clone() }).collect();
    let file = scratch("file", before);
    let call = Call::Edit { path: file.display().to_string(), edits };
    let output = Tools::new(Local::new(Path::new("/")).unwrap()).run(&call, &Cancel::default(), &mut |_| {});
    assert!(!output.is_error || fs::read(file).unwrap() == before);
}
