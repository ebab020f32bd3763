//! The methods that masters and the history server share, and ids on the wire.

use heddle_common::disk::DecodeError;
use heddle_common::ipc::Method;
use heddle_mapreduce::{JobId, TaskAttemptId, TaskId, TaskKind};
use heddle_yarn::{InvalidRecord, required};

use super::proto::{self, *};
use crate::history::{JobRecord, RECORD};

/// The largest file that is read as a record. It fits in one reply.
pub const MAX_RECORD_MIB: u64 = 48;
pub(super) const IO_EXCEPTION: &str = "java.io.IOException";

/// The same methods go by two protocol names.
pub struct Protocol {
    pub job_report: Method<GetJobReportRequest, GetJobReportResponse>,
    pub counters: Method<GetCountersRequest, GetCountersResponse>,
    pub task_reports: Method<GetTaskReportsRequest, GetTaskReportsResponse>,
    pub attempt_report: Method<GetTaskAttemptReportRequest, GetTaskAttemptReportResponse>,
    pub events: Method<GetTaskAttemptCompletionEventsRequest, GetTaskAttemptCompletionEventsResponse>,
    pub diagnostics: Method<GetDiagnosticsRequest, GetDiagnosticsResponse>,
    pub kill_job: Method<KillJobRequest, KillJobResponse>,
    pub kill_attempt: Method<KillTaskAttemptRequest, KillTaskAttemptResponse>,
    pub fail_attempt: Method<FailTaskAttemptRequest, FailTaskAttemptResponse>,
    /// Heddle's own: the whole record, for [`decode_record`]. Hadoop's clients read files instead.
    pub record: Method<proto::JobId, Vec<u8>>,
}

pub static MASTER: Protocol = Protocol::named("org.apache.hadoop.mapreduce.v2.api.MRClientProtocolPB");
pub static HISTORY: Protocol = Protocol::named("org.apache.hadoop.mapreduce.v2.api.HSClientProtocolPB");

impl Protocol {
    const fn named(name: &'static str) -> Self {
        Self {
            job_report: Method::new(name, "getJobReport"),
            counters: Method::new(name, "getCounters"),
            task_reports: Method::new(name, "getTaskReports"),
            attempt_report: Method::new(name, "getTaskAttemptReport"),
            events: Method::new(name, "getTaskAttemptCompletionEvents"),
            diagnostics: Method::new(name, "getDiagnostics"),
            kill_job: Method::new(name, "killJob"),
            kill_attempt: Method::new(name, "killTaskAttempt"),
            fail_attempt: Method::new(name, "failTaskAttempt"),
            record: Method::new(name, "getRecord"),
        }
    }
}

/// Reads a record that a user may have written.
pub fn decode_record(bytes: &[u8]) -> Result<JobRecord, DecodeError> {
    let record: JobRecord = RECORD.decode(bytes)?;
    let mut attempts = record.maps.iter().chain(&record.reduces).flat_map(|task| &task.attempts);
    if attempts.any(|attempt| attempt.node as usize >= record.nodes.len()) {
        return Err(DecodeError::Body(postcard::Error::DeserializeBadEncoding));
    }
    Ok(record)
}

impl From<JobId> for proto::JobId {
    fn from(JobId(application): JobId) -> Self {
        Self { app_id: Some(application.into()), id: Some(application.id) }
    }
}

impl TryFrom<proto::JobId> for JobId {
    type Error = InvalidRecord;

    fn try_from(wire: proto::JobId) -> Result<Self, InvalidRecord> {
        required(wire.app_id, "job's application").map(Self)
    }
}

impl From<TaskKind> for TaskType {
    fn from(kind: TaskKind) -> Self {
        match kind {
            TaskKind::Map => Self::Map,
            TaskKind::Reduce => Self::Reduce,
        }
    }
}

impl From<TaskType> for TaskKind {
    fn from(kind: TaskType) -> Self {
        match kind {
            TaskType::Map => Self::Map,
            TaskType::Reduce => Self::Reduce,
        }
    }
}

impl From<TaskId> for proto::TaskId {
    fn from(id: TaskId) -> Self {
        let kind = TaskType::from(id.kind);
        Self { job_id: Some(id.job.into()), task_type: Some(kind.into()), id: Some(id.index as i32) }
    }
}

impl TryFrom<proto::TaskId> for TaskId {
    type Error = InvalidRecord;

    fn try_from(wire: proto::TaskId) -> Result<Self, InvalidRecord> {
        Ok(Self {
            job: required(wire.job_id, "task's job")?,
            kind: wire.task_type().into(),
            index: wire.id() as u32,
        })
    }
}

impl From<TaskAttemptId> for proto::TaskAttemptId {
    fn from(id: TaskAttemptId) -> Self {
        Self { task_id: Some(id.task.into()), id: Some(id.attempt as i32) }
    }
}

impl TryFrom<proto::TaskAttemptId> for TaskAttemptId {
    type Error = InvalidRecord;

    fn try_from(wire: proto::TaskAttemptId) -> Result<Self, InvalidRecord> {
        Ok(Self { task: required(wire.task_id, "attempt's task")?, attempt: wire.id() as u32 })
    }
}
