use std::net::TcpListener;
use std::ops::Range;

use heddle_common::Config;

/// Apart from those that `heddle up` chooses, and those that Linux gives to outgoing connections.
const PORTS: Range<u16> = 10_000..20_000;

/// Holds each port that it hands out, until it is dropped.
#[derive(Default)]
pub struct FreePorts(Vec<TcpListener>);

impl FreePorts {
    pub fn take(&mut self) -> u16 {
        let listeners = std::iter::repeat_with(|| TcpListener::bind(("0.0.0.0", fastrand::u16(PORTS))));
        self.0.extend(listeners.flatten().take(1));
        self.0[self.0.len() - 1].local_addr().expect("an address").port()
    }

    /// Sets each key to a loopback address.
    pub fn assign(&mut self, keys: &[&str], config: &mut Config) {
        for key in keys {
            config.set(key, format!("127.0.0.1:{}", self.take()));
        }
    }
}
