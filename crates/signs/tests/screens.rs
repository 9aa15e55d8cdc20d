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
    read_by(PROFILE, screen)
}

fn read_by(profile: &str, screen: &str) -> Reading {
    let place =
        |(row, text): (usize, &str)| Some((text.chars().position(|sign| sign == '▏')?, row));
    let cursor = screen.lines().enumerate().find_map(place).unwrap_or_default();
    toml::from_str::<Profile>(profile).unwrap().read_screen(&screen.replace('▏', ""), 28, cursor)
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

#[test]
fn a_narrow_dialog_is_read_whole() {
    let narrow = "Run it?\n❯ 1. Yes\n     Just once\n  2. Yes, and always allow\n     access to /srv/files\n     \x1b[0;2mFor good\x1b[0m\n\nEnter to confirm, or Esc to\ncancel";
    assert_eq!(
        read(narrow).dialog.unwrap().options,
        ["Yes", "Yes, and always allow access to /srv/files"]
    );
    assert_eq!(read(&format!("{narrow}\nmore")).dialog, None);
    assert_eq!(read(&format!("{DIALOG}\nmore")).dialog, None);
}

#[test]
fn debris_is_no_draft_and_a_shell_mode_is_no_box() {
    let profile = "input = { start = '^> ', unless = '^Shell', leaves_strays = true }";
    let input = |screen| read_by(profile, screen).input;
    assert_eq!(
        [input("> ▏   🏽"), input("> ▏draft"), input("> a draft▏  k")],
        ["", "draft", "a draft"].map(|text| Some(text.into()))
    );
    assert_eq!(
        [input("> ▏ bar"), input("> ▏   indented")],
        ["bar", "indented"].map(|text| Some(text.into()))
    );
    assert_eq!(input("> ▏\nShell"), None);
}
