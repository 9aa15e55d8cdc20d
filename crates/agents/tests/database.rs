//! OpenCode's database, whose rows change in place.
#![allow(clippy::unwrap_used)]

mod support;

use std::fs;
use std::path::Path;

use cotter_conversation::{Body, Cursor, Event, Kinds};
use rusqlite::Connection;
use support::{all, assert_snapshot, open, read_on};

fn database(path: &Path) -> Connection {
    let connection = Connection::open(path).unwrap();
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF").unwrap();
    connection.execute_batch(include_str!("transcripts/opencode-1.19.5.sql")).unwrap();
    connection
}

fn messages_and_usage(events: Vec<Event>) -> Vec<Body> {
    let bodies = events.into_iter().map(|event| event.body);
    bodies
        .filter(|body| {
            matches!(
                body,
                Body::User { .. }
                    | Body::Assistant { .. }
                    | Body::Usage { .. }
                    | Body::TurnEnd { .. }
            )
        })
        .collect()
}

#[test]
fn it_gives_its_events_and_is_left_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("opencode.db");
    drop(database(&path));
    let before = fs::read(&path).unwrap();
    assert_snapshot("opencode-1.19.5", &mut open(&path));
    assert!(fs::read(&path).unwrap() == before);
}

#[test]
fn a_log_that_grows_row_by_row_reads_as_the_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("opencode.db");
    let writer = database(&path);
    let whole = all(&mut open(&path));
    writer
        .execute_batch("CREATE TABLE later AS SELECT * FROM event; DELETE FROM event WHERE seq > 0")
        .unwrap();

    let (mut growing, mut cursor, mut events) = (open(&path), Cursor::default(), Vec::new());
    for seq in 1.. {
        read_on(&mut growing, &mut cursor, Kinds::ALL, &mut events);
        if writer.execute("INSERT INTO event SELECT * FROM later WHERE seq = ?", [seq]).unwrap()
            == 0
        {
            break;
        }
    }
    assert_eq!(events, whole);
}

#[test]
fn messages_from_before_the_log_are_read_from_their_rows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("opencode.db");
    let writer = database(&path);
    let whole = messages_and_usage(all(&mut open(&path)));
    let second_prompt = "SELECT min(seq) - 1 FROM event WHERE data LIKE '%Fail a command%'";
    for cut in
        [format!("DELETE FROM event WHERE seq < ({second_prompt})"), "DROP TABLE event".into()]
    {
        writer.execute_batch(&cut).unwrap();
        assert_eq!(messages_and_usage(all(&mut open(&path))), whole, "{cut}");
    }
}

#[test]
fn a_persons_own_command_is_a_notice_and_no_call() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("opencode.db");
    database(&path).execute("DELETE FROM event WHERE data LIKE '%step-start%'", []).unwrap();
    let bodies: Vec<_> = all(&mut open(&path)).into_iter().map(|event| event.body).collect();
    assert!(bodies.contains(&Body::Notice { text: "!cat notes\nhello\n".into() }));
    assert!(
        !bodies.iter().any(|body| matches!(body, Body::ToolCall { name, .. } if name == "bash"))
    );
}
