//! A session's viewers, and which of them is in control.
//!
//! The viewer that typed last sets the size, answers queries, and holds the program back while it
//! catches up. That is worked out from the viewers present, so nothing can stay locked.

use std::time::Instant;

use cotter_screen::input::Input;
use cotter_screen::{Answerer, Query};
use cotter_wire::{Answer, Attached, Exit, Position, Role, Size};

use crate::connection::{ClientId, STALL};
use crate::session::Session;
use crate::viewer::Viewer;

/// A terminal that owes this much is not answering.
const MAX_OWED: usize = 64 << 10;

#[derive(Default)]
pub struct Audience {
    pub viewers: Vec<Viewer>,
    keystrokes: u64,
    /// Whose size the session was last given.
    sized_by: Option<ClientId>,
}

impl Audience {
    fn in_control(&self) -> Option<usize> {
        let present = self.viewers.iter().enumerate().filter(|(_, viewer)| viewer.is_present());
        // Of those that never typed, the first to come.
        present
            .rev()
            .filter_map(|(index, viewer)| Some((index, viewer.claim?)))
            .max_by_key(|&(_, claim)| claim)
            .map(|(index, _)| index)
    }

    pub fn holds_program_back(&self) -> bool {
        self.in_control().is_some_and(|index| self.viewers[index].is_catching_up())
    }

    pub fn join(
        &mut self,
        request: u64,
        viewer: Viewer,
        from: Option<Position>,
        session: &mut Session,
    ) {
        let index = self.viewers.len();
        self.viewers.push(viewer);
        if self.in_control() == Some(index) {
            self.fit(index, session);
        }
        let viewer = &mut self.viewers[index];
        let resumed = from.filter(|&position| session.ring.has(position));
        let start = resumed.unwrap_or(session.ring.end());
        let attached = Attached { start, truncated: resumed != from, size: session.info.size };
        viewer.connection.reply(request, Answer::Attached(attached));
        if resumed.is_none() {
            viewer.restore(session);
        }
    }

    fn fit(&mut self, index: usize, session: &mut Session) {
        let (id, size) = (self.viewers[index].connection.id, self.viewers[index].size);
        self.sized_by = Some(id);
        if let Some(size) = size.filter(|size| !size.has_cells_of(session.info.size)) {
            session.resize(size);
            // Their windows have not changed, so they have not reflowed what they show.
            self.viewers
                .iter_mut()
                .filter(|other| other.connection.id != id)
                .for_each(Viewer::repaint);
        }
    }

    /// Follows a viewer's own window, if it is in control.
    pub fn window_changed(&mut self, index: usize, session: &mut Session) {
        if self.in_control() == Some(index) {
            self.fit(index, session);
        } else {
            self.viewers[index].repaint();
        }
    }

    pub fn claim(&mut self, index: usize, size: Size, session: &mut Session) {
        let viewer = &mut self.viewers[index];
        if viewer.role != Role::ReadOnly {
            self.keystrokes += 1;
            (viewer.claim, viewer.size) = (Some(self.keystrokes), Some(size));
            self.fit(index, session);
        }
    }

    fn follow_control(&mut self, session: &mut Session) {
        let Some(index) = self.in_control() else { return };
        if self.sized_by != Some(self.viewers[index].connection.id) {
            let before = session.info.size;
            self.fit(index, session);
            // What it shows was drawn for another size.
            if session.info.size != before {
                self.viewers[index].repaint();
            }
        }
    }

    /// Gives a query to the terminal in control, if that can be expected to answer.
    pub fn ask(&mut self, query: &Query) -> Option<ClientId> {
        let index = self.in_control()?;
        let viewer = &mut self.viewers[index];
        if viewer.is_mute || viewer.outbox().is_stalled() {
            return None;
        }
        let now = Instant::now();
        viewer.forget_old_questions();
        viewer.asked_at = Some(now);
        if viewer.owed.len() < MAX_OWED {
            viewer.owed.push_str(&query.answer);
        }
        if query.answerer == Answerer::EveryTerminal {
            viewer.answer_due.get_or_insert(now + STALL);
        }
        Some(viewer.connection.id)
    }

    pub fn input(&mut self, index: usize, bytes: &[u8], session: &mut Session) {
        for (input, bytes) in self.viewers[index].classify(bytes) {
            self.act(index, input, &bytes, session);
        }
    }

    fn act(&mut self, index: usize, input: Input, bytes: &[u8], session: &mut Session) {
        let is_in_control = self.in_control() == Some(index);
        let viewer = &mut self.viewers[index];
        match input {
            Input::Detach => viewer.leave(session, None),
            _ if viewer.role == Role::ReadOnly || !viewer.is_present() => {}
            Input::Typed => {
                self.keystrokes += 1;
                (viewer.claim, viewer.is_mute) = (Some(self.keystrokes), false);
                if viewer.is_catching_up() && session.program.pty.is_interrupted_by(bytes) {
                    viewer.skip_backlog();
                }
                self.follow_control(session);
                session.type_in(bytes);
            }
            Input::Reply if !viewer.is_mute && (is_in_control || viewer.was_just_asked()) => {
                viewer.owed.clear();
                viewer.answer_due = None;
                session.program.write(bytes);
            }
            Input::Passive if is_in_control => session.program.write(bytes),
            Input::Reply | Input::Passive => {}
        }
    }

    /// Acts on the clock, and moves output along.
    pub fn tick(&mut self, now: Instant, session: &mut Session) {
        for index in 0..self.viewers.len() {
            if let Some(bytes) = self.viewers[index].overdue_input(now) {
                self.act(index, Input::Typed, &bytes, session);
            }
            let viewer = &mut self.viewers[index];
            viewer.pump(session);
            let will_not_answer = match viewer.answer_due {
                Some(due) => due <= now || !viewer.is_present(),
                None => !viewer.is_present() && viewer.was_just_asked(),
            };
            if will_not_answer {
                // A laptop asleep behind SSH takes output for a long time, and answers none of it.
                session.program.answer(&std::mem::take(&mut viewer.owed));
                (viewer.answer_due, viewer.is_mute) = (None, true);
                let unanswered = session
                    .queries
                    .iter_mut()
                    .filter(|asked| asked.viewer == Some(viewer.connection.id));
                unanswered.for_each(|asked| asked.viewer = None);
            }
        }
        self.follow_control(session);
        if let Some(index) = self.in_control() {
            self.viewers[index].pump(session);
        }
    }

    /// Sends off each viewer that has had the last of the output.
    pub fn dismiss(&mut self, exit: Exit, session: &mut Session) {
        for viewer in &mut self.viewers {
            if viewer.has_seen_all(session) {
                viewer.leave(session, Some(exit));
                viewer.pump(session);
            }
        }
    }
}
