//! Passes a request on to the host that it is about, with the caller's limits.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Query, RawPathParams, Request};
use axum::http::header::{
    CONNECTION, CONTENT_DISPOSITION, CONTENT_TYPE, SEC_WEBSOCKET_PROTOCOL, UPGRADE,
};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use cotter_api::{Code, HostQuery, Problem, Session};
use cotter_conversation::status::Activity;
use cotter_hosts::{LOCAL, split};
use cotter_session::SessionId;
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{Caller, Refusal, Result};
use crate::hosts::Host;

/// The routes that take `?host=`, below `/v1`.
const STEERED: [&str; 7] =
    ["agents", "arrivals", "conversations", "index", "search", "sessions", "usage"];
/// No credential goes there, and no header comes back that a browser would obey.
const ASKED: [&str; 7] = [
    "accept",
    "content-type",
    "content-length",
    "idempotency-key",
    "last-event-id",
    "sec-websocket-key",
    "sec-websocket-version",
];
const ANSWERED: [&str; 2] = ["sec-websocket-accept", "x-accel-buffering"];

pub struct Destination {
    host: Arc<Host>,
    /// The path and query there.
    target: String,
}

/// The first parameter of a path, with whether it is a session.
async fn named_in(parts: &mut Parts) -> Option<(bool, String)> {
    let parameters = RawPathParams::from_request_parts(parts, &()).await.ok()?;
    let (kind, wanted) =
        parameters.iter().next().filter(|(kind, _)| ["session", "conversation"].contains(kind))?;
    Some((kind == "session", wanted.to_owned()))
}

impl Caller {
    /// `None` for this machine. A request that has been passed on goes no further.
    pub(super) async fn destination(&self, parts: &mut Parts) -> Result<Option<Destination>> {
        let named = named_in(parts).await;
        let mut segments: Vec<String> = parts.uri.path().split('/').map(Into::into).collect();
        if self.is_relayed
            || !segments.get(2).is_some_and(|first| STEERED.contains(&first.as_str()))
        {
            return Ok(None);
        }
        let (prefix, wanted) = split(named.as_ref().map_or("", |(_, wanted)| wanted));
        let mut wanted = wanted.to_owned();
        let asked =
            Query::<HostQuery>::try_from_uri(&parts.uri).ok().and_then(|query| query.0.host);
        let (hosts, name) = (&self.daemon.hosts, prefix.or(asked.as_deref()));
        let host = match (self.scope(), name, &named) {
            // Whatever it names, it gets no further than its own session's machine.
            (Some(own), ..) => {
                self.host_of(own).await.filter(|host| name.is_none_or(|name| name == host.name))
            }
            (None, Some(LOCAL), _) | (None, None, None) => None,
            (None, Some(name), _) => Some(hosts.find(name)?),
            (None, None, Some((true, _))) => match SessionId::parse(&wanted) {
                Some(id) if self.daemon.home.find(&wanted).is_err() => self.host_of(&id).await,
                _ => None,
            },
            (None, None, Some((false, _))) => {
                wanted = self.whole_id(wanted).await;
                self.host_in(&wanted, segments.len() > 4 && parts.method.is_safe()).await
            }
        };
        if named.is_some() {
            segments[3] = utf8_percent_encode(&wanted, NON_ALPHANUMERIC).to_string();
        }
        let query = parts.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        Ok(host.map(|host| Destination { host, target: segments.join("/") + &query }))
    }

    async fn host_of(&self, id: &SessionId) -> Option<Arc<Host>> {
        match self.daemon.home.folder(id.clone()).exists() {
            true => None,
            false => self.daemon.hosts.holding(id).await,
        }
    }

    /// A host's sessions are known by whole ids, and it has not heard of a name that was given here.
    async fn whole_id(&self, wanted: String) -> String {
        let far: Vec<_> =
            self.far_cards().into_iter().filter_map(|card| card.session.conversation).collect();
        if far.is_empty() || far.contains(&wanted) {
            return wanted;
        }
        let found =
            self.daemon.archive.locate(self.asker().await, Default::default(), wanted.clone());
        found.await.map_or(wanted, |(_, binding)| binding.id)
    }

    /// Where a conversation goes on, of which this machine may have an older copy. That will do for reading.
    async fn host_in(&self, conversation: &str, only_reads: bool) -> Option<Arc<Host>> {
        let is_in_it = |session: &Session| session.conversation.as_deref() == Some(conversation);
        let far: Vec<_> =
            self.far_cards().into_iter().map(|card| card.session).filter(is_in_it).collect();
        let own = if far.is_empty() { Vec::new() } else { self.sessions().await };
        let own = own
            .iter()
            .filter(|session| session.description().departure.is_none())
            .map(|session| session.view())
            .filter(is_in_it);
        let latest = far.into_iter().chain(own).max_by_key(|session| {
            (session.status.activity != Activity::Exited, session.created_at)
        })?;
        self.daemon.hosts.find(&latest.host?).ok().filter(|host| !only_reads || host.is_reachable())
    }
}

fn copy(from: &HeaderMap, to: &mut HeaderMap, names: impl IntoIterator<Item = &'static str>) {
    for name in names {
        from.get(name).into_iter().for_each(|value| _ = to.insert(name, value.clone()));
    }
}

/// Says whose they are, in a session, a conversation or a list of those.
fn mark(value: &mut Value, host: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mark(item, host)),
        Value::Object(fields) => {
            fields.get_mut("host").into_iter().for_each(|field| *field = host.into());
            fields.get_mut("found").into_iter().for_each(|found| mark(found, host));
        }
        _ => {}
    }
}

fn upgrade_to_socket(headers: &mut HeaderMap, has_protocol: bool) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    headers
        .extend(has_protocol.then(|| (SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static("cotter"))));
}

impl Destination {
    pub async fn forward(self, caller: &Caller, mut request: Request) -> Result<Response> {
        let Self { host, target } = self;
        let (own_socket, (parts, body)) = (hyper::upgrade::on(&mut request), request.into_parts());
        let is_page = parts.uri.path().ends_with("/events");
        let onward = Request::builder().method(parts.method).uri(target).body(body);
        let mut onward = onward.map_err(|error| Problem::new(Code::Invalid, error))?;
        copy(&parts.headers, onward.headers_mut(), ASKED);
        let has_protocol = parts.headers.contains_key(SEC_WEBSOCKET_PROTOCOL);
        if parts.headers.contains_key(UPGRADE) {
            upgrade_to_socket(onward.headers_mut(), has_protocol);
        }

        let mut theirs = host.relay(onward, caller.grant.as_ref()).await?;
        let (status, mut headers) = (theirs.status(), HeaderMap::new());
        copy(theirs.headers(), &mut headers, ANSWERED);
        let mut set = |name, value| _ = headers.insert(name, HeaderValue::from_static(value));
        let body = match theirs.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes) {
            _ if status == StatusCode::SWITCHING_PROTOCOLS => {
                upgrade_to_socket(&mut headers, has_protocol);
                let (their_socket, caller) = (hyper::upgrade::on(&mut theirs), caller.clone());
                tokio::spawn(async move {
                    let (own, theirs) = tokio::try_join!(own_socket, their_socket).ok()?;
                    tokio::select! {
                        biased;
                        () = caller.dismissed() => None,
                        () = cotter_hosts::bridge::join(TokioIo::new(own), TokioIo::new(theirs)) => Some(()),
                    }
                });
                Body::empty()
            }
            _ if !status.is_success() => {
                let problem = serde_json::from_slice(&host.whole(theirs.into_body()).await?);
                return Err(Refusal::from(
                    problem.map_or_else(|_| host.lost(), |problem| host.own(problem)),
                ));
            }
            Some(b"application/json") => {
                set(CONTENT_TYPE, "application/json");
                let json = host.whole(theirs.into_body()).await?;
                match (!is_page).then(|| serde_json::from_slice(&json).ok()).flatten() {
                    None => json.into(),
                    Some(mut value) => {
                        mark(&mut value, &host.name);
                        value.to_string().into()
                    }
                }
            }
            Some(b"text/event-stream") => {
                set(CONTENT_TYPE, "text/event-stream");
                Body::new(theirs.into_body())
            }
            _ => {
                set(CONTENT_TYPE, "application/octet-stream");
                set(CONTENT_DISPOSITION, "attachment");
                copy(theirs.headers(), &mut headers, ["content-length"]);
                Body::new(theirs.into_body())
            }
        };
        Ok((status, headers, body).into_response())
    }
}
