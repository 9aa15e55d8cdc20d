//! Notifications that reach a phone: Web Push, and ntfy.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use cotter_api::{Code, Problem, Subscription};
use jiff::{SignedDuration, Timestamp};
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde::Serialize;
use serde_json::json;
use web_push_native::p256::PublicKey;
use web_push_native::p256::ecdsa::signature::Signer;
use web_push_native::p256::ecdsa::{Signature, SigningKey};

use super::keyring::random;
use super::site::is_loopback;
use super::{Keyring, Web};
use crate::Result;

const KEPT: SignedDuration = SignedDuration::from_hours(12);
/// Code points. A push holds under 4 KB.
const LONGEST_TEXT: usize = 400;
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(2), Duration::from_secs(20)];

#[derive(Clone, Serialize)]
pub struct Note {
    pub title: String,
    pub text: String,
    /// Within the app.
    pub path: String,
    /// A later note with the same one takes this one's place.
    pub tag: String,
    #[serde(skip)]
    pub is_urgent: bool,
}

struct Recipient {
    endpoint: Url,
    key: PublicKey,
    secret: [u8; 16],
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.trim_end_matches('=')).ok()
}

fn recipient(Subscription { endpoint, keys }: &Subscription) -> Option<Recipient> {
    let is_private = |url: &Url| {
        url.scheme() == "https"
            || (url.scheme() == "http" && url.host_str().is_some_and(is_loopback))
    };
    Some(Recipient {
        endpoint: Url::parse(endpoint).ok().filter(is_private)?,
        key: PublicKey::from_sec1_bytes(&decode(&keys.p256dh)?).ok()?,
        secret: decode(&keys.auth)?.try_into().ok()?,
    })
}

fn public_key(key: &SigningKey) -> String {
    BASE64.encode(key.verifying_key().to_encoded_point(false))
}

impl Keyring {
    /// It is made when it is first needed.
    fn signing_key(&self) -> Result<SigningKey> {
        let text = match self.read(|stored| stored.push_key.clone())? {
            Some(text) => text,
            None => self.change(|stored| {
                Ok(stored.push_key.insert(BASE64.encode(random::<32>()?)).clone())
            })?,
        };
        SigningKey::from_slice(&decode(&text).unwrap_or_default())
            .map_err(|error| Problem::new(Code::Failed, error))
    }

    pub fn push_key(&self) -> Result<String> {
        self.signing_key().map(|key| public_key(&key))
    }

    pub fn subscribe(&self, grant: &str, subscription: Option<Subscription>) -> Result<()> {
        if subscription.as_ref().is_some_and(|given| recipient(given).is_none()) {
            return Err(Problem::new(
                Code::Invalid,
                "that is not a push subscription: it needs an https endpoint, and the keys p256dh and auth",
            ));
        }
        self.change(|stored| {
            // A browser that has logged in anew keeps its subscription.
            stored.entries.iter_mut().for_each(|entry| {
                _ = entry.subscription.take_if(|old| Some(&*old) == subscription.as_ref())
            });
            stored
                .entry(grant)
                .into_iter()
                .for_each(|entry| entry.subscription.clone_from(&subscription));
            Ok(())
        })
    }
}

fn post(url: Url) -> reqwest::Result<RequestBuilder> {
    let mut builder = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(Duration::from_secs(20));
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    if url.host_str().is_some_and(is_loopback) {
        builder = builder.no_proxy();
    }
    Ok(builder.build()?.post(url))
}

/// Its URL is a secret, and stays out of the log.
async fn deliver(request: reqwest::Result<RequestBuilder>, to: &str) -> Option<StatusCode> {
    let complain =
        |why: &dyn std::fmt::Debug| crate::log(format_args!("cannot notify {to}: {why:?}"));
    let request = request.map_err(|error| complain(&error.without_url())).ok()?;
    for pause in PAUSES {
        tokio::time::sleep(pause).await;
        match request.try_clone()?.send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => return Some(status),
            Ok(status) if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                complain(&status)
            }
            Ok(status) => return Some(status).inspect(|status| complain(status)),
            Err(error) => complain(&error.without_url()),
        }
    }
    None
}

/// RFC 8292. Apple refuses a subject on localhost.
fn authorization(key: &SigningKey, endpoint: &Url, site: &str) -> String {
    let subject = if site.starts_with("https://") { site } else { "mailto:cotter@example.org" };
    let claims = json!({"aud": endpoint.origin().ascii_serialization(), "exp": (Timestamp::now() + KEPT).as_second(), "sub": subject});
    let signed = [json!({"typ": "JWT", "alg": "ES256"}), claims]
        .map(|part| BASE64.encode(part.to_string()))
        .join(".");
    let signature: Signature = key.sign(signed.as_bytes());
    format!("vapid t={signed}.{}, k={}", BASE64.encode(signature.to_bytes()), public_key(key))
}

async fn push(web: Arc<Web>, grant: String, subscription: Subscription, note: Note) -> Option<()> {
    let (Recipient { endpoint, key, secret }, site) =
        (recipient(&subscription)?, web.status().url?);
    let body =
        web_push_native::encrypt(serde_json::to_vec(&note).ok()?, &key, &secret.into()).ok()?;
    let headers = [
        ("authorization", authorization(&web.keyring.signing_key().ok()?, &endpoint, &site)),
        ("content-encoding", "aes128gcm".to_owned()),
        ("ttl", KEPT.as_secs().to_string()),
        ("urgency", if note.is_urgent { "high" } else { "normal" }.to_owned()),
    ];
    let request = post(endpoint).map(|request| {
        headers
            .into_iter()
            .fold(request.body(body), |request, (name, value)| request.header(name, value))
    });
    let status = deliver(request, &format!("the device {grant}")).await?;
    [StatusCode::NOT_FOUND, StatusCode::GONE]
        .contains(&status)
        .then(|| web.keyring.subscribe(&grant, None).ok())?
}

impl Web {
    pub fn notify(self: &Arc<Self>, note: Note, ntfy: Option<&Url>) {
        let note = Note { text: note.text.chars().take(LONGEST_TEXT).collect(), ..note };
        for entry in self.keyring.read(|stored| stored.entries.clone()).unwrap_or_default() {
            if let Some(subscription) = entry.subscription {
                tokio::spawn(push(self.clone(), entry.grant.id, subscription, note.clone()));
            }
        }
        if let Some(mut topic) = ntfy.cloned() {
            let click = self.status().url.map(|site| ("click", site + &note.path));
            let priority = if note.is_urgent { "high" } else { "default" };
            topic
                .query_pairs_mut()
                .append_pair("title", &note.title)
                .append_pair("priority", priority)
                .extend_pairs(click);
            tokio::spawn(deliver(post(topic).map(|request| request.body(note.text)), "ntfy"));
        }
    }
}
