//! Follows which conversation a session is in, and how far that has got.

use std::collections::HashMap;
use std::convert::Infallible;

use cotter_agents::spool::{self, Lead, Signal};
use cotter_agents::{Binding, Process};
use cotter_conversation::status::Said;
use cotter_conversation::{Key, Progress, Spend, Usage, Worker};
use futures_util::future::select_all;
use tokio::sync::watch::Receiver;

use super::{Session, State, occupant};
use crate::feed::Lease;
use crate::{blocking, locked};

#[derive(Default)]
pub struct Leases {
    main: Option<Lease>,
    /// By their ids.
    workers: HashMap<String, Lease>,
    /// What the subagents that have ended spent, by their ids.
    spent: HashMap<String, Spend>,
}

#[derive(Default)]
struct Standing {
    progress: Progress,
    usage: Usage,
    topic: Option<String>,
    cwd: Option<String>,
    version: Key,
}

async fn standing_of(lease: &Lease) -> Standing {
    let standing = lease.read(|transcript| {
        let version = Key::of(&[
            &transcript.refresh()?.digest.to_string(),
            transcript.title().unwrap_or_default(),
        ]);
        let (tally, topic) = (transcript.tally(), transcript.title().map(Into::into));
        Ok(Standing {
            progress: tally.progress.clone(),
            usage: tally.usage,
            topic,
            cwd: tally.about.cwd.clone(),
            version,
        })
    });
    standing.await.unwrap_or_default()
}

impl State {
    /// An agent may take its transcript along to another folder.
    fn has_lost_transcript(&self) -> bool {
        let is_lost = |(binding, progress, _): &(Binding, Progress, _)| {
            progress.turn.0 == 0 && self.heard.begun.as_ref() == Some(&binding.id)
        };
        self.progress.as_ref().is_some_and(is_lost)
    }

    /// Whether the agent's process has to be asked, since no hook has said all that is needed.
    fn needs_search(&self, has_reported: bool) -> bool {
        let Some(occupant) = &self.occupant else { return false };
        let has_hooks = self.heard.bound_at >= Some(occupant.since);
        let seen = self.observations();
        let works_elsewhere = seen.words.iter().any(|word| word.said == Said::Working)
            && !seen.transcript.is_in_turn();
        self.conversation().is_none()
            || self.has_lost_transcript()
            || (!has_hooks && (has_reported || works_elsewhere || seen.transcript.turn.0 == 0))
    }
}

impl Session {
    pub fn hear_hooks(&self) {
        let heard = locked(&self.spool).read().clone();
        if self.state(|state| state.heard != heard) {
            self.update(|state| state.heard = heard);
        }
    }

    /// What is found goes into the spool, so that it is remembered like any other word.
    pub(super) async fn find_conversation(&self, has_reported: bool) {
        let search = self.state(|state| {
            let occupant = state.occupant.clone().filter(|_| state.needs_search(has_reported))?;
            let resume = state.terminal.resume.iter().filter(|resume| resume.at >= occupant.since);
            let resume = resume.flat_map(|resume| &resume.what).map(Into::into).collect();
            let root = occupant.pid.or(state.info.as_ref().map(|info| info.pid))?;
            Some((
                occupant.agent?,
                root,
                occupant.since,
                resume,
                state.current_lead().cloned(),
                state.description.clone(),
                state.observations().transcript.turn.0 == 0,
            ))
        });
        let Some((agent, root, since, resume, known, description, is_unused)) = search else {
            return;
        };
        let spool = self.folder.spool();
        let _ = blocking(move || {
            let process = Process {
                pids: cotter_os::process::family(root).collect(),
                since: since.into(),
                resume,
            };
            let in_folder = |folder: &std::path::PathBuf| -> Option<Binding> {
                // An agent that restarts itself may leave an empty file of the same id behind.
                let named = || {
                    let id = &known.as_ref()?.id;
                    let files = agent.find(folder, id).into_iter().filter(|found| found.id == *id);
                    files.max_by_key(|found| found.path.metadata().map(|file| file.len()).ok())
                };
                match known.as_ref().is_some_and(|known| known.path.is_none()) {
                    true => named().or_else(|| agent.discover(folder, &process)),
                    false => agent.discover(folder, &process).or_else(|| is_unused.then(named)?),
                }
            };
            let found = Lead::from(
                occupant::folders(agent, &process.pids, &description).iter().find_map(in_folder)?,
            );
            (Some(&found) != known.as_ref())
                .then(|| spool::append(&spool, agent.name(), Signal::Found(found)))
        })
        .await;
        self.hear_hooks();
    }

    async fn lease_worker(
        &self,
        parent: &Lease,
        Worker { call_id, id, .. }: Worker,
    ) -> Option<Lease> {
        let (agent, binding) = (parent.agent, parent.binding.clone());
        let found = blocking(move || agent.find_worker(&binding, &call_id, Some(&id))).await;
        Some(self.feeds.lease(agent, found.ok()??))
    }

    /// What its subagents have spent. Each that has ended is read once, and then kept in `known`.
    pub(super) async fn delegated_spend(
        &self,
        parent: &Lease,
        known: &mut HashMap<String, Spend>,
    ) -> Spend {
        let listed = parent.read(|transcript| {
            Ok((transcript.tally().delegated.clone(), transcript.tally().progress.workers.clone()))
        });
        let ((all, running), mut total) = (listed.await.unwrap_or_default(), Spend::default());
        running.iter().for_each(|worker| _ = known.remove(&worker.id));
        for worker in all {
            let id = worker.id.clone();
            let spend = match known.get(&id) {
                Some(&spend) => spend,
                None => match self.lease_worker(parent, worker).await {
                    Some(lease) => standing_of(&lease).await.usage.spend,
                    None => Spend::default(),
                },
            };
            total += spend;
            if !running.iter().any(|worker| worker.id == id) {
                known.insert(id, spend);
            }
        }
        total
    }

    /// Reads to the end of the transcript, and of each running subagent's. Returns what tells of more.
    pub async fn read_transcript(&self) -> Vec<Receiver<()>> {
        let mut leases = self.leases.lock().await;
        let Some((agent, binding)) = self.state(State::followed) else {
            *leases = Leases::default();
            return Vec::new();
        };
        if leases.main.as_ref().is_some_and(|lease| lease.binding != binding) {
            *leases = Leases::default();
        }
        let Leases { main, workers, spent } = &mut *leases;
        let main = main.get_or_insert_with(|| self.feeds.lease(agent, binding.clone()));
        let mut wakers = vec![main.changes()];
        let Standing { progress, mut usage, topic, cwd, version } = standing_of(main).await;
        let mut running = Vec::new();

        if progress.turn.0 > 0
            && self.state(|state| state.heard.begun.as_ref() != Some(&binding.id))
        {
            let _ = spool::append(
                &self.folder.spool(),
                agent.name(),
                Signal::Begun(binding.id.clone()),
            );
            self.hear_hooks();
        }
        if let Some(cwd) = cwd {
            self.follow_into(agent, cwd, &progress).await;
        }
        workers.retain(|id, _| progress.workers.iter().any(|worker| worker.id == *id));
        for worker in &progress.workers {
            let Worker { id, since, .. } = worker.clone();
            if !workers.contains_key(&id) {
                workers.extend(
                    self.lease_worker(main, worker.clone()).await.map(|lease| (id.clone(), lease)),
                );
            }
            let mut own = Progress { time: since, ..Progress::default() };
            if let Some(lease) = workers.get(&id) {
                wakers.push(lease.changes());
                own = Some(standing_of(lease).await.progress)
                    .filter(|read| read.time.is_some())
                    .unwrap_or(own);
            }
            // Its parent may never record its end.
            running.extend(Some(own).filter(|own| own.outcome.is_none()));
        }
        usage.spend += self.delegated_spend(main, spent).await;
        let (read, usage) = (
            Some((binding, progress, running)),
            Some(usage).filter(|usage| usage.spend.requests > 0),
        );
        if self.state(|state| {
            state.progress != read || state.usage != usage || state.transcript_version != version
        }) {
            self.update(|state| {
                (state.progress, state.usage) = (read, usage);
                (state.topic, state.transcript_version) = (topic, version);
            });
        }
        wakers
    }

    pub(super) async fn follow_conversation(&self) -> Infallible {
        // Most sessions never run an agent, and need no watch.
        self.until(|state| state.occupant.is_some()).await;
        let hooks = self.feeds.watches.subscribe(vec![self.folder.spool()]);
        let mut settings = self.settings.clone();
        loop {
            let mut wakers = vec![hooks.changes(), self.news()];
            self.hear_hooks();
            if self.state(|state| {
                state
                    .current_lead()
                    .is_some_and(|lead| lead.path.is_none() || state.has_lost_transcript())
            }) {
                self.find_conversation(false).await;
            }
            wakers.extend(self.read_transcript().await);
            tokio::select! {
                _ = select_all(wakers.iter_mut().map(|waker| Box::pin(waker.changed()))) => {}
                // Prices may have changed.
                Ok(()) = settings.changed() => self.leases.lock().await.spent.clear(),
            }
        }
    }
}
