//! Keeps the link to a host, and follows its sessions.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::Request;
use axum::http::header::ACCEPT;
use cotter_api::{Inbox, Messages};
use cotter_hosts::{Fault, Link, Sharing};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::host::{Host, Standing};
use crate::notifier::Herald;

const PULSE: Duration = Duration::from_secs(2);
/// For this long a pulse may go unanswered, with nothing else coming, before the host is shown as unreachable.
const SILENCE: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// However much it is wanted.
const PAUSE_WHEN_WANTED: Duration = Duration::from_secs(1);
/// Servers ban those who fail to log in too often.
const PAUSE_WHEN_REFUSED: Duration = Duration::from_secs(15 * 60);
const SAVING: Duration = Duration::from_secs(2);

pub async fn keep(host: Arc<Host>, herald: Herald) {
    let (mut pause, mut sharing) = (FIRST_PAUSE, Sharing::AsConfigured);
    loop {
        let began = Instant::now();
        let fault = hold(&host, &herald, sharing).await.unwrap_or_else(|fault| fault);
        let was_up = matches!(*host.standing.borrow(), Standing::Up(_) | Standing::Silent);
        if was_up {
            host.save();
        }
        let has_lasted = was_up && began.elapsed() > PULSE;
        pause = if has_lasted { FIRST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
        let is_refused = matches!(fault, Fault::NeedsPerson(_)) && sharing == Sharing::AsConfigured;
        sharing = match (&fault, sharing) {
            (Fault::Silent, Sharing::AsConfigured) if !was_up => Sharing::Off,
            _ => Sharing::AsConfigured,
        };
        host.stand(Standing::Down(fault));
        if is_refused {
            sleep(PAUSE_WHEN_REFUSED).await;
        } else {
            let wanted = async { tokio::join!(host.wanted.notified(), sleep(PAUSE_WHEN_WANTED)) };
            let _ = timeout(pause, wanted).await;
        }
    }
}

/// Returns how the link was lost, or why there was none.
async fn hold(host: &Host, herald: &Herald, sharing: Sharing) -> Result<Fault, Fault> {
    let mut command =
        host.route.command(&[&host.route.program, "bridge"], &host.folder, sharing)?;
    // The daemon may have been started by an agent, whose commands may answer no request.
    cotter_agents::remove_identities(&mut command);
    let ((link, carrier), changed) = (Link::open(command).await?, Notify::new());
    let save = async {
        loop {
            changed.notified().await;
            host.save();
            sleep(SAVING).await;
        }
    };
    Ok(tokio::select! {
        fault = carrier.run() => fault,
        fault = follow(host, &link, herald, &changed) => fault,
        never = feel_pulse(host, &link) => match never {},
        never = save => never,
    })
}

async fn feel_pulse(host: &Host, link: &Link) -> Infallible {
    loop {
        sleep(PULSE).await;
        let is_there = timeout(SILENCE, link.pulse()).await.is_ok() || link.silence() < SILENCE;
        let change = match (&*host.standing.borrow(), is_there) {
            (Standing::Up(_), false) => Some(Standing::Silent),
            (Standing::Silent, true) => Some(Standing::Up(link.clone())),
            _ => None,
        };
        change.into_iter().for_each(|standing| host.stand(standing));
    }
}

/// It goes on through restarts of the daemon there, and returns only if that keeps failing.
async fn follow(host: &Host, link: &Link, herald: &Herald, changed: &Notify) -> Fault {
    const MOST_FAILURES: u32 = 8;
    let mut failures = 0;
    while failures < MOST_FAILURES {
        failures += 1;
        let request =
            Request::get("/v1/inbox").header(ACCEPT, "text/event-stream").body(Body::empty());
        if let Ok(response) = host.send(link, request.unwrap_or_default(), None).await {
            let (mut messages, mut is_whole) = (Messages::of(response.into_body()), true);
            while let Some(inbox) = messages.next::<Inbox>().await {
                let Ok(inbox) = inbox else { return Fault::Version(link.version.clone()) };
                for card in host.take_in(inbox, is_whole) {
                    card.notice.iter().for_each(|notice| herald.tell(&card.session, notice));
                }
                if std::mem::take(&mut is_whole) {
                    failures = 0;
                    host.stand(Standing::Up(link.clone()));
                }
                changed.notify_one();
            }
        }
        sleep(Duration::from_millis(10) * 2u32.pow(failures)).await;
    }
    Fault::Broken("its daemon does not start; run `cotter doctor` there".to_owned())
}
