//! The API over TCP. The app itself is tested in a browser, by `web/tests`.

mod access;
mod hosts;
mod routes;
mod scope;

use std::net::TcpStream;

use serde_json::Value;

use crate::support::{DEADLINE, Pending, World};

/// Somebody who calls over TCP.
#[derive(Clone)]
struct Guest {
    address: String,
    token: Option<String>,
}

impl Guest {
    fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        socket
    }

    fn send(&self, request: &str, headers: &str, body: &str) -> Pending {
        let token: String =
            self.token.iter().map(|token| format!("Authorization: Bearer {token}\r\n")).collect();
        Pending::over(
            self.connect(),
            request,
            &format!("{headers}{token}Host: {}\r\n", self.address),
            body,
        )
    }

    fn status(&self, request: &str) -> u16 {
        self.send(request, "", "{}").answer().0
    }

    #[track_caller]
    fn get(&self, target: &str) -> Value {
        self.send(&format!("GET {target}"), "", "").ok()
    }

    fn with(&self, granted: &Value) -> Self {
        Self { token: granted["token"].as_str().map(Into::into), ..self.clone() }
    }
}

impl World {
    /// Returns a caller with no token.
    fn serve(&self) -> Guest {
        let served = self.json(&["web", "--listen", "127.0.0.1:0"]);
        Guest { address: served["listen"].as_str().unwrap().to_owned(), token: None }
    }

    fn token(&self, options: &[&str]) -> Value {
        self.json(&[&["token", "create"], options].concat())
    }
}
