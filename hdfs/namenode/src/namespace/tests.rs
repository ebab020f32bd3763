use std::cell::Cell;

use super::*;
use crate::blocks::BlockRef;
use crate::blocks::tests::{ROOMY, at, identity, place};

pub const POLICY: Policy = Policy { min_block_size: 10, lease_limit_ms: 60_000, safe_mode_threshold: 0.999 };
pub const NEW_FILE: NewFile<'_> = NewFile {
    holder: "client",
    mode: 0o644,
    replication: 3,
    block_size: 100,
    overwrite: false,
    create_parents: false,
};

pub fn formatted() -> Namespace {
    Namespace::format(&Ownership { user: "root".into(), group: "staff".into() }, 0)
}

pub fn active() -> Namespace {
    let mut namespace = formatted();
    namespace.activate(POLICY, at(0));
    namespace
}

pub fn user(name: &str, groups: &[&str]) -> User {
    User {
        name: name.into(),
        groups: groups.iter().map(|group| group.to_string()).collect(),
        is_superuser: name == "root",
    }
}

/// Each has a retry id of its own.
pub fn by(user: &User) -> Request<'_> {
    thread_local!(static CALLS: Cell<i32> = const { Cell::new(0) });
    let call_id = CALLS.replace(CALLS.get() + 1);
    Request { user, now: at(0), retry_id: RetryId { client_id: [0; 16], call_id } }
}

pub fn path(text: &str) -> Path<'_> {
    Path::parse(text).unwrap()
}

/// What a NameNode would recover from all the edits since formatting.
pub fn replayed(records: &[Record]) -> Namespace {
    let mut namespace = formatted();
    for record in records {
        namespace.apply(record);
    }
    namespace
}

fn is_denied<T>(outcome: Result<T>) -> bool {
    matches!(outcome, Err(Refusal::Denied(_)))
}

/// A namespace with one DataNode, and `/tmp/f` open for writing.
struct Writing {
    namespace: Namespace,
    user: User,
    writer: Writer<'static>,
}

impl Writing {
    fn new() -> Self {
        let (mut namespace, user) = (active(), user("alice", &[]));
        namespace.blocks.register(identity(1, "/a"), ROOMY, [], at(0)).unwrap();
        let file_id = Some(namespace.create(&by(&user), &path("/tmp/f"), &NEW_FILE).unwrap().id);
        Self { namespace, user, writer: Writer { path: "/tmp/f", file_id, holder: "client" } }
    }

    /// Returns the block with the length that its writer will give it.
    fn add_block(&mut self, previous: Option<BlockRef>) -> Result<BlockRef> {
        let located =
            self.namespace.add_block(&by(&self.user), &self.writer, previous, &place(1, "/a"), &[])?;
        Ok(BlockRef { length: 100, ..located.block })
    }

    fn report(&mut self, block: BlockRef) {
        self.namespace.blocks.report(self.namespace.blocks.nodes.find_live("1").unwrap(), block);
    }

    fn complete(&mut self, last: BlockRef) -> Result<bool> {
        self.namespace.complete(&by(&self.user), &self.writer, Some(last))
    }

    fn layout(&mut self, file: &str) -> Layout {
        self.namespace.locate(&by(&self.user), &path(file), 0..u64::MAX, &place(1, "/a")).unwrap()
    }
}

#[test]
fn an_inode_takes_72_bytes() {
    assert_eq!(size_of::<Option<tree::Inode>>(), 72);
}

#[test]
fn bad_paths_are_refused() {
    for text in
        ["", "relative", "/a/../b", "/a/.", "/a:b", &format!("/{}", "n".repeat(256)), &"/a".repeat(1001)]
    {
        assert!(matches!(Path::parse(text), Err(Refusal::InvalidPath { .. })), "{text}");
    }
    assert_eq!(path("/a//b/").to_string(), "/a/b");
}

#[test]
fn everyone_can_make_their_own_home_and_no_other() {
    let (mut namespace, alice) = (active(), user("alice", &[]));
    namespace.mkdirs(&by(&alice), &path("/user/alice/books"), 0o755, true).unwrap();
    let refusal = namespace.mkdirs(&by(&alice), &path("/user/bob"), 0o755, true).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        r#"Permission denied: user=alice, access=WRITE, inode="/user":root:staff:drwxr-xr-x"#
    );
    assert!(is_denied(namespace.mkdirs(&by(&alice), &path("/alice"), 0o755, true)));
}

#[test]
fn modes_groups_and_the_sticky_bit_guard_files() {
    let (mut namespace, alice, bob, carol) =
        (active(), user("alice", &[]), user("bob", &[]), user("carol", &["staff"]));
    let (dir, file, here) = (path("/tmp/a"), path("/tmp/a/f"), place(1, "/a"));
    namespace.mkdirs(&by(&alice), &dir, 0o750, false).unwrap();
    namespace.create(&by(&alice), &file, &NewFile { mode: 0o600, ..NEW_FILE }).unwrap();
    namespace.create(&by(&alice), &path("/tmp/open"), &NewFile { mode: 0o666, ..NEW_FILE }).unwrap();
    namespace.take_unlogged();

    assert_eq!(
        namespace.status(&by(&bob), &file).unwrap_err(),
        namespace.status(&by(&bob), &path("/tmp/a/none")).unwrap_err()
    );
    assert!(is_denied(namespace.list(&by(&bob), &dir, b"", None)));
    assert_eq!(namespace.list(&by(&carol), &dir, b"", None).unwrap().unwrap().entries.len(), 1);
    assert!(is_denied(namespace.locate(&by(&carol), &file, 0..1, &here)));
    assert!(is_denied(namespace.delete(&by(&carol), &dir, true)));
    assert!(is_denied(namespace.rename(&by(&bob), &dir, &path("/tmp/b"), false)));
    assert!(is_denied(namespace.create(
        &by(&bob),
        &path("/tmp/open"),
        &NewFile { overwrite: true, ..NEW_FILE }
    )));
    assert!(is_denied(namespace.set_mode(&by(&carol), &file, 0o777)));
    assert!(is_denied(namespace.set_ownership(&by(&alice), &file, Some("bob"), None)));
    assert!(is_denied(namespace.set_ownership(&by(&alice), &file, None, Some("wheel"))));
    assert!(is_denied(namespace.set_safe_mode(&alice, true)));
    assert!(namespace.take_unlogged().is_empty());

    namespace.set_ownership(&by(&user("root", &[])), &file, Some("carol"), None).unwrap();
    namespace.locate(&by(&carol), &file, 0..1, &here).unwrap();
    assert_eq!(namespace.delete(&by(&alice), &dir, true), Ok(true));
}

#[test]
fn a_retried_call_runs_once_even_across_a_restart() {
    let (mut namespace, root) = (active(), user("root", &[]));
    let (create, rename, delete) = (by(&root), by(&root), by(&root));
    let id = namespace.create(&create, &path("/a"), &NEW_FILE).unwrap().id;
    namespace.rename(&rename, &path("/a"), &path("/b"), false).unwrap();
    namespace.delete(&delete, &path("/user"), false).unwrap();
    namespace.mkdirs(&by(&root), &path("/user"), 0o755, false).unwrap();

    let mut namespace = replayed(&namespace.take_unlogged());
    assert_eq!(namespace.create(&create, &path("/a"), &NEW_FILE).unwrap().id, id);
    assert_eq!(namespace.rename(&rename, &path("/a"), &path("/b"), false), Ok(()));
    assert_eq!(namespace.delete(&delete, &path("/user"), false), Ok(true));
    assert!(namespace.take_unlogged().is_empty());
}

#[test]
fn a_file_closes_once_its_blocks_are_reported_and_retries_change_nothing() {
    let mut file = Writing::new();
    let first = file.add_block(None).unwrap();
    assert_eq!(file.add_block(None), Ok(first));
    assert!(matches!(file.add_block(Some(first)), Err(Refusal::NotReplicatedYet(_))));
    file.report(first);
    let second = file.add_block(Some(first)).unwrap();
    assert_eq!(file.add_block(Some(first)), Ok(second));
    file.namespace.rename(&by(&file.user), &path("/tmp/f"), &path("/tmp/g"), false).unwrap();
    assert_eq!(file.layout("/tmp/g").length, 100);

    file.report(BlockRef { length: 99, ..second });
    assert_eq!(file.complete(second), Ok(false));
    file.report(second);
    assert_eq!((file.complete(second), file.complete(second)), (Ok(true), Ok(true)));
    assert!(matches!(file.add_block(Some(second)), Err(Refusal::NoLease { .. })));
    let layout = file.layout("/tmp/g");
    assert_eq!((layout.length, layout.is_open, layout.blocks[1].offset), (200, false, 100));
}

#[test]
fn only_the_holder_writes_and_a_silent_one_loses_the_file() {
    let mut file = Writing::new();
    let stranger = user("bob", &[]);
    let stolen = file.namespace.add_block(&by(&stranger), &file.writer, None, &place(1, "/a"), &[]);
    assert!(matches!(stolen, Err(Refusal::NoLease { .. })));
    let first = file.add_block(None).unwrap();
    file.report(first);
    let unreported = file.add_block(Some(first)).unwrap();

    file.namespace.tick(at(1));
    file.namespace.leases.renew("client", at(50));
    file.namespace.tick(at(110));
    assert!(file.layout("/tmp/f").is_open);
    file.namespace.tick(at(111));
    let layout = file.layout("/tmp/f");
    assert_eq!((layout.is_open, layout.length), (false, 100));
    assert!(matches!(file.complete(unreported), Err(Refusal::NoLease { .. })));
}

#[test]
fn safe_mode_ends_with_the_report_of_the_last_block() {
    let mut file = Writing::new();
    let block = file.add_block(None).unwrap();
    file.report(block);
    file.complete(block).unwrap();

    let (mut namespace, root) = (replayed(&file.namespace.take_unlogged()), user("root", &[]));
    namespace.activate(POLICY, at(0));
    assert_eq!(namespace.epoch(), 2);
    assert!(matches!(namespace.delete(&by(&root), &path("/tmp/f"), false), Err(Refusal::SafeMode(_))));
    namespace.blocks.register(identity(1, "/a"), ROOMY, [block], at(0)).unwrap();
    assert!(!namespace.in_safe_mode());
    namespace.blocks.expire_nodes(at(1000));
    assert!(!namespace.in_safe_mode());
}

#[test]
fn listings_come_in_pages_that_resume_after_any_name() {
    let (mut namespace, root) = (active(), user("root", &[]));
    for number in (0..1500).rev() {
        namespace.mkdirs(&by(&root), &path(&format!("/d/{number:04}")), 0o755, true).unwrap();
    }
    let mut page = |after: &[u8]| {
        let page = namespace.list(&by(&root), &path("/d"), after, None).unwrap().unwrap();
        (String::from_utf8(page.entries[0].name.clone()).unwrap(), page.entries.len(), page.remaining)
    };
    assert_eq!(page(b""), ("0000".into(), 1000, 500));
    assert_eq!(page(b"0999"), ("1000".into(), 500, 0));
    assert_eq!(page(b"1497-deleted"), ("1498".into(), 2, 0));
}
