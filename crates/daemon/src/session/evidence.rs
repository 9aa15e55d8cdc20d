//! What a status rests on, in words.

use cotter_api::{Evidence, Explained};
use cotter_conversation::Progress;
use cotter_conversation::status::{Said, Sight, Word};

use super::{Session, timestamp};

fn evidence(source: &str, says: impl Into<String>, at: Option<jiff::Timestamp>) -> Evidence {
    Evidence { source: source.to_owned(), says: says.into(), at }
}

fn of_word(word: &Word) -> Evidence {
    let says = match &word.said {
        Said::Blocked { reason: Some(reason), .. } => format!("blocked: {reason}"),
        said => <&str>::from(said).to_owned(),
    };
    evidence(word.source.into(), says, Some(word.at))
}

fn of_transcript(source: &str, progress: &Progress) -> Evidence {
    let says = match (progress.turn.0, progress.outcome, progress.open_calls) {
        (0, ..) => "no turn yet".to_owned(),
        (turn, Some(outcome), _) => format!("turn {turn} {}", <&str>::from(outcome)),
        (turn, None, 0) => format!("turn {turn} is open"),
        (turn, None, _) => format!("turn {turn} is open, and waits for a tool"),
    };
    evidence(source, says, progress.time)
}

impl Session {
    pub fn explain(&self) -> Explained {
        let mut seen = self.observations();
        seen.words.sort_by_key(|word| word.source);
        let mut all = Vec::new();
        all.extend(self.state(|state| state.info.as_ref()?.exit).map(|exit| {
            let says = if exit.cause == cotter_wire::Cause::Rest {
                "went to sleep".to_owned()
            } else {
                format!("exited with {}", exit.code)
            };
            evidence("process", says, Some(timestamp(exit.at)))
        }));
        all.extend(self.occupant().map(|agent| {
            evidence("process", format!("{} started", agent.name), Some(agent.since))
        }));
        all.extend(seen.words.iter().map(of_word));
        all.extend(seen.prompted_at.map(|at| evidence("hook", "took a prompt", Some(at))));
        if seen.agent_since.is_some() {
            all.push(match &seen.screen {
                Sight::Unknown => {
                    evidence("screen", "shows neither its input box nor a dialog", None)
                }
                Sight::Input(text) if text.is_empty() => {
                    evidence("screen", "the input box is empty", None)
                }
                Sight::Input(_) => evidence("screen", "the input box holds text", None),
                Sight::Dialog(dialog) => evidence(
                    "screen",
                    format!("a dialog: {}", dialog.what.headline()),
                    Some(dialog.at),
                ),
            });
        }
        if self.state(|state| state.followed().is_some()) {
            all.push(of_transcript("transcript", &seen.transcript));
        }
        all.extend(
            seen.transcript.question.map(|asked| {
                evidence("transcript", format!("asked: {}", asked.what), Some(asked.at))
            }),
        );
        all.extend(seen.workers.iter().map(|worker| of_transcript("subagent", worker)));
        Explained { session: self.view(), evidence: all }
    }
}
