//! `cotter hook AGENT`, which agents run and wait for.
//!
//! It always succeeds, and prints nothing but the empty answer that some agents insist on: an agent
//! shows a hook's output to its model, and its failure to its user.

use std::io::{self, Read, Write};
use std::time::SystemTime;

use cotter_agents::hooks::{self, Payload};
use cotter_agents::spool::{self, Signal};
use cotter_os::{file, process};
use cotter_session::Folder;

pub fn run(agent: &str) {
    let mut payload = Vec::new();
    if io::stdin().read_to_end(&mut payload).is_ok() {
        pass_on(agent, &payload);
    }
    let _ = io::stdout().write_all(b"{}\n");
}

fn pass_on(agent: &str, payload: &[u8]) -> Option<()> {
    let (agent, folder) =
        (cotter_agents::named(agent)?, Folder::at(std::env::var_os(hooks::FOLDER)?.into())?);
    let signals = agent
        .signals(&Payload::parse(payload).ok().filter(|_| is_from_own_agent(&folder).is_some())?);
    for signal in signals {
        if matches!(signal, Signal::Bound(_)) {
            let _ = folder
                .last_hook(agent.name())
                .map(|mark| file::private().truncate(true).open(mark));
        }
        match signal {
            Signal::MayAsk => pass_gate(&folder),
            Signal::Writes(piece) => piece.add_to(&folder.reply_if_kept()?),
            signal => spool::append(&folder.spool(), agent.name(), signal),
        }
        .ok()?;
    }
    Some(())
}

/// An agent that the session's own has started inherits its variables and its global hooks. But it
/// is either on another terminal or none, or it is not interactive.
fn is_from_own_agent(folder: &Folder) -> Option<()> {
    let caller = process::parent()?;
    let holder = process::facts(process::session_leader(caller)?)?.parent;
    let words = process::arguments(caller);
    let is_one_shot = cotter_agents::run_by(&words)
        .is_some_and(|(agent, arguments)| agent.command().check(arguments).is_err());
    (folder.holder() == Some(holder) && !is_one_shot).then_some(())
}

fn pass_gate(folder: &Folder) -> io::Result<()> {
    let gate = file::private().read(true).open(folder.gate())?;
    gate.lock_shared()?;
    gate.set_modified(SystemTime::now())
}
