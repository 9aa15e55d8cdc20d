//! The program's reports, numbered and kept for a daemon that was away.

use std::collections::VecDeque;
use std::mem::discriminant;

use cotter_wire::{Millis, Notice, Report};

const KEPT: usize = 128;

#[derive(Default)]
pub struct Reports {
    kept: VecDeque<Report>,
    count: u64,
}

/// Whether the later report makes the earlier one history.
fn supersedes(later: &Notice, earlier: &Notice) -> bool {
    match (earlier, later) {
        (Notice::Status { id: Some(_), .. }, _) => true,
        (_, Notice::Status { id: Some(_), .. }) => false,
        _ => discriminant(earlier) == discriminant(later),
    }
}

impl Reports {
    pub fn add(&mut self, notice: Notice) -> Report {
        if self.kept.len() == KEPT {
            // No number of other reports may push out the last of its kind.
            let is_history = |&index: &usize| {
                self.kept
                    .range(index + 1..)
                    .any(|later| supersedes(&later.notice, &self.kept[index].notice))
            };
            self.kept.remove((0..KEPT).find(is_history).unwrap_or(0));
        }
        self.count += 1;
        let report = Report { number: self.count, at: Millis::now(), notice };
        self.kept.push_back(report.clone());
        report
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn last(&self) -> Option<Report> {
        self.kept.back().cloned()
    }

    pub fn after(&self, number: u64) -> Vec<Report> {
        self.kept.iter().filter(|report| report.number > number).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_status_outlasts_any_number_of_bells() {
        let mut reports = Reports::default();
        let status = reports.add(Notice::Status {
            state: "working".into(),
            id: None,
            details: Default::default(),
        });
        (0..1000).for_each(|_| drop(reports.add(Notice::Bell)));

        let kept = reports.after(0);
        assert_eq!((kept.len(), &kept[0], kept[KEPT - 1].number), (KEPT, &status, 1001));
    }
}
