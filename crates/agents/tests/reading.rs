//! One suite for every agent's transcripts: their events, and the laws of reading them.
#![allow(clippy::unwrap_used)]

mod support;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use cotter_agents::transcript::{Transcript, identify};
use cotter_conversation::{Body, Cursor, Kind, Kinds};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::{after, all, assert_snapshot, open, open_as, read_on};

fn samples() -> Vec<PathBuf> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/transcripts")).unwrap();
    let mut samples: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    samples.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    samples.sort();
    assert!(!samples.is_empty());
    samples
}

fn sample(name: &str) -> PathBuf {
    samples().into_iter().find(|path| path.file_stem().unwrap() == name).unwrap()
}

#[test]
fn each_sample_is_told_from_its_content_and_gives_its_events() {
    for sample in samples() {
        let name = sample.file_stem().unwrap().to_str().unwrap();
        assert!(name.starts_with(identify(&sample).unwrap().unwrap().0.name()), "{name}");
        assert_snapshot(name, &mut open(&sample));
    }
}

#[test]
fn every_built_in_profile_can_find_an_input_box_and_a_dialog() {
    for profile in cotter_agents::AGENTS.map(cotter_agents::profile) {
        assert!(profile.input.is_some() && !profile.dialogs.is_empty(), "{profile:?}");
    }
}

#[test]
fn reading_on_from_any_event_equals_reading_it_all() {
    for sample in samples() {
        let whole = all(&mut open(&sample));
        for (index, event) in whole.iter().enumerate() {
            let mut rest = after(&mut open(&sample), event.cursor, Kinds::ALL);
            rest.retain(|later| later.seq > event.seq);
            assert_eq!(rest, whole[index + 1..], "{sample:?}");
        }
    }
}

#[test]
fn asking_for_less_changes_no_event() {
    for sample in samples() {
        let whole = all(&mut open(&sample));
        for kind in [Kind::User, Kind::Usage, Kind::ToolResult, Kind::TurnEnd] {
            let chosen = after(&mut open(&sample), Cursor::default(), Kinds::NONE.with(kind));
            assert!(chosen.iter().eq(whole.iter().filter(|event| event.body.kind() == kind)));
        }
    }
}

#[test]
fn an_inline_subagent_is_read_apart() {
    let (agent, parent) = identify(&sample("claude-1.0")).unwrap().unwrap();
    let worker = agent.find_worker(&parent, "c2", Some("inline-s1")).unwrap();
    let mut transcript = Transcript::new(agent, worker);
    let answer = Body::Assistant { text: "There are two.".into() };
    assert!(all(&mut transcript).iter().any(|event| event.body == answer));
    assert_eq!(transcript.tally().usage.spend.tokens.input, 900);
}

#[test]
fn a_saved_index_gives_the_same_tail_unless_its_file_was_rewritten() {
    let folder = tempfile::tempdir().unwrap();
    let (path, index) = (folder.path().join("long"), tempfile::tempdir().unwrap());
    let prompts = Kinds::NONE.with(Kind::User);
    let last_prompts = |sample: &Path, index: Option<&Path>| {
        let mut transcript = open_as(sample, &path, index);
        let place = transcript.place_before_last(3, prompts).unwrap();
        after(&mut transcript, Cursor { place, ..Cursor::default() }, prompts)
    };
    for (step, sample) in samples().iter().enumerate() {
        let text = fs::read(sample).unwrap();
        fs::write(&path, text.repeat(((5 + step) << 18) / text.len())).unwrap();
        let expected = last_prompts(sample, None);
        assert_eq!(expected.len(), 3);
        for _ in ["made", "used"] {
            assert_eq!(last_prompts(sample, Some(index.path())), expected, "{sample:?}");
            assert!(index.path().read_dir().unwrap().next().is_some());
        }
    }
}

#[test]
fn an_edit_in_the_middle_is_noticed_when_it_is_read_over() {
    let sample = &sample("claude-2.1.358");
    let text = fs::read_to_string(sample).unwrap().repeat(50);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &text).unwrap();
    let mut transcript = open_as(sample, file.path(), None);
    all(&mut transcript);
    fs::write(&file, text.replacen("Change it", "XXXXXXXXX", 1) + "{}\n").unwrap();
    assert_eq!(all(&mut transcript), all(&mut open_as(sample, file.path(), None)));
}

/// A reader waits only a moment for the record that decides, and a sample's are long past.
fn leaves_undecided(sample: &Path, start: &[u8]) -> bool {
    let (agent, binding) = identify(sample).unwrap().unwrap();
    let parser = agent.parser(&binding, None).unwrap();
    String::from_utf8_lossy(start)
        .lines()
        .rev()
        .take(3)
        .any(|record| parser.is_undecided(record).is_some())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(3), ..Default::default() })]

    #[test]
    fn a_file_that_grows_by_any_pieces_reads_as_the_whole(
        sample in prop::sample::select(samples()),
        cuts in prop::collection::vec(any::<prop::sample::Index>(), 0..30),
    ) {
        let text = fs::read(&sample).unwrap();
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(text.len())).collect();
        cuts.retain(|&cut| !leaves_undecided(&sample, &text[..cut]));
        cuts.extend([0, text.len()]);
        cuts.sort();
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut growing = open_as(&sample, file.path(), None);
        let (mut cursor, mut events) = (Cursor::default(), Vec::new());
        for piece in cuts.windows(2) {
            file.write_all(&text[piece[0]..piece[1]]).unwrap();
            read_on(&mut growing, &mut cursor, Kinds::ALL, &mut events);
        }
        prop_assert_eq!(events, all(&mut open(&sample)));
    }
}
