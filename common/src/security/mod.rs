//! Who is calling: OS accounts, socket owners, tokens and the keys that sign them.

mod accounts;
mod acl;
mod caller;
mod credentials;
mod key;
pub(crate) mod socket_owner;

pub use accounts::{current_user, group_name, groups_of, hadoop_user, home_dir, user_name};
pub use acl::{Acl, User};
pub use caller::Caller;
pub use credentials::{Credentials, TOKEN_FILE_VARIABLE};
pub use key::{SecretKey, random_bytes};

pub use crate::proto::Token;
