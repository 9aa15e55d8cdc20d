//! Bytes that are not text, inside JSON.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Written as base64.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map(Self)
            .map_err(de::Error::custom)
    }
}

/// An argument, variable or path: a string, or `{"base64": …}` where it is not UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum OsText {
    Text(String),
    Raw { base64: Bytes },
}

impl<T: Into<OsString>> From<T> for OsText {
    fn from(text: T) -> Self {
        text.into()
            .into_string()
            .map_or_else(|raw| Self::Raw { base64: Bytes(raw.into_vec()) }, Self::Text)
    }
}

impl OsText {
    pub fn as_os_str(&self) -> &OsStr {
        match self {
            Self::Text(text) => text.as_ref(),
            Self::Raw { base64 } => OsStr::from_bytes(&base64.0),
        }
    }

    pub fn to_string_lossy(&self) -> String {
        self.as_os_str().to_string_lossy().into_owned()
    }
}
