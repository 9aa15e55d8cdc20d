//! Why a request failed, and whether and when to make it again.

use std::error::Error;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::Response;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::endpoint::Endpoint;

const MOST_RETRIES: u32 = 6;
/// A server that is not there at all is more likely a wrong URL.
const MOST_RECONNECTS: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// A server that asks for more than this is not waited for.
const LONGEST_ASKED: Duration = Duration::from_secs(300);
/// Bytes of an error's body that are read, and code points that are shown.
const LONGEST_BODY: usize = 64 << 10;
const LONGEST_MESSAGE: usize = 500;

/// Each server has its own words for a request that does not fit.
const TOO_LONG: [&str; 13] = [
    "context length",
    "context size",
    "context window",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "token count",
    "too many tokens",
    "allowed input length",
    "maximum prompt length",
    "model token limit",
    "prompt exceeds max length",
    "range of input length",
];

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{why}")]
    Passing { why: String, after: Option<Duration> },
    #[error("{0}; check that the server runs, and the base URL")]
    Unreachable(String),
    #[error(
        "{0}; the request does not fit the model's context, so shorten it, or use /clear or /model"
    )]
    TooLong(String),
    #[error("{0}")]
    Images(String),
    /// OpenAI's newer models take tools on this route only if they may not reason.
    #[error("{0}")]
    ToolsWithReasoning(String),
    #[error("{0}")]
    Final(String),
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |name, unit| {
        Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit).ok()
    };
    let date = || {
        let at = jiff::fmt::rfc2822::parse(header("retry-after")?).ok()?.timestamp();
        at.duration_since(Timestamp::now()).try_into().ok()
    };
    seconds("retry-after-ms", 1e-3).or_else(|| seconds("retry-after", 1.0)).or_else(date)
}

impl Failure {
    pub fn passing(why: String) -> Self {
        Self::Passing { why, after: None }
    }

    pub fn of_transport(endpoint: &Endpoint, error: reqwest::Error) -> Self {
        let (is_unreachable, error) =
            (error.is_connect() || error.is_builder(), error.without_url());
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let why = format!("cannot reach {}: {}", endpoint.place(), causes.last().unwrap_or(&error));
        if is_unreachable { Self::Unreachable(why) } else { Self::passing(why) }
    }

    pub async fn of_response(endpoint: &Endpoint, mut response: Response) -> Self {
        let mut body = Vec::new();
        while body.len() < LONGEST_BODY
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        let body =
            serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
        let headers = response.headers();
        match (
            Self::of(endpoint, response.status().as_u16(), &body),
            headers.get("x-should-retry").map(|word| word == "true"),
        ) {
            (Self::Passing { why, .. }, Some(false)) => Self::Final(why),
            (Self::Passing { why, .. }, _) | (Self::Final(why), Some(true)) => {
                match retry_after(headers) {
                    Some(after) if after > LONGEST_ASKED => Self::Final(format!(
                        "{why}; it asks for a pause of {} minutes, so send the prompt again then",
                        after.as_secs() / 60
                    )),
                    after => Self::Passing { why, after },
                }
            }
            (other, _) => other,
        }
    }

    /// An error inside a stream has no status, but names one or its kind.
    pub fn of_event(endpoint: &Endpoint, event: &Value) -> Self {
        let named = event["error"]["code"]
            .as_u64()
            .and_then(|code| code.try_into().ok())
            .filter(|code| (400..600).contains(code));
        let is_ours = event["error"]["type"] == "invalid_request_error";
        Self::of(endpoint, named.unwrap_or(if is_ours { 400 } else { 500 }), event)
    }

    fn of(endpoint: &Endpoint, status: u16, body: &Value) -> Self {
        let whole = body.to_string();
        let message = [&body["error"]["message"], &body["error"], &body["message"], body]
            .into_iter()
            .find_map(Value::as_str);
        let message: String =
            message.unwrap_or(&whole).trim().chars().take(LONGEST_MESSAGE).collect();
        let why = format!("the server answered {status}: {}", message.trim_end_matches('.'));
        let (words, place) = (whole.to_lowercase().replace('_', " "), endpoint.place());
        match status {
            401 | 403 => Self::Final(format!("{why}; check {}", endpoint.key_variable)),
            429 if words.contains("insufficient quota") => Self::Final(why),
            408 | 409 | 429 => Self::passing(why),
            413 => Self::TooLong(why),
            400.. if TOO_LONG.iter().any(|sign| words.contains(sign)) => Self::TooLong(why),
            400 if words.contains("tools with reasoning effort") => Self::ToolsWithReasoning(why),
            // llama.cpp says so with a 500. A gateway's page may mention an image for any reason.
            400..502 if body.is_object() && message.to_lowercase().contains("image") => {
                Self::Images(why)
            }
            500.. => Self::passing(why),
            ..400 => Self::Final(format!(
                "{place} answered {status}, and not with a stream of events; check the base URL"
            )),
            404 => Self::Final(format!("{why}; check the model's name, and that {place} is right")),
            _ => Self::Final(why),
        }
    }
}

#[derive(Default)]
pub struct Backoff {
    retries: u32,
}

impl Backoff {
    /// `None` once it is time to give up.
    pub fn pause_after(&mut self, failure: &Failure) -> Option<Duration> {
        let (most, asked) = match failure {
            Failure::Passing { after, .. } => (MOST_RETRIES, *after),
            Failure::Unreachable(_) => (MOST_RECONNECTS, None),
            _ => return None,
        };
        // Uneven, so that agents which failed together do not all come back together.
        let usual = LONGEST_PAUSE
            .min(FIRST_PAUSE * (1 << self.retries))
            .mul_f64(1.0 - fastrand::f64() / 4.0);
        self.retries += 1;
        (self.retries <= most).then_some(asked.unwrap_or(usual))
    }
}
