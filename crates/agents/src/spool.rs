//! The file that a session's hooks append to.
//!
//! A hook writes one line and exits, so it costs the agent little, and nothing is missed while the
//! daemon is down.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::transcript::Tail;
use crate::{Binding, json};

/// A full spool becomes the previous one, so the two never hold much more than twice this.
const FULL: u64 = 1 << 20;
/// Prompts and tool output are in the transcript; the spool has no need of them.
const LONGEST_FIELD: usize = 8 << 10;

/// The hook that says which conversation an agent is in.
pub(crate) const BINDING_HOOK: &str = "SessionStart";
/// The source of a line that cotter itself added.
const DISCOVERED: &str = "discovered";

fn previous(spool: &Path) -> PathBuf {
    spool.with_added_extension("1")
}

/// Adds a hook's payload.
pub fn append(spool: &Path, payload: &[u8]) -> io::Result<()> {
    let payload = json::readable(payload);
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(&payload)?;
    fields.retain(|_, value| value.get().len() <= LONGEST_FIELD);
    // Leading, too, in case a full disk cut the last line short.
    let line = format!("\n{}\n", serde_json::to_string(&fields)?.replace('\n', " "));

    if fs::metadata(spool).is_ok_and(|metadata| metadata.len() > FULL) {
        fs::rename(spool, previous(spool))?;
    }
    // One write to a file opened for appending: hooks that run at once never mix their lines.
    File::options().create(true).append(true).mode(0o600).open(spool)?.write_all(line.as_bytes())
}

/// Adds a binding that was found without a hook, so that it is remembered like any other.
pub fn append_discovery(spool: &Path, binding: &Binding) -> io::Result<()> {
    let Binding { id: session_id, path: transcript_path, .. } = binding.clone();
    let (hook_event_name, source) = (BINDING_HOOK.to_owned(), Some(DISCOVERED.to_owned()));
    append(
        spool,
        &serde_json::to_vec(&Hook {
            hook_event_name,
            session_id,
            transcript_path,
            source,
            agent_id: None,
        })?,
    )
}

#[derive(Serialize, Deserialize)]
struct Hook {
    hook_event_name: String,
    session_id: String,
    transcript_path: PathBuf,
    source: Option<String>,
    /// Present inside a subagent, whose transcript is not the session's.
    agent_id: Option<String>,
}

/// Follows a spool for the conversation that its agent is in.
pub struct Spool {
    previous: Option<Tail>,
    current: Tail,
    binding: Option<Binding>,
    /// Whether the agent's own hook has run. The user may have turned hooks off.
    pub has_hooks: bool,
}

impl Spool {
    pub fn new(path: &Path) -> Self {
        Self {
            previous: Some(Tail::new(previous(path))),
            current: Tail::new(path.to_owned()),
            binding: None,
            has_hooks: false,
        }
    }

    /// Only the start of a conversation binds, so no late word from an old one can.
    pub fn binding(&mut self) -> Option<&Binding> {
        let mut fold = |record: &str| {
            if let Ok(hook) = serde_json::from_str::<Hook>(record)
                && hook.hook_event_name == BINDING_HOOK
                && hook.agent_id.is_none()
                && !(self.has_hooks && hook.source.as_deref() == Some(DISCOVERED))
                && (hook.source.as_deref() != Some("compact") || self.binding.is_none())
            {
                self.has_hooks |= hook.source.as_deref() != Some(DISCOVERED);
                self.binding = Some(Binding::new(hook.session_id, hook.transcript_path));
            }
        };
        if let Some(mut previous) = self.previous.take() {
            previous.read(&mut fold);
        }
        self.current.read(&mut fold);
        self.binding.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hook(spool: &Path, name: &str, id: &str, more: serde_json::Value) {
        let mut payload =
            json!({"hook_event_name": name, "session_id": id, "transcript_path": format!("/{id}")});
        payload.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        append(spool, &serde_json::to_vec_pretty(&payload).unwrap()).unwrap();
    }

    #[test]
    fn late_words_and_subagents_do_not_rebind() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("hooks");
        let mut spool = Spool::new(&path);
        assert_eq!(spool.binding(), None);

        hook(&path, "SessionStart", "old", json!({"source": "startup"}));
        hook(&path, "SessionStart", "new", json!({"source": "clear", "nested": {"a": [1, 2]}}));
        hook(&path, "SessionEnd", "old", json!({}));
        hook(&path, "Stop", "old", json!({}));
        hook(&path, "SessionStart", "old", json!({"source": "compact"}));
        hook(&path, "SessionStart", "child", json!({"agent_id": "a1"}));
        assert_eq!(spool.binding(), Some(&Binding::new("new", "/new")));
    }

    #[test]
    fn a_spool_stays_bounded_and_keeps_the_last_binding() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("hooks");
        let mut follower = Spool::new(&path);
        for number in 0..700 {
            hook(
                &path,
                "SessionStart",
                &number.to_string(),
                json!({"kept": "x".repeat(8000), "cut": "x".repeat(9000)}),
            );
            assert_eq!(follower.binding().unwrap().id, number.to_string());
        }
        let size: u64 =
            crate::entries(folder.path()).map(|file| file.metadata().unwrap().len()).sum();
        assert!(size < 2 * FULL + 20_000, "{size}");
        assert_eq!(Spool::new(&path).binding().unwrap().id, "699");
    }
}
