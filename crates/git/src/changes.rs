//! What has changed in a folder, new files included. Neither it nor its index is touched.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::{Error, Result, ask, base_key, git, output};

/// Whatever the user's config says, it is a plain patch.
const PLAIN: [&str; 5] =
    ["--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"];

pub struct Comparison {
    folder: PathBuf,
    /// The last commit or, in one of cotter's worktrees, where its branch parted from its base.
    base: String,
    /// Holds a copy of the index, to which the new files have been announced.
    scratch: TempDir,
    /// Settings of the repository's own that name a program, and are emptied: to look is not to trust.
    overrides: Vec<String>,
}

/// The settings that match, of those that the repository itself makes.
fn own_settings(folder: &Path, pattern: &str) -> Vec<String> {
    let found = ask(folder, &["config", "--show-scope", "--name-only", "--get-regexp", pattern])
        .unwrap_or_default();
    let scoped = found.lines().filter_map(|line| line.split_once('\t'));
    scoped
        .filter(|(scope, _)| ["local", "worktree"].contains(scope))
        .map(|(_, key)| key.into())
        .collect()
}

pub(crate) fn fork_point(folder: &Path) -> Result<String> {
    let branch = ask(folder, &["symbolic-ref", "--short", "HEAD"])?;
    ask(
        folder,
        &["merge-base", "--end-of-options", &ask(folder, &["config", &base_key(&branch)])?, "HEAD"],
    )
}

impl Comparison {
    pub fn of(folder: &Path) -> Result<Self> {
        if !folder.is_dir() {
            return Err(Error::Refused(format!("the folder {} is gone", folder.display())));
        }
        let scratch = tempfile::tempdir()?;
        crate::copy_index(folder, scratch.path())?;
        let base = fork_point(folder).or_else(|_| ask(folder, &["rev-parse", "--verify", "HEAD"]));
        let base = base.or_else(|_| ask(folder, &["hash-object", "-t", "tree", "--stdin"]))?;
        let overrides =
            [own_settings(folder, r"^filter\."), vec!["core.fsmonitor".to_owned()]].concat();
        let comparison = Self { folder: folder.to_owned(), base, scratch, overrides };
        // It goes on past a file that it cannot read, but then still fails.
        let _ = output(&mut comparison.git(&[
            "-c",
            "core.hooksPath=/dev/null",
            "add",
            "--intent-to-add",
            "--ignore-errors",
            ".",
        ]));
        Ok(comparison)
    }

    fn index(&self) -> PathBuf {
        self.scratch.path().join("index")
    }

    fn git(&self, arguments: &[&str]) -> Command {
        let mut command = git(&self.folder, arguments);
        command
            .env("GIT_INDEX_FILE", self.index())
            .env("GIT_CONFIG_COUNT", self.overrides.len().to_string());
        for (index, key) in self.overrides.iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), "");
        }
        command
    }

    /// With the user's own pager and diff programs, unless the repository names any.
    pub fn for_terminal(&self, options: &[&str]) -> Command {
        let programs = r"^(core\.pager|pager\..*|diff\.external|diff\..*\.(command|textconv))$";
        if own_settings(&self.folder, programs).is_empty() {
            return self.command(options);
        }
        let mut command = self.command(&[&PLAIN[..2], options].concat());
        command.env("GIT_PAGER", "cat");
        command
    }

    fn command(&self, options: &[&str]) -> Command {
        self.git(
            &[
                &["diff", "--find-renames", "--relative", "--ignore-submodules=dirty"],
                options,
                &[&self.base, "--", "."],
            ]
            .concat(),
        )
    }

    /// In whole lines, and whether there was more.
    pub fn patch(&self, most_bytes: usize) -> Result<(String, bool)> {
        let mut diff = self
            .command(&PLAIN)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(Error::Unavailable)?;
        let mut patch = Vec::new();
        let read = diff
            .stdout
            .take()
            .map(|output| output.take(most_bytes as u64 + 1).read_to_end(&mut patch));
        let (status, is_cut) = (diff.wait()?, patch.len() > most_bytes);
        read.transpose()?;
        if is_cut {
            patch
                .truncate(patch.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1));
        } else if !status.success() {
            return Err(Error::Git(format!(
                "`git diff` fails in {}; run it there to see why",
                self.folder.display()
            )));
        }
        Ok((String::from_utf8_lossy(&patch).into_owned(), is_cut))
    }
}

/// The lines in each file of a patch, as `--stat` has them.
pub fn statistics(patch: &str) -> Result<String> {
    output(
        git("/".as_ref(), &["apply", "--stat", "--allow-empty"])
            .stdin(crate::input([patch.to_owned()])?),
    )
}
