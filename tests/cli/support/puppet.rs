use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::{World, until};

/// A session whose program is in raw mode, prints what the test tells it to, and keeps its input.
pub struct Puppet {
    output: File,
    input: PathBuf,
}

impl Puppet {
    pub fn start(world: &World, name: &str) -> Self {
        let [output, input] = ["out", "in"].map(|end| world.path(&format!("project/{name}.{end}")));
        assert!(world.program("mkfifo").arg(&output).status().unwrap().success());
        let script = format!("stty raw -echo; cat {name}.out & exec cat > {name}.in");
        world.ok(&["new", "-d", "--name", name, "--size", "80x24", "sh", "-c", &script]);
        until(|| input.exists(), |&exists| exists);
        Self { output: File::options().write(true).open(output).unwrap(), input }
    }

    pub fn print(&self, text: &str) {
        (&self.output).write_all(text.as_bytes()).unwrap();
    }

    pub fn input(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.input).unwrap()).into_owned()
    }

    /// Waits until its input ends in `last`, and returns all of it.
    #[track_caller]
    pub fn input_up_to(&self, last: &str) -> String {
        until(|| self.input(), |input| input.ends_with(last))
    }
}
