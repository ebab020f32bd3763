//! Job, task and attempt ids, in Hadoop's text forms.

use std::fmt;
use std::str::FromStr;

use heddle_common::ids::ApplicationId;
use serde::{Deserialize, Serialize};

/// `job_1700000000000_0001`: the id of the job's application under another prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub ApplicationId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TaskKind {
    Map,
    Reduce,
}

/// `task_1700000000000_0001_m_000003`
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId {
    pub job: JobId,
    pub kind: TaskKind,
    /// The split that a map reads, or the partition that a reducer does.
    pub index: u32,
}

/// `attempt_1700000000000_0001_m_000003_0`
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskAttemptId {
    pub task: TaskId,
    pub attempt: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not an id like {example}")]
pub struct ParseIdError {
    text: String,
    example: &'static str,
}

impl JobId {
    pub fn task(self, kind: TaskKind, index: u32) -> TaskId {
        TaskId { job: self, kind, index }
    }

    fn parse_fields(text: &str) -> Option<Self> {
        let (timestamp, id) = text.split_once('_')?;
        Some(Self(ApplicationId { cluster_timestamp: timestamp.parse().ok()?, id: id.parse().ok()? }))
    }

    fn write_fields(self, prefix: &str, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{prefix}_{}_{:04}", self.0.cluster_timestamp, self.0.id)
    }
}

impl TaskKind {
    pub(crate) fn letter(self) -> char {
        match self {
            Self::Map => 'm',
            Self::Reduce => 'r',
        }
    }
}

impl TaskId {
    pub fn attempt(self, attempt: u32) -> TaskAttemptId {
        TaskAttemptId { task: self, attempt }
    }

    fn parse_fields(text: &str) -> Option<Self> {
        let (text, index) = text.rsplit_once('_')?;
        let (job, kind) = match text.rsplit_once('_')? {
            (job, "m") => (job, TaskKind::Map),
            (job, "r") => (job, TaskKind::Reduce),
            _ => return None,
        };
        Some(JobId::parse_fields(job)?.task(kind, index.parse().ok()?))
    }

    fn write_fields(self, prefix: &str, f: &mut fmt::Formatter) -> fmt::Result {
        self.job.write_fields(prefix, f)?;
        write!(f, "_{}_{:06}", self.kind.letter(), self.index)
    }
}

impl TaskAttemptId {
    fn parse_fields(text: &str) -> Option<Self> {
        let (task, attempt) = text.rsplit_once('_')?;
        Some(TaskId::parse_fields(task)?.attempt(attempt.parse().ok()?))
    }

    fn write_fields(self, prefix: &str, f: &mut fmt::Formatter) -> fmt::Result {
        self.task.write_fields(prefix, f)?;
        write!(f, "_{}", self.attempt)
    }
}

impl From<ApplicationId> for JobId {
    fn from(application: ApplicationId) -> Self {
        Self(application)
    }
}

macro_rules! text_form {
    ($id:ty, $prefix:literal, $example:literal) => {
        impl fmt::Display for $id {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.write_fields($prefix, f)
            }
        }

        impl FromStr for $id {
            type Err = ParseIdError;

            fn from_str(text: &str) -> Result<Self, ParseIdError> {
                let id = text.strip_prefix(concat!($prefix, "_")).and_then(Self::parse_fields);
                id.ok_or_else(|| ParseIdError { text: text.to_owned(), example: $example })
            }
        }
    };
}

text_form!(JobId, "job", "job_1700000000000_0001");
text_form!(TaskId, "task", "task_1700000000000_0001_m_000003");
text_form!(TaskAttemptId, "attempt", "attempt_1700000000000_0001_m_000003_0");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_have_hadoops_text_forms() {
        let job = JobId(ApplicationId { cluster_timestamp: 17, id: 2 });
        let attempt = job.task(TaskKind::Reduce, 3).attempt(1000);
        assert_eq!(job.to_string(), "job_17_0002");
        assert_eq!(attempt.task.to_string(), "task_17_0002_r_000003");
        assert_eq!(attempt.to_string(), "attempt_17_0002_r_000003_1000");
        assert_eq!(attempt.to_string().parse::<TaskAttemptId>().unwrap(), attempt);
        assert!("task_17_0002_x_000003".parse::<TaskId>().is_err());
        assert!("job_17_0002_m".parse::<JobId>().is_err());
    }
}
