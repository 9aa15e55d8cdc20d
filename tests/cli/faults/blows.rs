//! What gets broken.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use cotter_os::process::signal;
use cotter_os::signals::{SIGKILL, SIGSTOP};

use super::load::{Counter, Scribe};
use crate::agents::rig::Rig;
use crate::support::{COTTER, Terminal, pid, until};

/// How long a shortage lasts.
const WHILE: Duration = Duration::from_millis(1500);
const MOST_TERMINALS: usize = 4;
/// In the user namespace that `scripts/faults` makes, where nobody else is affected.
const WATCHES: &str = "/proc/sys/user/max_inotify_watches";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blow {
    KillDaemon,
    KillClient,
    StopReader,
    KillCountersHolder,
    KillAgentsHolder,
    ReplacePrograms,
    Truncate,
    Swap,
    TakeDescriptors,
    TakeWatches,
    FillDisk,
}

const ANYWHERE: [Blow; 9] = [
    Blow::KillDaemon,
    Blow::KillClient,
    Blow::StopReader,
    Blow::KillCountersHolder,
    Blow::KillAgentsHolder,
    Blow::ReplacePrograms,
    Blow::Truncate,
    Blow::Swap,
    Blow::TakeDescriptors,
];

pub struct Vandal<'a> {
    rig: &'a Rig,
    random: fastrand::Rng,
    /// Dealt like cards, so that even a short run has each.
    hand: Vec<Blow>,
    terminals: VecDeque<Terminal>,
    pub tally: BTreeMap<Blow, u32>,
    pub struck: HashSet<String>,
}

impl<'a> Vandal<'a> {
    pub fn new(rig: &'a Rig, seed: u64) -> Self {
        Self {
            rig,
            random: fastrand::Rng::with_seed(seed),
            hand: Vec::new(),
            terminals: VecDeque::new(),
            tally: BTreeMap::new(),
            struck: HashSet::new(),
        }
    }

    fn draw(&mut self) -> Blow {
        if self.hand.is_empty() {
            self.hand.extend(ANYWHERE);
            self.hand.extend(
                [Blow::TakeWatches, Blow::FillDisk]
                    .into_iter()
                    .filter(|_| std::env::var_os("FAULT_SANDBOX").is_some()),
            );
            self.random.shuffle(&mut self.hand);
        }
        self.hand.pop().unwrap()
    }

    fn attach(&mut self, name: &str) -> u32 {
        self.terminals.push_front(Terminal::attach(self.rig, &[name], 120, 40));
        self.terminals.truncate(MOST_TERMINALS);
        self.terminals[0].pid
    }

    /// Every other session of a kind is spared, to show that nothing else kills it.
    fn kill_holder(&mut self, name: &str) {
        self.struck.insert(name.to_owned());
        self.rig.end(self.rig.folder(name).holder(), SIGKILL);
    }

    pub fn strike(
        &mut self,
        counters: &mut [Counter],
        agents: &[String],
        scribes: &mut [Scribe<'_>],
    ) {
        let (rig, blow) = (self.rig, self.draw());
        *self.tally.entry(blow).or_default() += 1;
        for scribe in scribes.iter_mut() {
            let turn = scribe.turn();
            scribe.agent.append(&turn);
        }
        let (watched, scribe) = (
            self.random.choice(&*counters).unwrap().name.clone(),
            &mut scribes[self.random.usize(..scribes.len())],
        );
        match blow {
            Blow::KillDaemon => rig.kill_daemon(),
            Blow::KillClient => signal(self.attach(&watched), SIGKILL).unwrap(),
            Blow::StopReader => {
                signal(self.attach(&watched), SIGSTOP).unwrap();
                self.terminals[0].set_asleep(true);
            }
            Blow::KillCountersHolder => {
                let counter = self.random.choice(counters.iter_mut().step_by(2)).unwrap();
                self.kill_holder(&counter.name);
                rig.ok(&["wake", "--rerun", &counter.name]);
                counter.pid = pid(&until(
                    || rig.session(&counter.name),
                    |session| session["activity"] == "ready",
                ));
            }
            Blow::KillAgentsHolder => {
                let name = self.random.choice(agents.iter().step_by(2)).unwrap();
                self.kill_holder(name);
            }
            Blow::ReplacePrograms => {
                let from = Path::new(COTTER).with_file_name("").display().to_string();
                rig.run(&format!("mkdir -p ../programs; cd ../programs; for p in cotter-hold cotter; do cp {from}$p new; mv new $p; done; ./cotter ls"));
            }
            Blow::Truncate => {
                let text = fs::read_to_string(&scribe.agent.transcript).unwrap();
                let kept: usize = text
                    .split_inclusive('\n')
                    .take(self.random.usize(..=text.lines().count()))
                    .map(str::len)
                    .sum();
                fs::File::options()
                    .write(true)
                    .open(&scribe.agent.transcript)
                    .unwrap()
                    .set_len(kept as u64)
                    .unwrap();
            }
            Blow::Swap => {
                fs::rename(rig.write("home/draft", scribe.turn()), &scribe.agent.transcript)
                    .unwrap()
            }
            Blow::TakeDescriptors => {
                let daemon = rig.daemon();
                rig.run(&format!("prlimit -p {daemon} --nofile=8: ; sleep {}; prlimit -p {daemon} --nofile=4096: ; true", WHILE.as_secs_f32()));
            }
            Blow::TakeWatches => {
                let usual = fs::read(WATCHES).unwrap();
                fs::write(WATCHES, "0").unwrap();
                rig.kill_daemon();
                std::thread::sleep(WHILE);
                fs::write(WATCHES, usual).unwrap();
            }
            Blow::FillDisk => {
                let mut filler = tempfile::tempfile_in(rig.path("state")).unwrap();
                while filler.write_all(&[0; 1 << 20]).is_ok() {}
                std::thread::sleep(WHILE);
            }
        }
        std::thread::sleep(Duration::from_millis(self.random.u64(..1000)));
    }
}
