//! Reads server-sent events, as the daemon writes them: each is one line of JSON.

use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::de::DeserializeOwned;

pub struct Messages {
    body: Incoming,
    text: Vec<u8>,
    /// No line ends before here.
    searched: usize,
}

impl Messages {
    pub fn of(body: Incoming) -> Self {
        Self { body, text: Vec::new(), searched: 0 }
    }

    /// `None` once the stream has ended or broken.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Option<serde_json::Result<T>> {
        loop {
            let Some(end) = self.text[self.searched..].iter().position(|&byte| byte == b'\n')
            else {
                self.searched = self.text.len();
                self.text.extend(self.body.frame().await?.ok()?.data_ref().into_iter().flatten());
                continue;
            };
            let line: Vec<_> =
                self.text.drain(..=std::mem::take(&mut self.searched) + end).collect();
            if let Some(json) = line.strip_prefix(b"data:") {
                return Some(serde_json::from_slice(json));
            }
        }
    }
}
