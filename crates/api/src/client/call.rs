//! One HTTP request, on a connection of its own.

use std::io;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{ACCEPT, CONTENT_TYPE, HOST};
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::PATIENCE;
use crate::{FOLDERS_HEADER, HostQuery, history};

#[derive(Clone)]
pub struct Call {
    pub method: Method,
    pub target: String,
    pub body: Bytes,
    pub accept: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub patience: Duration,
}

impl Call {
    pub fn new(method: Method, segments: &[&str]) -> Self {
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
    pub fn of_history(method: Method, segments: &[&str]) -> Self {
        Self {
            headers: vec![(FOLDERS_HEADER, history::own_folders())],
            patience: Duration::MAX,
            ..Self::new(method, segments)
        }
    }

    pub fn query(self, query: &impl Serialize) -> Self {
        let joint = if self.target.contains('?') { '&' } else { '?' };
        let query = serde_urlencoded::to_string(query).unwrap_or_default();
        Self { target: format!("{}{joint}{query}", self.target), ..self }
    }

    pub fn on(self, host: Option<&str>) -> Self {
        self.query(&HostQuery { host: host.map(Into::into) })
    }

    pub fn body(self, body: &impl Serialize) -> Self {
        Self { body: serde_json::to_vec(body).unwrap_or_default().into(), ..self }
    }

    pub async fn send(
        self,
        socket: std::os::unix::net::UnixStream,
    ) -> io::Result<Response<Incoming>> {
        let body = Full::new(self.body.clone());
        self.send_with(body, socket).await
    }

    pub async fn send_with<B>(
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
