//! Starts Heddle and stock Hadoop clusters for tests and benchmarks, and drives them as a user would.
//!
//! It must never reach into a daemon. Everything here panics on failure, with the command's output.

mod command;
mod heddle;
mod manager;
mod peers;
mod ports;
mod python;
pub mod simulation;
pub mod stock;
pub mod zookeeper;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

pub use command::{CommandExt, Running};
pub use heddle::{LocalCluster, Sandbox, example};
use heddle_common::Backoff;
pub use manager::{Make, Manager};
use ports::FreePorts;
pub use python::python;

/// Generous, since it only bounds how long a broken build takes to say so.
const DEADLINE: Duration = Duration::from_secs(120);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the harness is in tests/harness")
}

/// Polls until `probe` finds something.
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(100));
    backoff
        .retry(DEADLINE, |()| true, || probe().ok_or(()))
        .unwrap_or_else(|()| panic!("gave up waiting for {what}"))
}

/// The JSON that a server answers with, or `None` if it is not serving yet.
pub fn get_json(address: &str, path: &str) -> Option<serde_json::Value> {
    let mut stream = TcpStream::connect(address).ok()?;
    stream.set_read_timeout(Some(DEADLINE)).ok()?;
    write!(stream, "GET {path} HTTP/1.0\r\nHost: {address}\r\nAccept: application/json\r\n\r\n").ok()?;
    let mut response = String::new();
    stream.read_to_string(&mut response).ok()?;
    serde_json::from_str(response.split_once("\r\n\r\n")?.1).ok()
}

/// Lines of made-up words, of which a few are frequent and most are rare.
pub fn made_up_text(seed: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = String::with_capacity(bytes);
    while text.len() < bytes {
        let rarity = random.u32(1..18);
        text += &format!("w{:x}{}", random.u32(..1 << rarity), if random.u8(..8) == 0 { '\n' } else { ' ' });
    }
    text
}

pub fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    lines
}
