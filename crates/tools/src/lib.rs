//! The four tools of a coding agent: read, write, edit and bash.
//!
//! A [`Call`] is checked arguments, and [`Tools`] runs one in an [`Environment`]. Whatever goes
//! wrong is an [`Output`] too, in words that tell a model what to do next.

mod bash;
mod call;
mod edit;
mod environment;
mod local;
mod output;
mod paths;
mod picture;
mod read;
mod remote;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use call::{Call, Replacement, Spec, specs};
pub use cotter_os::Cancel;
pub use environment::{Ending, Environment, Execution, Opened};
pub use local::Local;
pub use output::{Cap, Content, Details, Fault, Output};
use output::{Failure, size};
pub use remote::{Remote, serve};

/// The most that one result shows.
const MOST_LINES: usize = 2000;
const MOST_BYTES: usize = 50 << 10;
/// An edit holds its file in memory.
const LARGEST_EDITED: u64 = 1 << 30;

type Result<T> = std::result::Result<T, Failure>;

/// May change a command that is about to run, or refuse it with a reason.
pub type Prepare = Arc<dyn Fn(&mut Execution) -> std::result::Result<(), String> + Send + Sync>;

#[derive(Clone)]
pub struct Tools {
    pub environment: Arc<dyn Environment>,
    /// A line that goes before each command.
    pub command_prefix: Option<String>,
    pub prepare: Option<Prepare>,
}

impl Tools {
    pub fn new(environment: impl Environment + 'static) -> Self {
        Self { environment: Arc::new(environment), command_prefix: None, prepare: None }
    }

    /// `progress` is given the end of a command's output so far, ten times a second at most.
    pub fn run(&self, call: &Call, cancel: &Cancel, progress: &mut dyn FnMut(&str)) -> Output {
        let environment = self.environment.as_ref();
        let output = output::check(cancel).and_then(|()| match call {
            Call::Read { path, offset, limit } => {
                read::read(environment, path, *offset, *limit, cancel)
            }
            Call::Write { path, content } => self.write(path, content, cancel),
            Call::Edit { path, edits } => self.edit(path, edits, cancel, true),
            Call::Bash { command, timeout } => bash::run(self, command, *timeout, cancel, progress),
        });
        output.unwrap_or_else(Into::into)
    }

    /// The file that a call would touch, past any links.
    pub fn target(&self, call: &Call) -> Option<std::io::Result<PathBuf>> {
        let environment = self.environment.as_ref();
        let path = match call {
            Call::Read { path, .. } | Call::Edit { path, .. } => paths::healed(environment, path),
            Call::Write { path, .. } => paths::absolute(environment, path),
            Call::Bash { .. } => return None,
        };
        Some(environment.real_path(&path))
    }

    /// The diff that an edit would make.
    pub fn preview(&self, call: &Call, cancel: &Cancel) -> Option<String> {
        let Call::Edit { path, edits } = call else { return None };
        self.edit(path, edits, cancel, false).ok()?.details.diff
    }

    fn write(&self, given: &str, content: &str, cancel: &Cancel) -> Result<Output> {
        let (environment, failed) = (self.environment.as_ref(), Failure::of_file(given));
        if given.ends_with('/') {
            return Err(failed(std::io::ErrorKind::IsADirectory.into()));
        }
        let path = environment.real_path(&paths::absolute(environment, given)).map_err(&failed)?;
        let _turn = environment.await_turn(&path, cancel).map_err(&failed)?;
        environment.replace(&path, &[content.as_bytes()]).map_err(&failed)?;
        Ok(Output::text(format!("Wrote {} to {given}.", size(content.len() as u64))))
    }

    fn edit(
        &self,
        given: &str,
        edits: &[Replacement],
        cancel: &Cancel,
        is_applied: bool,
    ) -> Result<Output> {
        let (environment, failed) = (self.environment.as_ref(), Failure::of_file(given));
        let path = environment.real_path(&paths::healed(environment, given)).map_err(&failed)?;
        let turn = is_applied.then(|| environment.await_turn(&path, cancel));
        let _turn = turn.transpose().map_err(&failed)?;
        let Opened { reader, length } = environment.open(&path).map_err(&failed)?;
        if length > LARGEST_EDITED {
            return Err(Fault::Io.saying(format!(
                "{given} has {}, which is too much to edit; use sed",
                size(length)
            )));
        }
        let mut original = Vec::with_capacity(length as usize + 1);
        reader.take(2 * LARGEST_EDITED).read_to_end(&mut original).map_err(&failed)?;
        let name = path
            .strip_prefix(environment.cwd())
            .or(path.strip_prefix("/"))
            .unwrap_or(Path::new(given));
        let plan = edit::Plan::new(&original, edits, given, cancel)?;
        let details = plan.describe(name);
        output::check(cancel)?;
        if is_applied {
            environment.replace(&path, &plan.parts()).map_err(&failed)?;
        }
        let (count, line) = (edits.len(), details.first_changed_line.unwrap_or(1));
        let text = format!(
            "Made {count} replacement{} in {given}, from line {line}.",
            if count == 1 { "" } else { "s" }
        );
        Ok(Output { details, ..Output::text(text) })
    }
}
