//! The OS account that a container runs under. It never has more rights than the submitter.

use std::ffi::CString;
use std::io;
use std::marker::PhantomData;
use std::path::PathBuf;

use heddle_common::security::{current_user, home_dir};
use nix::errno::Errno;
use nix::unistd::{self, Gid, Uid, User};

#[derive(Clone, Debug)]
pub struct Account {
    /// The submitter's name, which need not be that of the OS account.
    pub user: String,
    /// The cluster's owner or root submitted the work, under that name.
    pub by_owner: bool,
    pub home: PathBuf,
    /// `None` to keep the NodeManager's own.
    other: Option<Ids>,
}

#[derive(Clone, Debug)]
struct Ids {
    uid: Uid,
    gid: Gid,
    groups: Vec<libc::gid_t>,
}

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error("{0:?} is not a usable user name")]
    BadName(String),
    #[error("{0} has no account on this node")]
    Unknown(String),
    #[error(
        "this NodeManager cannot become {0}; run it as root to serve users other than the cluster's owner"
    )]
    NotRoot(String),
    #[error("cannot look up {user}")]
    Lookup { user: String, source: nix::Error },
}

impl Account {
    pub fn for_submitter(user: &str, by_owner: bool) -> Result<Self, AccountError> {
        // The name becomes a folder's, and part of a list with commas.
        let is_usable = !matches!(user, "" | "." | "..") && !user.contains(['/', ',']);
        let name = CString::new(user)
            .ok()
            .filter(|_| is_usable)
            .ok_or_else(|| AccountError::BadName(user.to_owned()))?;
        let own = Self { user: user.to_owned(), by_owner, home: home_dir(), other: None };
        if user == current_user() {
            return Ok(own);
        }
        if !Uid::effective().is_root() {
            return if by_owner { Ok(own) } else { Err(AccountError::NotRoot(own.user)) };
        }
        let failed = |source| AccountError::Lookup { user: user.to_owned(), source };
        match User::from_name(user).map_err(failed)? {
            Some(User { uid, gid, dir, .. }) => {
                let groups = raw(unistd::getgrouplist(&name, gid).map_err(failed)?);
                Ok(Self { home: dir, other: Some(Ids { uid, gid, groups }), ..own })
            }
            None if by_owner => Ok(own),
            None => Err(AccountError::Unknown(own.user)),
        }
    }

    pub fn uid(&self) -> u32 {
        self.other.as_ref().map_or_else(Uid::effective, |ids| ids.uid).as_raw()
    }

    /// Hands a file or folder that the NodeManager made to this account.
    pub fn take_ownership(&self, path: &std::path::Path) -> io::Result<()> {
        let Some(ids) = &self.other else { return Ok(()) };
        std::os::unix::fs::lchown(path, Some(ids.uid.as_raw()), Some(ids.gid.as_raw()))
    }

    /// Gives this thread the account's rights to files until the guard is dropped. Whatever is done in
    /// a folder that the user controls is done this way, so no link of theirs can lead root astray.
    pub fn enter(&self) -> io::Result<Entered> {
        let Some(ids) = &self.other else { return Ok(Entered { before: None, on_this_thread: PhantomData }) };
        let (uid, gid) = ids_for_files();
        let entered = Entered {
            before: Some(Ids { uid, gid, groups: raw(unistd::getgroups()?) }),
            on_this_thread: PhantomData,
        };
        ids.set_for_files()?;
        Ok(entered)
    }

    /// For a new process, which has one thread. It neither allocates nor locks.
    pub fn become_for_good(&self) -> nix::Result<()> {
        let Some(ids) = &self.other else { return Ok(()) };
        ids.set_groups()?;
        // SAFETY: it takes only an integer.
        Errno::result(unsafe { libc::syscall(libc::SYS_setgid, ids.gid.as_raw()) })?;
        // SAFETY: likewise.
        Errno::result(unsafe { libc::syscall(libc::SYS_setuid, ids.uid.as_raw()) }).map(drop)
    }
}

impl Ids {
    /// A bare system call changes only this thread, where libc's wrapper would change them all.
    fn set_groups(&self) -> nix::Result<()> {
        // SAFETY: the pointer and length are those of a live vector.
        Errno::result(unsafe { libc::syscall(libc::SYS_setgroups, self.groups.len(), self.groups.as_ptr()) })
            .map(drop)
    }

    fn set_for_files(&self) -> io::Result<()> {
        self.set_groups()?;
        unistd::setfsgid(self.gid);
        unistd::setfsuid(self.uid);
        // These calls report no failure.
        if ids_for_files() != (self.uid, self.gid) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(())
    }
}

/// Asked for an id that cannot be, these calls change nothing and return the one that holds.
fn ids_for_files() -> (Uid, Gid) {
    (unistd::setfsuid(Uid::from_raw(u32::MAX)), unistd::setfsgid(Gid::from_raw(u32::MAX)))
}

fn raw(groups: Vec<Gid>) -> Vec<libc::gid_t> {
    groups.into_iter().map(Gid::as_raw).collect()
}

pub struct Entered {
    before: Option<Ids>,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(before) = &self.before {
            before.set_for_files().expect("root may take its own ids back");
        }
    }
}
