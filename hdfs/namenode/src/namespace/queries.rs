//! Reading the namespace: statuses, listings and block locations.

use std::ops::Range;

use super::access::{EXECUTE, READ};
use super::tree::{InodeSlot, Ownership};
use super::{Namespace, Path, Request};
use crate::Now;
use crate::blocks::{Located, Place};
use crate::refusal::{Refusal, Result};

/// A page of a listing holds this many entries and blocks together.
const PAGE_ITEMS: usize = 1000;

#[derive(Debug)]
pub struct Status {
    /// Empty except for a child in a listing.
    pub name: Vec<u8>,
    pub id: u64,
    pub is_dir: bool,
    pub length: u64,
    pub mode: u16,
    pub ownership: Ownership,
    pub modified_ms: u64,
    pub replication: u16,
    pub block_size: u64,
    pub children: usize,
    pub layout: Option<Layout>,
}

/// Where a range of a file is.
#[derive(Debug)]
pub struct Layout {
    pub length: u64,
    pub blocks: Vec<Located>,
    /// The file's last block. One that is being written has no length and no nodes yet.
    pub last: Option<Located>,
    pub is_open: bool,
    pub is_last_finished: bool,
}

pub struct Page {
    pub entries: Vec<Status>,
    pub remaining: usize,
}

impl Namespace {
    pub fn status(&self, request: &Request<'_>, path: &Path<'_>) -> Result<Option<Status>> {
        Ok(self.tree.walk(request.user, path)?.found().map(|slot| self.describe(slot)))
    }

    /// The children whose names follow `after`, with the layout of each file if there is a `reader`.
    pub fn list(
        &mut self,
        request: &Request<'_>,
        path: &Path<'_>,
        after: &[u8],
        reader: Option<&Place>,
    ) -> Result<Option<Page>> {
        let Some(listed) = self.tree.walk(request.user, path)?.found() else { return Ok(None) };
        let candidates = if self.tree[listed].is_dir() {
            self.tree.check(request.user, listed, READ | EXECUTE)?;
            self.tree.children_after(listed, after)
        } else {
            std::slice::from_ref(&listed)
        };
        let total = candidates.len();
        let (mut entries, mut items) = (Vec::new(), 0);
        for slot in Vec::from(&candidates[..total.min(PAGE_ITEMS)]) {
            let mut status = self.describe(slot);
            if slot != listed {
                status.name = self.tree[slot].name().to_vec();
            }
            if let Some(reader) = reader.filter(|_| !status.is_dir) {
                status.layout = Some(self.layout(slot, 0..u64::MAX, reader, request.now));
                items += self.tree[slot].blocks().len();
            }
            entries.push(status);
            items += 1;
            if items >= PAGE_ITEMS {
                break;
            }
        }
        Ok(Some(Page { remaining: total - entries.len(), entries }))
    }

    /// Succeeds only if the user may read the file.
    pub fn locate(
        &mut self,
        request: &Request<'_>,
        path: &Path<'_>,
        range: Range<u64>,
        reader: &Place,
    ) -> Result<Layout> {
        let file = self.tree.resolve(request.user, path)?;
        if self.tree[file].is_dir() {
            return Err(Refusal::NotAFile(path.to_string()));
        }
        self.tree.check(request.user, file, READ)?;
        let layout = self.layout(file, range, reader, request.now);
        if layout.blocks.iter().any(|block| block.nodes.is_empty()) {
            self.check_not_in_safe_mode()?;
        }
        Ok(layout)
    }

    fn layout(&mut self, file: InodeSlot, range: Range<u64>, reader: &Place, now: Now) -> Layout {
        let (is_open, is_last_finished) =
            (self.leases.of(file).is_some(), self.unfinished_block(file).is_none());
        let mut layout = Layout { length: 0, blocks: Vec::new(), last: None, is_open, is_last_finished };
        let slots = self.tree[file].blocks();
        for &slot in slots {
            let (block, offset) = (self.blocks.get(slot), layout.length);
            layout.length += block.length;
            let mut locate = || Located { block, offset, nodes: self.blocks.holders(slot, reader, now) };
            if block.length > 0 && offset < range.end && range.start < layout.length {
                layout.blocks.push(locate());
            }
            if slots.last() == Some(&slot) {
                layout.last = Some(locate());
            }
        }
        layout
    }

    pub(super) fn length(&self, file: InodeSlot) -> u64 {
        self.tree[file].blocks().iter().map(|slot| self.blocks.get(*slot).length).sum()
    }

    pub(super) fn describe(&self, slot: InodeSlot) -> Status {
        let inode = &self.tree[slot];
        Status {
            name: Vec::new(),
            id: self.tree.id(slot),
            is_dir: inode.is_dir(),
            length: self.length(slot),
            mode: inode.mode,
            ownership: self.tree.ownership(slot).clone(),
            modified_ms: inode.modified_ms,
            replication: inode.replication,
            block_size: inode.block_size,
            children: inode.children().len(),
            layout: None,
        }
    }
}
