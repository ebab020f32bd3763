//! The namespace: files, directories and the rules for changing them.
//!
//! Every operation checks first and then commits edits, so a refusal changes nothing. The caller
//! takes the edits with [`Namespace::take_unlogged`] and must make them durable before it answers.

mod access;
mod directories;
mod edit;
mod leases;
mod path;
mod queries;
mod retries;
#[cfg(test)]
pub mod tests;
mod tree;
#[cfg(test)]
mod twin;
mod writing;

use heddle_common::ipc::RetryId;
use serde::{Deserialize, Serialize};

pub use self::access::User;
pub use self::edit::Record;
use self::edit::{Edit, NewInode};
use self::leases::Leases;
pub use self::path::Path;
pub use self::queries::{Layout, Status};
use self::retries::Retries;
pub use self::tree::Ownership;
use self::tree::{InodeSlot, ROOT, Tree};
pub use self::writing::{NewFile, Writer};
use crate::Now;
use crate::blocks::Blocks;
use crate::refusal::{Refusal, Result};

/// Who asks, and when.
pub struct Request<'a> {
    pub user: &'a User,
    pub now: Now,
    pub retry_id: RetryId,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub min_block_size: u64,
    pub lease_limit_ms: u64,
    /// The share of blocks that must have a replica before safe mode ends.
    pub safe_mode_threshold: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum SafeMode {
    /// Ends as soon as enough blocks have been reported.
    #[default]
    Starting,
    /// Entered by an administrator, who must also end it.
    Manual,
    Off,
}

/// Serialized, this is the image.
#[derive(Serialize, Deserialize)]
pub struct Namespace {
    /// Rises whenever a NameNode takes charge. DataNodes refuse the commands of earlier ones.
    epoch: u64,
    tree: Tree,
    pub blocks: Blocks,
    pub leases: Leases,
    retries: Retries,
    #[serde(skip)]
    policy: Policy,
    #[serde(skip)]
    safe_mode: SafeMode,
    #[serde(skip)]
    unlogged: Vec<Record>,
}

impl Namespace {
    /// A new namespace, with the directories that users and jobs expect.
    pub fn format(ownership: &Ownership, time_ms: u64) -> Self {
        let mut tree = Tree::new(ownership, time_ms);
        let mut mkdir = |parent, name, mode| {
            let slot = tree.allocate(ownership, mode, true, time_ms);
            tree.link(slot, parent, name, time_ms);
            slot
        };
        let tmp = mkdir(ROOT, "tmp", 0o1777);
        let yarn = mkdir(tmp, "hadoop-yarn", 0o755);
        let staging = mkdir(yarn, "staging", 0o1777);
        let history = mkdir(staging, "history", 0o755);
        mkdir(history, "done_intermediate", 0o1777);
        mkdir(ROOT, access::HOMES, 0o755);
        Self {
            epoch: 0,
            tree,
            blocks: Blocks::default(),
            leases: Leases::default(),
            retries: Retries::default(),
            policy: Policy::default(),
            safe_mode: SafeMode::default(),
            unlogged: Vec::new(),
        }
    }

    /// Takes charge of a recovered namespace.
    pub fn activate(&mut self, policy: Policy, now: Now) {
        self.policy = policy;
        self.commit(now, None, Edit::StartEpoch);
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn take_unlogged(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.unlogged)
    }

    /// Acts on deadlines, all of which are minutes long.
    pub fn tick(&mut self, now: Now) {
        self.blocks.expire_nodes(now);
        if !self.in_safe_mode() {
            for file in self.leases.expired(now, self.policy.lease_limit_ms) {
                self.close_abandoned(file, now);
            }
        }
    }

    pub fn in_safe_mode(&mut self) -> bool {
        let (available, total) = self.blocks.availability();
        if self.safe_mode == SafeMode::Starting
            && available as f64 >= total as f64 * self.policy.safe_mode_threshold
        {
            self.safe_mode = SafeMode::Off;
        }
        self.safe_mode != SafeMode::Off
    }

    pub fn set_safe_mode(&mut self, user: &User, is_on: bool) -> Result<()> {
        if !user.is_superuser {
            return Err(Refusal::Denied(format!("user={} is not a superuser", user.name)));
        }
        self.safe_mode = if is_on { SafeMode::Manual } else { SafeMode::Off };
        Ok(())
    }

    fn check_not_in_safe_mode(&mut self) -> Result<()> {
        if !self.in_safe_mode() {
            return Ok(());
        }
        let (available, total) = self.blocks.availability();
        Err(Refusal::SafeMode(match self.safe_mode {
            SafeMode::Manual => "An administrator turned it on.".into(),
            _ => format!(
                "DataNodes have reported {available} of {total} blocks. Start the missing DataNodes, or lower \
                 dfs.namenode.safemode.threshold-pct if their blocks are lost."
            ),
        }))
    }

    fn commit(&mut self, now: Now, retry_id: Option<RetryId>, edit: Edit) -> Option<InodeSlot> {
        let record = Record { time_ms: now.wall_ms, retry_id, edit };
        let created = self.apply(&record);
        self.unlogged.push(record);
        created
    }

    /// Makes a chain of directories below `parent` and returns the last.
    fn commit_directories(
        &mut self,
        request: &Request<'_>,
        parent: InodeSlot,
        names: &[&str],
        mode: u16,
    ) -> InodeSlot {
        names.iter().fold(parent, |parent, name| {
            let inode = NewInode { parent, name: (*name).into(), owner: request.user.name.clone(), mode };
            self.commit(request.now, None, Edit::Mkdir(inode)).expect("the edit makes an inode")
        })
    }
}
