use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use cotter_tools::{Cap, Fault};
use serde_json::json;

use super::*;

fn bash(folder: &Folder, command: &str) -> Output {
    folder.run("bash", json!({"command": command}))
}

/// It is removed, too.
fn spilled(output: &Output) -> String {
    let path = output.details.full_output_path.as_ref().unwrap();
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
    let all = fs::read_to_string(path).unwrap();
    fs::remove_file(path).unwrap();
    all
}

#[test]
fn both_streams_come_in_their_order_and_clean() {
    let output = bash(
        &Folder::new(),
        r"for n in 1 2; do echo o$n; echo e$n >&2; done; printf '\e[31mr\0\e]0;t\a\e(Bé\e]open\nlast'",
    );
    assert_eq!(text(&output), "o1\ne1\no2\ne2\nré\nlast");
}

#[test]
fn the_end_is_shown_with_the_totals_and_all_is_saved() {
    let output = bash(&Folder::new(), "seq 100000");
    let all = spilled(&output);
    assert!(all.lines().eq((1..=100_000).map(|number| number.to_string())));
    assert!(
        text(&output).starts_with("98001\n") && output.details.truncated_by == Some(Cap::Lines)
    );
    assert_eq!(
        (output.details.total_lines, output.details.total_bytes),
        (Some(100_000), Some(all.len() as u64))
    );
    assert_eq!(bash(&Folder::new(), "seq 2000").details.full_output_path, None);

    let long = bash(&Folder::new(), "echo first; printf '%060000d\\n' 0");
    assert!(text(&long).contains("a line of 60000 bytes") && spilled(&long).len() == 60_007);
}

#[test]
fn a_cancel_ends_the_whole_group_and_keeps_the_output() {
    let (folder, cancel, mut updates) = (Folder::new(), Cancel::default(), 0);
    let command = "trap '' TERM; mkfifo alive; exec 3<>alive; sleep 600 & seq 30000; wait";
    let mut watcher = None;
    let output = folder.tools.run(
        &Call::of("bash", json!({"command": command})).unwrap(),
        &cancel,
        &mut |so_far| {
            updates += 1;
            if so_far.ends_with("30000\n") {
                watcher = Some(fs::File::open(folder.path("alive")).unwrap());
                cancel.cancel();
            }
        },
    );
    assert_eq!((output.details.error, output.details.exit_code), (Some(Fault::Cancelled), None));
    assert!(spilled(&output).ends_with("\n30000\n") && updates < 20);
    // It ends only once no process has the other end.
    assert_eq!(std::io::read_to_string(watcher.unwrap()).unwrap(), "");
}

#[test]
fn a_timeout_ends_it_even_with_its_output_closed() {
    let output =
        Folder::new().run("bash", json!({"command": "exec >&- 2>&-; sleep 600", "timeout": "0.1"}));
    assert_eq!(output.details.error, Some(Fault::Timeout));
}

#[test]
fn a_child_in_the_background_neither_holds_it_up_nor_dies() {
    let folder = Folder::new();
    let output =
        bash(&folder, "mkfifo go back; (read -r _ <go; echo more; echo alive >back) & echo left");
    assert_eq!(text(&output), "left\n");
    assert_eq!(
        text(&folder.run("bash", json!({"command": "echo >go; cat back", "timeout": 60}))),
        "alive\n"
    );
}

#[test]
fn a_prefix_and_a_hook_shape_the_command() {
    let mut folder = Folder::new();
    folder.tools.command_prefix = Some("set -e".to_owned());
    assert_eq!(bash(&folder, "false; true").details.exit_code, Some(1));
    assert_eq!(text(&bash(&folder, "echo $CARGO_PKG_NAME")), "cotter-tools\n");
    folder.tools.prepare = Some(Arc::new(|execution| {
        execution.inherits = false;
        execution.variables.insert("ONLY".into(), Some("this".into()));
        if execution.command.contains("touch") { Err("Not here.".to_owned()) } else { Ok(()) }
    }));
    assert_eq!(text(&bash(&folder, "echo $ONLY$CARGO_PKG_NAME")), "this\n");
    assert!(text(&bash(&folder, "touch x")) == "Not here." && !folder.path("x").exists());
}
