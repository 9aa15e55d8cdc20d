//! Which events a reader wants, and how much of each.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;
use strum::VariantArray;

use crate::{Body, Event, Json, Kind, Place};

/// A set of event types, written with commas between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u32);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << Kind::VARIANTS.len()) - 1);
    pub const TOOLS: Self = Self::NONE.with(Kind::ToolCall).with(Kind::ToolResult);

    pub const fn with(self, kind: Kind) -> Self {
        Self(self.0 | 1 << kind as u32)
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub const fn contains(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u32 != 0
    }
}

impl Default for Kinds {
    fn default() -> Self {
        Self::ALL
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> =
            Kind::VARIANTS.iter().filter(|&&kind| self.contains(kind)).map(Into::into).collect();
        f.write_str(&names.join(","))
    }
}

impl FromStr for Kinds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
        names.try_fold(Self::NONE, |kinds, name| match name.replace('-', "_").parse() {
            Ok(kind) => Ok(kinds.with(kind)),
            Err(_) => Err(format!("{name:?} is not a type of event; the types are {}", Self::ALL)),
        })
    }
}

impl Serialize for Kinds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Kinds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    pub kinds: Kinds,
    /// Start this many prompts, answers and calls from the end.
    pub recent: Option<usize>,
    /// The most code points of any one text.
    pub limit: Option<usize>,
    /// Stop here, which `recent` then takes for the end.
    pub upto: Option<Place>,
}

impl Selection {
    /// What `recent` counts: the prompts, answers and calls shown or, where none is, all that is.
    pub fn counted(&self) -> Kinds {
        let messages = Kinds::NONE.with(Kind::User).with(Kind::Assistant).with(Kind::ToolCall);
        match Kinds(self.kinds.0 & messages.0) {
            Kinds::NONE => self.kinds,
            shown => shown,
        }
    }

    pub fn clip(&self, event: &mut Event) {
        let Some(limit) = self.limit else { return };
        event.truncated = match &mut event.body {
            Body::ToolCall { input, .. } if input.0.get().len() > limit => {
                let mut value = input.value();
                let is_cut = clip_strings(&mut value, limit);
                if is_cut {
                    *input = Json::of(&value);
                }
                is_cut
            }
            body => body.text_mut().is_some_and(|text| clip_text(text, limit)),
        };
    }
}

fn clip_text(text: &mut String, limit: usize) -> bool {
    let Some((end, _)) = text.char_indices().nth(limit) else { return false };
    *text = text[..end].to_owned();
    true
}

fn clip_strings(value: &mut Value, limit: usize) -> bool {
    let clip = |is_cut: bool, value: &mut Value| clip_strings(value, limit) | is_cut;
    match value {
        Value::String(text) => clip_text(text, limit),
        Value::Array(items) => items.iter_mut().fold(false, clip),
        Value::Object(fields) => fields.values_mut().fold(false, clip),
        _ => false,
    }
}
