//! Addresses, listening and connecting.

use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

use crate::{Config, ConfigError, settings};

/// A host, by name or address, and a port.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not HOST:PORT")]
pub struct ParseAddressError(String);

impl Address {
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self { host: host.into(), port }
    }

    /// The host's IPv4 address if it has one, since that is what stock daemons listen on.
    pub fn resolve(&self) -> io::Result<SocketAddr> {
        let addresses = (self.host.as_str(), self.port).to_socket_addrs()?;
        addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::ErrorKind::AddrNotAvailable.into())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&host_and_port(&self.host, self.port))
    }
}

/// An address as text. Each grant of a container takes two, so it allocates just once.
pub fn host_and_port(host: &str, port: u16) -> String {
    let (before, between) = if host.contains(':') { ("[", "]:") } else { ("", ":") };
    [before, host, between, itoa::Buffer::new().format(port)].concat()
}

impl FromStr for Address {
    type Err = ParseAddressError;

    fn from_str(text: &str) -> Result<Self, ParseAddressError> {
        let parse = || {
            let (host, port) = text.rsplit_once(':')?;
            let host = host.trim_start_matches('[').trim_end_matches(']');
            let is_host = !host.is_empty() && !host.contains(['/', ' ', '$']);
            is_host.then_some(Self::new(host, port.parse().ok()?))
        };
        parse().ok_or_else(|| ParseAddressError(text.to_owned()))
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self::new(address.ip().to_string(), address.port())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}; {} set {key} to another address", remedy(.cause))]
pub struct ListenError {
    address: Address,
    key: String,
    cause: io::Error,
}

fn remedy(cause: &io::Error) -> &'static str {
    if cause.kind() == io::ErrorKind::AddrInUse { "stop the program that has the port, or" } else { "please" }
}

/// Listens on `address`, which came from the setting `key`.
pub async fn listen(address: &Address, key: &str) -> Result<TcpListener, ListenError> {
    const BACKLOG: i32 = 4096;
    let bind = || {
        let local = address.resolve()?;
        let socket = Socket::new(Domain::for_address(local), Type::STREAM.nonblocking(), None)?;
        socket.set_reuse_address(true)?;
        // Accepted sockets inherit this.
        socket.set_tcp_nodelay(true)?;
        socket.bind(&local.into())?;
        socket.listen(BACKLOG)?;
        TcpListener::from_std(socket.into())
    };
    bind().map_err(|cause| ListenError { address: address.clone(), key: key.to_owned(), cause })
}

/// Makes outgoing connections on behalf of one node.
///
/// The nodes of a local cluster differ only in their loopback address. Unless each binds its sockets to
/// its own, all arrive from 127.0.0.1 and no daemon can tell which node is calling.
#[derive(Debug, Clone)]
pub struct Dialer {
    host: Option<IpAddr>,
    timeout: Duration,
}

impl Dialer {
    /// The dialer of the node that runs this container, or else of the configured node.
    pub fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let host = std::env::var("NM_HOST").or_else(|_| config.get(&settings::NODE_ADDRESS))?;
        Ok(Self { host: resolve_host(&host), timeout: config.get(&settings::CONNECT_TIMEOUT)?.0 })
    }

    pub fn host(&self) -> Option<IpAddr> {
        self.host
    }

    /// Whether `host` is this node.
    pub fn is_local(&self, host: &str) -> bool {
        self.host.is_some() && self.host == resolve_host(host)
    }

    pub fn connect(&self, address: &Address) -> io::Result<TcpStream> {
        let remote = address.resolve()?;
        let socket = Socket::new(Domain::for_address(remote), Type::STREAM, None)?;
        if let (Some(IpAddr::V4(own)), IpAddr::V4(other)) = (self.host, remote.ip())
            && own.is_loopback()
            && other.is_loopback()
        {
            socket.bind(&SocketAddr::from((own, 0)).into())?;
        }
        socket.set_tcp_nodelay(true)?;
        socket.connect_timeout(&remote.into(), self.timeout)?;
        Ok(socket.into())
    }
}

fn resolve_host(host: &str) -> Option<IpAddr> {
    Address::new(host, 0).resolve().ok().map(|address| address.ip())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_round_trip() {
        for text in ["node1:8020", "127.0.0.2:0", "[::1]:80"] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
        for text in ["node1", ":80", "node1:65536", "hdfs://node1:8020", "${undefined}:8032"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }

    #[tokio::test]
    async fn a_node_calls_from_its_own_address_and_a_taken_port_names_its_key() {
        let listener = listen(&Address::new("127.0.0.1", 0), "a.key").await.unwrap();
        let address = Address::from(listener.local_addr().unwrap());
        let dialer = Dialer::from_config(Config::new().set("heddle.node.address", "127.0.0.3")).unwrap();
        let _stream = dialer.connect(&address).unwrap();
        assert_eq!(listener.accept().await.unwrap().1.ip().to_string(), "127.0.0.3");
        assert!(dialer.is_local("127.0.0.3") && !dialer.is_local("127.0.0.1"));

        let message = listen(&address, "a.key").await.unwrap_err().to_string();
        assert!(message.contains(&address.to_string()) && message.contains("set a.key"), "{message}");
    }
}
