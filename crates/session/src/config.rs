//! The user's `config.toml`.

use std::io::ErrorKind;
use std::path::Path;

use cotter_screen::keys::DetachKey;
use serde::{Deserialize, Deserializer, de};

use crate::{Error, Result, cannot};

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "detach_key")]
    pub detach_key: DetachKey,
    /// Lines, for each new session.
    #[serde(deserialize_with = "scrollback")]
    pub scrollback: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { detach_key: DetachKey::default(), scrollback: 10_000 }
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
            Ok(text) => toml::from_str(&text)
                .map_err(|error| Error::Invalid(format!("{}: {error}", path.display()))),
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
        assert_eq!(config, Config { detach_key: "C-]".parse().unwrap(), scrollback: 5000 });
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        for (text, cause) in [
            ("detach_key = 'q'", "Ctrl with"),
            ("scrolback = 1", "`scrollback`"),
            ("scrollback = -1", "number"),
        ] {
            let message = load(&format!("\n{text}")).unwrap_err().to_string();
            assert!(message.contains("line 2") && message.contains(cause), "{message}");
        }
    }
}
