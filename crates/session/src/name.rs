use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// Eight hex digits: short enough to type, and to leave room in a socket's path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionId(String);

impl SessionId {
    const LENGTH: usize = 8;

    pub(crate) fn random() -> Self {
        Self(uuid::Uuid::new_v4().simple().to_string()[..Self::LENGTH].to_owned())
    }

    pub fn parse(text: &str) -> Option<Self> {
        let is_id = text.len() == Self::LENGTH
            && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        is_id.then(|| Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Safe as a file name, on a command line and on a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    const LONGEST: usize = 200;

    /// `claude`, `claude-2`, `claude-3` and so on.
    pub(crate) fn candidates(program: &str) -> impl Iterator<Item = Self> {
        let stem =
            program.rsplit('/').next().unwrap_or_default().chars().take(48).collect::<String>();
        let stem = stem.parse().map_or_else(|_| "session".to_owned(), |Self(stem)| stem);
        (1..).map(move |number| {
            Self(if number == 1 { stem.clone() } else { format!("{stem}-{number}") })
        })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        let problem = match name.as_str() {
            "" => "it is empty",
            name if name.len() > Self::LONGEST => "it is longer than 200 bytes",
            name if name.starts_with(['-', '.']) => "it starts with a dash or a dot",
            name if name.trim() != name => "it starts or ends with a space",
            name if name.contains(['/', ':']) => "it holds a slash or a colon",
            name if name.contains(char::is_control) => "it holds a control character",
            _ => return Ok(Self(name)),
        };
        Err(Error::Invalid(format!("{name:?} cannot be a session's name: {problem}")))
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
