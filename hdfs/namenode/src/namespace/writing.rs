//! The life of an open file: created, given blocks one at a time, closed.

use super::access::WRITE;
use super::directories::{MODE_BITS, OWNER_WRITE_EXECUTE};
use super::edit::{Edit, NewInode};
use super::tree::InodeSlot;
use super::{Namespace, Path, Request, Status};
use crate::Now;
use crate::blocks::{BlockRef, BlockSlot, Located, Place, Placement};
use crate::refusal::{Refusal, Result};

const MAX_REPLICATION: u32 = 512;

pub struct NewFile<'a> {
    pub holder: &'a str,
    pub mode: u16,
    pub replication: u32,
    pub block_size: u64,
    pub overwrite: bool,
    pub create_parents: bool,
}

/// How a writer names its open file.
pub struct Writer<'a> {
    /// The path at creation. It is used only without an id, since an open file can be renamed.
    pub path: &'a str,
    pub file_id: Option<u64>,
    pub holder: &'a str,
}

impl Namespace {
    pub fn create(&mut self, request: &Request<'_>, path: &Path<'_>, new: &NewFile<'_>) -> Result<Status> {
        if let Some(id) = self.retries.file_created_by(request.retry_id) {
            let file = self.tree.find(id).ok_or_else(|| Refusal::NotFound(path.to_string()))?;
            return Ok(self.describe(file));
        }
        self.check_not_in_safe_mode()?;
        self.check_shape(new)?;
        let parent = self.make_room(request, path, new)?;
        let name = path.names.last().expect("the root is no file").to_string();
        let edit = Edit::Create {
            inode: NewInode { parent, name, owner: request.user.name.clone(), mode: new.mode & MODE_BITS },
            replication: new.replication as u16,
            block_size: new.block_size,
            holder: new.holder.into(),
        };
        let file = self.commit(request.now, Some(request.retry_id), edit).expect("the edit makes an inode");
        Ok(self.describe(file))
    }

    fn check_shape(&self, NewFile { replication, block_size, .. }: &NewFile<'_>) -> Result<()> {
        let min_block_size = self.policy.min_block_size.max(1);
        if *block_size < min_block_size {
            Err(Refusal::BadArgument(format!(
                "The block size (dfs.blocksize) is {block_size}, but must be at least {min_block_size} \
                 (dfs.namenode.fs-limits.min-block-size)"
            )))
        } else if !(1..=MAX_REPLICATION).contains(replication) {
            Err(Refusal::BadArgument(format!(
                "The replication (dfs.replication) is {replication}, but must be from 1 to {MAX_REPLICATION}"
            )))
        } else {
            Ok(())
        }
    }

    /// Frees the name or makes its parents, and returns the directory of the new file.
    fn make_room(&mut self, request: &Request<'_>, path: &Path<'_>, new: &NewFile<'_>) -> Result<InodeSlot> {
        let (user, walk) = (request.user, self.tree.walk(request.user, path)?);
        let Some((_, parents)) = walk.missing.split_last() else {
            let old = walk.deepest;
            if self.tree[old].is_dir() || !new.overwrite {
                let refusal = if self.leases.of(old).is_some() {
                    Refusal::BeingWritten
                } else {
                    Refusal::AlreadyExists
                };
                return Err(refusal(path.to_string()));
            }
            self.tree.check(user, old, WRITE)?;
            self.tree.check_unlink(user, old)?;
            let parent = self.tree[old].parent();
            self.commit(request.now, None, Edit::Delete { inode: old });
            return Ok(parent);
        };
        self.check_parents(&walk, path, new.create_parents)?;
        match parents.first() {
            Some(name) => self.tree.check_new_directory(user, walk.deepest, name)?,
            None => self.tree.check(user, walk.deepest, WRITE)?,
        }
        // Hadoop copies the ancestor's mode whole, which under /tmp lets anyone replace the file.
        let mode = self.tree[walk.deepest].mode & 0o775 | OWNER_WRITE_EXECUTE;
        Ok(self.commit_directories(request, walk.deepest, parents, mode))
    }

    /// Finishes `previous`, and gives the file a new block with the nodes to write it to.
    pub fn add_block(
        &mut self,
        request: &Request<'_>,
        writer: &Writer<'_>,
        previous: Option<BlockRef>,
        place: &Place,
        excluded_uuids: &[&str],
    ) -> Result<Located> {
        let file = self.leased_file(request, writer)?;
        let inode = &self.tree[file];
        let wanted = Placement {
            writer: place,
            replicas: inode.replication,
            block_size: inode.block_size,
            excluded_uuids,
        };
        let nodes = self.blocks.choose_targets(&wanted, request.now);
        if nodes.is_empty() {
            let live = self.blocks.nodes.live().count();
            return Err(Refusal::NoRoom { path: writer.path.into(), live, excluded: excluded_uuids.len() });
        }
        // The reply to the first attempt was lost, so the block that it added is still untouched.
        let is_retry = self.unfinished_block(file).is_some()
            && self.names_block(previous, inode.blocks().iter().rev().nth(1).copied());
        if !is_retry {
            self.finish_last_block(file, writer, previous, request.now)?;
            self.commit(request.now, None, Edit::AddBlock { file });
        }
        let block = self.blocks.get(self.unfinished_block(file).expect("a block was added"));
        Ok(Located { block, offset: self.length(file), nodes })
    }

    pub fn abandon_block(
        &mut self,
        request: &Request<'_>,
        writer: &Writer<'_>,
        block: BlockRef,
    ) -> Result<()> {
        let file = self.leased_file(request, writer)?;
        if self.names_block(Some(block), self.unfinished_block(file)) {
            self.commit(request.now, None, Edit::AbandonBlock { file });
        }
        Ok(())
    }

    /// Closes the file. Returns false while no replica of `last` has been reported.
    pub fn complete(
        &mut self,
        request: &Request<'_>,
        writer: &Writer<'_>,
        last: Option<BlockRef>,
    ) -> Result<bool> {
        let file = self.find_file(request, writer)?;
        let last_block = self.tree[file].blocks().last().map(|slot| self.blocks.get(*slot));
        if self.leases.of(file).is_none() && last_block == last {
            // A retry of the call that closed it.
            return Ok(true);
        }
        self.leased_file(request, writer)?;
        match self.finish_last_block(file, writer, last, request.now) {
            Err(Refusal::NotReplicatedYet(_)) => return Ok(false),
            finished => finished?,
        }
        self.commit(request.now, None, Edit::Close { file });
        Ok(true)
    }

    /// Closes a file whose writer has gone, keeping its last block if that was written to the end.
    pub(super) fn close_abandoned(&mut self, file: InodeSlot, now: Now) {
        if let Some(block) = self.unfinished_block(file) {
            let edit = match self.blocks.reported_lengths(block).min() {
                Some(length) => Edit::FinishBlock { file, length },
                None => Edit::AbandonBlock { file },
            };
            self.commit(now, None, edit);
        }
        self.commit(now, None, Edit::Close { file });
    }

    fn finish_last_block(
        &mut self,
        file: InodeSlot,
        writer: &Writer<'_>,
        last: Option<BlockRef>,
        now: Now,
    ) -> Result<()> {
        if !self.names_block(last, self.tree[file].blocks().last().copied()) {
            return Err(Refusal::BadArgument(format!("The block named is not the last of {}", writer.path)));
        }
        if let (Some(slot), Some(BlockRef { length, .. })) = (self.unfinished_block(file), last) {
            if !self.blocks.reported_lengths(slot).any(|reported| reported == length) {
                return Err(Refusal::NotReplicatedYet(writer.path.into()));
            }
            self.commit(now, None, Edit::FinishBlock { file, length });
        }
        Ok(())
    }

    fn names_block(&self, named: Option<BlockRef>, slot: Option<BlockSlot>) -> bool {
        named.map(|block| self.blocks.find(block)) == slot.map(Some)
    }

    pub(super) fn unfinished_block(&self, file: InodeSlot) -> Option<BlockSlot> {
        self.tree[file].blocks().last().copied().filter(|slot| !self.blocks.is_finished(*slot))
    }

    fn find_file(&self, request: &Request<'_>, writer: &Writer<'_>) -> Result<InodeSlot> {
        match writer.file_id {
            Some(id) => self.tree.find(id).ok_or_else(|| Refusal::NotFound(writer.path.into())),
            None => self.tree.resolve(request.user, &Path::parse(writer.path)?),
        }
    }

    fn leased_file(&mut self, request: &Request<'_>, writer: &Writer<'_>) -> Result<InodeSlot> {
        self.check_not_in_safe_mode()?;
        let file = self.find_file(request, writer)?;
        match self.leases.of(file) {
            Some(lease) if lease.holder == writer.holder && lease.user == request.user.name => Ok(file),
            _ => Err(Refusal::NoLease { path: writer.path.into(), holder: writer.holder.into() }),
        }
    }
}
