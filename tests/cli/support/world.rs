use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use cotter_os::process;
use cotter_os::signals::SIGKILL;
use cotter_session::{Folder, Home};
use serde_json::Value;
use tempfile::TempDir;

use super::{DEADLINE, is_alive, pid, until};

pub const COTTER: &str = env!("CARGO_BIN_EXE_cotter");

/// A scratch home and an environment that holds nothing of the real one. All that was started in
/// it ends with it.
pub struct World {
    root: TempDir,
    pub env: BTreeMap<&'static str, String>,
}

impl World {
    pub fn new() -> Self {
        let root = tempfile::tempdir_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
        let folder = |name: &str| {
            fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name).display().to_string()
        };
        let own = Path::new(COTTER).parent().unwrap().display();
        folder("project");
        let env = BTreeMap::from([
            ("HOME", folder("home")),
            ("COTTER_HOME", folder("state")),
            ("TMPDIR", folder("tmp")),
            ("PATH", format!("{}:{own}:/usr/bin:/bin", folder("bin"))),
            ("SHELL", "/bin/sh".to_owned()),
            ("TERM", "xterm-256color".to_owned()),
            ("LANG", "C.UTF-8".to_owned()),
            ("TZ", "UTC".to_owned()),
        ]);
        Self { root, env }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Returns once a daemon has read it.
    pub fn configure(&self, settings: &str) {
        self.write("state/config.toml", settings);
        self.ok(&["daemon", "restart"]);
    }

    /// Puts a shell script on the `PATH`.
    pub fn install(&self, name: &str, script: &str) {
        // Copied by another process: a file that this one had open for writing while another
        // test forked could not be run.
        let source = self.write(&format!("scripts/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(&source, fs::Permissions::from_mode(0o755)).unwrap();
        assert!(
            self.program("install")
                .arg("-D")
                .arg(source)
                .arg(self.path("bin").join(name))
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn home(&self) -> Home {
        Home::at(self.env["COTTER_HOME"].clone().into())
    }

    pub fn folder(&self, session: &str) -> Folder {
        self.home().find(session).unwrap()
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(self.path("project")).stdin(Stdio::null());
        command
    }

    /// The words that run a command in it, from any other.
    pub fn entry(&self) -> String {
        let variables = self.env.iter().map(|(name, value)| format!("'{name}={value}'"));
        format!("env -i {}", variables.collect::<Vec<_>>().join(" "))
    }

    /// A host's command. Without this, a link that is made anew would start a daemon in its ruins.
    pub fn while_it_lasts(&self, command: &str) -> String {
        format!("test -d {} && exec {command}", self.path("home").display())
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.program("sh");
        command.args(["-c", script]);
        command
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let output = self.shell(script).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    pub fn cotter(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(COTTER);
        command.args(arguments);
        command
    }

    /// Of a command that is ended if it outlasts the deadline.
    pub fn output(&self, arguments: &[&str]) -> Output {
        self.program("timeout")
            .args(["-s", "KILL", &DEADLINE.as_secs().to_string(), COTTER])
            .args(arguments)
            .output()
            .unwrap()
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let output = self.output(arguments);
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, arguments: &[&str], code: i32, cause: &str) {
        let output = self.output(arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "{arguments:?}: {message}");
        assert!(message.contains(cause), "{arguments:?}: {message}");
    }

    #[track_caller]
    pub fn json_lines(&self, arguments: &[&str]) -> Vec<Value> {
        parse_lines(&self.ok(&[&["--json"], arguments].concat()))
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.json_lines(arguments).remove(0)
    }

    /// Starts a shell script as a detached session.
    #[track_caller]
    pub fn start(&self, name: &str, script: &str) {
        self.ok(&["new", "-d", "--name", name, "sh", "-c", script]);
    }

    pub fn names(&self, options: &[&str]) -> Vec<String> {
        let listed = self.json(&[&["ls"], options].concat());
        let name = |session: &Value| session["name"].as_str().unwrap().to_owned();
        listed.as_array().unwrap().iter().map(name).collect()
    }

    /// The newest session of that name, as `ls` has it.
    #[track_caller]
    pub fn session(&self, name: &str) -> Value {
        let listed = self.json(&["ls", "--all"]);
        listed.as_array().unwrap().iter().rfind(|session| session["name"] == name).unwrap().clone()
    }

    #[track_caller]
    pub fn becomes(&self, name: &str, activity: &str) -> Value {
        let look = || (self.session(name), self.ok(&["screen", name]));
        until(look, |(session, _)| session["activity"] == activity).0
    }

    /// Waits for some text on a session's screen, and returns the screen.
    #[track_caller]
    pub fn shows(&self, name: &str, text: &str) -> String {
        until(|| self.ok(&["screen", name]), |screen| screen.contains(text))
    }

    /// The environment of a session's program.
    pub fn variables(&self, name: &str) -> Vec<String> {
        let block = fs::read(format!("/proc/{}/environ", pid(&self.session(name)))).unwrap();
        String::from_utf8_lossy(&block).split('\0').map(String::from).collect()
    }

    pub fn daemon(&self) -> u32 {
        pid(&self.json(&["daemon", "start"]))
    }

    pub fn kill_daemon(&self) {
        let daemon = self.daemon();
        let _ = process::signal(daemon, SIGKILL);
        until(|| is_alive(daemon), |is_alive| !is_alive);
    }

    /// Of every session, its holder and all below that.
    pub fn processes(&self) -> Vec<u32> {
        let home = self.home();
        let holders = home.ids().into_iter().filter_map(|id| home.folder(id).holder());
        holders
            .flat_map(|holder| [holder].into_iter().chain(process::descendants(holder)))
            .collect()
    }

    /// Signals these in order, and waits until all have gone.
    pub fn end(&self, pids: impl IntoIterator<Item = u32>, signal: i32) {
        let pids: Vec<_> =
            pids.into_iter().inspect(|&pid| _ = process::signal(pid, signal)).collect();
        until(|| pids.iter().copied().find(|&pid| is_alive(pid)), Option::is_none);
    }

    pub fn cut_power(&self) {
        self.end([self.daemon()].into_iter().chain(self.processes()), SIGKILL);
    }

    /// Waits until a session's checkpoint holds some text.
    #[track_caller]
    pub fn has_saved(&self, name: &str, text: &str) {
        let folder = self.folder(name);
        let saved = || {
            folder
                .record()
                .and_then(|record| record.text(folder.path(), true, false))
                .unwrap_or_default()
        };
        until(saved, |saved| saved.contains(text));
    }

    /// Starts a command that prints JSON lines, and does not wait for it.
    pub fn follow(&self, arguments: &[&str]) -> Follower {
        let (file, output) =
            tempfile::NamedTempFile::new_in(self.path("tmp")).unwrap().keep().unwrap();
        let child = self.cotter(&["--json"]).args(arguments).stdout(file).spawn().unwrap();
        Follower { child, output }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.processes().into_iter().for_each(|pid| _ = process::signal(pid, SIGKILL));
        // Its daemon, and any bridge that would start another.
        let home = ("COTTER_HOME".into(), self.path("state").into());
        let is_own = |&pid: &u32| {
            process::surroundings(pid).is_some_and(|found| found.variables.contains(&home))
        };
        let is_cotter = |words: &[OsString]| {
            words.first().is_some_and(|first| first.to_string_lossy().contains("cotter"))
        };
        let cotters = process::command_lines().into_iter().filter(|(_, words)| is_cotter(words));
        cotters
            .map(|(pid, _)| pid)
            .filter(is_own)
            .for_each(|pid| _ = process::signal(pid, SIGKILL));
    }
}

fn parse_lines(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub struct Follower {
    pub child: Child,
    output: PathBuf,
}

impl Follower {
    pub fn lines(&self) -> Vec<Value> {
        parse_lines(&String::from_utf8_lossy(&fs::read(&self.output).unwrap()))
    }

    #[track_caller]
    pub fn until(&self, is_right: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        until(|| self.lines(), |lines| is_right(lines))
    }

    #[track_caller]
    pub fn finish(self) -> Vec<Value> {
        self.exit_with(0)
    }

    #[track_caller]
    pub fn exit_with(mut self, code: i32) -> Vec<Value> {
        let status = until(|| self.child.try_wait().unwrap(), Option::is_some).unwrap();
        assert_eq!(status.code(), Some(code), "{:?}", self.lines());
        self.lines()
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
