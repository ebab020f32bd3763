//! The OS account that a container runs under. It never has more rights than the submitter.

use std::ffi::CString;
use std::io;
use std::marker::PhantomData;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use heddle_common::security::{current_user, home_dir};
use nix::unistd::{self, Gid, Uid, User};

#[derive(Clone, Debug)]
pub struct Account {
    /// The submitter's name, which need not be that of the OS account.
    pub user: String,
    pub home: PathBuf,
    /// `None` to keep the NodeManager's own.
    other: Option<Ids>,
}

#[derive(Clone, Debug)]
struct Ids {
    uid: Uid,
    gid: Gid,
    groups: Vec<Gid>,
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
    /// `by_owner` says that the cluster's owner or root submitted the work, under the name `user`.
    pub fn for_submitter(user: &str, by_owner: bool) -> Result<Self, AccountError> {
        // The name becomes a folder's, and part of a list with commas.
        let is_usable = !matches!(user, "" | "." | "..") && !user.contains(['/', ',']);
        let name = CString::new(user)
            .ok()
            .filter(|_| is_usable)
            .ok_or_else(|| AccountError::BadName(user.to_owned()))?;
        let own = Self { user: user.to_owned(), home: home_dir(), other: None };
        if user == current_user() {
            return Ok(own);
        }
        if !Uid::effective().is_root() {
            return if by_owner { Ok(own) } else { Err(AccountError::NotRoot(own.user)) };
        }
        let failed = |source| AccountError::Lookup { user: user.to_owned(), source };
        match User::from_name(user).map_err(failed)? {
            Some(User { uid, gid, dir, .. }) => {
                let groups = unistd::getgrouplist(&name, gid).map_err(failed)?;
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
        let Some(ids) = &self.other else { return Ok(Entered { own: None, on_this_thread: PhantomData }) };
        let own = Ids { uid: Uid::effective(), gid: Gid::effective(), groups: unistd::getgroups()? };
        ids.set_for_files()?;
        Ok(Entered { own: Some(own), on_this_thread: PhantomData })
    }

    pub fn apply_to(&self, command: &mut Command) {
        let Some(ids) = self.other.clone() else { return };
        let drop_root = move || {
            unistd::setgroups(&ids.groups)?;
            unistd::setgid(ids.gid)?;
            Ok(unistd::setuid(ids.uid)?)
        };
        // SAFETY: the closure makes three system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(drop_root) };
    }
}

impl Ids {
    fn set_for_files(&self) -> io::Result<()> {
        let groups = Vec::from_iter(self.groups.iter().map(|group| group.as_raw()));
        // SAFETY: the pointer and length are those of a live vector. The bare system call changes only
        // this thread, where libc's wrapper would change them all.
        if unsafe { libc::syscall(libc::SYS_setgroups, groups.len(), groups.as_ptr()) } != 0 {
            return Err(io::Error::last_os_error());
        }
        unistd::setfsgid(self.gid);
        unistd::setfsuid(self.uid);
        // These calls report no failure, only the id from before.
        if (unistd::setfsgid(self.gid), unistd::setfsuid(self.uid)) != (self.gid, self.uid) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(())
    }
}

pub struct Entered {
    own: Option<Ids>,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(own) = &self.own {
            own.set_for_files().expect("root may take its own ids back");
        }
    }
}
