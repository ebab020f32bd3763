//! The folder `.peers`, which holds other people's programs at pinned versions.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::repository;

/// Returns `.peers/NAME`, filled by `fetch(pins, folder)` unless it was filled from the same pins before.
pub fn fetch_once(name: &str, pins: &str, advice: &str, fetch: fn(&Path, &Path) -> Command) -> PathBuf {
    let (pins, dir) = (repository().join("tests/peers").join(pins), repository().join(".peers").join(name));
    fs::create_dir_all(&dir).expect("a writable checkout");
    let lock = File::open(&pins).expect("the pinned versions");
    lock.lock().expect("a lock on the pinned versions");
    let (pinned, stamp) = (fs::read(&pins).expect("the pinned versions"), dir.join("fetched"));
    if fs::read(&stamp).ok().as_ref() != Some(&pinned) {
        fs::remove_dir_all(&dir).expect("a removable folder");
        let is_fetched = fetch(&pins, &dir).status().is_ok_and(|status| status.success());
        assert!(is_fetched, "cannot fetch what {} names; try `{advice}`", pins.display());
        fs::write(stamp, pinned).expect("a writable checkout");
    }
    dir
}

/// Copies the jars that a POM depends on.
pub fn maven(pom: &Path, jars: &Path) -> Command {
    let mut maven = Command::new("mvn");
    maven.args(["-q", "-B", "dependency:copy-dependencies", "-f"]).arg(pom);
    maven.arg(format!("-DoutputDirectory={}", jars.display()));
    maven
}
