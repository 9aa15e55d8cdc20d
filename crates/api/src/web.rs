//! Serving over TCP, and who may come in.

use std::net::SocketAddr;
use std::path::PathBuf;

use cotter_session::SessionId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How to serve. With nothing given, it stays as it is or takes the usual port on loopback.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Serving {
    #[schema(value_type = Option<String>)]
    pub listen: Option<SocketAddr>,
    pub front: Option<Front>,
}

/// What gives TLS to callers from beyond this machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Front {
    Proxy {
        url: String,
    },
    Tls {
        #[schema(value_type = String)]
        cert: PathBuf,
        #[schema(value_type = String)]
        key: PathBuf,
        url: Option<String>,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Web {
    /// Null while it is not served.
    pub url: Option<String>,
    #[schema(value_type = Option<String>)]
    pub listen: Option<SocketAddr>,
    /// Why it is not served, though it is meant to be.
    pub problem: Option<String>,
}

/// A device that has logged in, or a token.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    pub id: String,
    pub kind: GrantKind,
    pub name: String,
    /// It sees only this session, its conversation and that one's subagents.
    #[schema(value_type = Option<String>)]
    pub session: Option<SessionId>,
    pub read_only: bool,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
    /// Its last request, to within an hour after a restart.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub used_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GrantKind {
    Device,
    Token,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewToken {
    pub name: Option<String>,
    pub session: Option<String>,
    pub read_only: bool,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
}

/// It is shown this once. Only its hash is kept.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: String,
    pub token: String,
}

/// Lets one device log in.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Invitation {
    pub url: String,
    pub login_url: String,
    /// For typing into an installed app, which a link does not open.
    pub code: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    /// The link as a QR code, a row each, with `#` for dark.
    pub qr: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Login {
    pub code: String,
    /// Of the device.
    pub name: Option<String>,
}

/// What the caller is.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Access {
    /// Null on the Unix socket.
    pub grant: Option<Grant>,
    /// The user's home folder, unless the caller is limited to a session.
    pub home: Option<String>,
    /// The `applicationServerKey` for Web Push.
    pub push_key: Option<String>,
    pub is_subscribed: bool,
}

/// As a browser's `PushSubscription` gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Subscription {
    pub endpoint: String,
    pub keys: SubscriptionKeys,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SubscriptionKeys {
    pub p256dh: String,
    pub auth: String,
}
