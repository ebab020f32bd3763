//! Following a path, and who may do what along it.

use super::path::Path;
use super::tree::{InodeSlot, ROOT, Tree};
use crate::refusal::{Refusal, Result};

pub const READ: u16 = 4;
pub const WRITE: u16 = 2;
pub const EXECUTE: u16 = 1;
const STICKY: u16 = 0o1000;
/// The directory of home directories.
pub const HOMES: &str = "user";

#[derive(Debug)]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
    pub is_superuser: bool,
}

/// How far a path exists.
pub struct Walk<'p> {
    pub deepest: InodeSlot,
    pub missing: &'p [&'p str],
}

impl Walk<'_> {
    pub fn found(&self) -> Option<InodeSlot> {
        self.missing.is_empty().then_some(self.deepest)
    }
}

impl Tree {
    /// Stops at the first directory that `user` may not enter, so a refusal reveals nothing below it.
    pub fn walk<'p>(&self, user: &User, path: &'p Path<'p>) -> Result<Walk<'p>> {
        let mut walk = Walk { deepest: ROOT, missing: &path.names };
        while let [name, rest @ ..] = walk.missing
            && self[walk.deepest].is_dir()
        {
            self.check(user, walk.deepest, EXECUTE)?;
            let Some(child) = self.child(walk.deepest, name) else { break };
            walk = Walk { deepest: child, missing: rest };
        }
        Ok(walk)
    }

    pub fn resolve(&self, user: &User, path: &Path<'_>) -> Result<InodeSlot> {
        self.walk(user, path)?.found().ok_or_else(|| Refusal::NotFound(path.to_string()))
    }

    pub fn check(&self, user: &User, slot: InodeSlot, wanted: u16) -> Result<()> {
        let (inode, ownership) = (&self[slot], self.ownership(slot));
        let granted = if ownership.user == user.name {
            inode.mode >> 6
        } else if user.groups.contains(&ownership.group) {
            inode.mode >> 3
        } else {
            inode.mode
        };
        if user.is_superuser || granted & wanted == wanted {
            return Ok(());
        }
        const NAMES: [&str; 8] =
            ["NONE", "EXECUTE", "WRITE", "WRITE_EXECUTE", "READ", "READ_EXECUTE", "READ_WRITE", "ALL"];
        Err(Refusal::Denied(format!(
            "user={}, access={}, inode=\"{}\":{}:{}:{}",
            user.name,
            NAMES[usize::from(wanted)],
            self.path_of(slot),
            ownership.user,
            ownership.group,
            heddle_hdfs_client::mode_string(inode.is_dir(), inode.mode),
        )))
    }

    pub fn check_owner(&self, user: &User, slot: InodeSlot) -> Result<()> {
        if user.is_superuser || self.ownership(slot).user == user.name {
            return Ok(());
        }
        Err(Refusal::Denied(format!("user={} is not the owner of inode={}", user.name, self.path_of(slot))))
    }

    /// Whether `user` may make the directory `name` in `parent`. Everyone may make their own home, so a
    /// new cluster needs no set-up, yet no one can take another's.
    pub fn check_new_directory(&self, user: &User, parent: InodeSlot, name: &str) -> Result<()> {
        let is_own_home = name == user.name && self.child(ROOT, HOMES) == Some(parent);
        if is_own_home { Ok(()) } else { self.check(user, parent, WRITE) }
    }

    /// Whether `user` may take `slot` out of its directory.
    pub fn check_unlink(&self, user: &User, slot: InodeSlot) -> Result<()> {
        let parent = self[slot].parent();
        self.check(user, parent, WRITE)?;
        if self[parent].mode & STICKY == 0 || self.ownership(parent).user == user.name {
            return Ok(());
        }
        self.check_owner(user, slot)
    }

    /// Whether `user` may delete `slot` and all below it.
    pub fn check_delete(&self, user: &User, slot: InodeSlot) -> Result<()> {
        if user.is_superuser {
            return Ok(());
        }
        self.subtree(slot).try_for_each(|inode| {
            self.check_unlink(user, inode)?;
            if self[inode].children().is_empty() {
                Ok(())
            } else {
                self.check(user, inode, READ | WRITE | EXECUTE)
            }
        })
    }
}
