//! Where the web is served, and which names and origins are its own.

use std::net::{IpAddr, SocketAddr};

use axum::http::uri::Authority;
use cotter_api::{Code, Front, Problem};
use reqwest::Url;

use crate::Result;

pub struct Site {
    pub address: SocketAddr,
    /// As a browser spells it.
    pub origin: String,
    host: String,
    scheme: &'static str,
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

fn invalid(message: impl ToString) -> Problem {
    Problem::new(Code::Invalid, message)
}

fn public(text: &str) -> Result<Url> {
    let is_bare =
        |url: &Url| url.as_str().trim_end_matches('/') == url.origin().ascii_serialization();
    let url = Url::parse(text.trim()).ok().filter(|url| url.scheme() == "https" && is_bare(url));
    url.ok_or_else(|| {
        invalid(
            "give the address that browsers use as https://NAME or https://NAME:PORT, with no path",
        )
    })
}

impl Site {
    pub fn new(address: SocketAddr, front: Option<&Front>) -> Result<Self> {
        let scheme = if matches!(front, Some(Front::Tls { .. })) { "https" } else { "http" };
        let url = match front {
            Some(Front::Proxy { url } | Front::Tls { url: Some(url), .. }) => public(url)?,
            None if !address.ip().is_loopback() => {
                return Err(invalid(format!(
                    "{address} can be reached from other machines, so it needs TLS: give --cert and --key, or --proxy with the URL of a proxy that has them"
                )));
            }
            _ if address.ip().is_unspecified() => {
                return Err(invalid("say with --url which name browsers reach it by"));
            }
            _ => Url::parse(&format!("{scheme}://{address}")).map_err(invalid)?,
        };
        Ok(Self {
            address,
            origin: url.origin().ascii_serialization(),
            host: url.host_str().unwrap_or_default().to_owned(),
            scheme,
        })
    }

    /// A name that is not ours may have been pointed here by the page that uses it. The port says
    /// nothing, since SSH and proxies change it.
    pub fn admit(&self, host: &str, origin: Option<&str>) -> Result<()> {
        let name = host
            .parse::<Authority>()
            .map(|authority| authority.host().to_lowercase())
            .unwrap_or_default();
        let is_own = |origin: &str| {
            origin == self.origin
                || (is_loopback(&name) && origin == format!("{}://{host}", self.scheme))
        };
        let refusal = if !is_loopback(&name) && name != self.host {
            "cotter is not served under this name; `cotter web --proxy URL` states the one that a proxy uses"
        } else if !origin.is_none_or(is_own) {
            "this request comes from another site's page; behind a proxy, state its address with `cotter web --proxy URL`"
        } else {
            return Ok(());
        };
        Err(Problem::new(Code::Forbidden, refusal))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_names_and_pages_are_admitted() {
        let front = Front::Proxy { url: "https://Box.example:8443/".into() };
        let site = Site::new("127.0.0.1:7411".parse().unwrap(), Some(&front)).unwrap();
        for (host, origin, is_admitted) in [
            ("localhost:9000", Some("http://localhost:9000"), true),
            ("[::1]:7411", None, true),
            ("box.example", Some("https://box.example:8443"), true),
            ("127.0.0.1:7411", Some("https://box.example:8443"), true),
            ("127.0.0.1:7411", Some("http://127.0.0.1:3000"), false),
            ("127.0.0.1:7411", Some("null"), false),
            ("box.example", Some("http://box.example"), false),
            ("rebound.example:7411", Some("http://rebound.example:7411"), false),
            ("localhost.example", None, false),
            ("", None, false),
        ] {
            assert_eq!(site.admit(host, origin).is_ok(), is_admitted, "{host} {origin:?}");
        }
    }
}
