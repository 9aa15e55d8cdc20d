//! A session's prompts, in a file of its folder. Each change is a line, synced before it counts.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cotter_agents::Binding;
use cotter_api::{Code, Delivery, KEY_PREFIX, NewPrompt, Problem, Verdict};
use cotter_conversation::{Cursor, Turn};
use cotter_wire::Marks;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Result, blocking, locked};

const MOST_PENDING: usize = 1000;
/// Their receipts and keys are kept.
const MOST_SETTLED: usize = 1000;
/// The file is written anew once it has doubled, and grown by this much.
const SLACK: usize = 1 << 20;
const PREVIEW: usize = 200;

#[derive(Clone, Serialize, Deserialize)]
pub struct Prompt {
    pub id: String,
    pub key: Option<String>,
    pub created_at: Timestamp,
    /// Once it is settled, only the start of its text is kept.
    pub asked: Arc<Asked>,
    pub digest: u64,
    pub attempts: u32,
    pub step: Step,
    /// The digest of the input box while it was in there.
    pub shown: Option<u64>,
}

/// A [`NewPrompt`], with its timeout by this machine's clock.
#[derive(Serialize, Deserialize)]
pub struct Asked {
    pub text: String,
    pub now: bool,
    pub queue: bool,
    pub command: bool,
    pub replace_draft: bool,
    pub deadline: Option<Timestamp>,
    /// In a shell, where another agent may come next.
    #[serde(default)]
    pub meant_for: Option<Addressee>,
}

#[derive(Serialize, Deserialize)]
pub struct Addressee {
    pub agent: String,
    pub folder: String,
    pub conversation: Option<String>,
}

impl Addressee {
    pub fn could_be(&self, other: &Self) -> bool {
        (self.conversation.is_some() && self.conversation == other.conversation)
            || (self.agent == other.agent && self.folder == other.folder)
    }
}

impl From<NewPrompt> for Asked {
    fn from(NewPrompt { text, now, queue, command, replace_draft, timeout_ms }: NewPrompt) -> Self {
        let after = |millis| Timestamp::now().checked_add(Duration::from_millis(millis)).ok();
        Self {
            text,
            now,
            queue,
            command,
            replace_draft,
            deadline: timeout_ms.and_then(after),
            meant_for: None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Queued,
    Typing(Attempt),
    /// With its event, where the conversation can be read.
    Delivered(Option<Recorded>),
    Unconfirmed(String),
    Withdrawn(Verdict, String),
    Cancelled,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub began: Timestamp,
    pub marks: Marks,
    /// The end of the transcript at that time.
    pub after: Option<(Binding, Cursor)>,
    /// Saved only by a daemon that has taken over, so that a run of crashes cannot hold the clock at zero.
    pub reached: Option<Milestone>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Milestone {
    pub phase: Phase,
    pub enters: u32,
    pub at: Timestamp,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Pasted,
    /// A dialog came first, and may have swallowed the paste.
    Disturbed,
    Landed,
    Entered,
    /// It has left the box.
    Taken,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Recorded {
    pub agent: String,
    pub binding: Binding,
    pub cursor: Cursor,
    pub turn: Turn,
}

impl Prompt {
    pub fn state(&self) -> Delivery {
        match self.step {
            Step::Queued => Delivery::Queued,
            Step::Typing(_) => Delivery::Typing,
            Step::Delivered(_) => Delivery::Delivered,
            Step::Unconfirmed(_) => Delivery::Unconfirmed,
            Step::Withdrawn(..) => Delivery::Withdrawn,
            Step::Cancelled => Delivery::Cancelled,
        }
    }

    pub fn preview(&self) -> String {
        self.asked.text.chars().take(PREVIEW).collect()
    }
}

pub struct Queue {
    /// Oldest first.
    prompts: Arc<Mutex<Vec<Prompt>>>,
    journal: Arc<tokio::sync::Mutex<Journal>>,
}

struct Journal {
    path: PathBuf,
    /// Bytes when it was last written anew, and since.
    kept: usize,
    added: usize,
}

/// A prompt that joins the queue, even one that was in it before, goes to its end.
fn put(prompts: &mut Vec<Prompt>, prompt: Prompt) {
    match prompts.iter().rposition(|known| known.id == prompt.id) {
        Some(index) if prompts[index].state().is_pending() || !prompt.state().is_pending() => {
            prompts[index] = prompt
        }
        earlier => {
            earlier.map(|index| prompts.remove(index));
            prompts.push(prompt);
        }
    }
}

impl Journal {
    fn write(&mut self, prompt: Prompt, prompts: &Mutex<Vec<Prompt>>) -> io::Result<()> {
        // Leading, too, in case a crash cut the last line short.
        let line =
            |prompt: &Prompt| serde_json::to_string(prompt).map(|json| format!("\n{json}\n"));
        let (text, is_new) = (line(&prompt)?, !self.path.exists());
        let mut file = cotter_os::file::private().append(true).open(&self.path)?;
        file.write_all(text.as_bytes())?;
        file.sync_data()?;
        if let Some(folder) = self.path.parent().filter(|_| is_new) {
            fs::File::open(folder)?.sync_all()?;
        }
        self.added += text.len();

        let mut kept = locked(prompts);
        put(&mut kept, prompt);
        // The text of a long prompt goes as soon as none waits.
        let is_idle = !kept.iter().any(|prompt| prompt.state().is_pending());
        if self.added > SLACK.max(if is_idle { 0 } else { self.kept }) {
            let is_settled = |prompt: &Prompt| !prompt.state().is_pending();
            let excess = kept
                .iter()
                .filter(|prompt| is_settled(prompt))
                .count()
                .saturating_sub(MOST_SETTLED);
            kept.extract_if(.., |prompt| is_settled(prompt)).take(excess).for_each(drop);
            let whole = kept.iter().map(line).collect::<serde_json::Result<String>>()?;
            drop(kept);
            if cotter_os::file::replace_durably(&self.path, whole.as_bytes()).is_ok() {
                (self.kept, self.added) = (whole.len(), 0);
            }
        }
        Ok(())
    }
}

impl Queue {
    pub fn load(path: PathBuf) -> Result<Self> {
        let text = path.exists().then(|| fs::read(&path)).transpose();
        let text = text.map_err(cotter_session::cannot("read", &path))?.unwrap_or_default();
        let mut prompts = Vec::new();
        text.split(|&byte| byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .for_each(|prompt| put(&mut prompts, prompt));
        Ok(Self {
            prompts: Arc::new(prompts.into()),
            journal: Arc::new(Journal { path, kept: 0, added: text.len() }.into()),
        })
    }

    pub fn last(&self, is_wanted: impl Fn(&Prompt) -> bool) -> Option<Prompt> {
        locked(&self.prompts).iter().rfind(|prompt| is_wanted(prompt)).cloned()
    }

    /// By its id or its key.
    pub fn get(&self, id: &str) -> Result<Prompt> {
        let unknown = || {
            Problem::new(
                Code::NotFound,
                format!("this session has no prompt {id:?}; `cotter queue` lists those that wait"),
            )
        };
        let is_it = |prompt: &Prompt| match id.strip_prefix(KEY_PREFIX) {
            Some(key) => prompt.key.as_deref() == Some(key),
            None => prompt.id == id,
        };
        self.last(is_it).ok_or_else(unknown)
    }

    /// Those that wait, and this many of the last.
    pub fn recent(&self, count: usize) -> Vec<Prompt> {
        let prompts = locked(&self.prompts);
        let is_shown = |(index, prompt): &(usize, &Prompt)| {
            prompt.state().is_pending() || index + count >= prompts.len()
        };
        prompts.iter().enumerate().filter(is_shown).map(|(_, prompt)| prompt.clone()).collect()
    }

    pub fn pending(&self) -> Vec<Prompt> {
        self.recent(0)
    }

    /// `decide` gives the prompt to store, and sees a queue that nobody else is changing.
    async fn store(&self, decide: impl FnOnce() -> Result<(Prompt, bool)>) -> Result<Prompt> {
        let mut journal = self.journal.clone().lock_owned().await;
        let (mut prompt, has_changed) = decide()?;
        if has_changed {
            if !prompt.state().is_pending() {
                prompt.asked =
                    Arc::new(Asked { text: prompt.preview(), meant_for: None, ..*prompt.asked });
            }
            let (stored, prompts) = (prompt.clone(), self.prompts.clone());
            let written = blocking(move || journal.write(stored, &prompts)).await?;
            written.map_err(|error| {
                Problem::new(
                    Code::Failed,
                    format!(
                        "cannot store the prompt: {error}; `cotter doctor` checks the state folder"
                    ),
                )
            })?;
        }
        Ok(prompt)
    }

    /// A key that is known gives its prompt, which is queued again only if none of it was typed.
    pub async fn add(&self, asked: Asked, digest: u64, key: Option<String>) -> Result<Prompt> {
        self.store(|| match self.last(|prompt| key.is_some() && prompt.key == key) {
            Some(known) if known.digest != digest => Err(Problem::new(
                Code::Conflict,
                format!(
                    "that key was used for another text, as prompt {}; use a new one",
                    known.id
                ),
            )),
            Some(known) if known.state() != Delivery::Withdrawn => Ok((known, false)),
            _ if self.pending().len() >= MOST_PENDING => Err(Problem::new(
                Code::Conflict,
                format!("{MOST_PENDING} prompts are queued already; let some be delivered first"),
            )),
            Some(withdrawn) => {
                Ok((Prompt { asked: asked.into(), step: Step::Queued, ..withdrawn }, true))
            }
            None => {
                let last = locked(&self.prompts)
                    .iter()
                    .filter_map(|prompt| prompt.id.strip_prefix('p')?.parse::<u64>().ok())
                    .max();
                let (id, created_at) = (format!("p{}", last.unwrap_or(0) + 1), Timestamp::now());
                Ok((
                    Prompt {
                        id,
                        key,
                        created_at,
                        asked: asked.into(),
                        digest,
                        attempts: 0,
                        step: Step::Queued,
                        shown: None,
                    },
                    true,
                ))
            }
        })
        .await
    }

    /// Changes a prompt if it is still in the state `from`, and returns it as it then is.
    pub async fn advance(
        &self,
        id: &str,
        from: Delivery,
        change: impl FnOnce(&mut Prompt),
    ) -> Result<Prompt> {
        self.store(|| {
            let mut prompt = self.get(id)?;
            let is_there = prompt.state() == from;
            if is_there {
                change(&mut prompt);
            }
            Ok((prompt, is_there))
        })
        .await
    }
}
