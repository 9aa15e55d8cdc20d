use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use serde_json::Value;

use super::{DEADLINE, World};

/// A request to the daemon that has been sent, and whose answer may be yet to come.
pub struct Pending(BufReader<Box<dyn Read + Send>>);

impl World {
    pub fn daemon_socket(&self) -> UnixStream {
        let connect = || cotter_api::socket::connect(&self.home());
        let socket = connect().unwrap_or_else(|| {
            self.daemon();
            connect().unwrap()
        });
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        socket
    }

    /// `request` is a method and a target; each header ends in CR LF.
    pub fn send(&self, request: &str, headers: &str, body: &str) -> Pending {
        Pending::over(self.daemon_socket(), request, headers, body)
    }

    pub fn ask(&self, target: &str) -> Pending {
        self.send(&format!("GET {target}"), "", "")
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Value {
        self.ask(target).ok()
    }
}

impl Pending {
    pub fn over(
        mut socket: impl Read + Write + Send + 'static,
        request: &str,
        headers: &str,
        body: &str,
    ) -> Self {
        let content = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
        socket
            .write_all(format!("{request} HTTP/1.0\r\n{headers}{content}\r\n\r\n{body}").as_bytes())
            .unwrap();
        Self(BufReader::new(Box::new(socket)))
    }

    /// With its head.
    pub fn text(self) -> String {
        std::io::read_to_string(self.0).unwrap()
    }

    pub fn answer(self) -> (u16, Value) {
        let response = self.text();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(body).unwrap())
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        let (status, body) = self.answer();
        assert_eq!(status, 200, "{body}");
        body
    }

    /// The messages of an event stream.
    pub fn messages(self) -> impl Iterator<Item = Value> {
        let data = |line: String| Some(serde_json::from_str(line.strip_prefix("data:")?).unwrap());
        self.0.lines().map_while(Result::ok).filter_map(data)
    }
}
