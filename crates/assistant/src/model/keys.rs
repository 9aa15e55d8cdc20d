//! The keys that this process was given, which must reach no file and no command.

use cotter_agents::Setting;
use cotter_session::AssistantSettings;

use super::DIALECTS;

pub const MASK: &str = "[key removed]";

#[derive(Clone)]
pub struct Keys {
    variables: Vec<String>,
    values: Vec<String>,
}

/// Local servers take any word for a key, and to mask one such as "ollama" would garble files.
fn is_secret(key: &str) -> bool {
    key.len() >= 16 || (key.len() >= 8 && key.contains(|sign: char| sign.is_ascii_digit()))
}

impl Keys {
    pub fn of(setting: &Setting, settings: &AssistantSettings) -> Self {
        let usual = DIALECTS
            .iter()
            .flat_map(|dialect| dialect.keys)
            .map(|(variable, ..)| variable.to_string());
        let variables: Vec<_> = usual.chain(settings.key_variable.clone()).collect();
        let values = variables
            .iter()
            .filter_map(|name| Some(setting.get(name)?.to_str()?.trim()))
            .filter(|key| is_secret(key));
        // As each is spelled in JSON too, and the longest first, since one may hold another.
        let spellings =
            |key: &str| [key.to_owned(), key.replace('\\', r"\\").replace('"', r#"\""#)];
        let mut values: Vec<_> = values.flat_map(spellings).collect();
        values.sort_by_key(|key| std::cmp::Reverse(key.len()));
        values.dedup();
        Self { variables, values }
    }

    pub fn variables(&self) -> Vec<String> {
        self.variables.clone()
    }

    pub fn mask(&self, text: &str) -> String {
        self.values.iter().fold(text.to_owned(), |text, key| text.replace(key, MASK))
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.values.iter().any(|key| text.contains(key))
    }
}
