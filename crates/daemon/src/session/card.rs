//! A session at a glance. It is only worked out while somebody looks.

use cotter_agents::Binding;
use cotter_agents::transcript::Transcript;
use cotter_api::Card;
use cotter_conversation::{Body, Cursor, Key, Kind, Kinds, Selection, Usage, subject_of};

use super::{Session, timestamp};
use crate::locked;

const LONGEST_LINE: usize = 200;
const SPOKEN: Kinds =
    Kinds::NONE.with(Kind::User).with(Kind::Assistant).with(Kind::ToolCall).with(Kind::Error);

#[derive(Clone, Default)]
pub struct Headline {
    /// What it was read from, and by which prices.
    of: Option<(Binding, Key, Key)>,
    topic: Option<String>,
    last_line: Option<String>,
    usage: Option<Usage>,
}

fn read(transcript: &mut Transcript) -> std::io::Result<Headline> {
    let start = Cursor { place: transcript.place_before_last(1, SPOKEN)?, ..Cursor::default() };
    let batch = transcript.read(
        start,
        &Selection { kinds: SPOKEN, limit: Some(LONGEST_LINE), ..Selection::default() },
    )?;
    let text = batch.and_then(|mut batch| match batch.events.pop()?.body {
        Body::ToolCall { name, input, .. } => {
            Some(format!("{name} {}", subject_of(&input.value())))
        }
        mut body => body.text_mut().map(std::mem::take),
    });
    let tally = transcript.tally();
    Ok(Headline {
        of: None,
        topic: transcript
            .title()
            .map(Into::into)
            .or(tally.first_prompt.clone().map(|first| first.what)),
        last_line: text.map(|text| {
            text.split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .chars()
                .take(LONGEST_LINE)
                .collect()
        }),
        usage: Some(tally.usage).filter(|usage| usage.spend.requests > 0),
    })
}

impl Session {
    async fn headline(&self) -> Option<Headline> {
        let ((agent, binding), version) =
            self.state(|state| Some((state.conversation()?, state.transcript_version)))?;
        let of = Some((binding.clone(), version, self.config().prices.stamp()));
        if locked(&self.headline).of != of {
            let lease = self.feeds.lease(agent, binding);
            let mut headline = Headline { of, ..lease.read(read).await.ok()? };
            if let Some(usage) = headline.usage.as_mut().filter(|_| self.has_ended()) {
                usage.spend += self.delegated_spend(&lease, &mut Default::default()).await;
            }
            *locked(&self.headline) = headline;
        }
        Some(locked(&self.headline).clone())
    }

    /// With what it spent, even if it ended before this daemon began.
    pub async fn full_view(&self) -> cotter_api::Session {
        let mut view = self.view();
        if self.has_ended() {
            view.usage = self.headline().await.and_then(|headline| headline.usage).or(view.usage);
        }
        view
    }

    pub async fn card(&self) -> Card {
        let Headline { topic, last_line, usage, .. } = self.headline().await.unwrap_or_default();
        let (mut session, seen) = (self.view(), self.observations());
        session.usage =
            if self.has_ended() { usage.or(session.usage) } else { session.usage.or(usage) };
        let exit = self.state(|state| state.info.as_ref()?.exit).map(|exit| timestamp(exit.at));
        let asked = session.status.attention.as_ref().map(|attention| attention.since);
        let began = seen.transcript.since.or(seen.words.iter().map(|word| word.at).max());
        Card {
            project: self.checkout(&session.cwd).project,
            since: exit
                .or(asked)
                .or(began)
                .unwrap_or_default()
                .max(self.state(|state| state.life_began_at())),
            topic,
            last_line,
            session,
            notice: self.state(|state| state.notice.clone()),
        }
    }
}
