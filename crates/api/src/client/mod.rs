//! Calls the daemon, and starts it when it is not there.

mod hosts;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use cotter_session::{Home, Name};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{ACCEPT, CONTENT_TYPE, HOST};
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::UnixStream;
use tokio::time::{Instant, sleep, timeout};

use crate::{
    AllHosts, Answer, Changes, Code, Daemon, EventsQuery, Explained, FOLDERS_HEADER, Filter, Found,
    Grant, HistoryQuery, Hit, HostQuery, Inbox, Invitation, Kill, ListQuery, Messages, NewPrompt,
    NewSession, NewToken, Page, Problem, Progress, PromptQuery, Receipt, Rename, Report,
    ScreenQuery, ScreenText, SearchQuery, Serving, Session, Stage, Summary, Token, Typing,
    UsageQuery, Wait, WaitQuery, Waited, Wake, Web, history, socket, stamp,
};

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

#[derive(Clone)]
struct Call {
    method: Method,
    target: String,
    body: Bytes,
    accept: &'static str,
    headers: Vec<(&'static str, String)>,
    patience: Duration,
}

impl Call {
    fn new(method: Method, segments: &[&str]) -> Self {
        let segments = segments
            .iter()
            .map(|segment| format!("/{}", utf8_percent_encode(segment, NON_ALPHANUMERIC)));
        Self {
            method,
            target: format!("/v1{}", segments.collect::<String>()),
            body: Bytes::new(),
            accept: "application/json",
            headers: Vec::new(),
            patience: PATIENCE,
        }
    }

    /// One that may have to wait for every transcript in the caller's folders to be read.
    fn of_history(method: Method, segments: &[&str]) -> Self {
        Self {
            headers: vec![(FOLDERS_HEADER, history::own_folders())],
            patience: Duration::MAX,
            ..Self::new(method, segments)
        }
    }

    fn of_prompt(session: &str, prompt: &NewPrompt, key: &str) -> Self {
        let query = PromptQuery { wait: Wait::None, ..PromptQuery::default() };
        let call =
            Self::new(Method::POST, &["sessions", session, "prompts"]).query(&query).body(prompt);
        Self { headers: vec![("idempotency-key", key.to_owned())], ..call }
    }

    fn query(self, query: &impl Serialize) -> Self {
        let joint = if self.target.contains('?') { '&' } else { '?' };
        let query = serde_urlencoded::to_string(query).unwrap_or_default();
        Self { target: format!("{}{joint}{query}", self.target), ..self }
    }

    fn on(self, host: Option<&str>) -> Self {
        self.query(&HostQuery { host: host.map(Into::into) })
    }

    fn body(self, body: &impl Serialize) -> Self {
        Self { body: serde_json::to_vec(body).unwrap_or_default().into(), ..self }
    }

    async fn send(self, socket: std::os::unix::net::UnixStream) -> io::Result<Response<Incoming>> {
        let body = Full::new(self.body.clone());
        self.send_with(body, socket).await
    }

    async fn send_with<B>(
        self,
        body: B,
        socket: std::os::unix::net::UnixStream,
    ) -> io::Result<Response<Incoming>>
    where
        B: hyper::body::Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
    {
        socket.set_nonblocking(true)?;
        let handshake =
            hyper::client::conn::http1::handshake(TokioIo::new(UnixStream::from_std(socket)?));
        let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
        tokio::spawn(connection);
        let request =
            Request::builder().method(self.method).uri(self.target).header(HOST, "cotter");
        let request = request.header(ACCEPT, self.accept).header(CONTENT_TYPE, "application/json");
        let request = self
            .headers
            .into_iter()
            .fold(request, |request, (name, value)| request.header(name, value));
        let request = request.body(body).map_err(io::Error::other)?;
        timeout(self.patience, sender.send_request(request)).await?.map_err(io::Error::other)
    }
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

    pub async fn sessions(&self, query: &ListQuery) -> Result<Vec<Session>> {
        self.surely(Call::new(Method::GET, &["sessions"]).query(query)).await
    }

    /// Passes on each session, and then each change, until `show` fails. After a restart of the
    /// daemon, all come again.
    pub async fn follow_sessions<E: From<Error>>(
        &self,
        query: &ListQuery,
        mut show: impl FnMut(Session) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let call = Call::new(Method::GET, &["sessions"]).query(query);
        match self.follow(call, |session, _| show(session)).await? {}
    }

    /// Passes on the inbox and its changes, and whether that is the whole of it. It returns only if it fails.
    pub async fn follow_inbox(&self, mut show: impl FnMut(Inbox, bool)) -> Error {
        let show = |inbox, is_first| {
            show(inbox, is_first);
            Ok(())
        };
        let Err(error) = self.follow(Call::new(Method::GET, &["inbox"]), show).await;
        error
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

    pub async fn sleep(&self, session: &str) -> Result<Session> {
        self.surely(Call::new(Method::POST, &["sessions", session, "sleep"])).await
    }

    pub async fn wake(&self, session: &str, wake: &Wake) -> Result<Session> {
        self.surely(Call::new(Method::POST, &["sessions", session, "wake"]).body(wake)).await
    }

    pub async fn changes(&self, session: &str) -> Result<Changes> {
        self.surely(Call::new(Method::GET, &["sessions", session, "changes"])).await
    }

    pub async fn session(&self, session: &str) -> Result<Session> {
        self.surely(Call::new(Method::GET, &["sessions", session])).await
    }

    pub async fn create(&self, host: Option<&str>, session: &NewSession) -> Result<Session> {
        self.start().await?;
        self.once(Call::new(Method::POST, &["sessions"]).on(host).body(session)).await
    }

    pub async fn kill(&self, session: &str, kill: &Kill) -> Result<Session> {
        self.start().await?;
        self.once(Call::new(Method::POST, &["sessions", session, "kill"]).body(kill)).await
    }

    pub async fn rename(&self, session: &str, name: Name) -> Result<Session> {
        self.surely(Call::new(Method::PATCH, &["sessions", session]).body(&Rename { name })).await
    }

    pub async fn remove(&self, session: &str) -> Result<Session> {
        self.start().await?;
        self.once(Call::new(Method::DELETE, &["sessions", session])).await
    }

    pub async fn session_events(&self, session: &str, query: &EventsQuery) -> Result<Page> {
        self.page(Call::new(Method::GET, &["sessions", session, "events"]), query).await
    }

    pub async fn conversation_events(
        &self,
        conversation: &str,
        query: &EventsQuery,
    ) -> Result<Page> {
        self.page(Call::of_history(Method::GET, &["conversations", conversation, "events"]), query)
            .await
    }

    async fn page(&self, call: Call, query: &EventsQuery) -> Result<Page> {
        let call = |query| call.clone().query(query);
        self.held(call(query), call(&EventsQuery { wait: Wait::None, ..query.clone() })).await
    }

    async fn held<T: DeserializeOwned>(&self, held: Call, at_once: Call) -> Result<T> {
        let answer = self.once(held).await;
        if !was_cut_off(&answer) && !self.outlasts(&answer) {
            return answer;
        }
        // Not held again: only an answer tells a daemon that was restarted from one that keeps failing.
        self.surely(at_once).await
    }

    pub async fn explain(&self, session: &str) -> Result<Explained> {
        self.surely(Call::new(Method::GET, &["sessions", session, "status"])).await
    }

    /// Returns once it is safely queued. The key, of visible ASCII, makes asking again safe.
    pub async fn send(&self, session: &str, prompt: &NewPrompt, key: &str) -> Result<Receipt> {
        self.surely(Call::of_prompt(session, prompt, key)).await
    }

    /// `None` if that was cut off, and may or may not have been done.
    pub async fn send_once(
        &self,
        session: &str,
        prompt: &NewPrompt,
        key: &str,
    ) -> Option<Result<Receipt>> {
        Some(self.once(Call::of_prompt(session, prompt, key)).await)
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

    /// `T` is a list of [`Summary`], or JSON that is only passed on.
    pub async fn history<T: DeserializeOwned>(
        &self,
        filter: &Filter,
        hosts: &AllHosts,
        query: &HistoryQuery,
    ) -> Result<Found<T>> {
        self.surely(
            Call::of_history(Method::GET, &["conversations"])
                .query(filter)
                .query(hosts)
                .query(query),
        )
        .await
    }

    pub async fn conversation(&self, wanted: &str) -> Result<Summary> {
        self.surely(Call::of_history(Method::GET, &["conversations", wanted])).await
    }

    pub async fn name_conversation(&self, wanted: &str, name: Name) -> Result<Summary> {
        self.surely(
            Call::of_history(Method::PATCH, &["conversations", wanted]).body(&Rename { name }),
        )
        .await
    }

    pub async fn search(
        &self,
        filter: &Filter,
        hosts: &AllHosts,
        query: &SearchQuery,
    ) -> Result<Found<Vec<Hit>>> {
        self.surely(
            Call::of_history(Method::GET, &["search"]).query(filter).query(hosts).query(query),
        )
        .await
    }

    pub async fn usage(
        &self,
        filter: &Filter,
        hosts: &AllHosts,
        query: &UsageQuery,
    ) -> Result<Found<Report>> {
        self.surely(
            Call::of_history(Method::GET, &["usage"]).query(filter).query(hosts).query(query),
        )
        .await
    }

    pub async fn resume(&self, conversation: &str) -> Result<Session> {
        self.surely(Call::of_history(Method::POST, &["conversations", conversation, "resume"]))
            .await
    }

    pub async fn screen(&self, session: &str, query: &ScreenQuery) -> Result<ScreenText> {
        self.surely(Call::new(Method::GET, &["sessions", session, "screen"]).query(query)).await
    }

    pub async fn type_into(&self, session: &str, typing: &Typing) -> Result<Session> {
        self.start().await?;
        self.once(Call::new(Method::POST, &["sessions", session, "keys"]).body(typing)).await
    }

    pub async fn web(&self) -> Result<Web> {
        self.surely(Call::new(Method::GET, &["web"])).await
    }

    pub async fn start_web(&self, serving: &Serving) -> Result<Web> {
        self.surely(Call::new(Method::PUT, &["web"]).body(serving)).await
    }

    pub async fn stop_web(&self) -> Result<Web> {
        self.surely(Call::new(Method::DELETE, &["web"])).await
    }

    pub async fn invite(&self) -> Result<Invitation> {
        self.surely(Call::new(Method::POST, &["invitations"])).await
    }

    pub async fn grants(&self) -> Result<Vec<Grant>> {
        self.surely(Call::new(Method::GET, &["grants"])).await
    }

    pub async fn revoke(&self, id: &str) -> Result<Grant> {
        self.surely(Call::new(Method::DELETE, &["grants", id])).await
    }

    pub async fn create_token(&self, token: &NewToken) -> Result<Token> {
        self.start().await?;
        self.once(Call::new(Method::POST, &["tokens"]).body(token)).await
    }

    pub async fn progress(&self) -> Result<Progress> {
        self.once(Call::new(Method::GET, &["index"])).await
    }

    pub async fn interrupt(&self, session: &str) -> Result<Session> {
        self.surely(Call::new(Method::POST, &["sessions", session, "interrupt"])).await
    }
}
