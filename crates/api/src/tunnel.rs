//! A plain socket to a holder or to the tools on a host, through the daemon's link.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use cotter_hosts::Service;
use cotter_session::Home;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::{Problem, socket};

/// It blocks, for a few seconds at most. A refusal is an error that holds a [`Problem`].
pub fn tunnel(home: &Home, host: &str, service: &Service) -> io::Result<UnixStream> {
    socket::start(home).map_err(io::Error::other)?;
    let mut socket = socket::connect(home).ok_or(io::ErrorKind::ConnectionRefused)?;
    let host = utf8_percent_encode(host, NON_ALPHANUMERIC);
    let request = format!(
        "GET /v1/hosts/{host}/tunnels/{service} HTTP/1.1\r\nHost: cotter\r\nConnection: upgrade\r\nUpgrade: cotter\r\n\r\n"
    );
    socket.write_all(request.as_bytes())?;
    // A byte at a time, since all that follows the head is the caller's.
    let (mut response, mut head) = (BufReader::with_capacity(1, &socket), String::new());
    while response.read_line(&mut head)? > "\r\n".len() {}
    if head.starts_with("HTTP/1.1 101") {
        return Ok(socket);
    }
    Err(io::Error::other(Problem::deserialize(&mut serde_json::Deserializer::from_reader(
        response,
    ))?))
}
