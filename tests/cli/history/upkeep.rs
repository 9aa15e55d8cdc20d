//! The index, through changes, crashes and damage.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;
use crate::support::{StandIn, until};

fn is_on_disk(world: &World, word: &str) -> bool {
    world
        .program("grep")
        .args(["-rqaD", "skip", word])
        .arg(world.path("state"))
        .status()
        .unwrap()
        .success()
}

#[test]
fn a_rewritten_or_moved_transcript_is_noticed() {
    let world = World::new();
    let padding = result(&"x ".repeat(3000));
    let contents = |word: &str, output| {
        [asked("go"), padding.clone(), asked(word), response("one", output), padding.clone()]
    };
    let file = world.claude("a", &contents("apple", 11));
    assert_eq!(world.column(&["search", "apple"], "conversation"), ["a"]);
    world.claude("a", &contents("mango", 10));
    assert_eq!(world.column(&["search", "apple"], "conversation"), [""; 0]);
    assert_eq!(
        (world.column(&["search", "mango"], "snippet"), world.output_tokens()),
        (vec![json!("mango")], 10)
    );

    fs::rename(file.parent().unwrap(), world.path("home/.claude/projects/elsewhere")).unwrap();
    assert_eq!(
        (world.column(&["history"], "output"), world.output_tokens()),
        (vec![json!(10)], 10)
    );
    assert_eq!(world.column(&["search", "mango"], "conversation"), ["a"]);

    fs::rename(world.path("home/.claude"), world.path("home/old")).unwrap();
    world.claude("b", &[asked("anew"), response("two", 5)]);
    assert_eq!(world.column(&["history"], "id"), ["b"]);
}

#[test]
fn figures_outlive_a_transcript_and_its_words_do_not() {
    let world = World::new();
    let file = world.claude(
        "a",
        &[asked("zebrafish"), result(&"filler ".repeat(300_000)), response("one", 11)],
    );
    world.claude("b", &[asked("other")]);
    assert_eq!(world.column(&["search", "zebrafish"], "conversation"), ["a"]);
    assert!(is_on_disk(&world, "zebrafish"));
    fs::remove_file(file).unwrap();
    assert_eq!(world.column(&["history"], "id"), ["b"]);
    until(|| is_on_disk(&world, "zebrafish"), |is_there| !is_there);
    world.kill_daemon();
    assert_eq!(world.column(&["usage", "--by", "project"], "output"), [11]);
    world.fails(&["read", "a"], 4, "cotter history");
}

#[test]
fn a_sessions_usage_is_noted_when_it_ends() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    agent.record(&[asked("go"), response("one", 11)]);
    until(|| world.session("s"), |session| session["usage"]["output"] == 11);
    world.ok(&["kill", "s"]);
    until(|| world.path("state/history/state.backup.db").exists(), |&exists| exists);
    fs::remove_file(&agent.transcript).unwrap();
    assert_eq!(world.output_tokens(), 11);
}

#[test]
fn killed_again_and_again_it_ends_with_the_same_answers() {
    let world = World::new();
    for file in 0..150 {
        let turn = |turn| {
            [
                asked(&format!("word{file}")),
                result(&"some output ".repeat(100)),
                response(&format!("{} {turn}", file / 2), 3),
            ]
        };
        world.claude(&format!("c{file}"), &(0..20).flat_map(turn).collect::<Vec<_>>());
    }
    let mut searching = world.follow(&["search", "word7", "--limit", "50"]);
    let mut kills = 0;
    while searching.child.try_wait().unwrap().is_none() && kills < 12 {
        kills += 1;
        std::thread::sleep(std::time::Duration::from_millis(kills * kills * 7));
        world.kill_daemon();
    }
    assert!(kills > 1);
    assert_eq!(world.column(&["search", "word7", "--limit", "50"], "conversation"), ["c7"; 20]);
    assert_eq!(world.output_tokens(), 75 * 20 * 3);
}

#[test]
fn damaged_state_is_set_aside_and_restored_and_a_damaged_index_is_rebuilt() {
    let world = World::new();
    let deleted = world.claude("gone", &[asked("go"), response("one", 100)]);
    world.claude("kept", &[asked("needle"), response("two", 1)]);
    world.ok(&["search", "needle"]);
    fs::remove_file(deleted).unwrap();
    world.ok(&["rename", "kept", "mine"]);
    let damages: [fn(&Path); 3] = [
        |file| fs::write(file, "not a database ".repeat(500)).unwrap(),
        |file| fs::write(file, &fs::read(file).unwrap()[..20_000]).unwrap(),
        |file| fs::remove_file(file).unwrap(),
    ];
    for (damage, fate) in damages.into_iter().zip(["is kept as", "is kept as", "was missing"]) {
        world.ok(&["daemon", "stop"]);
        for file in ["state.db", "search.db"].map(|name| world.path("state/history").join(name)) {
            rusqlite::Connection::open(&file)
                .unwrap()
                .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
                .unwrap();
            damage(&file);
        }
        let told = world.complaints(&["usage"]);
        assert!(told.contains(fate) && told.contains("may be missing"), "{told}");
        assert_eq!(world.output_tokens(), 101);
        assert_eq!(world.column(&["search", "needle"], "title"), ["mine"]);
    }
    let names = fs::read_dir(world.path("state/history"))
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_eq!(
        names.filter(|name| name.starts_with("state.damaged") && name.ends_with(".db")).count(),
        2
    );
}

#[test]
fn state_from_a_newer_cotter_is_left_alone() {
    let world = World::new();
    let file = world.write("state/history/state.db", "");
    rusqlite::Connection::open(&file).unwrap().execute_batch("PRAGMA user_version = 999").unwrap();
    world.fails(&["history"], 1, "newer cotter");
    assert_eq!(
        rusqlite::Connection::open(file)
            .unwrap()
            .query_row("PRAGMA user_version", [], |row| row.get(0)),
        Ok(999)
    );
}

#[test]
fn what_cannot_be_read_is_named_and_costs_only_itself() {
    let world = World::new();
    let file = world.claude("a", &[asked("go"), response("one", 1)]);
    let folder = file.parent().unwrap();
    symlink("..", folder.join("circle")).unwrap();
    symlink("itself.jsonl", folder.join("itself.jsonl")).unwrap();
    // Unlike a mode, this stops root too.
    symlink("/proc/self/mem", folder.join("unreadable.jsonl")).unwrap();
    assert!(world.program("mkfifo").arg(folder.join("pipe.jsonl")).status().unwrap().success());
    let long = File::options().append(true).open(&file).unwrap();
    long.set_len(300 << 20).unwrap();
    append(&file, &[json!(0), response("two", 10)]);
    for _ in ["first", "again"] {
        let told = world.complaints(&["usage"]);
        for part in [
            "circle: it links",
            "itself.jsonl",
            "unreadable.jsonl",
            "a.jsonl: skipped a line of over 256 MiB",
        ] {
            assert!(told.contains(part), "{part}: {told}");
        }
    }
    assert_eq!(world.output_tokens(), 11);
}
