//! Carries a checkout to another machine: its commits, its index and its files, but none that git ignores.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::changes::fork_point;
use crate::worktree::made_key;
use crate::{Error, Repository, Result, WORKTREES, ask, base_key, git, input, output};

/// The newest branches' are enough to tell what need not be sent.
const MOST_TIPS: &str = "--count=200";

/// What a pack's objects stand for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Luggage {
    head: Option<String>,
    branch: Option<String>,
    /// What that branch was started from, and the commit where they part.
    #[serde(default)]
    base: Option<(String, String)>,
    /// Two trees.
    staged: String,
    files: String,
    /// The folder that was worked in, below the top.
    prefix: PathBuf,
    origin: Option<String>,
    /// The commits whose parents a shallow clone lacks.
    shallow: String,
}

fn own_file(folder: &Path, name: &str) -> Result<PathBuf> {
    Ok(folder.join(ask(folder, &["rev-parse", "--git-path", name])?))
}

/// One of the commits that a history starts with, by which two clones know each other.
pub fn root(folder: &Path) -> Option<String> {
    ask(folder, &["rev-list", "--max-parents=0", "HEAD"]).ok()?.lines().last().map(Into::into)
}

/// Its latest commits, if `folder` is the top of a clone that has this root.
pub fn tips(folder: &Path, root: &str) -> Option<Vec<String>> {
    folder.join(".git").exists().then_some(())?;
    ask(folder, &["cat-file", "-e", "--end-of-options", root]).ok()?;
    let tips = ask(
        folder,
        &["for-each-ref", MOST_TIPS, "--sort=-committerdate", "--format=%(objectname)"],
    )
    .ok()?;
    Some(tips.lines().map(Into::into).collect())
}

/// Refuses what could not be carried whole.
pub fn check(folder: &Path) -> Result<()> {
    let status = ask(
        folder,
        &["status", "--porcelain=v2", "--untracked-files=all", "--ignore-submodules=none"],
    )?;
    let why = status.lines().find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        ["u", ..] => Some("a merge has conflicts; resolve them".to_owned()),
        [_, _, state, .., path] if state.starts_with('S') && state != "S..." => {
            Some(format!("the submodule {path} has changes of its own; commit and push them"))
        }
        ["?", .., path] if path.ends_with('/') => {
            Some(format!("{path} is another repository; move it out, or have git ignore it"))
        }
        _ => None,
    });
    let is_midway = |name| own_file(folder, name).is_ok_and(|path| path.exists());
    let midway = || {
        ["MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply"]
            .into_iter()
            .any(is_midway)
            .then(|| "a merge or rebase is under way; finish it".to_owned())
    };
    why.or_else(midway)
        .map_or(Ok(()), |why| Err(Error::Refused(format!("in {}, {why}", folder.display()))))
}

impl Luggage {
    /// Writes a pack of all that the `known` commits do not hold. The checkout is left as it is.
    pub fn pack(folder: &Path, known: &[String], pack: File) -> Result<Self> {
        check(folder)?;
        let scratch = tempfile::tempdir()?;
        let index = crate::copy_index(folder, scratch.path())?;
        let with_index =
            |arguments: &[&str]| output(git(folder, arguments).env("GIT_INDEX_FILE", &index));
        let staged = with_index(&["write-tree"])?;
        // Edits that git was told to overlook are the user's work too.
        let listed = with_index(&["ls-files", "-vz", ":/"])?;
        let overlooked: Vec<_> =
            listed.split('\0').filter_map(|entry| entry.strip_prefix("h ")).collect();
        let look_again =
            [&["update-index", "--no-assume-unchanged", "--"], &overlooked[..]].concat();
        with_index(&look_again)?;
        with_index(&["add", "--all", "--sparse", ":/"])?;
        // An address may hold a password or a token.
        let is_plain =
            |url: &String| !(url.contains('?') || (url.starts_with("http") && url.contains('@')));
        let branch = ask(folder, &["symbolic-ref", "--short", "HEAD"]).ok();
        let base =
            branch.as_ref().and_then(|branch| ask(folder, &["config", &base_key(branch)]).ok());
        let luggage = Self {
            head: ask(folder, &["rev-parse", "--verify", "HEAD"]).ok(),
            base: base.zip(fork_point(folder).ok()),
            branch,
            files: with_index(&["write-tree"])?,
            staged,
            prefix: ask(folder, &["rev-parse", "--show-prefix"])?.into(),
            origin: ask(folder, &["config", "remote.origin.url"]).ok().filter(is_plain),
            shallow: fs::read_to_string(own_file(folder, "shallow")?).unwrap_or_default(),
        };
        let common = output(
            git(folder, &["cat-file", "--batch-check=%(objectname)"])
                .stdin(input(known.iter().cloned())?),
        )?;
        let unwanted =
            common.lines().filter(|line| !line.contains(' ')).map(|commit| format!("^{commit}"));
        let wanted = luggage.head.iter().chain([&luggage.staged, &luggage.files]).cloned();
        output(
            git(folder, &["pack-objects", "--quiet", "--revs", "--stdout"])
                .stdin(input(wanted.chain(unwanted))?)
                .stdout(pack),
        )?;
        Ok(luggage)
    }

    /// Changes with any commit or file.
    pub fn fingerprint(&self) -> String {
        format!("{:?} {} {}", self.head, self.staged, self.files)
    }

    /// Makes a new repository at `top` or, where one is there, a new worktree of that. Returns the folder to work in.
    pub fn unpack(&self, pack: &Path, top: &Path, name: &str) -> Result<PathBuf> {
        let is_hash = |word: &String| word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_below =
            self.prefix.components().all(|part| matches!(part, std::path::Component::Normal(_)));
        if !is_below || !self.head.iter().chain([&self.staged, &self.files]).all(is_hash) {
            return Err(Error::Refused("what was sent is damaged; move it again".to_owned()));
        }
        let checkout = if top.join(".git").exists() {
            self.beside(pack, top, name)?
        } else {
            self.afresh(pack, top)?
        };
        let folder = checkout.join(&self.prefix).components().collect();
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    fn afresh(&self, pack: &Path, top: &Path) -> Result<PathBuf> {
        let parent = top.parent().unwrap_or(top);
        fs::create_dir_all(parent)?;
        let scratch = tempfile::Builder::new().prefix(".cotter").tempdir_in(parent)?;
        let draft = &scratch.path().join("draft");
        ask(scratch.path(), &["init", "--quiet", "draft"])?;
        if !self.shallow.is_empty() {
            fs::write(own_file(draft, "shallow")?, &self.shallow)?;
        }
        output(git(draft, &["index-pack", "--stdin"]).stdin(File::open(pack)?))?;
        if let Some(branch) = &self.branch {
            ask(draft, &["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])?;
        }
        if let Some(head) = &self.head {
            output(
                git(draft, &["update-ref"])
                    .args(self.branch.is_none().then_some("--no-deref"))
                    .args(["HEAD", head]),
            )?;
        }
        if let Some(url) = &self.origin {
            ask(draft, &["remote", "add", "--", "origin", url])?;
        }
        self.lay_out(draft)?;
        // This fails unless nothing, or an empty folder, is there.
        fs::rename(draft, top)?;
        Ok(top.to_owned())
    }

    fn beside(&self, pack: &Path, top: &Path, name: &str) -> Result<PathBuf> {
        let repository = Repository::around(top)?;
        output(git(top, &["index-pack", "--stdin"]).stdin(File::open(pack)?))?;
        let stem = self.branch.as_deref().unwrap_or(name).trim_start_matches('-');
        let path_of = |branch: &str| repository.top.join(WORKTREES).join(branch.replace('/', "-"));
        let is_free = |branch: &String| {
            !path_of(branch).exists()
                && ask(top, &["rev-parse", "--verify", &format!("refs/heads/{branch}")]).is_err()
        };
        let branch = [stem.to_owned()]
            .into_iter()
            .chain((2..).map(|number| format!("{stem}-{number}")))
            .find(is_free)
            .unwrap_or_default();
        let (path, head) = (path_of(&branch), self.head.as_deref().unwrap_or("HEAD"));
        repository.make_room()?;
        output(
            git(top, &["worktree", "add", "--quiet", "--no-checkout", "-b", &branch])
                .arg(&path)
                .arg(head),
        )?;
        ask(top, &["config", &made_key(&branch), "true"])?;
        self.lay_out(&path).map(|()| path)
    }

    fn lay_out(&self, checkout: &Path) -> Result<()> {
        if let Some((base, fork)) = &self.base {
            let branch = ask(checkout, &["symbolic-ref", "--short", "HEAD"])?;
            // A branch of that name may be missing here, or behind.
            let is_here =
                ask(checkout, &["merge-base", "--is-ancestor", "--end-of-options", fork, base])
                    .is_ok();
            ask(
                checkout,
                &["config", "--", &base_key(&branch), if is_here { base } else { fork }],
            )?;
        }
        ask(checkout, &["read-tree", "--reset", "-u", &self.files])?;
        ask(checkout, &["read-tree", "--reset", &self.staged]).map(drop)
    }
}
