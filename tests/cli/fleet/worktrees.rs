use crate::support::{World, until};

const SIDE: &str = ".cotter/worktrees/side";

#[test]
fn one_is_made_once_with_its_files_and_set_up() {
    let world = World::new();
    world.init_repository();
    world.write("project/.env", "KEY=1\n");
    world.write(
        "state/config.toml",
        "[worktrees]\ncopy = ['.env']\nsetup = 'test -e ~/go && cat .env >>built'\n",
    );
    world.fails(&["new", "-d", "--worktree", "side", "cat"], 1, "set-up failed");
    world.run(
        "touch ~/go; cd src; cotter new -d -w side cat && cotter new -d -w side --name again cat",
    );
    assert_eq!(
        world.run(&format!("cd {SIDE}; cat built; git branch --show-current")),
        "KEY=1\nside"
    );
    let session = world.session("side");
    assert_eq!(
        (session["worktree"].as_str(), &session["cwd"]),
        (Some("side"), &world.session("again")["cwd"])
    );
    assert!(session["cwd"].as_str().unwrap().ends_with("side/src"));
    assert_eq!(world.run("git status --porcelain"), "");
    world.run("cotter new -d -w edited true; cotter wait edited --for exit; cd .cotter/worktrees/edited; rm built; echo MORE=2 >>.env");
    world.fails(&["worktree", "rm", "edited"], 1, "not committed (files: 1)");
    world.run("cotter new -d -w a/b cat");
    world.fails(&["new", "-d", "--worktree", "a-b", "cat"], 1, "of the branch a/b");
    world.fails(&["new", "-d", "--worktree", "unmade", "--name", "side", "cat"], 1, "is taken");
    assert!(!world.path("project/.cotter/worktrees/unmade").exists());
    world.fails(&["new", "-d", "--worktree", "../up", "cat"], 1, "cannot be the name");
    world.fails(
        &["new", "-d", "--cwd", "../home", "--worktree", "x", "cat"],
        1,
        "not in a git repository",
    );
}

#[test]
fn its_diff_holds_all_its_work_and_removing_it_loses_none() {
    let world = World::new();
    world.init_repository();
    world.ok(&["new", "-d", "--worktree", "side", "cat"]);
    world.run(&format!(
        "cd {SIDE}; echo committed >>src/a.txt; git commit -qam second; echo fresh >new"
    ));
    world.run("echo elsewhere >b; git add b; git commit -qm third");
    let diff = world.ok(&["diff", "side"]);
    assert!(
        diff.contains("+committed") && diff.contains("+fresh") && !diff.contains("elsewhere"),
        "{diff}"
    );
    assert_eq!(world.run(&format!("git -C {SIDE} status --porcelain")), "?? new");

    world.fails(&["worktree", "rm", "side"], 1, "cotter kill side");
    world.ok(&["kill", "side"]);
    world.fails(&["worktree", "rm", "side"], 1, "not committed");
    world.run(&format!("cd {SIDE}; git add new; git commit -qm new"));
    world.fails(&["worktree", "rm", "side"], 1, "no other branch has (2)");
    world.run("git merge -q --no-edit side");
    world.ok(&["worktree", "rm", "side"]);
    assert_eq!(world.run("git branch; cat new"), "* main\nfresh");

    world.run(&format!(
        "cotter new -d -w side true; cotter wait side --for exit; touch {SIDE}/lost"
    ));
    world.ok(&["worktree", "rm", "side", "--force"]);
    assert_eq!(world.ok(&["--json", "worktree", "ls"]), "[]\n");
}

#[test]
fn looking_at_changes_runs_no_program_of_the_repository() {
    let world = World::new();
    world.init_repository();
    world.write("project/.gitattributes", "* filter=a=b\n");
    world.run(
        "git config filter.a=b.clean 'touch ~/ran; cat'; git config filter.a=b.required true
        git config diff.external 'touch ~/ran'; git config core.fsmonitor 'touch ~/ran'; echo two >>src/a.txt",
    );
    world.start("s", "cat");
    assert!(world.json(&["diff", "s"]).to_string().contains("+two"));
    assert!(world.ok(&["diff", "s"]).contains("+two"));
    assert!(!world.path("home/ran").exists());
}

#[test]
fn it_is_found_after_its_repository_has_moved() {
    let world = World::new();
    world.init_repository();
    world.ok(&["new", "-d", "--worktree", "side"]);
    until(|| world.output(&["sleep", "side"]), |output| output.status.success());
    world.run("cd ..; mv project renamed; mkdir project");
    assert!(
        world
            .run("cd ../renamed; cotter worktree rm side 2>&1; true")
            .contains("session side works in")
    );
    world.ok(&["diff", "side"]);
    world.ok(&["wake", "side"]);
    world.type_line("side", "echo \"$(git branch --show-current) in $PWD\"");
    world.shows("side", &format!("side in {}", world.path("renamed").join(SIDE).display()));
}

#[test]
fn no_link_in_a_repository_is_written_through() {
    let world = World::new();
    world.init_repository();
    world.run("echo mine >~/file; mkdir .cotter; ln -s ~/file .cotter/.gitignore");
    world.ok(&["new", "-d", "--worktree", "side", "cat"]);
    assert_eq!(world.run("cat ~/file"), "mine");
}
