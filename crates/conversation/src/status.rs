//! What an agent is doing, from what was observed of it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use utoipa::ToSchema;

use crate::{Outcome, Progress};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Activity {
    Starting,
    Ready,
    Working,
    Blocked,
    Failed,
    Exited,
    /// Its holder does not answer, or speaks another protocol.
    Unreachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AttentionKind {
    Input,
    Approval,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Attention {
    pub kind: AttentionKind,
    pub reason: String,
    pub request_id: String,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub activity: Activity,
    pub attention: Option<Attention>,
}

impl From<Activity> for Status {
    fn from(activity: Activity) -> Self {
        Self { activity, attention: None }
    }
}

/// What a program says of itself through its terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reported {
    Idle,
    Working,
    Blocked(Attention),
    Done,
    Error,
    /// It has withdrawn its reports, as it does when it quits.
    Nothing,
}

/// The observations that still count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evidence {
    report: Option<Reported>,
    has_started: bool,
}

impl Evidence {
    /// Of a program that is not expected to show that it has started.
    pub fn started() -> Self {
        Self { report: None, has_started: true }
    }

    pub fn report(&mut self, reported: Reported) {
        self.has_started = true;
        self.report = match (reported, self.report.take()) {
            // Codex turns `error` into `idle` at any key, but the last turn has still failed.
            (Reported::Idle, Some(Reported::Error)) => Some(Reported::Error),
            (Reported::Nothing, _) => None,
            (reported, _) => Some(reported),
        };
    }

    /// Whether the status depends on the transcript, as it does for agents that report nothing.
    pub fn needs_transcript(&self) -> bool {
        self.report.is_none()
    }

    /// The program's own word wins: a transcript misses an early Esc, a kill and background work.
    /// A turn left open before `started_at` belongs to an earlier life of the agent.
    pub fn status(&self, transcript: Progress, started_at: Timestamp) -> Status {
        let activity = match (&self.report, transcript) {
            (Some(Reported::Blocked(attention)), _) => {
                return Status { activity: Activity::Blocked, attention: Some(attention.clone()) };
            }
            (Some(Reported::Working), _) => Activity::Working,
            (Some(Reported::Error), _) => Activity::Failed,
            (Some(_), _) => Activity::Ready,
            (None, Progress::Open { since }) if since.is_none_or(|since| since >= started_at) => {
                Activity::Working
            }
            (None, Progress::Ended(Outcome::Failed)) => Activity::Failed,
            (None, Progress::NoTurnYet) if !self.has_started => Activity::Starting,
            (None, _) => Activity::Ready,
        };
        activity.into()
    }
}

#[cfg(test)]
mod tests {
    use super::Reported::*;
    use super::*;

    fn activity(reports: &[Reported], transcript: Progress) -> Activity {
        let mut evidence = Evidence::default();
        reports.iter().for_each(|report| evidence.report(report.clone()));
        evidence.status(transcript, Timestamp::UNIX_EPOCH).activity
    }

    #[test]
    fn reports_outweigh_the_transcript() {
        let open = Progress::Open { since: None };
        assert_eq!(activity(&[Working, Idle], open), Activity::Ready, "Esc before the first token");
        assert_eq!(
            activity(&[Working], Progress::Ended(Outcome::Completed)),
            Activity::Working,
            "a subagent works on"
        );
    }

    #[test]
    fn a_failure_lasts_until_the_next_turn() {
        assert_eq!(activity(&[Working, Error, Idle], Progress::NoTurnYet), Activity::Failed);
        assert_eq!(activity(&[Error, Idle, Working, Done], Progress::NoTurnYet), Activity::Ready);
    }

    #[test]
    fn without_reports_the_transcript_decides() {
        assert_eq!(activity(&[], Progress::NoTurnYet), Activity::Starting);
        assert_eq!(
            activity(&[], Progress::Open { since: Some(Timestamp::MAX) }),
            Activity::Working
        );
        assert_eq!(
            activity(&[], Progress::Open { since: Some(Timestamp::MIN) }),
            Activity::Ready,
            "killed, then resumed"
        );
        assert_eq!(activity(&[], Progress::Ended(Outcome::Failed)), Activity::Failed);
    }
}
