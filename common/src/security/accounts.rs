//! The operating system's users and groups.

use std::ffi::CString;
use std::path::PathBuf;
use std::sync::LazyLock;

use nix::unistd::{Gid, Group, Uid, User, getgrouplist};

/// The name of the OS user who runs this process.
pub fn current_user() -> String {
    static NAME: LazyLock<String> = LazyLock::new(|| look_up_name(Uid::effective()));
    NAME.clone()
}

/// The name under which this process acts: `HADOOP_USER_NAME`, or else its OS user's.
pub fn hadoop_user() -> String {
    std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty()).unwrap_or_else(current_user)
}

pub fn home_dir() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| PathBuf::from("/"))
}

/// A user's groups, the primary one first. A name with no OS account has none.
pub fn groups_of(user: &str) -> Vec<String> {
    let (Ok(Some(account)), Ok(name)) = (User::from_name(user), CString::new(user)) else {
        return Vec::new();
    };
    let mut ids = getgrouplist(&name, account.gid).unwrap_or_default();
    ids.sort_by_key(|id| *id != account.gid);
    ids.into_iter().filter_map(|id| Some(Group::from_gid(id).ok()??.name)).collect()
}

pub fn user_name(uid: u32) -> String {
    if uid == Uid::effective().as_raw() { current_user() } else { look_up_name(Uid::from_raw(uid)) }
}

pub fn group_name(gid: u32) -> String {
    Group::from_gid(Gid::from_raw(gid)).ok().flatten().map_or_else(|| gid.to_string(), |group| group.name)
}

/// Container images often run under an id that has no account. The id is then the name.
fn look_up_name(uid: Uid) -> String {
    User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |account| account.name)
}
