//! One turn: a prompt, and then requests and tool calls until the model has no more.

use std::time::Duration;

use cotter_agents::builtin::records::{Record, Reply};
use cotter_conversation::Outcome;

use crate::journal::Floor;
use crate::link::{Link, Update};
use crate::model::{Backoff, Draft, Failure, Finish, Request};
use crate::{Assistant, Error, Result, calls};

/// Requests. A model that is caught in a loop would otherwise run up a bill for ever.
const MOST_STEPS: usize = 1000;
const LOCK_PAUSE: Duration = Duration::from_millis(50);

/// Why a turn ends early.
pub enum Stop {
    Interrupted,
    Model(Failure),
    Own(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Own(error)
    }
}

impl Assistant {
    /// Waits for any other process's turn, and reads what that has added.
    pub(crate) async fn await_floor(&mut self, link: &Link) -> Result<Floor> {
        loop {
            if let Some(floor) = self.journal.take_floor()? {
                let theirs = self.conversation.add_all(self.journal.read());
                if !theirs.is_empty() {
                    self.conversation.forget_reasoning();
                }
                self.tell(theirs, link);
                return Ok(floor);
            }
            link.send(Update::Doing("Waiting for another process's turn in this conversation"));
            let paused = link.stop.run_until_cancelled(tokio::time::sleep(LOCK_PAUSE)).await;
            paused.ok_or_else(|| {
                Error::Setup(
                    "another process has a turn in this conversation, so nothing was sent"
                        .to_owned(),
                )
            })?;
        }
    }

    pub(crate) async fn turn(&mut self, text: String, link: &Link) -> Result<()> {
        let _floor = self.await_floor(link).await?;
        if self.conversation.model.as_ref() != Some(&self.model.choice()) {
            self.record(Record::Model(self.model.choice()), link)?;
        }
        self.record(Record::Prompt { text, steers: false }, link)?;
        let (outcome, error) = match self.steps(link).await {
            Ok(()) => (Outcome::Completed, None),
            Err(Stop::Interrupted) => (Outcome::Interrupted, None),
            Err(Stop::Model(failure)) => (Outcome::Failed, Some(failure.to_string())),
            Err(Stop::Own(error)) => (Outcome::Failed, Some(error.to_string())),
        };
        let (usage, usage_by_model) =
            (self.conversation.spend(), self.conversation.by_model.clone());
        self.record(Record::TurnEnd { outcome, error, usage, usage_by_model }, link)
    }

    async fn steps(&mut self, link: &Link) -> Result<(), Stop> {
        for _ in 0..MOST_STEPS {
            let (reply, finish) = self.next_reply(link).await?;
            // The calls as they were saved, so that what runs is what the record shows.
            let saved = self.save(Record::Reply(reply))?;
            let calls: Vec<_> =
                match saved.iter().rfind(|record| matches!(record, Record::Reply(_))) {
                    Some(Record::Reply(reply)) => reply.calls().cloned().collect(),
                    _ => Vec::new(),
                };
            self.tell(saved, link);
            match finish {
                Finish::Done => {}
                Finish::Length if calls.is_empty() => {
                    let why = "the reply was cut off at the limit of its length; say \"go on\", or raise `max_output_tokens`";
                    return Err(Stop::Model(Failure::Final(why.to_owned())));
                }
                Finish::Length => {
                    self.notice("The reply was cut off at the limit of its length.", link)?
                }
                Finish::Refused => {
                    return Err(Stop::Model(Failure::Final(
                        "the model declined to go on; reword the prompt, or use /model".to_owned(),
                    )));
                }
            }
            for call in &calls {
                let result = self.call(call, link).await?;
                self.record(Record::Result(result), link)?;
            }
            if link.stop.is_cancelled() {
                return Err(Stop::Interrupted);
            }
            let steering = link.steering.take();
            if calls.is_empty() && steering.is_empty() {
                return Ok(());
            }
            for text in steering {
                self.record(Record::Prompt { text, steers: true }, link)?;
            }
        }
        Err(Stop::Model(Failure::Final(format!(
            "the turn has made {MOST_STEPS} requests; a new prompt goes on"
        ))))
    }

    fn notice(&mut self, text: &str, link: &Link) -> Result<()> {
        self.record(Record::Notice { text: text.to_owned() }, link)
    }

    async fn next_reply(&mut self, link: &Link) -> Result<(Reply, Finish), Stop> {
        if self.is_nearly_full() {
            self.compact(link).await?;
        }
        let mut has_made_room = false;
        loop {
            link.send(Update::Doing("Working"));
            match self.request(None, link).await {
                Err(Stop::Model(Failure::TooLong(_)))
                    if !std::mem::replace(&mut has_made_room, true)
                        && self.compact(link).await? => {}
                Err(Stop::Model(Failure::Images(_))) if self.conversation.forget_images() => {
                    self.notice(
                        "The server refused an image, so the images so far are left out.",
                        link,
                    )?;
                }
                Err(Stop::Model(Failure::ToolsWithReasoning(_)))
                    if self.model.forgo_reasoning() =>
                {
                    self.notice(
                        "This model takes tools here only without reasoning, so that is off.",
                        link,
                    )?;
                }
                reply => return reply,
            }
        }
    }

    /// Asks for the conversation's next reply or, unseen, for something `aside`. It retries what may pass.
    pub(crate) async fn request(
        &mut self,
        aside: Option<&Request<'_>>,
        link: &Link,
    ) -> Result<(Reply, Finish), Stop> {
        let (mut backoff, tools) = (Backoff::default(), calls::specs());
        loop {
            let usual = Request {
                system: &self.instructions.text,
                messages: &self.conversation.messages,
                tools: &tools,
            };
            let show = |voice, text: &str| {
                if aside.is_none() {
                    link.send(Update::Delta(voice, text.to_owned()));
                }
            };
            let mut draft = Draft::new(self.model.name(), &show);
            let streamed = self.model.stream(aside.unwrap_or(&usual), &mut draft);
            let failure = match link.stop.run_until_cancelled(streamed).await {
                Some(Ok(finish)) => return Ok((draft.finish(), finish)),
                Some(Err(failure)) => Some(failure),
                None => None,
            };
            // What was begun is paid for. Its words stay only where the user has stopped them.
            if let Some(begun) = draft.remains(failure.is_none() && aside.is_none()) {
                self.record(Record::Reply(begun), link)?;
            }
            let failure = failure.ok_or(Stop::Interrupted)?;
            let Some(pause) = backoff.pause_after(&failure) else {
                return Err(Stop::Model(failure));
            };
            self.notice(&format!("Trying again in {:.1} s: {failure}", pause.as_secs_f64()), link)?;
            link.stop
                .run_until_cancelled(tokio::time::sleep(pause))
                .await
                .ok_or(Stop::Interrupted)?;
        }
    }
}
