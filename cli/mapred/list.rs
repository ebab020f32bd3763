//! `mapred job -list`.

use std::io::Write;

use anyhow::Result;
use heddle_mapreduce::JobId;
use heddle_mrappmaster::settings::Priority;
use heddle_yarn::{ApplicationFilter, YarnClient};

use super::link::state_of;
use super::status::state_name;
use crate::yarn::output::Columns;

const NAME_WIDTH: usize = 40;
const COLUMNS: Columns<13> = Columns([
    ("JobId", 23),
    ("JobName", NAME_WIDTH),
    ("State", 10),
    ("StartTime", 14),
    ("UserName", 12),
    ("Queue", 12),
    ("Priority", 10),
    ("UsedContainers", 15),
    ("RsvdContainers", 15),
    ("UsedMem", 8),
    ("RsvdMem", 8),
    ("NeededMem", 10),
    ("AM info", 10),
]);

pub fn jobs(yarn: &YarnClient, with_ended: bool, out: &mut dyn Write) -> Result<()> {
    let mut jobs =
        yarn.list(ApplicationFilter { types: vec!["MAPREDUCE".to_owned()], ..Default::default() })?;
    jobs.retain(|job| with_ended || !job.state.is_final());
    writeln!(out, "Total jobs:{}", jobs.len())?;
    COLUMNS.heading(out)?;
    for job in &jobs {
        let (held_mb, reserved_mb) = (job.usage.held.memory_mb, job.usage.reserved.memory_mb);
        let priority = usize::try_from(job.priority).ok().and_then(|number| Priority::NAMES.get(number));
        let cells = [
            &JobId(job.id).to_string(),
            &String::from_iter(job.name.chars().take(NAME_WIDTH)),
            state_name(state_of(job)),
            &job.start_ms.to_string(),
            &job.user,
            &job.queue,
            priority.unwrap_or(&"UNDEFINED_PRIORITY"),
            &job.usage.containers.to_string(),
            &job.usage.reserved_containers.to_string(),
            &format!("{held_mb}M"),
            &format!("{reserved_mb}M"),
            &format!("{}M", held_mb + reserved_mb),
            job.proxy_url.as_deref().unwrap_or_default(),
        ];
        COLUMNS.row(cells, out)?;
    }
    Ok(())
}
