//! Living with many sessions: reboots, sleep, worktrees and the dashboard.

mod dashboard;
mod reboot;
mod upkeep;
mod worktrees;

use crate::support::World;

impl World {
    /// An interactive shell, at its prompt.
    pub fn start_shell(&self, name: &str) {
        self.ok(&["new", "-d", "--name", name]);
        self.type_line(name, "PS1=; echo $((6 * 7))ready");
        self.shows(name, "42ready");
    }

    pub fn type_line(&self, name: &str, line: &str) {
        self.ok(&["keys", name, "--text", &format!("{line}\r")]);
    }

    /// Makes the project one, with one commit.
    pub fn init_repository(&self) {
        self.write(
            "home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );
        self.write("project/.gitignore", ".env\nbuilt\n");
        self.write("project/src/a.txt", "one\n");
        self.run("git init -q && git add . && git commit -qm first");
    }
}
