//! The system prompt, with the project's own AGENTS.md.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::{Error, Result, cannot};

const LARGEST: u64 = 1 << 20;

const ROLE: &str =
    "You are a coding agent. You work in the user's project through the tools that you are given.

- Read a file before you change it. Use edit for changes, and write for new files.
- Use bash to search, list, build and test. Commands get no input and no terminal.
- For work of several steps, keep a plan with todo_write.
- Check your work by running it. Say plainly what you did not verify.
- The user may refuse a call. Do not look for another way to do the same thing.
- Answer briefly.";

/// Of the repository or, outside one, `cwd` itself.
fn top(cwd: &Path) -> &Path {
    cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd)
}

/// From the top down to `cwd`.
pub fn files(cwd: &Path) -> Vec<PathBuf> {
    let top = top(cwd);
    let own = |folder: &Path| {
        let entries = fs::read_dir(folder).ok()?.flatten();
        let named = entries.filter(|entry| entry.file_name().eq_ignore_ascii_case("AGENTS.md"));
        named.map(|entry| entry.path()).filter(|path| path.is_file()).min()
    };
    let mut files: Vec<_> =
        cwd.ancestors().take_while(|folder| folder.starts_with(top)).filter_map(own).collect();
    files.reverse();
    files
}

fn read(file: &Path, top: &Path) -> Result<String> {
    let refuse = |why| Err(Error::Setup(format!("{} {why}", file.display())));
    // A cloned repository could otherwise have any of the user's files sent to the model.
    let real = file.canonicalize().map_err(cannot("read", file))?;
    if !real.starts_with(top)
        && !real.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
    {
        return refuse("links to a file outside the project that is not Markdown; remove the link");
    }
    if real.metadata().map_err(cannot("read", file))?.len() > LARGEST {
        return refuse("is over 1 MiB, and would go with every request; shorten it");
    }
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            refuse("is not UTF-8; save it as that")
        }
        text => Ok(text
            .map_err(cannot("read", file))?
            .trim_start_matches('\u{feff}')
            .trim()
            .replace("\r\n", "\n")),
    }
}

/// It has no date or other changing part, so that the API's cache holds from run to run.
pub fn gather(cwd: &Path) -> Result<String> {
    let mut text =
        format!("{ROLE}\n\nWorking directory: {}\nSystem: {}", cwd.display(), std::env::consts::OS);
    for file in files(cwd) {
        text += &format!(
            "\n\nThe project's instructions, from {}:\n\n{}",
            file.display(),
            read(&file, top(cwd))?
        );
    }
    Ok(text)
}
