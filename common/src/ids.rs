//! YARN's ids, in Hadoop's text forms.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ApplicationId {
    /// When the ResourceManager that issued it started.
    pub cluster_timestamp: i64,
    pub id: i32,
}

/// One run of an application's master.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId {
    pub application: ApplicationId,
    pub attempt: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContainerId {
    pub attempt: AttemptId,
    /// The ResourceManager's epoch above a 40-bit sequence number.
    pub id: i64,
}

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not an id like {example}")]
pub struct ParseIdError {
    text: String,
    example: &'static str,
}

impl ParseIdError {
    pub fn new(text: &str, example: &'static str) -> Self {
        Self { text: text.to_owned(), example }
    }
}

impl ContainerId {
    const SEQUENCE_BITS: u32 = 40;

    pub fn new(attempt: AttemptId, epoch: i64, sequence: i64) -> Self {
        Self { attempt, id: epoch << Self::SEQUENCE_BITS | sequence }
    }

    pub fn epoch(&self) -> i64 {
        self.id >> Self::SEQUENCE_BITS
    }

    pub fn sequence(&self) -> i64 {
        self.id & ((1 << Self::SEQUENCE_BITS) - 1)
    }
}

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("application_{}_{:04}", self.cluster_timestamp, self.id))
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ApplicationId { cluster_timestamp, id } = self.application;
        f.pad(&format!("appattempt_{cluster_timestamp}_{id:04}_{:06}", self.attempt))
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let AttemptId { application: ApplicationId { cluster_timestamp, id }, attempt } = self.attempt;
        let epoch = if self.epoch() > 0 { format!("e{:02}_", self.epoch()) } else { String::new() };
        f.pad(&format!("container_{epoch}{cluster_timestamp}_{id:04}_{attempt:02}_{:06}", self.sequence()))
    }
}

impl FromStr for ApplicationId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let parse = || application(text.strip_prefix("application_")?);
        parse().ok_or_else(|| ParseIdError::new(text, "application_1700000000000_0001"))
    }
}

impl FromStr for AttemptId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let parse = || attempt(text.strip_prefix("appattempt_")?);
        parse().ok_or_else(|| ParseIdError::new(text, "appattempt_1700000000000_0001_000001"))
    }
}

impl FromStr for ContainerId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let parse = || {
            let numbers = text.strip_prefix("container_")?;
            let (epoch, numbers) =
                numbers.strip_prefix('e').map_or(Some(("0", numbers)), |n| n.split_once('_'))?;
            let (numbers, sequence) = numbers.rsplit_once('_')?;
            Some(Self::new(attempt(numbers)?, epoch.parse().ok()?, sequence.parse().ok()?))
        };
        parse().ok_or_else(|| ParseIdError::new(text, "container_1700000000000_0001_01_000001"))
    }
}

fn application(numbers: &str) -> Option<ApplicationId> {
    let (cluster_timestamp, id) = numbers.split_once('_')?;
    Some(ApplicationId { cluster_timestamp: cluster_timestamp.parse().ok()?, id: id.parse().ok()? })
}

fn attempt(numbers: &str) -> Option<AttemptId> {
    let (numbers, attempt) = numbers.rsplit_once('_')?;
    Some(AttemptId { application: application(numbers)?, attempt: attempt.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_forms_round_trip() {
        for text in ["container_17_0001_01_000002", "container_e03_17_12345_100_1000000"] {
            assert_eq!(text.parse::<ContainerId>().unwrap().to_string(), text);
        }
        let container: ContainerId = "container_e03_17_0009_02_000005".parse().unwrap();
        assert_eq!(container.id, (3 << 40) + 5);
        assert_eq!(container.attempt.to_string(), "appattempt_17_0009_000002");
        assert_eq!("appattempt_17_0009_000002".parse::<AttemptId>().unwrap(), container.attempt);
        assert_eq!("application_17_0009".parse::<ApplicationId>().unwrap(), container.attempt.application);
    }

    #[test]
    fn other_text_is_refused_with_an_example() {
        for text in ["", "application_17", "job_17_0001", "application_17_0001_01", "application_x_1"] {
            assert!(text.parse::<ApplicationId>().unwrap_err().to_string().contains("like application_"));
        }
    }
}
