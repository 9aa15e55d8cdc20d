//! The tools that start and drive sessions.

use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};
use cotter_api::{Kill, NewPrompt, Receipt, Stage, Verdict};
use cotter_session::programs;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::{tool, tool_router};

use super::arguments::{One, Prompt, Start, patience};
use super::{Server, reply, views};
use crate::cli::{self, New};
use crate::commands::target::address;
use crate::commands::{afar, new, send};

/// The agent by its usual name, with no option but its model.
fn known_command(agent: &str, model: Option<String>, is_afar: bool) -> Result<Vec<OsString>> {
    let name = cli::agent(agent).map_err(anyhow::Error::msg)?;
    let agent = cotter_agents::named(&name).context("there is no such agent")?;
    let program = if agent.verb().is_some() && !is_afar {
        programs::own_path()?.into()
    } else {
        agent.command().usual_name().into()
    };
    let mut words = vec![program];
    words.extend(agent.verb().map(OsString::from));
    if let Some(model) = model {
        let is_name =
            model.starts_with(char::is_alphanumeric) && !model.contains(char::is_whitespace);
        ensure!(is_name, "{model:?} is not the name of a model");
        words.extend(["--model".into(), model.into()]);
    }
    Ok(words)
}

/// A prompt that failed is an error, so that a model does not pass over it.
pub fn conclude(receipt: &Receipt) -> Result<String> {
    let shown = views::receipt(receipt).to_string();
    if receipt.verdict == Verdict::Failed { Err(anyhow::Error::msg(shown)) } else { Ok(shown) }
}

impl Server {
    /// Its address.
    async fn own(&self, wanted: &str) -> Result<String> {
        let session = self.daemon.session(&address(&self.home, wanted)?).await?;
        ensure!(
            self.settings.drive_any_session || session.group.as_ref() == Some(&self.group),
            "you did not start {wanted}, so you may only read it; the user's `drive_any_session = true` under [mcp] allows more"
        );
        Ok(session.address())
    }

    async fn queue(&self, session: &str, text: String, now: bool) -> Result<Receipt> {
        let prompt = NewPrompt { text, now, queue: true, ..NewPrompt::default() };
        Ok(self.daemon.send(session, &prompt, &uuid::Uuid::new_v4().to_string()).await?)
    }

    pub async fn await_answer(
        &self,
        session: &str,
        prompt: &str,
        seconds: Option<u32>,
    ) -> Result<String> {
        let settled = send::settle(&self.daemon, session, prompt, Stage::Answered);
        conclude(&match tokio::time::timeout(patience(seconds).unsigned_abs(), settled).await {
            Ok(receipt) => receipt?,
            Err(_) => Receipt {
                verdict: Verdict::TimedOut,
                ..self.daemon.receipt_now(session, prompt).await?
            },
        })
    }

    async fn start(
        &self,
        Start { agent, prompt, name, host, cwd, model, command }: Start,
    ) -> Result<String> {
        let command = match (agent, command) {
            (Some(agent), None) => known_command(&agent, model, host.is_some())?,
            (None, Some(words)) if self.settings.start_any_command => {
                words.into_iter().map(Into::into).collect()
            }
            (_, Some(_)) if !self.settings.start_any_command => {
                bail!(
                    "only known agents are started, and with no flags: give `agent`. The user's `start_any_command = true` under [mcp] allows more"
                )
            }
            _ => bail!("give either `agent` or `command`"),
        };
        let name = name.map(|name| name.parse()).transpose()?;
        let new = New {
            detached: true,
            name,
            cwd,
            command,
            group: Some(self.group.clone()),
            ..New::default()
        };
        let request =
            if host.is_some() { afar::request(new) } else { new::request(&self.home, new)? };
        let session = self
            .daemon
            .create(host.as_deref(), &cotter_api::NewSession { size: None, ..request })
            .await?;
        let mut shown = views::session(&session, &self.group);
        if let Some(prompt) = prompt.filter(|prompt| !prompt.trim().is_empty()) {
            let queued = self.queue(&session.address(), prompt, false).await;
            shown["prompt"] = queued
                .with_context(|| format!("{} has started, but has no prompt", session.name))?
                .id
                .into();
        }
        Ok(shown.to_string())
    }

    async fn send(
        &self,
        Prompt { session, text, wait, now, timeout_seconds }: Prompt,
    ) -> Result<String> {
        let session = self.own(&session).await?;
        let receipt = self.queue(&session, text, now).await?;
        if wait == Some(false) {
            conclude(&receipt)
        } else {
            self.await_answer(&session, &receipt.id, timeout_seconds).await
        }
    }
}

// An agent that is given a prompt may do anything that it is allowed to, so a prompt is destructive.
#[tool_router(router = driving, vis = "pub")]
impl Server {
    /// Starts a coding agent in a session of its own, and returns at once. session_wait gets its answer.
    #[tool(annotations(read_only_hint = false, destructive_hint = true, open_world_hint = true))]
    async fn session_start(&self, Parameters(start): Parameters<Start>) -> CallToolResult {
        reply(self.start(start).await)
    }

    /// Gives a prompt to an agent that you started, and returns its answer. A busy one takes it when it is free.
    #[tool(annotations(read_only_hint = false, destructive_hint = true, open_world_hint = true))]
    async fn session_send(&self, Parameters(send): Parameters<Prompt>) -> CallToolResult {
        reply(self.send(send).await)
    }

    /// Stops the running turn of an agent that you started.
    #[tool(annotations(read_only_hint = false, destructive_hint = true, open_world_hint = false))]
    async fn session_interrupt(
        &self,
        Parameters(One { session }): Parameters<One>,
    ) -> CallToolResult {
        let stopped = async { Ok(self.daemon.interrupt(&self.own(&session).await?).await?) };
        reply(stopped.await.map(|session| views::session(&session, &self.group).to_string()))
    }

    /// Ends a session that you started, and every process in it. Its conversation can still be read.
    #[tool(annotations(
        read_only_hint = false,
        destructive_hint = true,
        idempotent_hint = true,
        open_world_hint = false
    ))]
    async fn session_kill(&self, Parameters(One { session }): Parameters<One>) -> CallToolResult {
        let killed =
            async { Ok(self.daemon.kill(&self.own(&session).await?, &Kill::default()).await?) };
        reply(killed.await.map(|session| views::session(&session, &self.group).to_string()))
    }
}
