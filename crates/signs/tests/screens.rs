#![allow(clippy::unwrap_used)]

use cotter_conversation::status::Said;
use cotter_signs::{Profile, Reading};

const PROFILE: &str = "
    working = 'esc to stop'
    input = { above = '^────', start = '^> ', more = '^  ' }
    dialogs = [{ foot = 'No +Yes', buttons = ['No', 'Yes', 'Later'] }, { foot = 'Esc to cancel' }]";
const DIALOG: &str =
    "────\nrm -r build\nProceed?\n  1. Yes\n     Just once\n❯ 2. No\n\nEsc to cancel";

/// `▏` marks the cursor.
fn read(screen: &str) -> Reading {
    let cursor = screen.lines().position(|row| row.contains('▏')).unwrap_or(0);
    toml::from_str::<Profile>(PROFILE).unwrap().read_screen(&screen.replace('▏', ""), cursor)
}

#[test]
fn a_dialog_gives_its_text_options_and_selection() {
    let dialog = read(&format!("earlier output\n{DIALOG}\n\n")).dialog.unwrap();
    assert_eq!((dialog.text.as_str(), dialog.headline()), ("rm -r build\nProceed?", "Proceed?"));
    assert_eq!((dialog.options, dialog.selected), (vec!["Yes".into(), "No".into()], Some(1)));
    assert_eq!(
        read("Go?\n\x1b[0mNo  \x1b[0;7mYes\x1b[0m  Later").dialog.unwrap().selected,
        Some(1)
    );
}

#[test]
fn only_the_live_part_of_the_screen_counts() {
    let quoted = read(&format!("{DIALOG}\n────\n> ▏\n────"));
    assert_eq!(
        quoted,
        Reading { dialog: None, input: Some(String::new()), said: Some(Said::Idle) }
    );
    assert_eq!(read("────\n> an old prompt\n\nsomething else▏"), Reading::default());
    assert_eq!(read("esc to stop\n────\n> ▏\n────").said, Some(Said::Working));
}

#[test]
fn a_draft_is_read_whole_and_a_suggestion_is_none() {
    let input = |rows: &str| read(&format!("────\n{rows}\n────")).input.unwrap();
    assert_eq!(input("> one▏\n  two"), "one\ntwo");
    assert_eq!(input("> ▏\x1b[0;7mT\x1b[0;2mry this\x1b[0m"), "");
    assert_eq!(input("> \x1b[0;38;5;2mgreen▏\x1b[0m"), "green");
}
