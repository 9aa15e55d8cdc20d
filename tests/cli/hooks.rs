//! `hooks`, on settings as people keep them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::Value;

use crate::support::{StandIn, World};

const SETTINGS: &str = "home/.gemini/settings.json";
const THEIRS: &str = r#"{
    // Mine.
    "theme":   "dark",
    "hooks": {
        "SessionStart": [{"hooks": [{"type": "command", "command": "theirs"}]}], /* keep */
    },
}
"#;

#[test]
fn an_install_adds_only_its_own_and_a_removal_gives_back_the_same_bytes() {
    let windows = format!("\u{feff}{}", THEIRS.replace('\n', "\r\n"));
    for original in [THEIRS, &windows, "{}", r#"{"hooks":{}}"#, "", "\n"] {
        let world = World::new();
        let (real, link) = (world.write("dotfiles/gemini.json", original), world.path(SETTINGS));
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        fs::create_dir(link.parent().unwrap()).unwrap();
        symlink("../../dotfiles/gemini.json", &link).unwrap();

        let install = || {
            assert_eq!(world.json(&["hooks", "install", "gemini"])[0]["installed"], true);
            fs::read_to_string(&real).unwrap()
        };
        let installed = install();
        assert_eq!(install(), installed);
        let mut added = installed.chars();
        assert!(original.trim().chars().all(|own| added.any(|kept| kept == own)), "{installed}");
        assert!(!original.contains('\r') || !installed.replace("\r\n", "").contains('\n'));
        assert!(
            link.is_symlink() && real.metadata().unwrap().permissions().mode() & 0o777 == 0o640
        );

        world.ok(&["hooks", "remove"]);
        assert_eq!(fs::read_to_string(&link).unwrap(), original);
    }
}

#[test]
fn a_removal_keeps_what_was_changed_meanwhile_and_leaves_no_file_of_its_own() {
    let world = World::new();
    let file = world.write(SETTINGS, THEIRS);
    for agent in ["gemini", "antigravity"] {
        world.ok(&["hooks", "install", agent]);
    }
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("dark", "light")).unwrap();
    world.ok(&["hooks", "remove"]);
    let left = fs::read_to_string(&file).unwrap();
    assert!(
        ["// Mine.", "light", "theirs", "/* keep */"].iter().all(|own| left.contains(own)),
        "{left}"
    );
    assert!(!left.contains("COTTER") && !world.path("home/.gemini/config/hooks.json").exists());
}

#[test]
fn a_file_that_cannot_be_parsed_is_left_alone() {
    let world = World::new();
    for (broken, cause) in
        [("{\n\"a\": 1\n\"b\": 2}", "line"), ("[]", "whole file"), (r#"{"hooks": 1}"#, "hooks")]
    {
        let file = world.write(SETTINGS, broken);
        world.fails(&["hooks", "install", "gemini"], 1, cause);
        assert_eq!(fs::read_to_string(file).unwrap(), broken);
    }
    world.fails(&["hooks", "install", "nobody"], 2, "gemini");
}

#[test]
fn outside_a_session_the_hook_does_nothing_and_status_says_when_it_last_ran() {
    let mut world = World::new();
    world.ok(&["hooks", "install", "claude"]);
    let settings = fs::read(world.path("home/.claude/settings.json")).unwrap();
    let settings: Value = serde_json::from_slice(&settings).unwrap();
    let path = world.env.insert("PATH", "/usr/bin:/bin".to_owned()).unwrap();
    let command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    let ran = world.shell(command).output().unwrap();
    assert_eq!(
        (ran.status.code(), &ran.stdout[..], &ran.stderr[..]),
        (Some(0), &b"{}\n"[..], &b""[..])
    );
    assert!(world.ok(&["hooks", "status", "claude"]).contains("has never run"));

    world.env.insert("PATH", path);
    StandIn::start(&world, "s").clear("next");
    assert!(world.ok(&["hooks", "status", "claude"]).contains("last ran"));
}
