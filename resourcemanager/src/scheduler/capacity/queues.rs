//! The queue tree, read from the `yarn.scheduler.capacity` keys.

use heddle_common::{Config, ConfigError};

use crate::settings;

/// A queue's configuration. Fractions are of the whole cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueSpec {
    pub path: String,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub guaranteed: f64,
    pub ceiling: f64,
    /// A fraction of this queue, not of the cluster.
    pub master_share: f64,
    pub is_stopped: bool,
}

/// Every queue, with the root first and each parent before its children.
pub fn read_queues(config: &Config) -> Result<Vec<QueueSpec>, ConfigError> {
    let root = QueueSpec {
        path: "root".to_owned(),
        parent: None,
        children: Vec::new(),
        guaranteed: 1.0,
        ceiling: 1.0,
        master_share: within(settings::MASTER_SHARE.key, config.get(&settings::MASTER_SHARE)?, 1.0)?,
        is_stopped: is_stopped(config, "root")?,
    };
    let mut queues = vec![root];
    let mut next = 0;
    while next < queues.len() {
        let children = read_children(config, &queues[next], next)?;
        queues[next].children = (queues.len()..queues.len() + children.len()).collect();
        queues.extend(children);
        next += 1;
    }
    Ok(queues)
}

fn read_children(config: &Config, parent: &QueueSpec, index: usize) -> Result<Vec<QueueSpec>, ConfigError> {
    let mut names = config.get_at(&settings::QUEUE_CHILDREN, &parent.path)?;
    if names.is_empty() && parent.parent.is_none() {
        names.push("default".to_owned());
    }
    let invalid = |expected| {
        ConfigError::invalid(settings::QUEUE_CHILDREN.key_at(&parent.path), names.join(","), expected)
    };
    let mut children: Vec<QueueSpec> = Vec::new();
    let mut sum_percent = 0.0;
    for name in &names {
        let path = format!("{}.{name}", parent.path);
        if name.contains('.') || children.iter().any(|sibling| sibling.path == path) {
            return Err(invalid("a list of different names without dots".to_owned()));
        }
        let unset_percent = if names.len() == 1 { 100.0 } else { 0.0 };
        let percent = config.get_at(&settings::QUEUE_CAPACITY, &path)?.unwrap_or(unset_percent);
        sum_percent += within(&settings::QUEUE_CAPACITY.key_at(&path), percent, 100.0)?;
        let master_share =
            config.get_at(&settings::QUEUE_MASTER_SHARE, &path)?.unwrap_or(parent.master_share);
        children.push(QueueSpec {
            parent: Some(index),
            children: Vec::new(),
            guaranteed: parent.guaranteed * percent / 100.0,
            ceiling: parent.ceiling * maximum_percent(config, &path)? / 100.0,
            master_share: within(&settings::QUEUE_MASTER_SHARE.key_at(&path), master_share, 1.0)?,
            is_stopped: parent.is_stopped || is_stopped(config, &path)?,
            path,
        });
    }
    // Hadoop lets 33.33 three times pass, and the children of an empty queue may be empty too.
    let adds_up = (sum_percent - 100.0).abs() <= 0.05 || (parent.guaranteed == 0.0 && sum_percent == 0.0);
    if !children.is_empty() && !adds_up {
        return Err(invalid(format!("queues whose capacities add up to 100, not {sum_percent}")));
    }
    Ok(children)
}

fn maximum_percent(config: &Config, path: &str) -> Result<f64, ConfigError> {
    match config.get_at(&settings::QUEUE_MAXIMUM_CAPACITY, path)? {
        -1.0 => Ok(100.0),
        percent => within(&settings::QUEUE_MAXIMUM_CAPACITY.key_at(path), percent, 100.0),
    }
}

fn is_stopped(config: &Config, path: &str) -> Result<bool, ConfigError> {
    let state = config.get_at(&settings::QUEUE_STATE, path)?;
    match state.to_ascii_uppercase().as_str() {
        "RUNNING" => Ok(false),
        "STOPPED" => Ok(true),
        _ => Err(ConfigError::invalid(settings::QUEUE_STATE.key_at(path), state, "RUNNING or STOPPED")),
    }
}

fn within(key: &str, value: f64, most: f64) -> Result<f64, ConfigError> {
    if (0.0..=most).contains(&value) {
        Ok(value)
    } else {
        Err(ConfigError::invalid(key, value, format!("a number from 0 to {most}")))
    }
}
