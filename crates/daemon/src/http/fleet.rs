//! Puts a question about history to every host, and merges the answers.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use axum::http::Uri;
use cotter_api::{AllHosts, Found, Hit, Summary};
use futures_util::future::join_all;
use serde::de::DeserializeOwned;

use super::{Caller, Params, Result};

/// For a link that the daemon has only just begun to make.
const CONNECTING: Duration = Duration::from_secs(3);

/// Each host's name and answer. Those that gave none are in the notes.
pub type Answers<T> = Found<Vec<(String, T)>>;

impl Caller {
    /// With the query of its own request.
    pub async fn ask_hosts<T: DeserializeOwned>(
        &self,
        which: Params<AllHosts>,
        path: &str,
        asked: &Uri,
    ) -> Result<Answers<T>> {
        let is_wanted = which?.all_hosts && self.scope().is_none() && !self.is_relayed;
        let hosts = if is_wanted { self.daemon.hosts.all() } else { Vec::new() };
        let target = format!("{path}?{}", asked.query().unwrap_or_default());
        let mut asking = Vec::new();
        for host in &hosts {
            asking.push(async {
                host.settled(CONNECTING).await;
                host.get::<Found<T>>(&target).await
            });
        }
        let mut all = Answers { found: Vec::new(), notes: Vec::new() };
        for (host, answer) in hosts.iter().zip(join_all(asking).await) {
            match answer {
                Ok(Found { found, notes }) => {
                    all.notes.extend(notes.iter().map(|note| format!("on {}: {note}", host.name)));
                    all.found.push((host.name.clone(), found));
                }
                Err(problem) => all.notes.push(format!("{} is left out: {problem}", host.name)),
            }
        }
        Ok(all)
    }
}

/// Of copies, the one that has got furthest is kept.
pub fn merge_lists(own: &mut Found<Vec<Summary>>, others: Answers<Vec<Summary>>, limit: usize) {
    own.notes.extend(others.notes);
    if others.found.is_empty() {
        return;
    }
    for (host, listed) in others.found {
        own.found.extend(
            listed.into_iter().map(|summary| Summary { host: Some(host.clone()), ..summary }),
        );
    }
    let mut seen = HashSet::new();
    own.found.sort_by_key(|summary| {
        Reverse((summary.session.is_some(), summary.messages, summary.updated_at))
    });
    own.found.retain(|summary| seen.insert(summary.id.clone()));
    own.found.sort_by_key(|summary| Reverse(summary.updated_at));
    own.found.truncate(limit);
}

/// Each index scores by its own words, so the best of each come first, then the second best, and so on.
pub fn merge_hits(own: &mut Found<Vec<Hit>>, others: Answers<Vec<Hit>>, limit: usize) {
    own.notes.extend(others.notes);
    if others.found.is_empty() {
        return;
    }
    let mut ranked: Vec<_> = own.found.drain(..).enumerate().collect();
    for (host, hits) in others.found {
        ranked.extend(
            hits.into_iter().map(|hit| Hit { host: Some(host.clone()), ..hit }).enumerate(),
        );
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    let mut seen = HashSet::new();
    let is_new =
        |hit: &Hit| seen.insert((hit.conversation.clone(), hit.worker.clone(), hit.seq, hit.time));
    own.found = ranked.into_iter().map(|(_, hit)| hit).filter(is_new).take(limit).collect();
}
