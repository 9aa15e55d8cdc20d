//! `web`, `pair`, `devices` and `token`.

use std::io::{self, Write};
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result};
use cotter_api::{Client, Front, NewToken, Serving};
use jiff::Timestamp;
use serde_json::json;

use crate::cli::{Devices, Token, Web, WebCommand};
use crate::failure::{Usage, say};
use crate::show::{self, Format};

pub async fn run(daemon: &Client, web: Web, format: Format) -> Result<ExitCode> {
    let status = match web.command {
        None => return start(daemon, web, format).await.map(|()| ExitCode::SUCCESS),
        Some(WebCommand::Stop) => daemon.stop_web().await?,
        Some(WebCommand::Status) => daemon.web().await?,
    };
    match (format, &status.url, &status.problem) {
        (Format::Json, ..) => show::json(&status)?,
        (_, Some(url), _) => writeln!(io::stdout(), "served at {url}")?,
        (_, None, Some(problem)) => writeln!(io::stdout(), "not served: {problem}")?,
        (_, None, None) => writeln!(io::stdout(), "not served")?,
    }
    let is_missed = status.url.is_none() && matches!(web.command, Some(WebCommand::Status));
    Ok(if is_missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn start(daemon: &Client, web: Web, format: Format) -> Result<()> {
    let front = match web.cert.zip(web.key) {
        Some((cert, key)) => Some(Front::Tls {
            cert: std::path::absolute(cert)?,
            key: std::path::absolute(key)?,
            url: web.url,
        }),
        None => web.proxy.map(|url| Front::Proxy { url }),
    };
    let served = daemon.start_web(&Serving { listen: web.listen, front }).await?;
    let invitation = daemon.invite().await?;
    match format {
        Format::Json => show::json(
            &json!({"url": invitation.url, "login_url": invitation.login_url, "listen": served.listen}),
        )?,
        Format::Text => {
            writeln!(io::stdout(), "{}", invitation.login_url)?;
            say(
                "that link logs in one browser, within five minutes; the app is served until `cotter web stop`",
            );
        }
    }
    if let Some(mut browser) =
        cotter_os::browser().filter(|_| !web.no_open && format == Format::Text)
    {
        browser
            .arg(&invitation.login_url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // The link has been printed.
        let _ = cotter_os::process::detach(&mut browser).spawn();
    }
    Ok(())
}

pub async fn pair(daemon: &Client, format: Format) -> Result<()> {
    let invitation = daemon.invite().await?;
    match format {
        Format::Json => show::json(&invitation)?,
        Format::Text => show::access::invitation(&invitation)?,
    }
    if invitation.url.starts_with("http://") {
        say(
            "only this machine can reach that address; for a phone, serve it by `cotter web --proxy` or `--cert`",
        );
    }
    Ok(())
}

async fn revoke(daemon: &Client, id: &str, format: Format) -> Result<()> {
    let revoked = daemon.revoke(id).await?;
    Ok(if format == Format::Json { show::json(&revoked) } else { Ok(()) }?)
}

pub async fn devices(daemon: &Client, command: Option<Devices>, format: Format) -> Result<()> {
    match (command, format) {
        (Some(Devices::Revoke { id }), _) => revoke(daemon, &id, format).await,
        (None, Format::Json) => Ok(show::json(&daemon.grants().await?)?),
        (None, Format::Text) => Ok(show::access::grants(&daemon.grants().await?)?),
    }
}

pub async fn token(daemon: &Client, command: Token, format: Format) -> Result<()> {
    let (session, read_only, expires, name) = match command {
        Token::Create { session, read_only, expires, name } => (session, read_only, expires, name),
        Token::Revoke { id } => return revoke(daemon, &id, format).await,
        Token::Ls => return devices(daemon, None, format).await,
    };
    if expires.is_some_and(|span| span.is_zero()) {
        return Err(Usage(
            "that token would have expired already; give --expires a time such as 2h".to_owned(),
        )
        .into());
    }
    let expires_at = expires
        .map(|span| Timestamp::now().checked_add(span))
        .transpose()
        .context("that is too far off; leave --expires out")?;
    let token = daemon.create_token(&NewToken { name, session, read_only, expires_at }).await?;
    match format {
        Format::Json => show::json(&token)?,
        Format::Text => {
            writeln!(io::stdout(), "{}", token.token)?;
            say(format_args!("it is not shown again; `cotter token revoke {}` ends it", token.id));
        }
    }
    Ok(())
}
