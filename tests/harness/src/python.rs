//! The Python clients that `tests/peers/requirements.txt` pins.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::peers::fetch_once;
use crate::repository;

/// Runs one of the scripts in `tests/peers`.
pub fn python(script: &str) -> Command {
    static ENVIRONMENT: LazyLock<PathBuf> = LazyLock::new(|| {
        fetch_once("python", "requirements.txt", "apt-get install python3-venv", |pins, dir| {
            let mut install = Command::new("sh");
            let line = r#"python3 -m venv "$1" && "$1/bin/pip" install -q -r "$2""#;
            install.args(["-c", line, "sh"]).arg(dir).arg(pins);
            install
        })
    });
    let mut python = Command::new(ENVIRONMENT.join("bin/python"));
    // Every peer is on loopback, whatever proxy the machine has.
    python.env("no_proxy", "*").arg(repository().join("tests/peers").join(script));
    python
}
