//! The tree of inodes. It checks nothing: callers have.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::blocks::BlockSlot;
use crate::compact::{Slab, Slot, SmallList};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InodeSlot(u32);

pub const ROOT: InodeSlot = InodeSlot(0);

impl Slot for InodeSlot {
    fn new(index: u32) -> Self {
        Self(index)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ownership {
    pub user: String,
    pub group: String,
}

#[derive(Serialize, Deserialize)]
pub struct Inode {
    name: SmallList<u8, 22>,
    parent: InodeSlot,
    /// An index into the tree's ownerships, of which there are few.
    ownership: u32,
    pub modified_ms: u64,
    pub mode: u16,
    /// Zero for a directory, like `block_size`. Both would make `content` a word larger.
    pub replication: u16,
    pub block_size: u64,
    content: Content,
}

#[derive(Serialize, Deserialize)]
enum Content {
    File(SmallList<BlockSlot, 3>),
    /// Ordered by name.
    #[allow(clippy::box_collection, reason = "a thin pointer keeps every inode small")]
    Directory(Box<Vec<InodeSlot>>),
}

impl Inode {
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    pub fn parent(&self) -> InodeSlot {
        self.parent
    }

    pub fn is_dir(&self) -> bool {
        matches!(self.content, Content::Directory(_))
    }

    pub fn children(&self) -> &[InodeSlot] {
        match &self.content {
            Content::Directory(children) => children,
            Content::File(_) => &[],
        }
    }

    pub fn blocks(&self) -> &[BlockSlot] {
        match &self.content {
            Content::File(blocks) => blocks,
            Content::Directory(_) => &[],
        }
    }

    pub fn blocks_mut(&mut self) -> &mut SmallList<BlockSlot, 3> {
        match &mut self.content {
            Content::File(blocks) => blocks,
            Content::Directory(_) => unreachable!("only files are written"),
        }
    }

    fn children_mut(&mut self) -> &mut Vec<InodeSlot> {
        match &mut self.content {
            Content::Directory(children) => children,
            Content::File(_) => unreachable!("only directories are parents"),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Tree {
    inodes: Slab<InodeSlot, Inode>,
    ownerships: Vec<Ownership>,
    ownership_indexes: BTreeMap<Ownership, u32>,
}

impl Tree {
    pub fn new(ownership: &Ownership, time_ms: u64) -> Self {
        let mut tree =
            Self { inodes: Slab::default(), ownerships: Vec::new(), ownership_indexes: BTreeMap::new() };
        tree.allocate(ownership, 0o755, true, time_ms);
        tree
    }

    pub fn id(&self, slot: InodeSlot) -> u64 {
        self.inodes.id(slot)
    }

    pub fn find(&self, id: u64) -> Option<InodeSlot> {
        self.inodes.find(id)
    }

    pub fn ownership(&self, slot: InodeSlot) -> &Ownership {
        &self.ownerships[self[slot].ownership as usize]
    }

    pub fn set_ownership(&mut self, slot: InodeSlot, ownership: &Ownership) {
        self[slot].ownership = self.intern(ownership);
    }

    pub fn child(&self, dir: InodeSlot, name: &str) -> Option<InodeSlot> {
        self.position(dir, name.as_bytes()).ok().map(|position| self[dir].children()[position])
    }

    pub fn children_after(&self, dir: InodeSlot, name: &[u8]) -> &[InodeSlot] {
        &self[dir].children()[self.position(dir, name).map_or_else(|gap| gap, |found| found + 1)..]
    }

    /// `slot` and everything below it.
    pub fn subtree(&self, slot: InodeSlot) -> impl Iterator<Item = InodeSlot> {
        let mut pending = vec![slot];
        std::iter::from_fn(move || pending.pop().inspect(|next| pending.extend(self[*next].children())))
    }

    pub fn path_of(&self, slot: InodeSlot) -> String {
        let upwards = std::iter::successors(Some(slot), |slot| Some(self[*slot].parent));
        let upwards = upwards.take_while(|slot| *slot != ROOT);
        let mut names: Vec<_> = upwards.map(|slot| String::from_utf8_lossy(self[slot].name())).collect();
        names.reverse();
        format!("/{}", names.join("/"))
    }

    /// Makes an inode that is in no directory until it is linked.
    pub fn allocate(&mut self, ownership: &Ownership, mode: u16, is_dir: bool, time_ms: u64) -> InodeSlot {
        let ownership = self.intern(ownership);
        self.inodes.insert(Inode {
            name: SmallList::default(),
            parent: ROOT,
            ownership,
            modified_ms: time_ms,
            mode,
            replication: 0,
            block_size: 0,
            content: if is_dir {
                Content::Directory(Box::default())
            } else {
                Content::File(SmallList::default())
            },
        })
    }

    pub fn free(&mut self, slot: InodeSlot) -> Inode {
        self.inodes.remove(slot)
    }

    pub fn link(&mut self, slot: InodeSlot, parent: InodeSlot, name: &str, time_ms: u64) {
        let position = self.position(parent, name.as_bytes()).expect_err("the name is free");
        (self[slot].name, self[slot].parent) = (name.bytes().collect(), parent);
        self[parent].children_mut().insert(position, slot);
        self[parent].modified_ms = time_ms;
    }

    pub fn unlink(&mut self, slot: InodeSlot, time_ms: u64) {
        let parent = self[slot].parent;
        let position = self.position(parent, self[slot].name()).expect("a parent lists its child");
        self[parent].children_mut().remove(position);
        self[parent].modified_ms = time_ms;
    }

    fn position(&self, dir: InodeSlot, name: &[u8]) -> Result<usize, usize> {
        self[dir].children().binary_search_by(|child| self[*child].name().cmp(name))
    }

    fn intern(&mut self, ownership: &Ownership) -> u32 {
        self.ownership_indexes.get(ownership).copied().unwrap_or_else(|| {
            let index = self.ownerships.len() as u32;
            self.ownerships.push(ownership.clone());
            self.ownership_indexes.insert(ownership.clone(), index);
            index
        })
    }
}

impl Index<InodeSlot> for Tree {
    type Output = Inode;

    fn index(&self, slot: InodeSlot) -> &Inode {
        &self.inodes[slot]
    }
}

impl IndexMut<InodeSlot> for Tree {
    fn index_mut(&mut self, slot: InodeSlot) -> &mut Inode {
        &mut self.inodes[slot]
    }
}
