//! Arguments as models really send them, and the schemas that they are offered.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{Fault, Output};

#[derive(Clone, Debug)]
pub enum Call {
    Read { path: String, offset: u64, limit: Option<u64> },
    Write { path: String, content: String },
    Edit { path: String, edits: Vec<Replacement> },
    Bash { command: String, timeout: Option<Duration> },
}

#[derive(Clone, Debug)]
pub struct Replacement {
    pub old: String,
    pub new: String,
}

pub struct Spec {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: Value,
}

pub fn specs() -> [Spec; 4] {
    let object = |required: &[&str], properties| json!({"type": "object", "properties": properties, "required": required});
    let [text, path] = [
        json!({"type": "string"}),
        json!({"type": "string", "description": "Absolute, or from the working folder"}),
    ];
    [
        Spec {
            name: "read",
            description: "Reads a text file or an image. It shows 2000 lines or 50 KB at most, and says how to go on.",
            schema: object(
                &["path"],
                json!({
                    "path": path,
                    "offset": {"type": "integer", "description": "The first line, from 1"},
                    "limit": {"type": "integer", "description": "How many lines"},
                }),
            ),
        },
        Spec {
            name: "write",
            description: "Creates a file with its folders, or replaces all that is in one.",
            schema: object(&["path", "content"], json!({"path": path, "content": text})),
        },
        Spec {
            name: "edit",
            description: "Replaces texts in a file. Each oldText must occur once in the file as it is now, and none may overlap another. All are made, or none.",
            schema: object(
                &["path", "edits"],
                json!({
                    "path": path,
                    "edits": {"type": "array", "items": object(&["oldText", "newText"], json!({"oldText": text, "newText": text}))},
                }),
            ),
        },
        Spec {
            name: "bash",
            description: "Runs a bash command in the working folder, with no input. It shows the last 2000 lines or 50 KB of output, and saves all of a longer one in a file.",
            schema: object(
                &["command"],
                json!({"command": text, "timeout": {"type": "number", "description": "Seconds; none by default"}}),
            ),
        },
    ]
}

fn text(arguments: &mut Value, name: &str) -> Result<String, String> {
    match arguments.get_mut(name).map(Value::take) {
        Some(Value::String(text)) => Ok(text),
        _ => Err(format!("`{name}` is needed, and is a string")),
    }
}

fn line(arguments: &mut Value, name: &str) -> Result<String, String> {
    Some(text(arguments, name)?)
        .filter(|text| !text.is_empty() && !text.contains('\0'))
        .ok_or_else(|| format!("`{name}` must not be empty, or hold a NUL"))
}

fn number(
    arguments: &Value,
    name: &str,
    is_allowed: fn(f64) -> bool,
    allowed: &str,
) -> Result<Option<f64>, String> {
    let number = match &arguments[name] {
        Value::Null => return Ok(None),
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    number
        .filter(|&number| is_allowed(number))
        .map(Some)
        .ok_or_else(|| format!("`{name}` is {allowed}"))
}

fn replacements(arguments: &mut Value) -> Result<Vec<Replacement>, String> {
    let listed = match arguments["edits"].take() {
        Value::String(json) => {
            serde_json::from_str(&json).map_err(|error| format!("`edits` is a list: {error}"))?
        }
        listed => listed,
    };
    let mut all = match listed {
        Value::Array(all) => all,
        Value::Null => Vec::new(),
        one => vec![one],
    };
    all.extend((!arguments["oldText"].is_null()).then(|| arguments.take()));
    if all.is_empty() {
        return Err("`edits` needs at least one {oldText, newText}".to_owned());
    }
    let replacement =
        |mut edit: Value| match (text(&mut edit, "oldText")?, text(&mut edit, "newText")?) {
            (old, _) if old.is_empty() => {
                Err("`oldText` is empty; give the text to replace, or use write".to_owned())
            }
            (old, new) => Ok(Replacement { old, new }),
        };
    all.into_iter().map(replacement).collect()
}

fn refusal(why: String) -> Box<Output> {
    Fault::InvalidArguments.output(format!("Nothing was done: {why}.")).into()
}

impl Call {
    pub fn parse(name: &str, json: &str) -> Result<Self, Box<Output>> {
        let arguments = serde_json::from_str(json.trim_start_matches('\u{feff}'));
        Self::of(
            name,
            arguments.map_err(|error| refusal(format!("the arguments are not JSON ({error})")))?,
        )
    }

    pub fn of(name: &str, arguments: Value) -> Result<Self, Box<Output>> {
        Self::checked(name, arguments).map_err(refusal)
    }

    fn checked(name: &str, mut arguments: Value) -> Result<Self, String> {
        if !arguments.is_object() {
            return Err("the arguments are one JSON object".to_owned());
        }
        let arguments = &mut arguments;
        Ok(match name {
            "read" => Self::Read {
                path: line(arguments, "path")?,
                offset: number(
                    arguments,
                    "offset",
                    |line| line >= 0.0 && line.fract() == 0.0,
                    "a line's number, from 1",
                )?
                .map_or(1, |line| (line as u64).max(1)),
                limit: number(
                    arguments,
                    "limit",
                    |lines| lines >= 1.0 && lines.fract() == 0.0,
                    "a whole number above 0",
                )?
                .map(|lines| lines as u64),
            },
            "write" => {
                Self::Write { path: line(arguments, "path")?, content: text(arguments, "content")? }
            }
            "edit" => {
                Self::Edit { path: line(arguments, "path")?, edits: replacements(arguments)? }
            }
            "bash" => Self::Bash {
                command: line(arguments, "command")?,
                timeout: number(
                    arguments,
                    "timeout",
                    |seconds| seconds > 0.0 && seconds < 1e9,
                    "a number of seconds above 0",
                )?
                .map(Duration::from_secs_f64),
            },
            _ => return Err(format!("there is no tool {name:?}")),
        })
    }
}
