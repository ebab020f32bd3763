use std::net::SocketAddr;

use nix::unistd::Uid;

use super::accounts::{current_user, user_name};
use super::socket_owner;
use crate::ipc::RemoteError;

/// The verified identity at the other end of a connection.
#[derive(Debug, Clone)]
pub struct Caller {
    pub user: String,
    /// `user` is the daemon's owner or root.
    pub is_admin: bool,
    /// The socket belongs to the daemon's owner or root, whatever name it gave. False under a token.
    pub is_trusted: bool,
    /// The identifier of the token that the caller proved to hold.
    pub token: Option<Vec<u8>>,
    pub peer: SocketAddr,
}

impl Caller {
    /// Asks the kernel who owns the other end of a connection. The daemon's owner and root may act under
    /// any `claimed` name; everyone else only under their own.
    pub fn of_socket(
        local: SocketAddr,
        peer: SocketAddr,
        claimed: Option<&str>,
    ) -> Result<Self, RemoteError> {
        match socket_owner::of_connection(peer, local) {
            Ok(Some(uid)) => Self::of_os_user(uid, peer, claimed),
            Ok(None) => Err(RemoteError::access_denied(format!(
                "{peer} is not an open socket on this host, and callers on other hosts need a token"
            ))),
            Err(error) => Err(RemoteError::access_denied(format!(
                "the kernel cannot tell who owns {peer} (it needs the tcp_diag module): {error}"
            ))),
        }
    }

    pub(crate) fn of_token(user: String, identifier: Vec<u8>, peer: SocketAddr) -> Self {
        Self { is_admin: is_admin(&user), user, is_trusted: false, token: Some(identifier), peer }
    }

    fn of_os_user(uid: Uid, peer: SocketAddr, claimed: Option<&str>) -> Result<Self, RemoteError> {
        let is_trusted = uid.is_root() || uid == Uid::effective();
        let own_name = user_name(uid.as_raw());
        let user = claimed.filter(|name| !name.is_empty()).unwrap_or(&own_name).to_owned();
        if user != own_name && !is_trusted {
            return Err(RemoteError::access_denied(format!(
                "the OS user {own_name} may not act as {user}; unset HADOOP_USER_NAME"
            )));
        }
        Ok(Self { is_admin: is_admin(&user), user, is_trusted, token: None, peer })
    }
}

fn is_admin(user: &str) -> bool {
    user == "root" || user == current_user()
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn only_an_open_socket_has_an_owner() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let local = listener.local_addr().unwrap();
        let client = TcpStream::connect(local).unwrap();
        let (_served, peer) = listener.accept().unwrap();

        let owner = Caller::of_socket(local, peer, None).unwrap();
        assert_eq!((owner.user, owner.is_admin), (current_user(), true));
        let renamed = Caller::of_socket(local, peer, Some("etl")).unwrap();
        assert_eq!((renamed.user.as_str(), renamed.is_admin, renamed.is_trusted), ("etl", false, true));

        // The kernel answers for the listener when no connection matches.
        assert!(Caller::of_socket("127.0.0.9:9".parse().unwrap(), local, None).is_err());
        // A closed socket lingers, and reports uid 0.
        client.shutdown(std::net::Shutdown::Both).unwrap();
        drop(client);
        assert!(Caller::of_socket(local, peer, None).is_err());
    }

    #[test]
    fn other_users_are_only_themselves() {
        let (stranger, peer) = (Uid::from_raw(54_321), "127.0.0.1:9".parse().unwrap());
        let caller = Caller::of_os_user(stranger, peer, None).unwrap();
        assert!(!caller.is_admin && !caller.is_trusted);
        assert!(Caller::of_os_user(stranger, peer, Some(&caller.user)).is_ok());
        assert!(
            Caller::of_os_user(stranger, peer, Some("root")).unwrap_err().message.contains("may not act as")
        );
    }
}
