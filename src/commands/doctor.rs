//! Checks the set-up, and gives each fault its fix.

use std::io::Write;
use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::Result;
use cotter_agents::{Agent, Setting};
use cotter_api::{Client, EventsQuery, ListQuery, Session, Wait};
use cotter_conversation::status::Activity;
use cotter_session::{Home, programs};
use futures_util::future::join_all;
use serde::Serialize;

use super::hooks;
use crate::show::{self, Format};

#[derive(Serialize)]
struct Finding {
    subject: String,
    level: Level,
    message: String,
    fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    Warning,
    Error,
}

fn fine(subject: &str, message: impl ToString) -> Finding {
    Finding {
        subject: subject.to_owned(),
        level: Level::Ok,
        message: message.to_string(),
        fix: None,
    }
}

fn fault(level: Level, subject: &str, message: impl ToString, fix: impl ToString) -> Finding {
    Finding { level, fix: Some(fix.to_string()), ..fine(subject, message) }
}

fn installation(home: &Home) -> Vec<Finding> {
    let holder = programs::own_path().and_then(|own| programs::holder_beside(&own));
    let is_swept = ["/tmp", "/var/tmp", "/run/user", "/private/tmp", "/var/folders"]
        .iter()
        .any(|folder| home.path().starts_with(folder));
    let state = home.path().display();
    let mut findings = vec![
        holder.map_or_else(
            |error| fault(Level::Error, "cotter", error, "run `cargo install` again"),
            |_| fine("cotter", env!("CARGO_PKG_VERSION")),
        ),
        match home.config() {
            Ok(_) if home.config_path().exists() => fine("config", home.config_path().display()),
            Ok(_) => fine(
                "config",
                format!("the defaults; {} would change them", home.config_path().display()),
            ),
            Err(error) => fault(
                Level::Error,
                "config",
                error,
                "correct that line; until then the daemon keeps the settings that it had",
            ),
        },
        match home.private("sessions") {
            Err(error) => {
                fault(Level::Error, "state", error, "set COTTER_HOME to a folder of your own")
            }
            Ok(folder) if cotter_os::file::is_nearly_full(&folder) => fault(
                Level::Error,
                "state",
                format!("the disk of {state} is full, so no screen or prompt is saved"),
                "free some space",
            ),
            Ok(_) if is_swept => fault(
                Level::Warning,
                "state",
                format!("{state} is where cleaners and logout remove files and sockets"),
                "set COTTER_HOME to a lasting folder",
            ),
            Ok(_) => fine("state", state),
        },
    ];
    findings.push(cotter_os::logout_risk().map_or_else(
        || fine("logout", "nothing is set to end sessions"),
        |(risk, fix)| fault(Level::Warning, "logout", risk, fix),
    ));
    findings
}

async fn version_of(program: &Path) -> Option<String> {
    let mut command = tokio::process::Command::new(program);
    let output = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(Duration::from_secs(20), output)
        .await
        .ok()?
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).lines().next()?.to_owned())
}

async fn agent(home: &Home, agent: &dyn Agent, setting: &Setting) -> Vec<Finding> {
    let name = agent.name();
    let Some(program) = hooks::program_of(agent, setting) else {
        return vec![fine(name, "not found on PATH")];
    };
    let found = match version_of(&program).await {
        Some(version) => fine(name, format!("{version}, at {}", program.display())),
        None => fault(
            Level::Warning,
            name,
            format!("{} does not say its version", program.display()),
            "run it with --version to see why",
        ),
    };
    let hook = hooks::standing(home, agent, setting);
    let fix = match hook.problem {
        Some(_) => Some("correct the file".to_owned()),
        None => (!hook.installed && hook.needed_for.is_some())
            .then(|| format!("cotter hooks install {name}")),
    };
    [found]
        .into_iter()
        .chain(fix.map(|fix| fault(Level::Warning, name, format!("hook {}", hook.describe()), fix)))
        .collect()
}

async fn session(daemon: &Client, session: &Session) -> Option<Finding> {
    let subject = format!("session {}", session.name);
    if session.status.activity == Activity::Unreachable {
        return Some(fault(
            Level::Error,
            &subject,
            session.note.as_deref()?,
            "if its holder was stopped, send it SIGCONT; if it is newer, upgrade cotter",
        ));
    }
    let agent = session.agent.as_deref().filter(|_| session.status.activity.is_awake())?;
    let query = EventsQuery { wait: Wait::None, recent: Some(0), ..EventsQuery::default() };
    let Ok(page) = daemon.session_events(session.id.as_str(), &query).await else {
        return Some(fine(&subject, format!("{agent}, known by its profile alone")));
    };
    Some(match (page.conversation, page.unread) {
        (None, _) => fault(
            Level::Warning,
            &subject,
            format!("{agent} has named no conversation yet"),
            format!("send it a prompt; if that changes nothing, see `cotter hooks status {agent}`"),
        ),
        (Some(bound), 0) => fine(&subject, format!("{agent}, bound to {}", bound.id)),
        (Some(bound), unread) => {
            let message =
                format!("{} of {} could not be read", show::count(unread, "record"), bound.id);
            fault(
                Level::Warning,
                &subject,
                message,
                format!("upgrade cotter: {agent} may have a newer format"),
            )
        }
    })
}

fn host(host: cotter_api::Host) -> Finding {
    let subject = format!("host {}", host.name);
    match host.problem {
        Some(why) => {
            fault(Level::Warning, &subject, why, format!("cotter host connect {}", host.name))
        }
        None => fine(&subject, host.way),
    }
}

async fn daemon_and_sessions(daemon: &Client) -> Result<Vec<Finding>> {
    let running = daemon.start().await?;
    let mut findings = vec![match running.version == env!("CARGO_PKG_VERSION") {
        true => fine("daemon", format!("pid {}, on {}", running.pid, running.socket)),
        false => fault(
            Level::Warning,
            "daemon",
            format!("it is of version {}", running.version),
            "cotter daemon restart",
        ),
    }];
    let sessions = daemon.sessions(&ListQuery::default()).await?;
    let own = sessions.iter().filter(|one| one.host.is_none());
    findings.extend(join_all(own.map(|one| session(daemon, one))).await.into_iter().flatten());
    findings.extend(daemon.hosts().await?.into_iter().map(host));
    Ok(findings)
}

pub async fn run(home: &Home, daemon: &Client, format: Format) -> Result<ExitCode> {
    let (mut findings, setting) = (installation(home), Setting::own());
    let agents = cotter_agents::names().into_iter().filter_map(cotter_agents::named);
    findings
        .extend(join_all(agents.map(|one| agent(home, one, &setting))).await.into_iter().flatten());
    let unreachable = |error| {
        vec![fault(Level::Error, "daemon", error, "`cotter daemon run` shows why it fails")]
    };
    findings.extend(daemon_and_sessions(daemon).await.unwrap_or_else(unreachable));
    if format == Format::Json {
        show::json(&findings)?;
    }
    for Finding { subject, level, message, fix } in
        findings.iter().filter(|_| format == Format::Text)
    {
        let (mark, style) = match level {
            Level::Ok => ('✓', AnsiColor::Green.on_default()),
            Level::Warning => ('!', AnsiColor::Yellow.on_default()),
            Level::Error => ('✗', AnsiColor::Red.on_default()),
        };
        let fix = fix.as_ref().map(|fix| format!("\n  fix: {fix}")).unwrap_or_default();
        writeln!(
            anstream::stdout(),
            "{style}{mark}{style:#} {}",
            show::harmless(&format!("{subject}: {}{fix}", message.trim_end()))
        )?;
    }
    Ok(ExitCode::from(u8::from(findings.iter().any(|finding| finding.level == Level::Error))))
}
