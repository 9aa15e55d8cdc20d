//! The file that a session's hooks append to.
//!
//! A hook writes one line and exits, so it costs the agent little, and nothing is missed while the
//! daemon is down. A line is the same for every agent, and holds none of the conversation.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cotter_conversation::Dated;
use cotter_conversation::status::Said;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Binding;
use crate::reply::Piece;
use crate::transcript::Tail;

/// A full spool becomes the previous one, so the two never hold much more than twice this.
const FULL: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// The agent says which conversation it is in. Only its start does, so no late word can rebind.
    Bound(Lead),
    /// Cotter has worked that out by itself.
    Found(Lead),
    Said(Said),
    /// It has taken a prompt, which its transcript may not show for a moment.
    Prompted,
    /// A dialog may open as soon as this hook returns.
    MayAsk,
    /// Something has been said in the conversation with this id, so it should have a transcript.
    Begun(String),
    /// It has left the conversation with this id for a blank one. `Begun` takes that back.
    Left(String),
    /// More of its reply, which goes to a file of its own.
    Writes(Piece),
}

/// A conversation whose file may still have to be looked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lead {
    pub id: String,
    pub path: Option<PathBuf>,
}

impl Lead {
    pub(crate) fn to(id: impl Into<String>) -> Self {
        Self { id: id.into(), path: None }
    }
}

impl From<Binding> for Lead {
    fn from(Binding { id, path, .. }: Binding) -> Self {
        Self { id, path: Some(path) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry<T> {
    pub at: Timestamp,
    pub agent: String,
    pub signal: T,
}

fn previous(spool: &Path) -> PathBuf {
    spool.with_added_extension("1")
}

fn is_full(spool: &Path) -> bool {
    fs::metadata(spool).is_ok_and(|metadata| metadata.len() > FULL)
}

fn turn_over(spool: &Path) -> io::Result<()> {
    // Of hooks that run at once, only the first may.
    let turn = cotter_os::file::private().open(spool.with_added_extension("lock"))?;
    turn.lock()?;
    if !is_full(spool) {
        return Ok(());
    }
    let Heard { lead, left, .. } = Spool::new(spool).read().clone();
    fs::rename(spool, previous(spool))?;
    // Or a long conversation would lose its binding with the next spool.
    let Some(Entry { at, agent, signal }) = lead else { return Ok(()) };
    let mut file = cotter_os::file::private().append(true).open(spool)?;
    let left = left.map(|left| (left.at, Signal::Left(left.what)));
    [(at, Signal::Found(signal))].into_iter().chain(left).try_for_each(|(at, signal)| {
        let line = serde_json::to_string(&Entry { at, agent: agent.clone(), signal })? + "\n";
        file.write_all(line.as_bytes())
    })
}

pub fn append(spool: &Path, agent: &str, signal: Signal) -> io::Result<()> {
    let entry = Entry { at: Timestamp::now(), agent: agent.to_owned(), signal };
    // Leading, too, in case a full disk cut the last line short.
    let line = format!("\n{}\n", serde_json::to_string(&entry)?);
    if is_full(spool) {
        turn_over(spool)?;
    }
    // One write to a file opened for appending: hooks that run at once never mix their lines.
    let mut file = cotter_os::file::private().append(true).open(spool)?;
    file.write_all(line.as_bytes())?;
    // After a power cut, this is how the conversation is found again.
    if matches!(entry.signal, Signal::Bound(_) | Signal::Found(_)) {
        file.sync_data()
    } else {
        Ok(())
    }
}

/// What a spool adds up to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Heard {
    pub lead: Option<Entry<Lead>>,
    pub said: Option<Entry<Said>>,
    pub prompted_at: Option<Timestamp>,
    pub begun: Option<String>,
    /// The conversation that it must not be woken in.
    pub left: Option<Dated<String>>,
    /// When a hook last named a conversation. The user may have turned hooks off.
    pub bound_at: Option<Timestamp>,
}

impl Heard {
    fn add(&mut self, Entry { at, agent, signal }: Entry<Signal>) {
        let known = self.lead.as_ref().map(|known| &known.signal);
        let mut lead = match signal {
            Signal::MayAsk | Signal::Writes(_) => return,
            Signal::Begun(id) => {
                self.left = None;
                return self.begun = Some(id);
            }
            Signal::Left(id) => return self.left = Some(Dated { what: id, at }),
            Signal::Prompted => return self.prompted_at = Some(at),
            Signal::Said(signal) => return self.said = Some(Entry { at, agent, signal }),
            Signal::Bound(lead) => {
                self.bound_at = Some(at);
                lead
            }
            // It was worked out just before the hook spoke, and written just after.
            Signal::Found(lead)
                if known.is_some_and(|known| known.id != lead.id)
                    && self.bound_at.is_some_and(|bound| {
                        at.duration_since(bound) < SignedDuration::from_secs(1)
                    }) =>
            {
                return;
            }
            Signal::Found(lead) => lead,
        };
        let before =
            known.filter(|known| known.id == lead.id).and_then(|known| known.path.as_ref());
        // Resumed in another folder, an agent may name that folder's file, and go on in the old one.
        let is_elsewhere = |named: &mut PathBuf| {
            before.is_some_and(|before| {
                before != named
                    && before.file_name() == named.file_name()
                    && before.exists()
                    && !named.exists()
            })
        };
        lead.path.take_if(is_elsewhere);
        lead.path = lead.path.or(before.cloned());
        self.lead = Some(Entry { at, agent, signal: lead });
        self.left = None;
    }
}

pub struct Spool {
    previous: Option<Tail>,
    current: Tail,
    heard: Heard,
}

impl Spool {
    pub fn new(path: &Path) -> Self {
        Self {
            previous: Some(Tail::new(previous(path))),
            current: Tail::new(path.to_owned()),
            heard: Heard::default(),
        }
    }

    pub fn read(&mut self) -> &Heard {
        let mut fold = |record: &str| {
            serde_json::from_str(record).into_iter().for_each(|entry| self.heard.add(entry))
        };
        if let Some(mut previous) = self.previous.take() {
            previous.read(&mut fold);
        }
        self.current.read(&mut fold);
        &self.heard
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guess_gives_a_path_to_what_a_hook_named_and_never_overrules_it() {
        let (mut heard, at) = (Heard::default(), Timestamp::UNIX_EPOCH);
        let found = |id: &str| Signal::Found(Binding::new(id, format!("/{id}")).into());
        for signal in [
            Signal::Bound(Lead::to("new")),
            found("old"),
            found("new"),
            Signal::Bound(Lead::to("new")),
        ] {
            heard.add(Entry { at, agent: String::new(), signal });
        }
        assert_eq!(heard.lead.unwrap().signal, Binding::new("new", "/new").into());
    }

    #[test]
    fn hooks_that_find_it_full_together_lose_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (path, start) = (folder.path().join("hooks"), std::sync::Barrier::new(4));
        fs::write(&path, "\n".repeat(FULL as usize + 1)).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (start.wait(), append(&path, "agent", Signal::Prompted).unwrap()));
            }
        });
        let both = [previous(&path), path].map(|file| fs::read_to_string(file).unwrap()).concat();
        assert_eq!((both.matches("prompted").count(), both.len() > FULL as usize), (4, true));
    }

    #[test]
    fn a_spool_stays_bounded_and_keeps_the_last_binding() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("hooks");
        let mut follower = Spool::new(&path);
        for number in 0..700 {
            let lead = Lead::to(format!("{number:>8000}"));
            append(&path, "agent", Signal::Bound(lead.clone())).unwrap();
            assert_eq!(follower.read().lead.as_ref().unwrap().signal, lead);
        }
        let size: u64 =
            crate::entries(folder.path()).map(|file| file.metadata().unwrap().len()).sum();
        assert!(size < 2 * FULL + 20_000, "{size}");
        assert_eq!(Spool::new(&path).read().lead, follower.read().lead);
    }
}
