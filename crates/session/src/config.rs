//! The user's `config.toml`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use cotter_conversation::Prices;
use cotter_conversation::status::Timing;
use cotter_screen::keys::DetachKey;
use cotter_signs::Profile;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Error, Result, cannot};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "detach_key")]
    pub detach_key: DetachKey,
    /// Lines, for each new session.
    #[serde(deserialize_with = "scrollback")]
    pub scrollback: usize,
    /// Lets an agent's own commands approve, deny and answer.
    pub agents_may_answer: bool,
    #[serde(with = "TimingSettings")]
    pub status: Timing,
    pub notify: Notify,
    pub agents: BTreeMap<String, Arc<Profile>>,
    pub prices: Arc<Prices>,
    pub assistant: AssistantSettings,
    pub mcp: McpSettings,
    /// How long an agent is idle before it is put to sleep.
    #[serde(deserialize_with = "some_span")]
    pub sleep_after: Option<SignedDuration>,
    /// How long a session is listed after it has ended.
    #[serde(deserialize_with = "span")]
    pub keep_ended: SignedDuration,
    /// The variables whose values are stored, for waking.
    pub keep_variables: Vec<String>,
    pub worktrees: Worktrees,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Worktrees {
    copy: Option<Vec<String>>,
    setup: Option<String>,
    /// By the path of a repository.
    projects: BTreeMap<String, Worktrees>,
}

impl Worktrees {
    /// The ignored files to copy, and the command to run.
    pub fn of(&self, repository: &Path) -> (&[String], Option<&str>) {
        let is_it = |path: &str| {
            let path = path
                .strip_prefix("~/")
                .zip(std::env::home_dir())
                .map_or(path.into(), |(rest, home)| home.join(rest));
            path.canonicalize().is_ok_and(|path| path == repository)
        };
        let own = self.projects.iter().find(|(path, _)| is_it(path)).map_or(self, |(_, own)| own);
        (
            own.copy.as_deref().or(self.copy.as_deref()).unwrap_or_default(),
            own.setup.as_deref().or(self.setup.as_deref()),
        )
    }
}

/// Of the built-in agent.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AssistantSettings {
    pub model: Option<String>,
    pub base_url: Option<String>,
    /// The variable that holds the key for that model.
    pub key_variable: Option<String>,
    /// What it does without asking.
    pub allow: Vec<Permission>,
    pub reasoning: Option<Effort>,
    pub max_output_tokens: Option<NonZeroU32>,
    pub command_prefix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    Commands,
    OutsideFiles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    None,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpSettings {
    pub start_any_command: bool,
    pub drive_any_session: bool,
}

#[derive(Deserialize)]
#[serde(remote = "Timing", default = "Timing::default", deny_unknown_fields)]
struct TimingSettings {
    #[serde(deserialize_with = "span")]
    stalled_after: SignedDuration,
    #[serde(deserialize_with = "span")]
    start_grace: SignedDuration,
    #[serde(deserialize_with = "span")]
    title_wait: SignedDuration,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    pub on: Vec<Occasion>,
    pub desktop: bool,
    /// Run by `sh`, with JSON as its input.
    pub command: Option<String>,
    /// The address of an ntfy topic.
    #[serde(deserialize_with = "topic")]
    pub ntfy: Option<url::Url>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    Attention,
    Finished,
    Failed,
    Warning,
}

impl Default for Notify {
    fn default() -> Self {
        Self {
            on: vec![Occasion::Attention, Occasion::Finished, Occasion::Failed],
            desktop: true,
            command: None,
            ntfy: None,
        }
    }
}

fn topic<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<url::Url>, D::Error> {
    let url = url::Url::parse(String::deserialize(deserializer)?.trim()).ok();
    let url = url.filter(|url| ["http", "https"].contains(&url.scheme()) && url.path() != "/");
    url.map(Some).ok_or_else(|| {
        de::Error::custom("give the topic's whole address, as in https://ntfy.sh/TOPIC")
    })
}

/// Reads `500ms`, `30s`, `1h30m` or `7d`.
pub fn duration(text: &str) -> Result<SignedDuration, String> {
    let span = text.trim().to_lowercase().parse::<Span>().ok().filter(|span| !span.is_negative());
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()).ok_or_else(
        || format!("{text:?} is not a duration; write it with its unit, as in 500ms, 30s or 7d"),
    )
}

fn some_span<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<SignedDuration>, D::Error> {
    match String::deserialize(deserializer) {
        Ok(word) if word.trim().eq_ignore_ascii_case("never") => Ok(None),
        // Whatever is wrong with it is then said in the usual way.
        text => span(de::value::StringDeserializer::new(text.unwrap_or_default())).map(Some),
    }
}

fn span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SignedDuration, D::Error> {
    let text = String::deserialize(deserializer).map_err(|_| {
        de::Error::custom("a duration is written in quotes with its unit, as in \"30s\"")
    })?;
    duration(&text).map_err(de::Error::custom)
}

impl Default for Config {
    fn default() -> Self {
        Self {
            detach_key: DetachKey::default(),
            scrollback: 10_000,
            agents_may_answer: false,
            status: Timing::default(),
            notify: Notify::default(),
            agents: BTreeMap::new(),
            prices: Arc::default(),
            assistant: AssistantSettings::default(),
            mcp: McpSettings::default(),
            sleep_after: None,
            keep_ended: SignedDuration::from_hours(30 * 24),
            keep_variables: Vec::new(),
            worktrees: Worktrees::default(),
        }
    }
}

fn detach_key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DetachKey, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
}

fn scrollback<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let lines = usize::deserialize(deserializer).ok().filter(|&lines| lines <= 1_000_000);
    lines.ok_or_else(|| {
        de::Error::custom("scrollback is a number of lines from 0 to 1000000, without quotes")
    })
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        match std::fs::read_to_string(path) {
            Ok(text) => toml::from_str(&text).map_err(|error| {
                let line = error
                    .span()
                    .and_then(|span| text[..span.start].lines().last())
                    .unwrap_or_default();
                let hint = if line.starts_with("[prices.") && !line.contains('"') {
                    "a name with a dot needs quotes, as in [prices.\"gpt-5.4\"]"
                } else {
                    ""
                };
                Error::Invalid(format!("{}: {error}{hint}", path.display()))
            }),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(cannot("read", path)(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> Result<Config> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Config::load(file.path())
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let config =
            load("\u{feff}# mine\r\n\r\ndetach_key = \"Ctrl+]\"\r\nscrollback = 5_000\r\n")
                .unwrap();
        assert_eq!((config.detach_key, config.scrollback), ("C-]".parse().unwrap(), 5000));
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        for (text, cause) in [
            ("detach_key = 'q'", "Ctrl with"),
            ("scrolback = 1", "`scrollback`"),
            ("scrollback = -1", "number"),
            ("status.stalled_after = 30", "with its unit"),
            ("status.stalled_after = '30'", "with its unit"),
            ("notify.on = ['done']", "`finished`"),
            ("prices.mine.input = '$3'", "such as 1.25"),
            ("agents.mine.working = '('", "regular expression"),
        ] {
            let message = load(&format!("\n{text}")).unwrap_err().to_string();
            assert!(message.contains("line 2") && message.contains(cause), "{message}");
        }
    }
}
