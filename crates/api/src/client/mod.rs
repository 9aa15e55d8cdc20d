//! Calls the daemon, and starts it when it is not there.
//!
//! This file says how a call is made, and when it is made again. The calls are in the others.

mod call;
mod conversations;
mod drive;
mod hosts;
mod sessions;
mod web;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use call::Call;
use cotter_session::Home;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Method, Response};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use crate::{Code, Daemon, Messages, Problem, socket, stamp};

/// Well past a held read, and the first reading of a transcript of many gigabytes.
const PATIENCE: Duration = Duration::from_secs(90);
/// How long a daemon may take to come or to go.
const TURNOVER: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(2);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Problem(#[from] Problem),
    #[error("the daemon does not answer ({cause}); sessions are not affected; see {log}")]
    NoAnswer { cause: io::Error, log: PathBuf },
}

impl From<cotter_session::Error> for Error {
    fn from(error: cotter_session::Error) -> Self {
        Self::Problem(error.into())
    }
}

type Result<T> = std::result::Result<T, Error>;

fn was_cut_off<T>(answer: &Result<T>) -> bool {
    match answer {
        Err(Error::NoAnswer { cause, .. }) => cause.kind() != io::ErrorKind::TimedOut,
        Err(Error::Problem(problem)) => matches!(problem.error, Code::LinkLost | Code::Overloaded),
        Ok(_) => false,
    }
}

pub struct Client {
    home: Home,
    has_checked_age: AtomicBool,
    /// Told, if requests are to wait for a host that is lost.
    on_cut: Mutex<Option<fn(&Problem)>>,
}

impl Client {
    pub fn new(home: Home) -> Self {
        Self { home, has_checked_age: false.into(), on_cut: None.into() }
    }

    /// From now on, what is safe to ask twice waits for a lost host for ever. With `None`, it no longer does.
    pub fn outlast_cuts(&self, tell: Option<fn(&Problem)>) {
        *self.on_cut.lock().unwrap_or_else(PoisonError::into_inner) = tell;
    }

    fn patience_with_crashes(&self) -> Duration {
        if self.on_cut.lock().is_ok_and(|tell| tell.is_some()) { PATIENCE } else { TURNOVER }
    }

    fn outlasts<T>(&self, answer: &Result<T>) -> bool {
        match (answer, *self.on_cut.lock().unwrap_or_else(PoisonError::into_inner)) {
            (Err(Error::Problem(problem)), Some(tell)) if problem.is_of_the_link() => {
                tell(problem);
                true
            }
            _ => false,
        }
    }

    fn no_answer(&self, cause: impl Into<io::Error>) -> Error {
        Error::NoAnswer { cause: cause.into(), log: socket::log_path(&self.home) }
    }

    /// It starts the daemon if need be.
    pub async fn connect(&self) -> Result<std::os::unix::net::UnixStream> {
        if !self.has_checked_age.swap(true, Ordering::Relaxed) && stamp::is_outdated(&self.home) {
            self.stop().await?;
        }
        let began = Instant::now();
        loop {
            if let Some(socket) = socket::connect(&self.home) {
                return Ok(socket);
            }
            socket::start(&self.home)?;
            if let Some(socket) = socket::connect(&self.home) {
                return Ok(socket);
            }
            // Another command is starting it, or the last one is still going.
            if began.elapsed() > TURNOVER {
                return Err(self.no_answer(io::ErrorKind::TimedOut));
            }
            sleep(PAUSE).await;
        }
    }

    async fn decode<T: DeserializeOwned>(
        &self,
        response: io::Result<Response<Incoming>>,
    ) -> Result<T> {
        let response = response.map_err(|error| self.no_answer(error))?;
        let is_success = response.status().is_success();
        let body = response
            .collect()
            .await
            .map_err(|error| self.no_answer(io::Error::other(error)))?
            .to_bytes();
        let unreadable = |_| {
            Problem::new(
                Code::Failed,
                "the daemon is of another version; run `cotter daemon restart`",
            )
        };
        if !is_success {
            return Err(serde_json::from_slice(&body).unwrap_or_else(unreadable).into());
        }
        Ok(serde_json::from_slice(&body).map_err(unreadable)?)
    }

    async fn once<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.decode(call.send(self.connect().await?).await).await
    }

    /// For what is safe to ask twice: if the daemon dies meanwhile, the next one is asked.
    async fn surely<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        let (mut first_failure, mut pause) = (None, PAUSE);
        loop {
            let answer = self.once(call.clone()).await;
            if self.outlasts(&answer) {
                first_failure = None;
            } else if !was_cut_off(&answer)
                || first_failure.get_or_insert_with(Instant::now).elapsed()
                    > self.patience_with_crashes()
            {
                return answer;
            }
            sleep(pause).await;
            pause = (pause * 2).min(TURNOVER / 100);
        }
    }

    pub async fn start(&self) -> Result<Daemon> {
        self.surely(Call::new(Method::GET, &["daemon"])).await
    }

    /// Asks the daemon only if there is one.
    async fn if_running(&self, method: Method) -> Result<Option<Daemon>> {
        let began = Instant::now();
        while began.elapsed() < TURNOVER {
            if let Some(socket) = socket::connect(&self.home) {
                match self.decode(Call::new(method.clone(), &["daemon"]).send(socket).await).await {
                    Err(Error::NoAnswer { .. }) => {}
                    settled => return settled.map(Some),
                }
            } else if !socket::path(&self.home).with_file_name("").exists()
                || socket::try_lock(&self.home)?.is_some()
            {
                return Ok(None);
            }
            sleep(PAUSE).await;
        }
        Err(self.no_answer(io::ErrorKind::TimedOut))
    }

    pub async fn status(&self) -> Result<Option<Daemon>> {
        self.if_running(Method::GET).await
    }

    /// Returns once the daemon has gone, with what it was. A follower may have started the next.
    pub async fn stop(&self) -> Result<Option<Daemon>> {
        let Some(stopped) = self.if_running(Method::DELETE).await? else { return Ok(None) };
        while self.status().await?.is_some_and(|daemon| daemon.pid == stopped.pid) {
            sleep(PAUSE).await;
        }
        Ok(Some(stopped))
    }

    async fn held<T: DeserializeOwned>(&self, held: Call, at_once: Call) -> Result<T> {
        let answer = self.once(held).await;
        if !was_cut_off(&answer) && !self.outlasts(&answer) {
            return answer;
        }
        // Not held again: only an answer tells a daemon that was restarted from one that keeps failing.
        self.surely(at_once).await
    }

    /// `show` is also told whether a message is a connection's first.
    async fn follow<T: DeserializeOwned, E: From<Error>>(
        &self,
        call: Call,
        mut show: impl FnMut(T, bool) -> std::result::Result<(), E>,
    ) -> std::result::Result<std::convert::Infallible, E> {
        loop {
            let call = Call { accept: "text/event-stream", ..call.clone() };
            if let Ok(response) = call.send(self.connect().await?).await {
                let (mut messages, mut is_first) = (Messages::of(response.into_body()), true);
                while let Some(message) = messages.next().await {
                    message
                        .into_iter()
                        .try_for_each(|message| show(message, std::mem::take(&mut is_first)))?;
                }
            }
            sleep(PAUSE).await;
            // This gives up on a daemon that keeps failing.
            self.start().await?;
        }
    }
}
