use std::ops::Deref;

use cotter_conversation::status::AttentionKind;
use cotter_screen::keys::Key;
use regex_lite::Regex;
use serde::{Deserialize, Deserializer, de};

/// How an agent looks, and how it is typed to. `docs/agents.md` describes each field for users.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The names of its process, besides the profile's own.
    pub process: Vec<String>,
    /// The command that reopens a conversation, with `{id}` for its id.
    pub resume: Vec<String>,
    /// It reports its state by OSC 7501.
    pub reports: bool,
    /// The message with which it reports work that is only a command left running.
    pub background: Option<Pattern>,
    /// It draws its input box this long before it can take a prompt.
    pub warm_up_ms: u32,
    pub working: Option<Pattern>,
    pub title: TitleSigns,
    pub input: Option<InputRule>,
    pub dialogs: Vec<DialogRule>,
    pub typing: Typing,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TitleSigns {
    pub ready: Option<Pattern>,
    pub working: Option<Pattern>,
    pub blocked: Option<Pattern>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputRule {
    /// What the box's first row starts with, before the text.
    pub start: Pattern,
    /// What the row above that one matches.
    pub above: Option<Pattern>,
    /// What further rows start with.
    pub more: Option<Pattern>,
    /// What the row above matches once the first row has scrolled out of the box.
    pub scrolled: Option<Pattern>,
    /// What it shows while it is empty, unless that is dim.
    pub placeholder: Option<Pattern>,
    /// What is in its rows but is not its text: a border, a sidebar.
    pub ignore: Option<Pattern>,
    /// What a row below the cursor matches while the box takes something other than a prompt.
    pub unless: Option<Pattern>,
    /// It measures some characters otherwise than terminals do, and so fails to erase parts of them.
    #[serde(default)]
    pub leaves_strays: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DialogRule {
    /// What one of the last rows matches.
    pub foot: Pattern,
    /// How many of the rows that hold text may follow that one.
    #[serde(default)]
    pub above_end: usize,
    /// What its text matches.
    pub text: Option<Pattern>,
    /// The row after which its text starts, if not a rule or two blank rows.
    pub top: Option<Pattern>,
    #[serde(default)]
    pub kind: AttentionKind,
    /// The labels of options that lie side by side in the foot.
    #[serde(default)]
    pub buttons: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Typing {
    /// The characters that open a command at the start of a prompt, but not after a space.
    pub space_disarms: String,
    /// It takes an Enter that comes sooner after a paste for a new line.
    pub enter_after_ms: u64,
    /// The most characters that it takes as one prompt.
    pub longest: Option<usize>,
    #[serde(deserialize_with = "keys")]
    pub interrupt: Vec<Key>,
    /// Opens a field on the option that takes a person's own answer.
    #[serde(deserialize_with = "keys")]
    pub own_answer: Vec<Key>,
    /// Opens a field for a reason on the option that refuses. Without it, the reason is a prompt.
    #[serde(deserialize_with = "keys")]
    pub reason: Vec<Key>,
}

impl Default for Typing {
    fn default() -> Self {
        Self {
            space_disarms: String::new(),
            enter_after_ms: 0,
            longest: None,
            interrupt: vec![Key::ESCAPE],
            own_answer: Vec::new(),
            reason: Vec::new(),
        }
    }
}

fn keys<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Key>, D::Error> {
    let names = Vec::<String>::deserialize(deserializer)?;
    names.iter().map(|name| name.parse().map_err(de::Error::custom)).collect()
}

/// A regular expression.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl std::str::FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Regex::new(text).map(Self).map_err(|error| format!("not a regular expression: {error}"))
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}
