//! Makes, reuses and removes worktrees.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;

use crate::{Error, Result, WORKTREES, ask, base_key, git, moved, output};

/// In a worktree's own part of `.git`, until its set-up has succeeded.
const UNPREPARED: &str = "cotter-unprepared";

pub struct Repository {
    /// Its main folder.
    pub top: PathBuf,
    /// Where the caller is.
    here: PathBuf,
}

#[derive(Clone, Debug, Serialize)]
pub struct Worktree {
    pub name: String,
    pub path: PathBuf,
    pub branch: Option<String>,
}

/// What a new worktree needs that git does not give it.
pub struct Preparation<'a> {
    /// Ignored files, as git's pathspecs.
    pub copy: &'a [String],
    /// For `sh`.
    pub setup: Option<&'a str>,
    pub variables: Vec<(OsString, OsString)>,
}

fn list(folder: &Path) -> Result<Vec<Worktree>> {
    let worktree = |entry: &str| {
        let field = |name| entry.split('\0').find_map(|line| line.strip_prefix(name));
        let path = PathBuf::from(field("worktree ")?);
        Some(Worktree {
            name: path.file_name()?.to_string_lossy().into_owned(),
            path,
            branch: field("branch refs/heads/").map(Into::into),
        })
    };
    Ok(ask(folder, &["worktree", "list", "--porcelain", "-z"])?
        .split("\0\0")
        .filter_map(worktree)
        .collect())
}

/// Those that match one of git's pathspecs.
fn ignored_files(folder: &Path, wanted: &[String]) -> Result<Vec<String>> {
    if wanted.is_empty() || !folder.is_dir() {
        return Ok(Vec::new());
    }
    let mut list = git(folder, &["ls-files", "-z", "--others", "--ignored", "--exclude-standard"]);
    let listed = output(list.args(["--", ":(exclude).cotter"]).args(wanted))?;
    Ok(listed.split_terminator('\0').filter(|file| !file.ends_with('/')).map(Into::into).collect())
}

fn unprepared(worktree: &Path) -> Result<PathBuf> {
    Ok(worktree.join(ask(worktree, &["rev-parse", "--git-path", UNPREPARED])?))
}

pub(crate) fn made_key(branch: &str) -> String {
    format!("branch.{branch}.cotterMade")
}

impl Repository {
    pub fn around(folder: &Path) -> Result<Self> {
        let no_repository = || Error::NoRepository(folder.display().to_string());
        if let Some(top) = folder.ancestors().find(|top| top.join(WORKTREES).is_dir()) {
            moved::repair(top);
        }
        let main = list(folder)?.into_iter().next().ok_or_else(no_repository)?.path;
        // Of a submodule, git names its store.
        let top = ask(&main, &["rev-parse", "--show-toplevel"]).map_or(main, PathBuf::from);
        Ok(Self { top, here: folder.to_owned() })
    }

    /// Without the main one.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        Ok(list(&self.top)?.into_iter().skip(1).collect())
    }

    pub fn find(&self, name: &str) -> Result<Worktree> {
        let all = self.worktrees()?;
        let by_branch = all.iter().find(|worktree| worktree.branch.as_deref() == Some(name));
        by_branch
            .or(all.iter().find(|worktree| worktree.name == name))
            .cloned()
            .ok_or_else(|| Error::NoWorktree(name.to_owned()))
    }

    /// Makes or reuses a worktree, and returns the folder in it that stands for the caller's.
    pub fn enter(&self, name: &str, preparation: &Preparation<'_>) -> Result<PathBuf> {
        if name.starts_with('-')
            || ask(&self.top, &["check-ref-format", &format!("refs/heads/{name}")]).is_err()
            || name == "HEAD"
        {
            return Err(Error::Refused(format!(
                "{name:?} cannot be the name of a branch; use letters, digits and dashes"
            )));
        }
        let (own, folder_name) = (self.make_room()?, name.replace('/', "-"));
        let turn = cotter_os::file::private().open(own.join(format!(".{folder_name}.lock")))?;
        turn.lock()?;
        let path = match self.find(name) {
            Ok(Worktree { branch: Some(branch), .. })
                if branch != name && branch.replace('/', "-") == name =>
            {
                return Err(Error::Refused(format!(
                    "the folder {name} is the worktree of the branch {branch}; give that name, or another"
                )));
            }
            Ok(found) if found.path.is_dir() => found.path,
            found => {
                if let Ok(deleted) = found {
                    output(git(&self.top, &["worktree", "remove"]).arg(deleted.path))?;
                }
                self.add(name, &own.join(folder_name))?
            }
        };
        self.prepare_once(&path, preparation)?;
        let below = path.join(ask(&self.here, &["rev-parse", "--show-prefix"]).unwrap_or_default());
        Ok(if below.is_dir() { below } else { path })
    }

    /// Returns the folder that holds cotter's worktrees.
    pub(crate) fn make_room(&self) -> Result<PathBuf> {
        let own = self.top.join(WORKTREES);
        // A repository can hold links, and they can lead to any file of the user's.
        if let Some(link) = own.ancestors().take(2).find(|folder| folder.is_symlink()) {
            return Err(Error::Refused(format!("{} is a link; remove it", link.display())));
        }
        fs::create_dir_all(&own)?;
        // So that the project's own files need no change.
        let ignoring = own.with_file_name(".gitignore");
        if ignoring.symlink_metadata().is_err() {
            fs::write(ignoring, "*\n")?;
        }
        Ok(own)
    }

    fn add(&self, name: &str, path: &Path) -> Result<PathBuf> {
        let commit = ask(&self.here, &["rev-parse", "--verify", "HEAD"]).map_err(|_| {
            Error::Refused(
                "this repository has no commit to start a worktree from; make one".to_owned(),
            )
        })?;
        let base = ask(&self.here, &["symbolic-ref", "HEAD"]).unwrap_or(commit);
        let has = |pattern: String| {
            ask(&self.top, &["for-each-ref", "--format=%(refname)", &pattern])
                .is_ok_and(|found| found.lines().any(|found| found.ends_with(name)))
        };
        let is_new = !has(format!("refs/heads/{name}")) && !has(format!("refs/remotes/*/{name}"));
        match is_new {
            true => output(git(&self.here, &["worktree", "add", "--quiet", "-b", name]).arg(path))?,
            false => output(git(&self.here, &["worktree", "add", "--quiet"]).arg(path).arg(name))?,
        };
        fs::write(unprepared(path)?, "")?;
        // Two that are made at once both want git's config, which takes one writer at a time.
        let turn = cotter_os::file::private().open(path.with_file_name(".lock"))?;
        turn.lock()?;
        if ask(&self.top, &["config", &base_key(name)]).is_err() {
            ask(&self.top, &["config", &base_key(name), &base])?;
            ask(&self.top, &["config", &made_key(name), &is_new.to_string()])?;
        }
        Ok(path.to_owned())
    }

    /// Prepares the caller's folder, if that is in a worktree that was made in another way.
    pub fn prepare_here(&self, preparation: &Preparation<'_>) -> Result<()> {
        let path = PathBuf::from(ask(&self.here, &["rev-parse", "--show-toplevel"])?);
        if path == self.top {
            return Ok(());
        }
        fs::write(unprepared(&path)?, "")?;
        self.prepare_once(&path, preparation)
    }

    fn prepare_once(&self, path: &Path, preparation: &Preparation<'_>) -> Result<()> {
        let mark = unprepared(path)?;
        if mark.exists() {
            self.prepare(path, preparation)?;
            fs::remove_file(mark)?;
        }
        Ok(())
    }

    fn prepare(
        &self,
        path: &Path,
        Preparation { copy, setup, variables }: &Preparation<'_>,
    ) -> Result<()> {
        for file in ignored_files(&self.top, copy)? {
            let (from, to) = (self.top.join(&file), path.join(&file));
            fs::create_dir_all(to.with_file_name(""))?;
            match from.read_link() {
                _ if to.symlink_metadata().is_ok() => {}
                Ok(target) => std::os::unix::fs::symlink(target, to)?,
                Err(_) => _ = fs::copy(from, to)?,
            }
        }
        let Some(script) = setup else { return Ok(()) };
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", script])
            .env_clear()
            .envs(variables.iter().cloned())
            .env("COTTER_PROJECT", &self.top);
        let status =
            command.current_dir(path).stdin(Stdio::null()).stdout(std::io::stderr()).status()?;
        let failed = || {
            Error::Refused(format!(
                "the worktree's set-up failed ({status}); {} stays, and `cotter new --worktree` runs it again",
                path.display()
            ))
        };
        status.success().then_some(()).ok_or_else(failed)
    }

    /// How many files are changed or new, and how many commits no other branch has.
    ///
    /// Of ignored files, only those count that are of the kinds that were `copied` into it.
    pub fn unsaved(
        &self,
        Worktree { path, branch, .. }: &Worktree,
        copied: &[String],
    ) -> Result<(usize, usize)> {
        let (files, mut tips) = match path.is_dir() {
            true => (
                ask(
                    path,
                    &[
                        "status",
                        "--porcelain",
                        "--untracked-files=normal",
                        "--ignore-submodules=none",
                    ],
                )?,
                vec![ask(path, &["rev-parse", "HEAD"])?],
            ),
            false => Default::default(),
        };
        tips.extend(branch.iter().map(|branch| format!("refs/heads/{branch}")));
        let mut commits = git(&self.top, &["rev-list"]);
        commits
            .args(tips)
            .arg("--not")
            .args(branch.iter().map(|branch| format!("--exclude={branch}")))
            .args(["--branches", "--"]);
        let differs =
            |file: &String| fs::read(path.join(file)).ok() != fs::read(self.top.join(file)).ok();
        let edited = ignored_files(path, copied)?.into_iter().filter(differs).count();
        Ok((files.lines().count() + edited, output(&mut commits)?.lines().count()))
    }

    /// With its branch, if that was made for it.
    pub fn remove(&self, worktree: &Worktree, copied: &[String], is_forced: bool) -> Result<()> {
        let risk = match if is_forced { (0, 0) } else { self.unsaved(worktree, copied)? } {
            (0, 0) => None,
            (0, commits) => {
                Some(format!("commits that no other branch has ({commits}); merge them"))
            }
            (files, _) => Some(format!(
                "changes that are not committed (files: {files}); commit and merge them"
            )),
        };
        if let Some(risk) = risk {
            return Err(Error::Refused(format!(
                "worktree {} has {risk}, or give --force to lose them",
                worktree.name
            )));
        }
        output(
            git(&self.top, &["worktree", "remove"])
                .args(is_forced.then_some("--force"))
                .arg(&worktree.path),
        )?;
        let is_own = |branch: &&String| {
            ask(&self.top, &["config", &made_key(branch)]).is_ok_and(|made| made == "true")
        };
        worktree
            .branch
            .iter()
            .filter(is_own)
            .try_for_each(|branch| ask(&self.top, &["branch", "-D", "--", branch]).map(drop))
    }
}
