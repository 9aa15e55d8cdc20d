use std::io::{self, ErrorKind};

use serde::{Deserialize, Serialize};

use crate::{Cancel, Result};

#[derive(Clone, Debug, Serialize)]
pub struct Output {
    /// All that a model sees.
    pub content: Vec<Content>,
    pub details: Details,
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Content {
    Text {
        text: String,
    },
    /// In base64.
    Image {
        data: String,
        mime_type: String,
    },
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Details {
    pub error: Option<Fault>,
    pub truncated: bool,
    pub truncated_by: Option<Cap>,
    /// The line to read on from.
    pub next_offset: Option<u64>,
    /// In the new file, from 1.
    pub first_changed_line: Option<usize>,
    /// With line numbers, for a person.
    pub diff: Option<String>,
    /// For `git apply`. One that is not UTF-8 is in `patch_base64`.
    pub patch: Option<String>,
    pub patch_base64: Option<String>,
    pub exit_code: Option<i32>,
    /// Of all of a command's output.
    pub total_lines: Option<u64>,
    pub total_bytes: Option<u64>,
    pub full_output_path: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    Lines,
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    InvalidArguments,
    FileNotFound,
    IsDirectory,
    OffsetPastEnd,
    NoMatch,
    Ambiguous,
    Overlap,
    NoChange,
    ExitStatus,
    Timeout,
    Cancelled,
    Io,
}

pub struct Failure(Fault, String);

impl Fault {
    pub(crate) fn saying(self, message: impl Into<String>) -> Failure {
        Failure(self, message.into())
    }

    pub fn output(self, message: impl Into<String>) -> Output {
        self.saying(message).into()
    }
}

impl Failure {
    pub fn of_file(path: &str) -> impl Fn(io::Error) -> Self {
        move |error| match error.kind() {
            ErrorKind::NotFound => Fault::FileNotFound.saying(format!("There is no file {path}.")),
            ErrorKind::IsADirectory => {
                Fault::IsDirectory.saying(format!("{path} is a folder, not a file; `ls` lists it."))
            }
            ErrorKind::Interrupted => Fault::Cancelled.saying("Cancelled."),
            _ => Fault::Io.saying(format!("{path}: {error}")),
        }
    }
}

pub fn check(cancel: &Cancel) -> Result<()> {
    if cancel.is_cancelled() { Err(Fault::Cancelled.saying("Cancelled.")) } else { Ok(()) }
}

impl From<Failure> for Output {
    fn from(Failure(fault, message): Failure) -> Self {
        Self {
            details: Details { error: Some(fault), ..Details::default() },
            is_error: true,
            ..Self::text(message)
        }
    }
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            content: vec![Content::Text { text: text.into() }],
            details: Details::default(),
            is_error: false,
        }
    }

    /// Data, and then the tool's own words about it.
    pub(crate) fn noted(data: &str, notes: &[String], details: Details) -> Self {
        let notes = notes.iter().map(|note| format!("[{note}]")).collect::<Vec<_>>().join("\n");
        let text = match (data, notes.as_str()) {
            (text, "") | ("", text) => text.to_owned(),
            _ => format!("{}\n\n{notes}", data.strip_suffix('\n').unwrap_or(data)),
        };
        Self { is_error: details.error.is_some(), details, ..Self::text(text) }
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        1 => "1 byte".to_owned(),
        ..10_000_000 => format!("{bytes} bytes"),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
