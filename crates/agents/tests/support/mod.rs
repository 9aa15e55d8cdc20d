use std::path::Path;

use cotter_agents::transcript::{Transcript, identify};
use cotter_conversation::{Cursor, Event, Kinds, Selection, merge};

/// Reads `path` as whichever agent wrote `sample`.
pub fn open_as(sample: &Path, path: &Path, index: Option<&Path>) -> Transcript {
    let (agent, mut binding) = identify(sample).unwrap().unwrap();
    binding.path = path.to_owned();
    match index {
        Some(folder) => Transcript::indexed(agent, binding, folder, Default::default()),
        None => Transcript::new(agent, binding),
    }
}

pub fn open(sample: &Path) -> Transcript {
    open_as(sample, sample, None)
}

/// Adds what follows `cursor`, and moves it on.
pub fn read_on(
    transcript: &mut Transcript,
    cursor: &mut Cursor,
    kinds: Kinds,
    events: &mut Vec<Event>,
) {
    loop {
        let batch = transcript.read(*cursor, &Selection { kinds, ..Selection::default() });
        let batch = batch.unwrap().unwrap();
        batch.events.into_iter().for_each(|event| merge(events, event));
        cursor.place = batch.end;
        if !batch.is_full {
            return;
        }
    }
}

pub fn after(transcript: &mut Transcript, mut cursor: Cursor, kinds: Kinds) -> Vec<Event> {
    let mut events = Vec::new();
    read_on(transcript, &mut cursor, kinds, &mut events);
    events
}

pub fn all(transcript: &mut Transcript) -> Vec<Event> {
    after(transcript, Cursor::default(), Kinds::ALL)
}

pub fn assert_snapshot(name: &str, transcript: &mut Transcript) {
    let line = |event: Event| {
        let body = serde_json::to_string(&event.body).unwrap();
        format!("{} {} {body}\n", event.seq.0, event.turn.0)
    };
    let events: String = all(transcript).into_iter().map(line).collect();
    assert_eq!(transcript.tally().unread, 0, "{name}");
    insta::with_settings!({snapshot_path => "../transcripts", prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!(name, events);
    });
}
