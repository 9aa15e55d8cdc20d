//! Other machines. Each is a world of its own, behind a real sshd or a relay that can be cut.

mod cuts;
mod moving;
mod network;
mod sessions;
mod ssh;

use std::fs;

use cotter_os::signals::SIGKILL;

use crate::support::{World, until};

impl World {
    pub fn add_host(&self, name: &str, far: &Self) {
        let cutter = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/hosts/cutter.py");
        let via = format!("python3 {cutter} {} {}", far.path("").display(), far.entry());
        self.ok(&["host", "add", name, "--via", &far.while_it_lasts(&via)]);
    }

    /// Of the command that another world reaches it by.
    fn link(&self) -> u32 {
        fs::read_to_string(self.path("pid")).unwrap().parse().unwrap()
    }

    fn cut_link(&self) {
        self.write("down", "");
        self.end([self.link()], SIGKILL);
    }

    fn mend_link(&self) {
        fs::remove_file(self.path("down")).unwrap();
    }

    #[track_caller]
    fn lists(&self, name: &str, activity: &str) -> serde_json::Value {
        until(|| self.session(name), |session| session["activity"] == activity)
    }
}

/// The second is the first's host `far`.
fn pair() -> (World, World) {
    let (near, far) = (World::new(), World::new());
    near.add_host("far", &far);
    (near, far)
}
