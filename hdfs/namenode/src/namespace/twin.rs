//! Random operations on the namespace and on a naive twin, a map of whole paths, must agree.

use std::collections::BTreeMap;

use super::tests::{NEW_FILE, active, by, path, replayed, user};
use super::{Namespace, NewFile};

/// Whether each path is a directory. The root is the empty path.
#[derive(Debug, PartialEq)]
struct Twin(BTreeMap<String, bool>);

fn parent(path: &str) -> &str {
    &path[..path.rfind('/').unwrap()]
}

fn is_within(path: &str, top: &str) -> bool {
    path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Twin {
    fn of(namespace: &Namespace) -> Self {
        let tree = &namespace.tree;
        let entry = |slot| (tree.path_of(slot).trim_end_matches('/').to_owned(), tree[slot].is_dir());
        Self(tree.subtree(super::ROOT).map(entry).collect())
    }

    fn has_children(&self, dir: &str) -> bool {
        self.0.keys().any(|path| path != dir && is_within(path, dir))
    }

    fn add(&mut self, path: &str, is_dir: bool, parents: bool, overwrite: bool) -> bool {
        if let Some(&was_dir) = self.0.get(path) {
            return if is_dir { was_dir } else { !was_dir && overwrite };
        }
        let has_parent =
            self.0.get(parent(path)) == Some(&true) || parents && self.add(parent(path), true, true, false);
        has_parent && self.0.insert(path.into(), is_dir).is_none()
    }

    fn delete(&mut self, top: &str, recursive: bool) -> bool {
        let can = self.0.contains_key(top) && (recursive || !self.has_children(top));
        self.0.retain(|path, _| !(can && is_within(path, top)));
        can
    }

    fn rename(&mut self, from: &str, to: &str, overwrite: bool) -> bool {
        let is_free = match self.0.get(to) {
            Some(kind) => overwrite && self.0.get(from) == Some(kind) && !self.has_children(to),
            None => self.0.get(parent(to)) == Some(&true),
        };
        let can = is_free && self.0.contains_key(from) && !is_within(to, from);
        if can {
            self.0.remove(to);
            let moved = |path: String| if is_within(&path, from) { path.replacen(from, to, 1) } else { path };
            self.0 =
                std::mem::take(&mut self.0).into_iter().map(|(path, kind)| (moved(path), kind)).collect();
        }
        can
    }
}

#[test]
fn the_namespace_agrees_with_its_twin_and_with_its_own_log_and_image() {
    const NAMES: [&str; 3] = ["/a", "/ab", "/a-name-too-long-to-be-held-inline"];
    let root = user("root", &[]);
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut namespace = active();
        let (mut twin, mut log) = (Twin::of(&namespace), namespace.take_unlogged());
        for step in 0..400 {
            let [a, b] =
                [(); 2].map(|()| (0..rng.usize(1..4)).map(|_| NAMES[rng.usize(..3)]).collect::<String>());
            let (request, parents, force) = (by(&root), rng.bool(), rng.bool());
            let (ours, theirs) = match rng.u8(..5) {
                0 => (
                    namespace.mkdirs(&request, &path(&a), 0o755, parents).is_ok(),
                    twin.add(&a, true, parents, false),
                ),
                1 => {
                    let new = NewFile { overwrite: force, create_parents: parents, ..NEW_FILE };
                    (namespace.create(&request, &path(&a), &new).is_ok(), twin.add(&a, false, parents, force))
                }
                2 => (namespace.delete(&request, &path(&a), force) == Ok(true), twin.delete(&a, force)),
                _ => (
                    namespace.rename(&request, &path(&a), &path(&b), force).is_ok(),
                    twin.rename(&a, &b, force),
                ),
            };
            assert_eq!((ours, &Twin::of(&namespace)), (theirs, &twin), "seed {seed}, step {step}: {a} {b}");
            let records = namespace.take_unlogged();
            assert!(ours || records.is_empty(), "seed {seed}, step {step}: a refusal made edits");
            log.extend(records);
        }
        let image = postcard::to_stdvec(&namespace).unwrap();
        assert!(postcard::to_stdvec(&replayed(&log)).unwrap() == image, "seed {seed}: replay differs");
        assert_eq!(Twin::of(&postcard::from_bytes(&image).unwrap()), twin, "seed {seed}");
    }
}
