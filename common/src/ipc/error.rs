use std::io;

use crate::net::Address;

/// A server's refusal. Stock clients throw, and choose whether to retry by, the Java class that it names.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.summary())]
pub struct RemoteError {
    pub class: String,
    pub message: String,
}

impl RemoteError {
    pub const ACCESS_DENIED: &str = "org.apache.hadoop.security.AccessControlException";
    pub const INVALID_ARGUMENT: &str = "java.lang.IllegalArgumentException";
    pub const INVALID_TOKEN: &str = "org.apache.hadoop.security.token.SecretManager$InvalidToken";
    pub const NO_SUCH_METHOD: &str = "org.apache.hadoop.ipc.RpcNoSuchMethodException";
    pub const NO_SUCH_PROTOCOL: &str = "org.apache.hadoop.ipc.RpcNoSuchProtocolException";
    pub const RETRIABLE: &str = "org.apache.hadoop.ipc.RetriableException";
    pub const SERVER_FAULT: &str = "org.apache.hadoop.ipc.RpcServerException";
    pub const STANDBY: &str = "org.apache.hadoop.ipc.StandbyException";

    pub fn new(class: impl Into<String>, message: impl Into<String>) -> Self {
        Self { class: class.into(), message: message.into() }
    }

    pub fn access_denied(message: impl Into<String>) -> Self {
        Self::new(Self::ACCESS_DENIED, message)
    }

    pub fn standby() -> Self {
        Self::new(
            Self::STANDBY,
            "the daemon is a standby; if no other is active, check that they reach ZooKeeper",
        )
    }

    pub fn invalid_token(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_TOKEN, message)
    }

    pub fn invalid_argument(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_ARGUMENT, message)
    }

    /// The message without the stack trace that stock servers append.
    pub fn summary(&self) -> &str {
        self.message.split("\n\tat ").next().unwrap_or_default()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Remote(#[from] RemoteError),
    /// Nothing was sent.
    #[error("cannot connect to {address}")]
    Connect { address: Address, source: io::Error },
    /// The call may or may not have taken effect.
    #[error("no answer from {address} to {method}")]
    Io { address: Address, method: &'static str, source: io::Error },
    #[error("{address} does not speak Hadoop IPC ({problem}); is it the right port?")]
    Protocol { address: Address, problem: String },
}

impl CallError {
    pub fn is_class(&self, class: &str) -> bool {
        matches!(self, Self::Remote(remote) if remote.class == class)
    }

    /// Whether the server lacks the method, as a stock one lacks our long polls.
    pub fn is_no_such_method(&self) -> bool {
        self.is_class(RemoteError::NO_SUCH_METHOD) || self.is_class(RemoteError::NO_SUCH_PROTOCOL)
    }

    /// Whether the same call might succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Connect { .. } | Self::Io { .. })
            || self.is_class(RemoteError::RETRIABLE)
            || self.is_class(RemoteError::STANDBY)
    }
}
