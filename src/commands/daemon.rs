use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use cotter_api::Client;
use cotter_api::socket::{self, Post};
use cotter_session::Home;
use serde_json::json;

use super::block_on;
use crate::cli::Daemon;
use crate::show::{self, Format};

pub fn run(home: &Home, client: &Client, command: Daemon, format: Format) -> Result<ExitCode> {
    let running = match command {
        Daemon::Run { inherit, wait } => {
            let post = if inherit {
                Some(Post::inherit()?)
            } else if wait {
                Some(Post::succeed(home)?)
            } else {
                Post::take(home)?
            };
            let post = post.context("a daemon is already running; `cotter daemon stop` ends it")?;
            block_on(cotter_daemon::serve(home.clone(), &post))?;
            // The lock is held to the very end, so that "stopped" means gone.
            std::mem::forget(post);
            return Ok(ExitCode::SUCCESS);
        }
        Daemon::Status => block_on(client.status())?,
        Daemon::Start => Some(block_on(client.start())?),
        Daemon::Stop => block_on(client.stop()).map(|_| None)?,
        Daemon::Restart => Some(block_on(client.stop()).and_then(|_| block_on(client.start()))?),
    };
    match (format, &running) {
        (Format::Json, Some(daemon)) => {
            let mut fields = json!(daemon);
            fields["running"] = true.into();
            show::json(&fields)?;
        }
        (Format::Json, None) => show::json(&json!({"running": false, "pid": null}))?,
        (Format::Text, Some(daemon)) => {
            let sessions = show::count(daemon.sessions as u64, "session");
            writeln!(
                io::stdout(),
                "running: pid {}, version {}, {sessions}",
                daemon.pid,
                daemon.version
            )?;
        }
        (Format::Text, None) if matches!(command, Daemon::Stop) => writeln!(
            io::stdout(),
            "stopped; sessions keep running, and any command or follower starts it again"
        )?,
        (Format::Text, None) => writeln!(io::stdout(), "not running")?,
    }
    Ok(if running.is_none() && matches!(command, Daemon::Status) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

/// For commands that work without it. Whatever needs it next will say why it cannot start.
pub fn start_quietly(home: &Home) {
    let _ = socket::start(home);
}
