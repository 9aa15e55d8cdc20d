//! Asks the user's own git what has changed in a folder, and changes nothing itself.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use cotter_api::{Changes, Code, Problem};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::Result;

const LONGEST_PATCH: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
/// Whatever the user's config says, it is a plain patch, and no program of the repository's makes it.
const DIFF: [&str; 8] = [
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--find-renames",
    "--relative",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

fn git(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    // The daemon may have been started by one of git's hooks.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(name);
    }
    command
        .args(["--no-optional-locks", "-c", "core.quotePath=false", "-c", "core.splitIndex=false"])
        .args(arguments);
    command.env("LC_ALL", "C").current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    command
}

fn failed(why: impl std::fmt::Display) -> Problem {
    Problem::new(Code::Failed, format!("git cannot tell what has changed: {why}"))
}

/// Its output, or its complaint.
async fn ask(mut command: Command) -> Result<Result<String, String>> {
    let output = command.output().await.map_err(failed)?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
    Ok(if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) })
}

pub async fn changes(folder: &Path) -> Result<Changes> {
    if !folder.is_dir() {
        return Err(Problem::new(
            Code::Conflict,
            format!("the folder {} is gone", folder.display()),
        ));
    }
    tokio::time::timeout(PATIENCE, compare(folder))
        .await
        .map_err(|_| failed("it takes over 30 seconds"))?
}

async fn compare(folder: &Path) -> Result<Changes> {
    let mut changes = Changes {
        is_repository: true,
        branch: cotter_agents::checkout::branch_at(folder),
        patch: String::new(),
        truncated: false,
    };
    let index = match ask(git(folder, &["rev-parse", "--git-path", "index"])).await? {
        Err(complaint) if complaint.contains("not a git repository") => {
            return Ok(Changes { is_repository: false, ..changes });
        }
        answer => folder.join(answer.map_err(failed)?),
    };
    let base = match ask(git(folder, &["rev-parse", "--verify", "HEAD"])).await? {
        Ok(commit) => commit,
        Err(_) => {
            ask(git(folder, &["hash-object", "-t", "tree", "--stdin"])).await?.map_err(failed)?
        }
    };

    // New files are announced to a copy of the index. Its time is what git tells a fresh edit by.
    let scratch = tempfile::tempdir()?;
    let copy = scratch.path().join("index");
    if tokio::fs::copy(&index, &copy).await.is_ok() {
        std::fs::File::open(&copy)?.set_modified(index.metadata()?.modified()?)?;
    }
    let mut announce = git(folder, &["add", "--intent-to-add", "--ignore-errors", "."]);
    announce.env("GIT_INDEX_FILE", &copy);
    let _ = ask(announce).await?;

    let mut diff = git(folder, &DIFF);
    diff.args([&base, "--", "."])
        .env("GIT_INDEX_FILE", &copy)
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let (mut diff, mut patch) = (diff.spawn().map_err(failed)?, Vec::new());
    if let Some(output) = diff.stdout.take() {
        output.take(LONGEST_PATCH as u64 + 1).read_to_end(&mut patch).await?;
    }
    changes.truncated = patch.len() > LONGEST_PATCH;
    if changes.truncated {
        patch.truncate(patch.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1));
    } else if !diff.wait().await?.success() {
        return Err(failed("`git diff` fails in that folder"));
    }
    Ok(Changes { patch: String::from_utf8_lossy(&patch).into_owned(), ..changes })
}
