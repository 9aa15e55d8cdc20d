//! The calls that drive an agent.

use hyper::Method;

use super::{Call, Client, Result, was_cut_off};
use crate::{
    Answer, Explained, NewPrompt, PromptQuery, Receipt, Session, Stage, Wait, WaitQuery, Waited,
};

fn submission(session: &str, prompt: &NewPrompt, key: &str, until: Option<Stage>) -> Call {
    let wait = if until.is_some() { Wait::Hold } else { Wait::None };
    let query = PromptQuery { wait, until: until.unwrap_or_default() };
    let mut call =
        Call::new(Method::POST, &["sessions", session, "prompts"]).query(&query).body(prompt);
    call.headers.push(("idempotency-key", key.to_owned()));
    call
}

impl Client {
    pub async fn explain(&self, session: &str) -> Result<Explained> {
        self.surely(Call::new(Method::GET, &["sessions", session, "status"])).await
    }

    /// Returns once it is safely queued. The key, of visible ASCII, makes asking again safe.
    pub async fn send(&self, session: &str, prompt: &NewPrompt, key: &str) -> Result<Receipt> {
        self.surely(submission(session, prompt, key, None)).await
    }

    /// Held for a while, `until` a stage. `None` if that was cut off, and may or may not have been done.
    pub async fn send_once(
        &self,
        session: &str,
        prompt: &NewPrompt,
        key: &str,
        until: Option<Stage>,
    ) -> Option<Result<Receipt>> {
        Some(self.once(submission(session, prompt, key, until)).await)
            .filter(|answer| !was_cut_off(answer))
    }

    /// Held until the prompt has got that far, or for a while.
    pub async fn receipt(&self, session: &str, id: &str, until: Stage) -> Result<Receipt> {
        let call = |wait| {
            Call::new(Method::GET, &["sessions", session, "prompts", id])
                .query(&PromptQuery { wait, until })
        };
        self.held(call(Wait::Hold), call(Wait::None)).await
    }

    pub async fn receipt_now(&self, session: &str, id: &str) -> Result<Receipt> {
        let query = PromptQuery { wait: Wait::None, ..PromptQuery::default() };
        self.surely(Call::new(Method::GET, &["sessions", session, "prompts", id]).query(&query))
            .await
    }

    pub async fn queue(&self, session: &str) -> Result<Vec<Receipt>> {
        self.surely(Call::new(Method::GET, &["sessions", session, "prompts"])).await
    }

    pub async fn cancel(&self, session: &str, id: &str) -> Result<Receipt> {
        self.surely(Call::new(Method::DELETE, &["sessions", session, "prompts", id])).await
    }

    pub async fn wait(&self, session: &str, query: &WaitQuery) -> Result<Waited> {
        let call = |query| Call::new(Method::GET, &["sessions", session, "wait"]).query(query);
        self.held(call(query), call(&WaitQuery { wait: Wait::None, ..query.clone() })).await
    }

    /// Asking twice is safe: once a key has gone out, the request's id is stale.
    pub async fn answer(&self, session: &str, answer: &Answer) -> Result<Session> {
        self.surely(Call::new(Method::POST, &["sessions", session, "answer"]).body(answer)).await
    }

    pub async fn interrupt(&self, session: &str) -> Result<Session> {
        self.surely(Call::new(Method::POST, &["sessions", session, "interrupt"])).await
    }
}
