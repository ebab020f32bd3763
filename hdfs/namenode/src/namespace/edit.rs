//! Edits: the only way in which durable state changes, whether live or in replay.

use heddle_common::ipc::RetryId;
use serde::{Deserialize, Serialize};

use super::Namespace;
use super::leases::Lease;
use super::tree::{InodeSlot, Ownership};

/// One entry of the edit log. Add variants at the end; any other change needs a new format version.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub time_ms: u64,
    /// Present on the last edit of a call that must not run twice.
    pub retry_id: Option<RetryId>,
    pub edit: Edit,
}

/// An edit has been checked against the state it meets, so applying it cannot fail.
#[derive(Debug, Serialize, Deserialize)]
pub enum Edit {
    StartEpoch,
    Mkdir(NewInode),
    Create { inode: NewInode, replication: u16, block_size: u64, holder: String },
    AddBlock { file: InodeSlot },
    FinishBlock { file: InodeSlot, length: u64 },
    AbandonBlock { file: InodeSlot },
    Close { file: InodeSlot },
    Rename { inode: InodeSlot, parent: InodeSlot, name: String },
    Delete { inode: InodeSlot },
    SetMode { inode: InodeSlot, mode: u16 },
    SetOwnership { inode: InodeSlot, ownership: Ownership },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewInode {
    pub parent: InodeSlot,
    pub name: String,
    pub owner: String,
    pub mode: u16,
}

impl Namespace {
    /// Returns the inode that the edit made, if any.
    pub fn apply(&mut self, record: &Record) -> Option<InodeSlot> {
        let (time_ms, mut created) = (record.time_ms, None);
        match &record.edit {
            Edit::StartEpoch => self.epoch += 1,
            Edit::Mkdir(inode) => created = Some(self.add_inode(inode, true, time_ms)),
            Edit::Create { inode, replication, block_size, holder } => {
                let file = *created.insert(self.add_inode(inode, false, time_ms));
                (self.tree[file].replication, self.tree[file].block_size) = (*replication, *block_size);
                self.leases.grant(file, Lease { holder: holder.clone(), user: inode.owner.clone() });
            }
            Edit::AddBlock { file } => self.tree[*file].blocks_mut().push(self.blocks.allocate()),
            Edit::FinishBlock { file, length } => {
                self.blocks.finish(*self.tree[*file].blocks().last().expect("a block was added"), *length);
            }
            Edit::AbandonBlock { file } => {
                self.blocks.remove(self.tree[*file].blocks_mut().pop().expect("a block was added"));
            }
            Edit::Close { file } => {
                self.leases.release(*file);
                self.tree[*file].modified_ms = time_ms;
            }
            Edit::Rename { inode, parent, name } => {
                self.tree.unlink(*inode, time_ms);
                self.tree.link(*inode, *parent, name, time_ms);
            }
            Edit::Delete { inode } => self.remove_subtree(*inode, time_ms),
            Edit::SetMode { inode, mode } => self.tree[*inode].mode = *mode,
            Edit::SetOwnership { inode, ownership } => self.tree.set_ownership(*inode, ownership),
        }
        if let Some(retry_id) = record.retry_id {
            self.retries.remember(retry_id, created.map(|slot| self.tree.id(slot)), time_ms);
        }
        created
    }

    fn add_inode(&mut self, new: &NewInode, is_dir: bool, time_ms: u64) -> InodeSlot {
        let ownership =
            Ownership { user: new.owner.clone(), group: self.tree.ownership(new.parent).group.clone() };
        let slot = self.tree.allocate(&ownership, new.mode, is_dir, time_ms);
        self.tree.link(slot, new.parent, &new.name, time_ms);
        slot
    }

    fn remove_subtree(&mut self, top: InodeSlot, time_ms: u64) {
        self.tree.unlink(top, time_ms);
        for slot in self.tree.subtree(top).collect::<Vec<_>>() {
            self.leases.release(slot);
            self.tree.free(slot).blocks().iter().for_each(|block| self.blocks.remove(*block));
        }
    }
}
