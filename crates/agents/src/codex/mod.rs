//! Codex CLI.

mod launch;
mod parser;
mod records;
mod steps;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use cotter_os::process;
use serde::Deserialize;

use crate::again::Options;
use crate::agent::restore_or;
use crate::hooks::{GlobalHook, Payload};
use crate::spool::Signal;
use crate::survey::{Role, Survey, stem};
use crate::transcript::{FileChain, Segment, Source, find_map};
use crate::{
    Agent, Binding, Command, Launch, Moved, Parser, Process, Setting, Shown, Site, entries,
    file_name, files_below, modified,
};
use parser::CodexParser;
use records::{Header, HistoryBase, Record};

pub struct Codex;

const STORES: [&str; 2] = ["sessions", "archived_sessions"];
const LOCKS: &str = "thread-writer-locks";
/// Forks of forks of forks. A longer chain is read from here on.
const LONGEST_CHAIN: usize = 1000;

/// The conversation's id in `rollout-<time>-<id>.jsonl`, or in `…-<id>_<other>.jsonl` after a rewind.
fn id_in(path: &Path) -> Option<&str> {
    let ids = file_name(path)
        .strip_prefix("rollout-")?
        .strip_suffix(".jsonl")?
        .get("2027-01-01T10-01-56-".len()..)?;
    ids.split('_').next()
}

fn rollouts(folder: &Path) -> Vec<PathBuf> {
    STORES.iter().flat_map(|store| files_below(&folder.join(store), 3)).collect()
}

/// The Codex folder that a transcript lies in, unless it has been copied out of it.
fn folder_around(transcript: &Path) -> Option<&Path> {
    transcript.ancestors().take(5).find(|folder| STORES.contains(&file_name(folder)))?.parent()
}

/// The files that a transcript's relatives could be among.
fn neighbours(transcript: &Path) -> Vec<PathBuf> {
    folder_around(transcript)
        .map_or_else(|| transcript.parent().map(entries).into_iter().flatten().collect(), rollouts)
}

/// The latest file of each conversation whose id starts with `prefix`.
fn latest(mut files: Vec<PathBuf>, prefix: &str) -> Vec<Binding> {
    // Names start with the time. Of two copies, the one that is not archived comes later.
    files.sort_by(|a, b| (file_name(a), a).cmp(&(file_name(b), b)));
    let matches = files
        .iter()
        .filter_map(|path| Some((id_in(path).filter(|id| id.starts_with(prefix))?, path)));
    matches
        .collect::<BTreeMap<_, _>>()
        .into_iter()
        .map(|(id, path)| Binding::new(id, path))
        .collect()
}

fn header(transcript: &Path) -> Option<Header> {
    find_map(transcript, 1, |record| serde_json::from_str(record).ok()).ok()?
}

fn is_main(path: &Path) -> bool {
    id_in(path).is_some()
        && header(path).is_some_and(|header| header.payload.parent_thread_id.is_none())
}

/// The file that holds the history which `later` goes on from.
fn base_file(later: &Path, base: &HistoryBase, files: &[PathBuf]) -> Option<PathBuf> {
    let holds_the_cut = |path: &&PathBuf| {
        let mut last = [0];
        header(path).is_some_and(|header| header.ordinal < base.end_ordinal_exclusive)
            && File::open(path)
                .and_then(|file| {
                    file.read_exact_at(&mut last, base.end_byte_offset.saturating_sub(1))
                })
                .is_ok()
            && last == *b"\n"
    };
    let candidates =
        files.iter().filter(|path| *path != later && file_name(path).contains(&base.thread_id));
    // A later rewind of the same conversation may also pass, so prefer what is older than `later`.
    candidates
        .filter(holds_the_cut)
        .max_by_key(|path| (file_name(path) < file_name(later), file_name(path)))
        .cloned()
}

/// The parts of earlier files that a transcript goes on from, oldest first.
fn earlier_files(transcript: &Path) -> Vec<Segment> {
    let (mut chain, mut files) = (Vec::<Segment>::new(), None);
    while let later = chain.last().map_or(transcript, |segment| &segment.path)
        && let Some(base) = header(later).and_then(|header| header.payload.history_base)
        && let Some(path) =
            base_file(later, &base, files.get_or_insert_with(|| neighbours(transcript)))
        && chain.len() < LONGEST_CHAIN
    {
        chain.push(Segment { path, length: base.end_byte_offset });
    }
    chain.reverse();
    chain
}

impl Agent for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn command(&self) -> &'static Command {
        &Command {
            names: "codex",
            package: "@openai/codex",
            subcommands: "agents app-server archive completion debug delete doctor e exec exec-server features help \
                login logout mcp migrate-nfs-db migrate-rollouts plugin queue remote-control review sandbox unarchive update",
            one_shot: "-V",
            elsewhere: "--remote --cloud",
            valued: "-c --config -m --model -p --profile -s --sandbox -a --ask-for-approval -C --cd -i --image \
                --enable --disable --add-dir --local-provider",
            options: Options {
                switches: "--all --approve-for-me --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust --full-auto \
                    --include-non-interactive --last --no-alt-screen --no-daemon --oss --search --strict-config --worktree --yolo",
                lists: "-i --image",
                once: "--all -i --image --include-non-interactive --last",
                moving: "--worktree",
                placing: "-C --cd",
                bypasses: "--dangerously-bypass-approvals-and-sandbox --yolo -a=never --ask-for-approval=never -s=danger-full-access \
                    --sandbox=danger-full-access",
                ..Options::NONE
            },
        }
    }

    fn profile(&self) -> &'static str {
        include_str!("profile.toml")
    }

    fn identity_variables(&self) -> &'static [&'static str] {
        &[
            "CODEX_APPLY_PATCH_PRESERVE_LINE_ENDINGS",
            "CODEX_CI",
            "CODEX_SANDBOX",
            "CODEX_SANDBOX_NETWORK_DISABLED",
            "CODEX_SESSION_ID",
            "CODEX_THREAD_ID",
            "CODEX_TOOL_CALL_ID",
            "CODEX_VERSION",
        ]
    }

    fn imposed_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("GH_PAGER", "cat"), ("GIT_PAGER", "cat"), ("NO_COLOR", "1"), ("PAGER", "cat")]
    }

    fn folders(&self, setting: &Setting) -> Vec<PathBuf> {
        vec![setting.folder("CODEX_HOME", ".codex")]
    }

    fn launch(&self, arguments: &[OsString], site: &Site<'_>) -> Launch {
        launch::launch(arguments, site)
    }

    /// Set at all, it does what `--no-daemon` does. Empty, it does nothing else.
    fn lookout(&self, setting: &Setting, _: &Path) -> Option<(&'static str, OsString)> {
        const EXECUTOR: &str = "CODEX_EXEC_SERVER_URL";
        setting.get(EXECUTOR).is_none().then(|| (EXECUTOR, OsString::new()))
    }

    fn global_hook(&self, setting: &Setting) -> Option<GlobalHook> {
        Some(launch::global_hook(self.folders(setting).first()?))
    }

    fn signals(&self, payload: &Payload) -> Vec<Signal> {
        payload.usual_signals()
    }

    /// It keeps its transcripts open, subagents' among them. Others it only reads, as it starts.
    fn discover(&self, _: &Path, process: &Process) -> Option<Binding> {
        process.pids.iter().find_map(|&pid| {
            let open = process::written_files(pid).into_iter().filter(|path| is_main(path));
            let path = open.max_by_key(|path| modified(path))?;
            Some(Binding::new(id_in(&path)?, &path))
        })
    }

    fn works_in(&self, _: &Path, _: u32) -> bool {
        true
    }

    /// It locks a conversation as it enters it, long before a new one has a transcript, and is slow to let go.
    fn moved(&self, from: &Binding, shown: &Shown) -> Option<Moved> {
        if shown.topic.as_ref().is_some_and(|topic| shown.title.contains(topic)) {
            return Some(Moved::Back);
        }
        let open: Vec<_> = process::family(shown.pid).flat_map(process::written_files).collect();
        let locks = open.iter().filter(|path| path.with_file_name("").ends_with(LOCKS));
        let newest = locks.max_by_key(|lock| modified(lock))?;
        let id = file_name(newest).strip_suffix(".lock")?;
        if id == from.id || modified(newest) < modified(&from.path) {
            return None;
        }
        match open.iter().find(|path| id_in(path) == Some(id)) {
            Some(path) => is_main(path).then(|| Moved::To(Binding::new(id, path))),
            None => Some(Moved::ToBlank),
        }
    }

    fn find(&self, folder: &Path, prefix: &str) -> Vec<Binding> {
        latest(rollouts(folder), prefix)
    }

    fn survey(&self, folder: &Path, survey: &mut Survey) {
        for (store, role) in STORES.into_iter().zip([Role::Main, Role::Spare]) {
            survey.add_files(&folder.join(store), usize::MAX, |path| {
                stem(path).map(|_| (id_in(path).unwrap_or_default().to_owned(), role.clone()))
            });
        }
    }

    fn recognise(&self, record: &str) -> Option<String> {
        let record: Record<'_> = serde_json::from_str(record).ok()?;
        match (record.kind.word(), record.payload) {
            ("session_meta", Some(meta)) => Some(meta.id.word().to_owned()),
            ("event_msg" | "response_item" | "turn_context" | "token_usage_record", Some(_)) => {
                Some(String::new())
            }
            ("", None) if record.timestamp.is_present() => record.id.some_word().map(Into::into),
            _ => None,
        }
    }

    fn source(&self, binding: &Binding) -> Box<dyn Source> {
        Box::new(FileChain::new(binding.path.clone(), earlier_files))
    }

    fn parser(&self, _: &Binding, saved: Option<&str>) -> Option<Box<dyn Parser>> {
        restore_or(saved, CodexParser::default())
    }

    fn title_file(&self, transcript: &Path) -> Option<PathBuf> {
        Some(folder_around(transcript).or(transcript.parent())?.join("session_index.jsonl"))
    }

    fn title_in(&self, record: &str) -> Option<(String, String)> {
        #[derive(Deserialize)]
        struct Entry {
            id: String,
            thread_name: String,
        }
        serde_json::from_str(record).ok().map(|Entry { id, thread_name }| (id, thread_name))
    }

    fn find_worker(&self, parent: &Binding, _: &str, worker: Option<&str>) -> Option<Binding> {
        let worker = worker?;
        latest(neighbours(&parent.path), worker).into_iter().find(|found| found.id == worker)
    }

    fn belongings(&self, folder: &Path, binding: &Binding) -> Vec<PathBuf> {
        let (mut all, mut ids, mut files) =
            (rollouts(folder), vec![binding.id.clone()], vec![binding.path.clone()]);
        all.retain(|path| *path != binding.path);
        let mut all: Vec<_> = all
            .into_iter()
            .map(|path| (header(&path).and_then(|header| header.payload.parent_thread_id), path))
            .collect();
        while let Some(id) = ids.pop() {
            for (_, path) in all.extract_if(.., |(parent, path)| {
                parent.as_ref() == Some(&id) || id_in(path) == Some(&id)
            }) {
                ids.extend(id_in(&path).map(String::from));
                files.push(path);
            }
        }
        let bases: Vec<_> = earlier_files(&binding.path)
            .into_iter()
            .map(|segment| segment.path)
            .filter(|path| !files.contains(path))
            .collect();
        [files, bases].concat()
    }

    fn worker_folder(&self, transcript: &Path) -> PathBuf {
        let today = jiff::Zoned::now().strftime("sessions/%Y/%m/%d").to_string();
        folder_around(transcript)
            .map_or_else(|| transcript.with_file_name(""), |folder| folder.join(today))
    }
}
