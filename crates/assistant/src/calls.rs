//! Running a model's tool call, once that is allowed.

use std::io::Read;
use std::path::{Path, PathBuf};

use cotter_agents::builtin::records::{Image, Record, ToolCall, ToolResult};
use cotter_conversation::Todo;
use cotter_session::Permission;
use cotter_tools::{Call, Cancel, Content, Fault, Output, Spec};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::oneshot;

use crate::link::{Decision, Link, Question, Update};
use crate::model::keys::MASK;
use crate::{Assistant, Result};

const LARGEST_WITH_KEYS: u64 = 16 << 20;

pub const PLANNER: &str = "todo_write";

pub fn specs() -> Vec<Spec> {
    let step = json!({"type": "object", "required": ["content", "status"], "properties": {
        "content": {"type": "string"},
        "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
    }});
    let planner = Spec {
        name: PLANNER,
        description: "Replaces your plan, which the user sees. Give all its steps each time.",
        schema: json!({"type": "object", "required": ["todos"], "properties": {"todos": {"type": "array", "items": step}}}),
    };
    cotter_tools::specs().into_iter().chain([planner]).collect()
}

fn todos(arguments: &str) -> serde_json::Result<Vec<Todo>> {
    #[derive(Deserialize)]
    struct Plan {
        todos: Vec<cotter_agents::WrittenTodo>,
    }
    Ok(serde_json::from_str::<Plan>(arguments)?.todos.into_iter().map(Into::into).collect())
}

fn refused(why: &str) -> Output {
    Fault::Cancelled.output(format!("Nothing was done: {why}."))
}

/// Git runs what its hooks and its config name, so to write there is to run a command.
fn is_gits_own(below: &Path) -> bool {
    below.iter().any(|part| part.eq_ignore_ascii_case(".git"))
}

impl Assistant {
    pub(crate) async fn call(&mut self, call: &ToolCall, link: &Link) -> Result<ToolResult> {
        link.send(Update::Calling);
        let output = match call.name.as_str() {
            _ if link.stop.is_cancelled() => refused("the user stopped the turn"),
            PLANNER => match todos(&call.arguments) {
                Ok(todos) => self
                    .record(Record::Todos { todos }, link)
                    .map(|()| Output::text("The plan is saved."))?,
                Err(error) => refused(&format!("give {{todos: [{{content, status}}]}} ({error})")),
            },
            name => match Call::parse(name, &call.arguments) {
                Ok(parsed) if call.arguments.contains(MASK) && self.would_touch_a_key(&parsed) => {
                    refused(&format!(
                        "{MASK} stands for a key that you are not shown, and must not be written in its place; leave that line alone, or copy it with a command"
                    ))
                }
                Ok(call) => self.run_if_allowed(call, link).await?,
                Err(refusal) => *refusal,
            },
        };
        output.details.diff.iter().for_each(|diff| link.send(Update::Diff(self.keys.mask(diff))));
        self.spills.extend(output.details.full_output_path.map(Into::into));
        let mut result = ToolResult {
            call_id: call.id.clone(),
            is_error: output.is_error,
            ..ToolResult::default()
        };
        for part in output.content {
            match part {
                Content::Text { text } => result.text += &text,
                Content::Image { data, mime_type } => result.images.push(Image { mime_type, data }),
            }
        }
        Ok(result)
    }

    fn question(&self, call: &Call, target: Option<PathBuf>) -> Option<Question> {
        let ask = |permission, text, subject| {
            let diff =
                || self.tools.preview(call, &Cancel::default()).map(|diff| self.keys.mask(&diff));
            (!self.settings.allow.contains(&permission)).then(|| Question {
                permission,
                text,
                subject,
                diff: diff(),
            })
        };
        if let Call::Bash { command, .. } = call {
            return ask(Permission::Commands, "Run this command?", command.clone());
        }
        let (file, only_reads) = (target?, matches!(call, Call::Read { .. }));
        let (permission, text) = match (file.strip_prefix(self.cwd()), only_reads) {
            (Ok(below), false) if is_gits_own(below) => {
                (Permission::Commands, "Change this file of git's own?")
            }
            (Err(_), false)
                if is_gits_own(&file)
                    && self.settings.allow.contains(&Permission::OutsideFiles) =>
            {
                (Permission::Commands, "Change this file of git's own?")
            }
            (Ok(_), _) => return None,
            (Err(_), true) if self.is_own_spill(&file) => return None,
            (Err(_), true) => (Permission::OutsideFiles, "Read this file outside the folder?"),
            (Err(_), false) => (Permission::OutsideFiles, "Change this file outside the folder?"),
        };
        ask(permission, text, file.display().to_string())
    }

    /// The mask is no key's stand-in only in a file that has those very words, and no key.
    fn would_touch_a_key(&self, call: &Call) -> bool {
        let file =
            self.tools.target(call).and_then(|path| self.tools.environment.open(&path.ok()?).ok());
        let text =
            file.and_then(|file| std::io::read_to_string(file.reader.take(LARGEST_WITH_KEYS)).ok());
        !text.is_some_and(|text| text.contains(MASK) && !self.keys.are_in(&text))
    }

    fn is_own_spill(&self, file: &Path) -> bool {
        self.spills
            .iter()
            .any(|spill| self.tools.environment.real_path(spill).is_ok_and(|spill| spill == file))
    }

    async fn run_if_allowed(&mut self, call: Call, link: &Link) -> Result<Output> {
        let target = match self.tools.target(&call).transpose() {
            Ok(target) => target,
            Err(error) => {
                return Ok(refused(&format!("where that path leads is not known ({error})")));
            }
        };
        if let Some(question) = self.question(&call, target) {
            let (permission, (decide, decision)) = (question.permission, oneshot::channel());
            link.send(Update::Ask(question, decide));
            match link.stop.run_until_cancelled(decision).await {
                Some(Ok(Decision::Once)) => {}
                Some(Ok(Decision::Always)) => self.settings.allow.push(permission),
                Some(Err(_)) => {
                    return Ok(refused(
                        "it needs the user's permission, and there is nobody to ask",
                    ));
                }
                Some(Ok(Decision::Refuse)) | None => {
                    link.stop.cancel();
                    return Ok(refused("the user refused"));
                }
            }
        }
        let (tools, keys, updates, cancel) =
            (self.tools.clone(), self.keys.clone(), link.updates.clone(), Cancel::default());
        let cancelled = cancel.on_drop();
        let mut running = tokio::task::spawn_blocking(move || {
            tools.run(&call, &cancel, &mut |output| {
                _ = updates.send(Update::Output(keys.mask(output)))
            })
        });
        let output = match link.stop.run_until_cancelled(&mut running).await {
            Some(output) => output,
            None => {
                drop(cancelled);
                running.await
            }
        };
        Ok(output.map_err(std::io::Error::other)?)
    }
}
