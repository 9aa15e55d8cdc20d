//! The command that agents run as a hook, and its place in their settings.

use std::path::PathBuf;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::reply::Piece;
use crate::spool::{Lead, Signal};

/// Names cotter's program, in a session and nowhere else.
pub const PROGRAM: &str = "COTTER_PROGRAM";
/// Names the session's folder.
pub const FOLDER: &str = "COTTER_FOLDER";

/// It is the same on every machine and in every version, since settings are shared and Codex asks
/// for trust again at any change. `exec` makes the agent the hook's parent, which tells it from a
/// nested one.
pub fn command(agent: &str) -> String {
    format!(r#"test -x "${PROGRAM}" && exec "${PROGRAM}" hook {agent}; echo '{{}}'"#)
}

/// A hook in the shape that Claude Code set, and others took over.
pub(crate) fn group(agent: &str) -> Value {
    json!({"hooks": [{"type": "command", "command": command(agent)}]})
}

/// The fields that matter, of any agent's hook.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Payload {
    pub hook_event_name: String,
    #[serde(alias = "conversationId")]
    pub session_id: String,
    #[serde(alias = "transcriptPath")]
    pub transcript_path: Option<PathBuf>,
    pub source: Option<String>,
    /// Present inside a subagent, whose transcript is not the session's.
    pub agent_id: Option<String>,
    #[serde(rename = "terminationReason")]
    pub termination_reason: Option<Value>,
    pub error: Option<Value>,
    /// A piece of a reply, and its place in that.
    pub delta: String,
    pub index: u64,
    /// From cotter's own plugin, which needs no translating.
    pub signals: Vec<Signal>,
}

pub(crate) const STARTS: &str = "SessionStart";
pub(crate) const DISPLAYS: &str = "MessageDisplay";

impl Payload {
    pub fn parse(bytes: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_str(&crate::json::readable(bytes))
    }

    /// For the agents that took over Claude Code's hooks.
    pub(crate) fn usual_signals(&self) -> Vec<Signal> {
        match self.hook_event_name.as_str() {
            STARTS if self.agent_id.is_some() || self.source.as_deref() == Some("compact") => {
                Vec::new()
            }
            STARTS => vec![Signal::Bound(Lead {
                id: self.session_id.clone(),
                path: self.transcript_path.clone(),
            })],
            "PreToolUse" | "PermissionRequest" | "BeforeTool" => vec![Signal::MayAsk],
            "UserPromptSubmit" => vec![Signal::Prompted],
            DISPLAYS if self.agent_id.is_none() => {
                vec![Signal::Writes(Piece { text: self.delta.clone(), is_first: self.index == 0 })]
            }
            _ => Vec::new(),
        }
    }
}

/// Entries in an agent's own settings.
pub struct GlobalHook {
    pub file: PathBuf,
    /// The object, at the top of the file, whose lists get the entry.
    pub(crate) section: &'static str,
    pub(crate) events: &'static [&'static str],
    pub(crate) entry: Value,
    /// What does not work without it; `None` if all that matters does.
    pub needed_for: Option<&'static str>,
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(transparent)]
    Syntax(#[from] jsonc_parser::errors::ParseError),
    #[error("{0} is not of the kind that the agent expects; correct or remove it")]
    Shape(&'static str),
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), input(value))).collect(),
        ),
    }
}

impl GlobalHook {
    /// Our entries, by event.
    fn ours(&self, section: &CstObject, event: &str) -> Vec<CstNode> {
        let entries = section.array_value(event).map(|list| list.elements()).unwrap_or_default();
        entries
            .into_iter()
            .filter(|entry| entry.to_serde_value().as_ref() == Some(&self.entry))
            .collect()
    }

    /// Changes the file's text, in which comments, order and layout stay.
    fn edit(
        text: &str,
        change: impl FnOnce(&CstRootNode) -> Result<(), SettingsError>,
    ) -> Result<String, SettingsError> {
        let body = text.trim_start_matches('\u{feff}');
        // Comments and a last comma are what people write. The rest would hide a damaged file.
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..Default::default()
        };
        let root = CstRootNode::parse(body, &options)?;
        change(&root)?;
        Ok(format!("{}{root}", &text[..text.len() - body.len()]))
    }

    pub fn add_to(&self, text: &str) -> Result<String, SettingsError> {
        Self::edit(text, |root| {
            let top =
                root.object_value_or_create().ok_or(SettingsError::Shape("the whole file"))?;
            let section = top
                .object_value_or_create(self.section)
                .ok_or(SettingsError::Shape(self.section))?;
            for event in self.events.iter().filter(|event| self.ours(&section, event).is_empty()) {
                section
                    .array_value_or_create(event)
                    .ok_or(SettingsError::Shape(event))?
                    .append(input(&self.entry));
            }
            Ok(())
        })
    }

    pub fn remove_from(&self, text: &str) -> Result<String, SettingsError> {
        Self::edit(text, |root| {
            let Some(top) = root.object_value() else { return Ok(()) };
            let Some(section) = top.object_value(self.section) else { return Ok(()) };
            let is_bare = |text: String| {
                text.chars()
                    .all(|character| character.is_whitespace() || "[]{},".contains(character))
            };
            for event in self.events.iter().filter(|event| !self.ours(&section, event).is_empty()) {
                self.ours(&section, event).into_iter().for_each(CstNode::remove);
                if section.array_value(event).is_some_and(|list| is_bare(list.to_string())) {
                    section.get(event).into_iter().for_each(|property| property.remove());
                }
                if is_bare(section.to_string()) {
                    top.get(self.section).into_iter().for_each(|property| property.remove());
                }
            }
            Ok(())
        })
    }
}
