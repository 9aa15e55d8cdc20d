//! Protocol 1, byte for byte. Holders that speak it stay alive through upgrades, so a line may be
//! added to `protocol-1.txt`, and a field to a line, but nothing there may change.

use cotter_wire::{
    Answer, Decoder, Event, Frame, Message, Reply, Request, Verb, put_chunks, put_json,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

fn frame(json: &str) -> Vec<u8> {
    [&[1][..], &(json.len() as u32).to_be_bytes(), json.as_bytes()].concat()
}

fn read<T: DeserializeOwned>(json: &str) -> T {
    let mut decoder = Decoder::default();
    decoder.push(&frame(json));
    let Ok(Some(Frame::Json(payload))) = decoder.next_frame() else { panic!("no frame in {json}") };
    serde_json::from_slice(payload).unwrap_or_else(|error| panic!("{error} in {json}"))
}

fn assert_round_trip<T: Serialize + DeserializeOwned>(json: &str) {
    let mut written = Vec::new();
    put_json(&mut written, &read::<T>(json)).expect("a small message");
    assert_eq!(written.escape_ascii().to_string(), frame(json).escape_ascii().to_string());
}

#[test]
fn every_message_is_read_and_written_as_promised() {
    for line in include_str!("protocol-1.txt").lines() {
        match line.split_at(2) {
            ("> ", json) => assert_round_trip::<Request>(json),
            ("< ", json) => assert_round_trip::<Message>(json),
            _ => panic!("neither a request nor a message: {line}"),
        }
    }
}

#[test]
fn a_chunk_is_its_bytes_behind_five_of_header() {
    let mut written = Vec::new();
    put_chunks(&mut written, b"\xff\x00hi");
    assert_eq!(written, b"\x02\0\0\0\x04\xff\x00hi");
}

#[test]
fn what_a_later_version_adds_is_tolerated() {
    assert_eq!(read::<Request>(r#"{"id":1,"verb":"teleport","to":"mars"}"#).verb, Verb::Unknown);
    assert_eq!(
        read::<Request>(r#"{"id":1,"verb":"tail","bytes":9,"new":1}"#).verb,
        Verb::Tail { bytes: 9 }
    );
    assert_eq!(read::<Message>(r#"{"event":"eclipse","at":1}"#), Message::Event(Event::Unknown));
    assert_eq!(
        read::<Message>(r#"{"id":2,"done":{"new":1}}"#),
        Message::Reply(Reply { id: 2, answer: Answer::Done {} })
    );
}
