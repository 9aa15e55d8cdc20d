use jiff::{SignedDuration, Timestamp};

use super::{
    Activity, Attention, AttentionKind, Life, Observations, Said, Sight, Source, Status, Word,
};
use crate::{Key, Outcome};

/// An agent that has taken a prompt may be this slow to say that it works.
const STARTING_TURN: SignedDuration = SignedDuration::from_secs(20);
const SLOW_DRAWING: SignedDuration = SignedDuration::from_secs(60);
/// An agent's last word may come before its answer is on disk.
const SETTLING: SignedDuration = SignedDuration::from_secs(3);
/// The hook that tells of a turn's end has run by then.
const LAST_HOOK: SignedDuration = SignedDuration::from_secs(10);
/// An agent that has reported nothing by now is of a version that never will.
const FIRST_REPORT: SignedDuration = SignedDuration::from_secs(10);
/// How far an agent's word and its screen may be out of step.
const DRAWING: SignedDuration = SignedDuration::from_millis(700);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub stalled_after: SignedDuration,
    pub start_grace: SignedDuration,
    /// How long a title is waited for, before the first prompt stands in.
    pub title_wait: SignedDuration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            stalled_after: SignedDuration::from_secs(30),
            start_grace: SignedDuration::from_mins(5),
            title_wait: SignedDuration::from_secs(30),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    pub status: Status,
    /// There is a sign of one, even if not yet enough to tell a person.
    pub may_have_dialog: bool,
    /// When the clock alone may change it.
    pub changes_at: Option<Timestamp>,
}

pub fn assess(seen: &Observations, timing: Timing, now: Timestamp) -> Assessment {
    let mut judge = Judge { seen, timing, now, changes_at: None };
    let (activity, attention) = match seen.life {
        Life::Asleep => (Activity::Asleep, None),
        Life::Exited => (Activity::Exited, None),
        Life::Unreachable => (Activity::Unreachable, None),
        Life::Running => judge.running(),
    };
    let may_go_on =
        activity.is_busy() || activity == Activity::Unreachable || judge.dialog().is_some();
    // A turn that the agent has left without a word was cut off.
    let is_cut_off = seen.transcript.is_in_turn()
        && (!activity.is_awake() || !may_go_on || !judge.is_of_this_life(seen.transcript.since));
    let cut_off = if activity == Activity::Failed { Outcome::Failed } else { Outcome::Interrupted };
    let outcome = seen.transcript.outcome.or(is_cut_off.then_some(cut_off));
    let status = Status { activity, attention, turn: seen.transcript.turn, outcome };
    let may_have_dialog = matches!(seen.screen, Sight::Dialog(_))
        || judge.word().is_some_and(|word| matches!(word.said, Said::Blocked { .. }));
    Assessment { status, may_have_dialog, changes_at: judge.changes_at }
}

struct Judge<'a> {
    seen: &'a Observations,
    timing: Timing,
    now: Timestamp,
    changes_at: Option<Timestamp>,
}

fn attention(kind: AttentionKind, reason: &str, since: Timestamp, mark: &str) -> Attention {
    let request_id = Key::of(&[kind.into(), &since.to_string(), mark]).to_string();
    Attention {
        kind,
        reason: reason.to_owned(),
        request_id,
        since,
        detail: String::new(),
        options: Vec::new(),
        takes_several: false,
    }
}

impl Judge<'_> {
    fn has_passed(&mut self, start: Timestamp, span: SignedDuration) -> bool {
        let end = start.saturating_add(span).unwrap_or(Timestamp::MAX);
        if self.now < end {
            self.changes_at = self.changes_at.into_iter().chain([end]).min();
        }
        self.now >= end
    }

    fn is_of_this_life(&self, time: Option<Timestamp>) -> bool {
        time.zip(self.seen.agent_since).is_none_or(|(time, start)| match time.subsec_nanosecond() {
            // Some agents write whole seconds.
            0 => time.as_second() >= start.as_second(),
            _ => time >= start,
        })
    }

    /// The most telling, but for a hook's whose successor was lost, as it is on a full disk.
    fn word(&mut self) -> Option<&Word> {
        let seen = self.seen;
        let ended_at = seen.transcript.outcome.and(seen.transcript.since);
        let mut is_outlived = |word: &Word| {
            word.source == Source::Hook
                && matches!(word.said, Said::Working | Said::Blocked { .. })
                && ended_at.is_some_and(|end| end > word.at && self.has_passed(end, LAST_HOOK))
        };
        seen.words.iter().filter(|word| !is_outlived(word)).min_by_key(|word| word.source)
    }

    fn running(&mut self) -> (Activity, Option<Attention>) {
        if let Some(request) = self.dialog() {
            return (Activity::Blocked, Some(request));
        }
        let question = self.seen.transcript.question.as_ref();
        let question = question
            .filter(|question| self.is_of_this_life(Some(question.at)))
            .map(|question| attention(AttentionKind::Input, &question.what, question.at, ""));
        let obstacle = self.seen.obstructed.map(|since| {
            attention(AttentionKind::Input, "text in the input box holds up a prompt", since, "")
        });
        match self.activity() {
            Activity::Working => match self.stall() {
                Some(warning) => (Activity::Stalled, Some(warning)),
                None => (Activity::Working, question),
            },
            Activity::Starting => (Activity::Starting, self.slow_start()),
            idle => match obstacle.or(question) {
                Some(request) => (Activity::Blocked, Some(request)),
                None => (idle, None),
            },
        }
    }

    /// Only a positive sign blocks: the agent's own word, or a dialog at the foot of its screen.
    fn dialog(&mut self) -> Option<Attention> {
        let seen = self.seen;
        let shown = match &seen.screen {
            Sight::Dialog(dialog) => Some(dialog),
            _ => None,
        };
        let keystrokes = self.seen.keystrokes.to_string();
        let word = self.word().cloned();
        let mut request = match (&word, shown) {
            // The screen is drawn after the word, so it must not go into this id.
            (Some(Word { said: Said::Blocked { kind, reason }, at, source }), _)
                if *source < Source::Title || self.seen.screen == Sight::Unknown =>
            {
                let (headline, reason) =
                    (shown.map(|shown| shown.what.headline()), reason.as_deref());
                let reason = match kind {
                    AttentionKind::Approval => {
                        reason.or(headline).unwrap_or("it asks for approval")
                    }
                    // Of several questions, only the first is reported.
                    _ => headline
                        .filter(|line| line.ends_with('?'))
                        .or(reason)
                        .or(headline)
                        .unwrap_or("a dialog is open"),
                };
                attention(*kind, reason, *at, &keystrokes)
            }
            // An agent that speaks of its dialogs is about to, or has just closed this one.
            (Some(word), Some(shown))
                if word.source < Source::Title
                    && !self.has_passed(word.at.max(shown.at), DRAWING) =>
            {
                return None;
            }
            (_, Some(shown)) => {
                let request_id = Key::of(&[&shown.what.text, &keystrokes]).to_string();
                Attention {
                    request_id,
                    ..attention(shown.what.kind, shown.what.headline(), shown.at, "")
                }
            }
            (_, None) => return None,
        };
        if let Some(shown) = shown {
            (request.detail, request.options) =
                (shown.what.text.clone(), shown.what.options.clone());
            request.takes_several = !shown.what.ticks.is_empty();
        }
        Some(request)
    }

    fn activity(&mut self) -> Activity {
        let seen = self.seen;
        let turn = &seen.transcript;
        let has_turn = turn.turn.0 > 0 && self.is_of_this_life(turn.since);
        let (is_open, outcome) = (has_turn && turn.is_in_turn(), turn.outcome.filter(|_| has_turn));
        let unrecorded = seen.prompted_at.filter(|&at| Some(at) > turn.time);
        let begun = turn.since.filter(|_| is_open).max(unrecorded);
        let word = self.word().cloned();
        let is_working = match &word {
            // No hook tells of an interrupt.
            Some(Word { said: Said::Working, source: Source::Hook, at }) => {
                !(outcome == Some(Outcome::Interrupted) && turn.since > Some(*at))
            }
            Some(Word { said: Said::Working | Said::Blocked { .. }, .. }) => true,
            Some(Word { said: Said::Idle, source: Source::Report, at }) if begun <= Some(*at) => {
                false
            }
            Some(Word { at, said, source }) => match begun {
                // A title is drawn with the screen, which a long prompt holds up.
                Some(begun)
                    if is_open && *source == Source::Title && seen.touched_at < Some(begun) =>
                {
                    !self.has_passed(begun.max(*at), SLOW_DRAWING)
                }
                Some(begun) if begun > *at => !self.has_passed(begun, STARTING_TURN),
                // With no key to stop it, it has more likely been slow to draw.
                Some(begun) if *said == Said::Idle && seen.touched_at < Some(begun) => {
                    !self.has_passed(*at, STARTING_TURN)
                }
                Some(_) => !self.has_passed(*at, SETTLING),
                None => false,
            },
            None => is_open,
        };
        if is_working || seen.workers.iter().any(|worker| self.is_of_this_life(worker.time)) {
            Activity::Working
        } else if outcome == Some(Outcome::Failed)
            || word.as_ref().is_some_and(|word| word.said == Said::Error)
        {
            Activity::Failed
        } else if has_turn || self.has_started(word.map(|word| word.source)) {
            Activity::Ready
        } else {
            Activity::Starting
        }
    }

    /// A title is set, and a box may be drawn, before a start-up dialog opens.
    fn has_started(&mut self, source: Option<Source>) -> bool {
        let Some(start) = self.seen.agent_since else { return true };
        match (source, &self.seen.screen) {
            (Some(Source::Report | Source::Progress | Source::Bell), _) => true,
            (_, Sight::Input(_)) if self.seen.expects_reports => {
                self.has_passed(start, FIRST_REPORT)
            }
            (_, Sight::Input(_)) => {
                let drawn_at = self.seen.words.iter().map(|word| word.at).max();
                self.has_passed(drawn_at.unwrap_or(start), self.seen.warm_up)
            }
            (Some(Source::Screen), _) => true,
            _ => false,
        }
    }

    /// A spinner is no progress; a record or a word is.
    fn stall(&mut self) -> Option<Attention> {
        let seen = self.seen;
        let threads = || [&seen.transcript].into_iter().chain(&seen.workers);
        // While a subagent works, the call that waits for it is not what is slow.
        let mut busy = threads().skip(usize::from(!seen.workers.is_empty()));
        if !busy.all(|thread| thread.is_in_turn() && thread.open_calls > 0) {
            return None;
        }
        let last = threads()
            .filter_map(|thread| thread.time)
            .chain(self.word().map(|word| word.at))
            .max()?;
        let span = self.timing.stalled_after;
        let reason = format!("a tool has shown no progress for {span:#}");
        self.has_passed(last, span)
            .then(|| attention(AttentionKind::Warning, &reason, last + span, ""))
    }

    fn slow_start(&mut self) -> Option<Attention> {
        let (start, span) = (self.seen.agent_since?, self.timing.start_grace);
        let reason = format!("it has not started after {span:#}; look at its screen");
        self.has_passed(start, span)
            .then(|| attention(AttentionKind::Warning, &reason, start + span, ""))
    }
}
