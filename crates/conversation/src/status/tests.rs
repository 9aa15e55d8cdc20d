use jiff::Timestamp;

use super::Activity::*;
use super::*;
use crate::{Dated, Progress};

/// The agent starts at second 100.
fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn agent(words: &[(Source, Said, i64)], transcript: Progress) -> Observations {
    let word = |(source, said, second): &(Source, Said, i64)| Word {
        source: *source,
        said: said.clone(),
        at: at(*second),
    };
    Observations {
        agent_since: Some(at(100)),
        words: words.iter().map(word).collect(),
        transcript,
        ..Observations::default()
    }
}

fn reporting(said: Said, second: i64, transcript: Progress) -> Observations {
    agent(&[(Source::Report, said, second)], transcript)
}

fn open(second: i64) -> Progress {
    Progress {
        turn: Turn(1),
        since: Some(at(second)),
        time: Some(at(second)),
        ..Progress::default()
    }
}

fn in_tool(second: i64) -> Progress {
    Progress { open_calls: 1, ..open(second) }
}

fn ended(outcome: Outcome, second: i64) -> Progress {
    Progress { outcome: Some(outcome), ..open(second) }
}

fn dialog(text: &str) -> Sight {
    Sight::Dialog(Dated { what: Dialog { text: text.into(), ..Dialog::default() }, at: at(101) })
}

fn status(seen: &Observations, second: i64) -> Status {
    assess(seen, Timing::default(), at(second)).status
}

/// The activity from `second` on, with each change that the clock alone makes.
fn course(seen: &Observations, second: i64) -> Vec<(i64, Activity)> {
    let at = |now| assess(seen, Timing::default(), now);
    let times = std::iter::successors(Some(self::at(second)), |&now| at(now).changes_at);
    times.map(|now| (now.as_second(), at(now).status.activity)).collect()
}

#[test]
fn an_esc_that_leaves_no_record_ends_the_turn() {
    let status = status(&reporting(Said::Idle, 111, open(110)), 111);
    assert_eq!((status.activity, status.outcome), (Ready, Some(Outcome::Interrupted)));
}

#[test]
fn a_hook_that_missed_an_interrupt_is_overruled() {
    let working = [(Source::Hook, Said::Working, 110)];
    assert_eq!(status(&agent(&working, ended(Outcome::Interrupted, 112)), 112).activity, Ready);
    assert_eq!(status(&agent(&working, ended(Outcome::Interrupted, 105)), 112).activity, Working);
}

#[test]
fn a_turn_ends_though_its_last_hook_was_lost() {
    let asking = Said::Blocked { kind: AttentionKind::Approval, reason: None };
    for (said, until_then) in [(Said::Working, Working), (asking, Blocked)] {
        let seen = agent(&[(Source::Hook, said, 110)], ended(Outcome::Completed, 112));
        assert_eq!(course(&seen, 112), [(112, until_then), (122, Ready)]);
    }
}

#[test]
fn done_waits_briefly_for_the_answer_to_reach_the_disk() {
    assert_eq!(course(&reporting(Said::Done, 120, open(110)), 120), [(120, Working), (123, Ready)]);
    assert_eq!(
        course(&reporting(Said::Done, 120, ended(Outcome::Completed, 120)), 120),
        [(120, Ready)]
    );
}

#[test]
fn a_turn_that_is_newer_than_the_last_word_has_begun() {
    assert_eq!(status(&reporting(Said::Idle, 101, open(110)), 110).activity, Working);
}

#[test]
fn a_failure_outlasts_idle_but_not_a_restart_of_the_agent() {
    assert_eq!(
        status(&reporting(Said::Idle, 130, ended(Outcome::Failed, 120)), 130).activity,
        Failed
    );
    assert_eq!(
        status(&reporting(Said::Idle, 101, ended(Outcome::Failed, 50)), 130).activity,
        Ready
    );
}

#[test]
fn an_idle_screen_ends_a_turn_soon_only_after_a_key() {
    let untouched = agent(&[(Source::Screen, Said::Idle, 111)], open(110));
    assert_eq!(course(&untouched, 112), [(112, Working), (131, Ready)]);
    let stopped = Observations { touched_at: Some(at(111)), ..untouched };
    assert_eq!(course(&stopped, 112), [(112, Working), (114, Ready)]);
}

#[test]
fn a_killed_agents_turn_was_interrupted() {
    let killed = Observations { life: Life::Exited, ..reporting(Said::Working, 110, open(110)) };
    let resumed = Observations { screen: Sight::Input(String::new()), ..agent(&[], in_tool(50)) };
    for (seen, activity) in [(killed, Exited), (resumed, Ready)] {
        let status = status(&seen, 200);
        assert_eq!((status.activity, status.outcome), (activity, Some(Outcome::Interrupted)));
    }
}

#[test]
fn compaction_is_work_outside_any_turn() {
    let status = status(&reporting(Said::Working, 130, ended(Outcome::Completed, 120)), 200);
    assert_eq!((status.activity, status.outcome), (Working, Some(Outcome::Completed)));
}

#[test]
fn subagents_work_on_after_the_reply_unless_they_died_with_an_earlier_life() {
    let with = |worker| Observations {
        workers: vec![worker],
        ..reporting(Said::Done, 120, ended(Outcome::Completed, 120))
    };
    assert_eq!(course(&with(open(115)), 121), [(121, Working)]);
    assert_eq!(course(&with(in_tool(125)), 126), [(126, Working), (155, Stalled)]);
    assert_eq!(course(&with(open(50)), 121), [(121, Ready)]);
}

#[test]
fn a_silent_tool_is_stalled_and_never_blocked() {
    let seen = reporting(Said::Working, 105, in_tool(110));
    assert_eq!(course(&seen, 110), [(110, Working), (140, Stalled)]);
    let status = status(&seen, 9000);
    assert_eq!(
        (status.request(), status.attention.as_ref().unwrap().kind),
        (None, AttentionKind::Warning)
    );
    assert_eq!(
        course(&reporting(Said::Working, 105, open(110)), 110),
        [(110, Working)],
        "it thinks"
    );
    assert_eq!(
        course(&reporting(Said::Working, 500, in_tool(110)), 500)[1].0,
        530,
        "just approved"
    );
}

#[test]
fn a_question_with_no_dialog_blocks_once_the_turn_is_over() {
    let question = Some(Dated { what: "Which?".to_owned(), at: at(111) });
    let during = status(
        &reporting(Said::Working, 110, Progress { question: question.clone(), ..open(110) }),
        112,
    );
    let after = status(
        &reporting(Said::Done, 113, Progress { question, ..ended(Outcome::Completed, 113) }),
        113,
    );
    assert_eq!((during.activity, after.activity), (Working, Blocked));
    assert_eq!(during.attention, after.attention);
}

#[test]
fn a_start_up_dialog_blocks_whatever_the_title_says() {
    let titled = agent(&[(Source::Title, Said::Idle, 101)], Progress::default());
    assert_eq!(status(&titled, 102).activity, Starting);
    let status = status(&Observations { screen: dialog("Folder\nTrust it?\nMore"), ..titled }, 102);
    assert_eq!(status.request().unwrap().reason, "Trust it?");
}

#[test]
fn an_unknown_screen_is_no_proof_of_ready_and_gets_a_warning() {
    let seen = agent(&[], Progress::default());
    assert_eq!(course(&seen, 100), [(100, Starting), (400, Starting)]);
    assert_eq!(
        (status(&seen, 399).attention, status(&seen, 400).attention.unwrap().since),
        (None, at(400))
    );
    let old_version =
        Observations { expects_reports: true, screen: Sight::Input(String::new()), ..seen };
    assert_eq!(course(&old_version, 101), [(101, Starting), (110, Ready)]);
}

#[test]
fn a_requests_id_changes_with_any_key_but_not_as_it_is_drawn() {
    let id = |seen: &Observations| status(seen, 120).attention.unwrap().request_id;
    let reported =
        reporting(Said::Blocked { kind: AttentionKind::Approval, reason: None }, 111, in_tool(110));
    assert_eq!(id(&reported), id(&Observations { screen: dialog("Run it?"), ..reported.clone() }));
    assert_ne!(id(&reported), id(&Observations { keystrokes: 1, ..reported.clone() }));
    assert_eq!(course(&reported, 120), [(120, Blocked)]);
}

#[test]
fn a_turn_that_is_over_before_any_of_it_is_on_disk_is_waited_for() {
    let with = |transcript| Observations {
        prompted_at: Some(at(119)),
        ..reporting(Said::Done, 120, transcript)
    };
    assert_eq!(course(&with(ended(Outcome::Completed, 110)), 120), [(120, Working), (123, Ready)]);
    assert_eq!(course(&with(ended(Outcome::Completed, 120)), 120), [(120, Ready)]);
}

#[test]
fn a_dialog_that_was_just_answered_is_no_new_request() {
    let seen =
        Observations { screen: dialog("Run it?"), ..reporting(Said::Working, 120, in_tool(110)) };
    assert_eq!(course(&seen, 120), [(120, Working), (120, Blocked)], "unless it stays for 0.7 s");
}

#[test]
fn a_box_that_is_drawn_early_counts_after_the_warm_up() {
    let seen = Observations {
        screen: Sight::Input(String::new()),
        warm_up: jiff::SignedDuration::from_secs(2),
        ..agent(&[(Source::Title, Said::Idle, 10)], Progress::default())
    };
    assert_eq!(
        [11, 12].map(|second| status(&seen, second).activity),
        [Activity::Starting, Activity::Ready]
    );
}
