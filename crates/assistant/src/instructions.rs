//! The system prompt, with the project's own AGENTS.md.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use cotter_tools::Environment;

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

pub struct Instructions {
    /// It has no date or other changing part, so that the API's cache holds from run to run.
    pub text: String,
    /// From the top down to the working folder.
    pub files: Vec<PathBuf>,
}

/// `None` if it is no file.
fn read(place: &dyn Environment, file: &Path, top: &Path) -> Result<Option<String>> {
    let refuse = |why| Err(Error::Setup(format!("{} {why}", file.display())));
    let opened = match place.open(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
            return Ok(None);
        }
        opened => opened.map_err(cannot("read", file))?,
    };
    // A cloned repository could otherwise have any of the user's files sent to the model.
    let real = place.real_path(file).map_err(cannot("read", file))?;
    if !real.starts_with(top)
        && !real.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
    {
        return refuse("links to a file outside the project that is not Markdown; remove the link");
    }
    if opened.length > LARGEST {
        return refuse("is over 1 MiB, and would go with every request; shorten it");
    }
    match std::io::read_to_string(opened.reader) {
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            refuse("is not UTF-8; save it as that")
        }
        text => Ok(Some(
            text.map_err(cannot("read", file))?
                .trim_start_matches('\u{feff}')
                .trim()
                .replace("\r\n", "\n"),
        )),
    }
}

pub fn gather(place: &dyn Environment, system: &str) -> Result<Instructions> {
    let cwd = place.cwd();
    let top = cwd.ancestors().find(|folder| place.exists(&folder.join(".git"))).unwrap_or(cwd);
    let own = |folder: &Path| {
        Some(
            folder.join(
                place
                    .names_in(folder)
                    .into_iter()
                    .filter(|name| name.eq_ignore_ascii_case("AGENTS.md"))
                    .min()?,
            ),
        )
    };
    let found: Vec<_> =
        cwd.ancestors().take_while(|folder| folder.starts_with(top)).filter_map(own).collect();
    let (mut text, mut files) =
        (format!("{ROLE}\n\nWorking directory: {}\nSystem: {system}", cwd.display()), Vec::new());
    for file in found.into_iter().rev() {
        if let Some(said) = read(place, &file, top)? {
            text += &format!("\n\nThe project's instructions, from {}:\n\n{said}", file.display());
            files.push(file);
        }
    }
    Ok(Instructions { text, files })
}
