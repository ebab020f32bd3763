//! Operations on names: making directories, renaming, deleting, and changing owners and modes.

use super::access::{WRITE, Walk};
use super::edit::Edit;
use super::tree::{InodeSlot, Ownership, ROOT};
use super::{Namespace, Path, Request};
use crate::refusal::{Refusal, Result};

pub const MODE_BITS: u16 = 0o1777;
/// Added to directories made on the way, so that their owner can go on.
pub const OWNER_WRITE_EXECUTE: u16 = 0o300;

impl Namespace {
    pub fn mkdirs(
        &mut self,
        request: &Request<'_>,
        path: &Path<'_>,
        mode: u16,
        create_parents: bool,
    ) -> Result<()> {
        self.check_not_in_safe_mode()?;
        let walk = self.tree.walk(request.user, path)?;
        let Some((name, parents)) = walk.missing.split_last() else {
            return if self.tree[walk.deepest].is_dir() {
                Ok(())
            } else {
                Err(Refusal::AlreadyExists(path.to_string()))
            };
        };
        self.check_parents(&walk, path, create_parents)?;
        self.tree.check_new_directory(request.user, walk.deepest, walk.missing[0])?;
        let mode = mode & MODE_BITS;
        let parent = self.commit_directories(request, walk.deepest, parents, mode | OWNER_WRITE_EXECUTE);
        self.commit_directories(request, parent, &[name], mode);
        Ok(())
    }

    /// Checks that the parent of a missing `path` is a directory or may be made.
    pub(super) fn check_parents(&self, walk: &Walk<'_>, path: &Path<'_>, create_parents: bool) -> Result<()> {
        if !self.tree[walk.deepest].is_dir() {
            Err(Refusal::ParentNotDirectory(self.tree.path_of(walk.deepest)))
        } else if walk.missing.len() > 1 && !create_parents {
            Err(Refusal::ParentMissing(path.parent().to_string()))
        } else {
            Ok(())
        }
    }

    /// Returns false for a missing path and for the root.
    pub fn delete(&mut self, request: &Request<'_>, path: &Path<'_>, recursive: bool) -> Result<bool> {
        if self.retries.has_run(request.retry_id) {
            return Ok(true);
        }
        self.check_not_in_safe_mode()?;
        let Some(inode) = self.tree.walk(request.user, path)?.found() else { return Ok(false) };
        if !recursive && !self.tree[inode].children().is_empty() {
            return Err(Refusal::NotEmpty(path.to_string()));
        }
        if inode == ROOT {
            return Ok(false);
        }
        self.tree.check_delete(request.user, inode)?;
        self.commit(request.now, Some(request.retry_id), Edit::Delete { inode });
        Ok(true)
    }

    /// Gives `from` exactly the name `to`. With `overwrite` it replaces a file or an empty directory.
    pub fn rename(
        &mut self,
        request: &Request<'_>,
        from: &Path<'_>,
        to: &Path<'_>,
        overwrite: bool,
    ) -> Result<()> {
        if self.retries.has_run(request.retry_id) {
            return Ok(());
        }
        self.check_not_in_safe_mode()?;
        let bad = |problem| Refusal::BadRename { from: from.to_string(), to: to.to_string(), problem };
        let inode = self.tree.resolve(request.user, from)?;
        let target = self.tree.walk(request.user, to)?;
        if from == to {
            return Err(Refusal::AlreadyExists(to.to_string()));
        }
        if to.names.starts_with(&from.names) {
            return Err(bad("the destination is under the source"));
        }
        let name = to.names.last().ok_or_else(|| bad("the destination is the root"))?;
        self.tree.check_unlink(request.user, inode)?;
        let parent = match target.found() {
            None => {
                self.check_parents(&target, to, false)?;
                self.tree.check(request.user, target.deepest, WRITE)?;
                target.deepest
            }
            Some(old) if self.tree[old].is_dir() != self.tree[inode].is_dir() => {
                return Err(bad("the destination exists, and only one of the two is a directory"));
            }
            Some(_) if !overwrite => return Err(Refusal::AlreadyExists(to.to_string())),
            Some(old) if !self.tree[old].children().is_empty() => {
                return Err(bad("the destination directory is not empty"));
            }
            Some(old) => {
                self.tree.check_unlink(request.user, old)?;
                let parent = self.tree[old].parent();
                self.commit(request.now, None, Edit::Delete { inode: old });
                parent
            }
        };
        self.commit(
            request.now,
            Some(request.retry_id),
            Edit::Rename { inode, parent, name: (*name).into() },
        );
        Ok(())
    }

    /// Hadoop's older rename: it moves `from` into a directory `to`, and says false for most failures.
    pub fn rename_into(&mut self, request: &Request<'_>, from: &Path<'_>, to: &Path<'_>) -> Result<bool> {
        let mut target = to.clone();
        if self.tree.walk(request.user, to)?.found().is_some_and(|slot| self.tree[slot].is_dir()) {
            target.names.extend(from.names.last());
        }
        match self.rename(request, from, &target, false) {
            Ok(()) => Ok(true),
            Err(refusal @ (Refusal::Denied(_) | Refusal::SafeMode(_))) => Err(refusal),
            Err(Refusal::AlreadyExists(_)) => Ok(*from == target && !from.names.is_empty()),
            Err(_) => Ok(false),
        }
    }

    pub fn set_mode(&mut self, request: &Request<'_>, path: &Path<'_>, mode: u16) -> Result<()> {
        let inode = self.resolve_as_owner(request, path)?;
        self.commit(request.now, None, Edit::SetMode { inode, mode: mode & MODE_BITS });
        Ok(())
    }

    /// An owner may choose among their own groups; only a superuser may give a file away.
    pub fn set_ownership(
        &mut self,
        request: &Request<'_>,
        path: &Path<'_>,
        user: Option<&str>,
        group: Option<&str>,
    ) -> Result<()> {
        let inode = self.resolve_as_owner(request, path)?;
        let (caller, old) = (request.user, self.tree.ownership(inode));
        let ownership =
            Ownership { user: user.unwrap_or(&old.user).into(), group: group.unwrap_or(&old.group).into() };
        if !caller.is_superuser && ownership.user != caller.name {
            return Err(Refusal::Denied(format!(
                "user={} is not a superuser, so cannot change owners",
                caller.name
            )));
        }
        if !caller.is_superuser && group.is_some() && !caller.groups.contains(&ownership.group) {
            return Err(Refusal::Denied(format!(
                "user={} does not belong to {}",
                caller.name, ownership.group
            )));
        }
        self.commit(request.now, None, Edit::SetOwnership { inode, ownership });
        Ok(())
    }

    fn resolve_as_owner(&mut self, request: &Request<'_>, path: &Path<'_>) -> Result<InodeSlot> {
        self.check_not_in_safe_mode()?;
        let inode = self.tree.resolve(request.user, path)?;
        self.tree.check_owner(request.user, inode)?;
        Ok(inode)
    }
}
