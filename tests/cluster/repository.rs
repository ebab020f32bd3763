//! House rules.

use std::process::Command;

use heddle_harness::{CommandExt, repository};
use serde_json::Value;

use crate::HEDDLE;

/// A crate may depend only on the layers below its own. So no daemon can depend on another.
const LAYERS: [&[&str]; 10] = [
    &["heddle"],
    &[
        "heddle-resourcemanager",
        "heddle-nodemanager",
        "heddle-namenode",
        "heddle-datanode",
        "heddle-historyserver",
    ],
    &["heddle-scheduler"],
    &["heddle-tools", "heddle-examples"],
    &["heddle-job"],
    &["heddle-mrappmaster"],
    &["heddle-mapreduce", "heddle-harness"],
    &["heddle-fs"],
    &["heddle-formats", "heddle-hdfs-client", "heddle-yarn"],
    &["heddle-common"],
];

#[test]
fn dependencies_point_down() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args(["metadata", "--no-deps", "--format-version=1"]);
    let metadata: Value = serde_json::from_slice(&cargo.stdout_bytes()).unwrap();
    let layer = |name: &str| {
        LAYERS.iter().position(|layer| layer.contains(&name)).unwrap_or_else(|| panic!("{name} has no layer"))
    };

    let packages = metadata["packages"].as_array().unwrap();
    assert_eq!(packages.len(), LAYERS.concat().len());
    for package in packages {
        let name = package["name"].as_str().unwrap();
        let ours = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|dependency| dependency["path"].is_string());
        for dependency in ours.filter(|dependency| dependency["kind"] != "dev" || name == "heddle-examples") {
            let dependency = dependency["name"].as_str().unwrap();
            assert!(layer(dependency) > layer(name), "{name} must not depend on {dependency}");
            assert!(
                name != "heddle-examples" || dependency == "heddle-job",
                "examples must use heddle-job alone"
            );
        }
    }
}

#[test]
fn the_settings_page_is_current() {
    let page = std::fs::read_to_string(repository().join("docs/settings.md")).unwrap();
    assert!(
        Command::new(HEDDLE).arg("settings").stdout_text() == page,
        "run `cargo run -- settings > docs/settings.md`"
    );
}
