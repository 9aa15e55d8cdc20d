//! What a call did: the commands and changes inside a script, its plan, and whether it failed.

use std::collections::BTreeMap;

use cotter_conversation::{Json, Todo};
use serde::Deserialize;
use serde_json::json;

use super::records::{Change, Item, Plan};
use crate::json::{self, Lazy};

/// The name and input under which an item shows as a step.
pub fn call(item: &Item<'_>) -> (String, Json) {
    match item.variant.word() {
        "CommandExecution" => ("exec_command".to_owned(), Json::of(&json!({"cmd": command(item)}))),
        "FileChange" => {
            let changes = item.changes.parse::<BTreeMap<String, Change>>().unwrap_or_default();
            let diff: String = changes.iter().map(|(path, change)| diff(path, change)).collect();
            (
                "apply_patch".to_owned(),
                Json::of(&json!({"files": changes.keys().collect::<Vec<_>>(), "diff": diff})),
            )
        }
        _ => (format!("mcp__{}__{}", item.server.word(), item.tool.word()), item.arguments.json()),
    }
}

pub fn output(item: &Item<'_>) -> String {
    #[derive(Deserialize)]
    struct ToolResult<'a> {
        #[serde(borrow)]
        content: Lazy<'a>,
    }
    match item.result.parse() {
        Some(ToolResult { content }) => content.text(),
        None if item.aggregated_output.is_present() => item.aggregated_output.text(),
        None => json::join([item.stdout.text(), item.stderr.text()].into_iter()),
    }
}

/// The command as the model wrote it, without the shell that Codex put around it.
pub fn command(item: &Item<'_>) -> String {
    match item.command.parse::<Vec<String>>().as_deref() {
        Some([_, flag, script]) if flag == "-lc" || flag == "-c" => script.clone(),
        Some(words) => {
            shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
        }
        None => item.command.text(),
    }
}

fn diff(path: &str, change: &Change) -> String {
    let content = change.content.as_deref().unwrap_or_default();
    let marked = |mark| content.lines().map(|line| format!("{mark}{line}\n")).collect::<String>();
    let count = content.lines().count();
    match change.kind.as_str() {
        "add" => format!("--- /dev/null\n+++ {path}\n@@ -0,0 +1,{count} @@\n{}", marked('+')),
        "delete" => format!("--- {path}\n+++ /dev/null\n@@ -1,{count} +0,0 @@\n{}", marked('-')),
        _ => {
            let hunks = change.unified_diff.as_deref().unwrap_or_default().trim_end_matches('\n');
            format!("--- {path}\n+++ {}\n{hunks}\n", change.move_path.as_deref().unwrap_or(path))
        }
    }
}

/// The plan that some text starts with.
pub fn plan(text: &str) -> Option<Vec<Todo>> {
    let Plan { plan } = Plan::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()?;
    Some(plan.into_iter().map(|step| Todo { text: step.step, status: step.status }).collect())
}

/// Outputs have no flag for it, but each tool's opening lines tell.
pub fn has_failed(output: Lazy<'_>) -> bool {
    const OPENINGS: [&str; 7] = [
        "Script failed",
        "aborted",
        "apply_patch verification failed",
        "exec command rejected",
        "exec_command failed",
        "failed to parse function arguments",
        "unsupported call",
    ];
    // This looks at the JSON as it is written: the output may be huge, and is often not wanted.
    let raw = output.raw();
    let head = &raw[..raw.floor_char_boundary(256)];
    let head = if raw.starts_with('"') {
        &head[1..]
    } else {
        head.split_once("\"text\":").map_or("", |(_, text)| text)
    };
    let head = head.trim_start_matches([' ', '"']).split("Output:").next().unwrap_or_default();
    let is_nonzero = |text: &str, label| {
        text.rsplit_once(label)
            .is_some_and(|(_, code): (_, &str)| !code.trim_start().starts_with('0'))
    };
    if head.starts_with("{\\\"output\\\":") {
        return is_nonzero(
            &raw[raw.floor_char_boundary(raw.len().saturating_sub(96))..],
            "\\\"exit_code\\\":",
        );
    }
    OPENINGS.iter().any(|opening| head.starts_with(opening))
        || head.contains("\\naborted by user")
        || (head.starts_with("Exit code:") && is_nonzero(head, "Exit code:"))
        || is_nonzero(head, "\\nProcess exited with code")
}

/// The text of an output, which old versions wrapped in JSON of its own.
pub fn text_of(output: Lazy<'_>) -> String {
    #[derive(Deserialize)]
    struct Wrapped {
        output: String,
    }
    let text = output.text();
    let wrapped =
        text.starts_with("{\"output\":").then(|| serde_json::from_str(&text).ok()).flatten();
    wrapped.map_or(text, |Wrapped { output }| output)
}
