use heddle_common::ids::ContainerId;
use heddle_mapreduce::TaskKind;

use super::proto::TaskAttemptCompletionEventStatus as Outcome;
use super::*;
use crate::history::{AttemptRecord, JobSummary, NodeRecord, Phase, RECORD, State, Tally};

/// A job with one map, whose attempts ended in these states.
fn record(task_state: State, attempt_states: &[State]) -> JobRecord {
    let container: ContainerId = "container_1_0001_01_000002".parse().unwrap();
    let summary = JobSummary {
        id: JobId(container.attempt.application),
        name: "name".to_owned(),
        user: "owner".to_owned(),
        queue: "default".to_owned(),
        priority: None,
        state: task_state,
        diagnostics: String::new(),
        is_uber: false,
        submitted_ms: 1,
        started_ms: 2,
        finished_ms: Some(9),
        maps: Tally { total: 1, ..Tally::default() },
        reduces: Tally::default(),
    };
    let mut record = JobRecord::new(summary, Config::new());
    record.nodes.push(NodeRecord { id: "node:1".parse().unwrap(), http_port: 2, rack: "/rack".to_owned() });
    let task = &mut record.maps[0];
    task.state = task_state;
    for (number, &state) in (0..).zip(attempt_states) {
        task.attempts.push(AttemptRecord {
            id: task.id.attempt(number),
            state,
            container,
            node: 0,
            shuffle_port: None,
            is_backup: false,
            started_ms: 3,
            shuffled_ms: None,
            merged_ms: None,
            finished_ms: Some(8),
            phase: Phase::Reduce,
            progress: 1.0,
            status: String::new(),
            diagnostics: String::new(),
            counters: Default::default(),
        });
    }
    record
}

#[test]
fn an_event_keeps_the_outcome_that_it_first_had() {
    let mut record = record(State::Failed, &[State::Killed, State::Killed, State::Failed, State::Failed]);
    let task = record.summary.id.task(TaskKind::Map, 0);
    // The first attempt succeeds, and then its output is lost.
    record.endings = [0, 1, 0, 2, 3].map(|number| task.attempt(number)).into();
    let outcomes =
        |first, most| Vec::from_iter(reports::events(&record, first, most).iter().map(|it| it.status()));
    let all = [
        Outcome::TaceSucceeded,
        Outcome::TaceKilled,
        Outcome::TaceObsolete,
        Outcome::TaceFailed,
        Outcome::TaceTipfailed,
    ];
    assert_eq!(outcomes(0, 10), all);
    assert_eq!(outcomes(2, 2), all[2..4]);
    assert_eq!(outcomes(9, 1), []);
}

#[test]
fn a_record_that_names_a_node_it_lacks_is_refused() {
    let mut record = record(State::Succeeded, &[State::Succeeded]);
    assert!(protocol::decode_record(&RECORD.encode(&record)).is_ok());
    record.nodes.clear();
    assert!(protocol::decode_record(&RECORD.encode(&record)).is_err());
}
