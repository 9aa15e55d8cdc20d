//! Looks for cotter on a host, and copies this one there.
//!
//! Scripts go to `sh` on its input, so that nothing depends on how an engine quotes.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// A login may print anything before this.
const MARK: &str = "cotter-says ";
/// Below the home folder there.
pub const FOLDER: &str = ".local/bin";
/// A command that `ssh` runs has few folders in its `PATH`.
const SURVEY: &str = r#"echo "cotter-says $(uname -sm)"
for program in "$(command -v cotter)" "$HOME/.local/bin/cotter" "$HOME/.cargo/bin/cotter" /usr/local/bin/cotter /opt/homebrew/bin/cotter; do
    if [ -x "$program" ]; then echo "cotter-says $program"; break; fi
done
"#;

pub struct Survey {
    /// As `uname -sm` has it.
    pub platform: String,
    pub program: Option<String>,
}

pub fn own_platform() -> String {
    let system = rustix::system::uname();
    format!("{} {}", system.sysname().to_string_lossy(), system.machine().to_string_lossy())
}

/// Returns its marked lines.
fn run(mut shell: Command, script: &[u8]) -> io::Result<Vec<String>> {
    let mut child =
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let input = child.stdin.take();
    let output = std::thread::scope(|scope| {
        scope.spawn(|| input.map(|mut input| input.write_all(script)));
        child.wait_with_output()
    })?;
    let said = String::from_utf8_lossy(&output.stdout);
    let lines: Vec<_> =
        said.lines().filter_map(|line| Some(line.split_once(MARK)?.1.to_owned())).collect();
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.status.success() && !lines.is_empty() => Ok(lines),
        "" => Err(io::Error::other("the command passes no input on; it may need -i")),
        complaint => Err(io::Error::other(complaint)),
    }
}

/// `shell` runs `sh` there.
pub fn survey(shell: Command) -> io::Result<Survey> {
    let mut lines = run(shell, SURVEY.as_bytes())?.into_iter();
    Ok(Survey { platform: lines.next().unwrap_or_default(), program: lines.next() })
}

/// Returns where `cotter` now is. None is put in place unless it runs there.
pub fn copy(shell: Command, cotter: &Path, holder: &Path) -> io::Result<String> {
    let mut script = format!("set -e; mkdir -p \"$HOME/{FOLDER}\"; cd \"$HOME/{FOLDER}\"; trap 'rm -f .cotter.new .cotter-hold.new' EXIT\n").into_bytes();
    for (name, program) in [("cotter", cotter), ("cotter-hold", holder)] {
        writeln!(script, "base64 -d >.{name}.new <<'.'")?;
        for line in std::fs::read(program)?.chunks(3 << 10) {
            writeln!(script, "{}", BASE64_STANDARD.encode(line))?;
        }
        writeln!(script, ".\nchmod +x .{name}.new")?;
    }
    writeln!(
        script,
        "./.cotter.new --version </dev/null; mv .cotter-hold.new cotter-hold; mv .cotter.new cotter; echo \"{MARK}$PWD/cotter\""
    )?;
    Ok(run(shell, &script)?.swap_remove(0))
}
