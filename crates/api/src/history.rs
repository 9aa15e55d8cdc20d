//! Questions about past conversations. Each also takes a [`crate::Filter`].

use std::path::PathBuf;

use cotter_agents::{Agent, Setting};
use cotter_history::Grouping;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

/// Names the caller's agents' folders, as `claude=/a&codex=/b`. Without it, they are the daemon's.
pub const FOLDERS_HEADER: &str = "cotter-folders";

pub(crate) fn own_folders() -> String {
    let folders = Setting::own().all_folders();
    let pairs: Vec<_> =
        folders.iter().map(|(agent, folder)| (agent.name(), folder.to_string_lossy())).collect();
    serde_urlencoded::to_string(pairs).unwrap_or_default()
}

pub fn folders_in(header: &[u8]) -> Option<Vec<(&'static dyn Agent, PathBuf)>> {
    let pairs: Vec<(String, PathBuf)> = serde_urlencoded::from_bytes(header).ok()?;
    let known = |(agent, folder): (String, PathBuf)| {
        Some((cotter_agents::named(&agent)?, folder.is_absolute().then_some(folder)?))
    };
    pairs.into_iter().map(known).collect()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// Only this many of the newest.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SearchQuery {
    /// Words that are all in one message. Quotes make a phrase, and a last `*` a prefix.
    pub q: String,
    /// 100 by default, and 10,000 at most.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UsageQuery {
    #[serde(default)]
    #[param(inline)]
    pub by: Grouping,
    /// A name such as `Europe/Paris`, or a POSIX rule. By default the machine's.
    pub tz: Option<String>,
}

impl UsageQuery {
    pub fn zone(&self) -> Result<jiff::tz::TimeZone, String> {
        use jiff::tz::TimeZone;
        // The daemon's own `TZ` is only that of whoever happened to start it.
        let name = self.tz.as_deref().unwrap_or("/etc/localtime").trim_start_matches(':');
        let from_file = || {
            // Any caller may name it, and a device or a pipe has no end.
            let is_small =
                |file: std::fs::Metadata| file.is_file() && (1..1 << 20).contains(&file.len());
            let is_zone = name.starts_with('/') && std::fs::metadata(name).is_ok_and(is_small);
            TimeZone::tzif(name, &std::fs::read(is_zone.then_some(name)?).ok()?).ok()
        };
        let zone = TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok().or_else(from_file);
        let zone = zone.or((self.tz.is_none() || name.is_empty()).then_some(TimeZone::UTC));
        zone.ok_or_else(|| {
            format!("{name:?} is not a time zone; give a name such as Europe/Paris or UTC")
        })
    }
}
