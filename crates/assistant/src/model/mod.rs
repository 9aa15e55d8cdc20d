//! Talking to a model, in either of two dialects.

mod anthropic;
mod draft;
mod endpoint;
mod failure;
pub mod keys;
mod openai;

use std::cell::OnceCell;
use std::time::Duration;

use cotter_agents::Setting;
use cotter_agents::builtin::records::ModelChoice;
use cotter_session::{AssistantSettings, Effort};
use cotter_tools::Spec;
pub use draft::{Draft, Finish};
use endpoint::Endpoint;
pub use endpoint::choose;
pub use failure::{Backoff, Failure};
use futures_util::StreamExt;
pub use keys::Keys;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde_json::Value;
use sse_stream::SseStream;

use crate::Result;
use crate::conversation::Message;

const CONNECTING: Duration = Duration::from_secs(15);
/// A local model may take this long to read a large prompt.
const SILENCE: Duration = Duration::from_secs(600);
/// Bytes of one response.
const LARGEST_RESPONSE: usize = 256 << 20;

pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [Spec],
}

struct Tuning {
    effort: Option<Effort>,
    most_output: Option<u32>,
}

/// An API: where it is, and its two translations.
struct Dialect {
    name: &'static str,
    usual_model: &'static str,
    usual_url: &'static str,
    url_variable: &'static str,
    /// Each variable that may hold a key, with the header that takes it and what goes before it.
    keys: &'static [(&'static str, &'static str, &'static str)],
    headers: &'static [(&'static str, &'static str)],
    /// Below `/v1`.
    route: &'static str,
    /// Whether a base URL with a path of its own is taken to include the version.
    path_has_version: bool,
    body: fn(&Endpoint, &Tuning, &Request<'_>) -> Value,
    /// Adds one event of the stream to the reply.
    hear: fn(&Value, &mut Draft<'_>),
}

static DIALECTS: [&Dialect; 2] = [&anthropic::DIALECT, &openai::DIALECT];

pub struct Model {
    endpoint: Endpoint,
    tuning: Tuning,
    /// Made for the first request, since loading the system's certificates is slow.
    client: OnceCell<reqwest::Client>,
}

impl Model {
    pub fn new(
        choice: &ModelChoice,
        settings: &AssistantSettings,
        setting: &Setting,
    ) -> Result<Self> {
        let tuning = Tuning {
            effort: settings.reasoning,
            most_output: settings.max_output_tokens.map(Into::into),
        };
        Ok(Self {
            endpoint: Endpoint::new(choice, settings, setting)?,
            tuning,
            client: OnceCell::new(),
        })
    }

    /// Without its API.
    pub fn name(&self) -> &str {
        &self.endpoint.model
    }

    /// As it is saved.
    pub fn choice(&self) -> ModelChoice {
        self.endpoint.choice()
    }

    pub fn sibling(&self, name: &str) -> ModelChoice {
        self.endpoint.sibling(name)
    }

    /// Whether that changes anything. What the user has set stands.
    pub fn forgo_reasoning(&mut self) -> bool {
        let is_unset = self.tuning.effort.is_none();
        self.tuning.effort.get_or_insert(Effort::None);
        is_unset
    }

    fn client(&self) -> reqwest::Result<&reqwest::Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("cotter/", env!("CARGO_PKG_VERSION")))
            // It would take the key along.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECTING)
            .read_timeout(SILENCE);
        if self.endpoint.url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        if self.endpoint.is_local() {
            builder = builder.no_proxy();
        }
        builder.build().map(|client| self.client.get_or_init(|| client))
    }

    /// One attempt. Whatever has arrived is in `draft`, also if it fails or is dropped.
    pub async fn stream(
        &self,
        request: &Request<'_>,
        draft: &mut Draft<'_>,
    ) -> Result<Finish, Failure> {
        let Endpoint { dialect, url, headers, .. } = &self.endpoint;
        let body = (dialect.body)(&self.endpoint, &self.tuning, request).to_string();
        let client = self.client().map_err(|error| Failure::of_transport(&self.endpoint, error))?;
        let sent = client
            .post(url.clone())
            .headers(headers.clone())
            .header(CONTENT_TYPE, "application/json")
            .body(body)
            .send();
        let response = sent.await.map_err(|error| Failure::of_transport(&self.endpoint, error))?;
        if !response.status().is_success() || !is_stream(response.headers()) {
            return Err(Failure::of_response(&self.endpoint, response).await);
        }
        let mut received = 0;
        let bounded = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(|error| std::io::Error::other(error.without_url()))?;
            received += chunk.len();
            (received <= LARGEST_RESPONSE)
                .then_some(chunk)
                .ok_or_else(|| std::io::Error::from(std::io::ErrorKind::FileTooLarge))
        });
        let mut events = SseStream::from_bytes_stream(bounded);
        // An error after the reply's end costs nothing, so it is enough to see whether that came.
        while let Some(Ok(event)) = events.next().await {
            let event: Value = match event.data.as_deref().map(str::trim) {
                None | Some("") => continue,
                Some("[DONE]") => {
                    draft.ending.get_or_insert(Finish::Done);
                    break;
                }
                Some(data) => serde_json::from_str(&cotter_agents::readable(data.as_bytes()))
                    .map_err(|error| {
                        Failure::passing(format!("the server sent what is not JSON ({error})"))
                    })?,
            };
            if !event["error"].is_null() {
                return Err(Failure::of_event(&self.endpoint, &event));
            }
            (dialect.hear)(&event, draft);
        }
        drop(events);
        draft.ending.ok_or_else(|| match received {
            ..=LARGEST_RESPONSE => {
                Failure::passing("the reply broke off before its end".to_owned())
            }
            _ => Failure::Final("the reply is over 256 MiB; check the base URL".to_owned()),
        })
    }
}

/// Some servers do not name the type of a stream, but none calls one a page or a document.
fn is_stream(headers: &HeaderMap) -> bool {
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    !kind.starts_with("text/html") && !kind.starts_with("application/json")
}
