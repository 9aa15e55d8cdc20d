//! Claude Code.

mod dialect;
mod launch;
mod parser;
mod records;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use cotter_os::process;
use serde::Deserialize;

use crate::again::Options;
use crate::agent::restore_or;
use crate::hooks::{GlobalHook, Payload};
use crate::spool::Signal;
use crate::survey::{Role, Survey, part, stem};
use crate::{
    Agent, Binding, Command, Launch, Parser, Process, Setting, Site, entries, file_name,
    files_below,
};
pub use dialect::Dialect;
pub use launch::{global_hook, launch};
pub use parser::ClaudeParser;
use parser::INLINE_WORKER;
use records::Record;

pub struct Claude;

/// The folder of the transcripts of `cwd`. This is a lossy spelling: never decode it.
fn slug(cwd: &str) -> String {
    const LONGEST: usize = 200;
    let units: Vec<u16> = cwd.encode_utf16().collect();
    let spell = |&unit: &u16| {
        char::from_u32(unit.into()).filter(char::is_ascii_alphanumeric).unwrap_or('-')
    };
    let mut slug: String = units.iter().take(LONGEST).map(spell).collect();
    if units.len() > LONGEST {
        let hash =
            units.iter().fold(0i32, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        let rests = std::iter::successors(Some(hash.unsigned_abs()), |&rest| {
            (rest >= 36).then_some(rest / 36)
        });
        let digits: Vec<char> = rests.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
        slug.push('-');
        slug.extend(digits.iter().rev());
    }
    slug
}

/// Where a new conversation in `cwd` is written.
fn transcript_path(folder: &Path, cwd: &Path, id: &str) -> PathBuf {
    folder.join("projects").join(slug(&cwd.to_string_lossy())).join(format!("{id}.jsonl"))
}

/// A conversation that was resumed in another folder stays where it began.
fn locate(folder: &Path, cwd: &Path, id: &str) -> Binding {
    let expected = transcript_path(folder, cwd, id);
    let elsewhere = || {
        entries(&folder.join("projects"))
            .map(|project| project.join(format!("{id}.jsonl")))
            .find(|path| path.exists())
    };
    Binding::new(id, if expected.exists() { expected } else { elsewhere().unwrap_or(expected) })
}

impl Agent for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn command(&self) -> &'static Command {
        &Command {
            names: "claude claude.exe",
            package: "@anthropic-ai/claude-code",
            subcommands: "accept-program agents attach auth auto-mode config doctor gateway import install kill logs \
                mcp plugin plugins purge respawn rm setup-token stop ultrareview update upgrade",
            one_shot: "-p --print -v",
            elsewhere: "--bg --background --cloud --desktop",
            valued: "",
            options: Options {
                switches: "--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --bare --brief --chrome -c --continue \
                    --dangerously-skip-permissions --disable-slash-commands --exclude-dynamic-system-prompt-sections --fork-session --ide \
                    --no-chrome --no-session-persistence --restricted --safe-mode --strict-mcp-config --tmux --verbose",
                lists: "--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file --mcp-config --tools",
                once: "-c --continue --file --fork-session --from-pr -n --name -r --resume --session-id --teleport --tmux",
                moving: "-w --worktree",
                bypasses: "--dangerously-skip-permissions --permission-mode=bypassPermissions",
                ..Options::NONE
            },
        }
    }

    fn profile(&self) -> &'static str {
        include_str!("profile.toml")
    }

    fn identity_variables(&self) -> &'static [&'static str] {
        &[
            "AI_AGENT",
            "CLAUDECODE",
            "CLAUDE_CODE_CHILD_NOTES_DIR",
            "CLAUDE_CODE_CHILD_SESSION",
            "CLAUDE_CODE_ENTRYPOINT",
            "CLAUDE_CODE_EXECPATH",
            "CLAUDE_CODE_MESSAGING_SOCKET",
            "CLAUDE_CODE_MESSAGING_TOKEN",
            "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
            "CLAUDE_CODE_SESSION_ATTENDED",
            "CLAUDE_CODE_SESSION_ID",
            "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
            "CLAUDE_EFFORT",
            "CLAUDE_ENV_FILE",
            "CLAUDE_PID",
            "CLAUDE_PROJECT_DIR",
        ]
    }

    fn imposed_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("GIT_EDITOR", "true")]
    }

    fn folders(&self, setting: &Setting) -> Vec<PathBuf> {
        // A few versions wrote to the second.
        let usual = || {
            vec![
                setting.in_home(".claude"),
                setting.folder("XDG_CONFIG_HOME", ".config").join("claude"),
            ]
        };
        setting.path("CLAUDE_CONFIG_DIR").map_or_else(usual, |own| vec![own])
    }

    fn launch(&self, arguments: &[OsString], site: &Site<'_>) -> Launch {
        let (id, launch) = launch(self.name(), arguments, site);
        let found = |id: String| Signal::Found(locate(site.folder, site.cwd, &id).into());
        Launch { conversation: id.map(found), ..launch }
    }

    /// One arrow key would hand the conversation, under a new id, to a daemon that all sessions share.
    fn lookout(&self, setting: &Setting, _: &Path) -> Option<(&'static str, OsString)> {
        const NO_DAEMON: &str = "CLAUDE_CODE_DISABLE_AGENT_VIEW";
        setting.get(NO_DAEMON).is_none().then(|| (NO_DAEMON, "1".into()))
    }

    /// A transcript keeps its folder when it is resumed in another.
    fn works_in(&self, recorded: &Path, pid: u32) -> bool {
        process::family(pid).any(|pid| process::working_folder(pid).as_deref() == Some(recorded))
    }

    fn global_hook(&self, setting: &Setting) -> Option<GlobalHook> {
        Some(global_hook(self.name(), self.folders(setting).first()?.join("settings.json")))
    }

    fn signals(&self, payload: &Payload) -> Vec<Signal> {
        payload.usual_signals()
    }

    fn discover(&self, folder: &Path, process: &Process) -> Option<Binding> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Running {
            session_id: String,
            cwd: PathBuf,
        }
        let running = |pid| {
            let file = folder.join(format!("sessions/{pid}.json"));
            // One that was killed leaves its file behind, and pids come round again.
            crate::modified(&file).filter(|&at| at >= process.since)?;
            serde_json::from_slice(&fs::read(file).ok()?).ok()
        };
        let Running { session_id, cwd } = process.pids.iter().find_map(running)?;
        Some(locate(folder, &cwd, &session_id))
    }

    fn find(&self, folder: &Path, prefix: &str) -> Vec<Binding> {
        let binding = |path: PathBuf| {
            let id = file_name(&path).strip_suffix(".jsonl").filter(|id| id.starts_with(prefix))?;
            Some(Binding::new(id, &path))
        };
        entries(&folder.join("projects"))
            .flat_map(|project| entries(&project))
            .filter_map(binding)
            .collect()
    }

    fn survey(&self, folder: &Path, survey: &mut Survey) {
        survey.add_files(&folder.join("projects"), usize::MAX, |path| {
            let (name, depth) = (stem(path)?, path.iter().position(|part| part == "subagents"));
            let parent = depth.and_then(|depth| part(path, depth.checked_sub(1)?));
            let role = parent.map_or(Role::Main, |parent| Role::WorkerOf(parent.to_owned()));
            Some((name.trim_start_matches("agent-").to_owned(), role))
        });
    }

    fn allowance_hours(&self) -> Option<u8> {
        Some(5)
    }

    fn recognise(&self, record: &str) -> Option<String> {
        let record: Record<'_> = serde_json::from_str(record).ok()?;
        let has_own_fields = record.session_id.is_present() || record.uuid.is_present();
        let is_own = match record.kind.word() {
            "user" | "assistant" => has_own_fields || record.message.is_some(),
            "summary" | "file-history-snapshot" => true,
            _ => has_own_fields && record.kind.is_present(),
        };
        // A subagent's records carry its parent's id.
        let worker = record.agent_id.some_word().filter(|_| record.is_sidechain.is_true());
        is_own.then(|| worker.unwrap_or(record.session_id.word()).to_owned())
    }

    fn parser(&self, binding: &Binding, saved: Option<&str>) -> Option<Box<dyn Parser>> {
        restore_or(saved, ClaudeParser::new(binding, Dialect::Claude))
    }

    fn find_worker(&self, parent: &Binding, call: &str, worker: Option<&str>) -> Option<Binding> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Meta {
            tool_use_id: String,
        }
        if let Some(root) = worker.and_then(|worker| worker.strip_prefix(INLINE_WORKER)) {
            return Some(Binding {
                thread: Some(root.to_owned()),
                ..Binding::new(root, &parent.path)
            });
        }
        let folder = self.worker_folder(&parent.path);
        let files = files_below(&folder, 3);
        // A subagent in the foreground is named by its parent only when it ends, but by this at once.
        let described = files.iter().find_map(|path| {
            let id = file_name(path).strip_prefix("agent-")?.strip_suffix(".meta.json")?;
            let meta: Meta = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
            (meta.tool_use_id == call)
                .then(|| Binding::new(id, path.with_file_name(format!("agent-{id}.jsonl"))))
        });
        described.or_else(|| {
            let id = worker.filter(|id| !id.contains('/'))?;
            let name = format!("agent-{id}.jsonl");
            let beside_parent =
                Some(parent.path.with_file_name(&name)).filter(|path| path.exists());
            Some(Binding::new(
                id,
                files.into_iter().find(|path| path.ends_with(&name)).or(beside_parent)?,
            ))
        })
    }

    fn belongings(&self, folder: &Path, Binding { id, path, .. }: &Binding) -> Vec<PathBuf> {
        let own = ["file-history", "image-cache", "tasks"].map(|kind| folder.join(kind).join(id));
        let below = own
            .into_iter()
            .chain([path.with_extension("")])
            .flat_map(|folder| files_below(&folder, 8));
        [path.clone()]
            .into_iter()
            .chain(below.filter(|file| file.is_file() && file_name(file) != ".lock"))
            .collect()
    }

    fn berth(&self, folder: &Path, before: &Path, cwd: &Path) -> PathBuf {
        transcript_path(folder, cwd, stem(before).unwrap_or_default())
    }

    fn worker_folder(&self, transcript: &Path) -> PathBuf {
        match transcript.ancestors().find(|folder| folder.ends_with("subagents")) {
            Some(shared) => shared.to_owned(),
            None => transcript.with_extension("").join("subagents"),
        }
    }
}
