//! The name folder: an image of the namespace, and a log of the edits made since.

mod committer;
mod edit_log;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_common::disk::{self, Disk, Format, FormatError};
use heddle_common::security::{SecretKey, random_bytes};
use serde::{Deserialize, Serialize};

pub use self::committer::{Committer, EditQueue};
use self::edit_log::EditLog;
use crate::namespace::Namespace;

const IMAGE: Format = Format { magic: *b"HNIM", version: 1 };
const IMAGE_FILE: &str = "image";
/// What a folder may hold and still count as empty.
const HARMLESS_FILES: [&str; 3] = ["in_use.lock", "image.tmp", "lost+found"];

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot use {path}")]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(
        "{dir} holds {entry} but no Heddle image, so it was not formatted; \
         set dfs.namenode.name.dir to an empty folder or restore the image"
    )]
    NotEmpty { dir: PathBuf, entry: String },
    #[error("the edit log {file} is damaged ({problem}); nothing was changed, restore it from a backup")]
    Damaged { file: PathBuf, problem: String },
}

type Result<T> = std::result::Result<T, StorageError>;

fn at(path: &Path) -> impl FnOnce(io::Error) -> StorageError {
    move |source| StorageError::Io { path: path.into(), source }
}

/// Where edits become durable. Transactions are numbered from 1, one for each edit.
pub trait Journal: Send {
    /// Returns once the encoded edits are durable. After a crash, all of them are there or none.
    fn append(&mut self, first_txid: u64, edits: &[u8]) -> Result<()>;

    /// Starts a new segment, so that the earlier ones can be folded into an image.
    fn roll(&mut self, next_txid: u64) -> Result<()>;
}

/// What formatting decides for good.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cluster {
    pub id: String,
    pub pool_id: String,
    pub block_token_key: SecretKey,
}

/// The namespace as of transaction `txid`.
#[derive(Serialize, Deserialize)]
pub struct Image<N = Namespace> {
    pub cluster: Cluster,
    pub txid: u64,
    pub namespace: N,
}

/// The name folder, locked for as long as this lives.
pub struct Folder {
    dir: PathBuf,
    disk: Arc<dyn Disk>,
    _lock: File,
}

impl Folder {
    /// Formats the folder with `initial` if it is empty.
    pub fn open(dir: &Path, disk: Arc<dyn Disk>, initial: impl FnOnce() -> Namespace) -> Result<Self> {
        disk::create_dir_durably(&*disk, dir).map_err(at(dir))?;
        let folder = Self { dir: dir.into(), disk, _lock: disk::lock_dir(dir).map_err(at(dir))? };
        let names = folder.file_names()?;
        if names.iter().any(|name| name == IMAGE_FILE) {
            return Ok(folder);
        }
        if let Some(entry) = names.into_iter().find(|name| !HARMLESS_FILES.contains(&name.as_str())) {
            return Err(StorageError::NotEmpty { dir: dir.into(), entry });
        }
        let cluster = Cluster {
            id: format!("CID-{}", hex::encode(random_bytes::<16>())),
            pool_id: format!("BP-{}", hex::encode(random_bytes::<8>())),
            block_token_key: SecretKey::generate(),
        };
        tracing::info!(dir = %dir.display(), cluster = cluster.id, "formatting");
        folder.save(&Image { cluster, txid: 0, namespace: &initial() })?;
        Ok(folder)
    }

    /// Reads the image, replays the log, and opens the log for what comes next.
    pub fn recover(self: &Arc<Self>, edits_per_checkpoint: u64) -> Result<(Image, Committer)> {
        let mut image = self.load()?;
        let image_txid = image.txid;
        self.catch_up(&mut image, u64::MAX)?;
        let journal = Box::new(EditLog::start(self.clone(), image.txid + 1)?);
        let committer = Committer::start(journal, image.txid, self.clone(), image_txid, edits_per_checkpoint);
        Ok((image, committer))
    }

    fn load(&self) -> Result<Image> {
        let file = self.dir.join(IMAGE_FILE);
        IMAGE.load(&file)?.ok_or_else(|| at(&file)(io::ErrorKind::NotFound.into()))
    }

    /// Applies the log's segments that start after the image and no later than `last_txid`.
    fn catch_up(&self, image: &mut Image, last_txid: u64) -> Result<()> {
        for (first_txid, file) in edit_log::segments(self)? {
            if (image.txid + 1..=last_txid).contains(&first_txid) {
                edit_log::replay(self, &file, first_txid, image)?;
            }
        }
        Ok(())
    }

    /// Replaces the image and deletes the segments it covers. Its `txid` must end a segment.
    pub fn save(&self, image: &Image<impl Serialize>) -> Result<()> {
        IMAGE.store(&*self.disk, &self.dir.join(IMAGE_FILE), image)?;
        let mut covered =
            edit_log::segments(self)?.into_iter().filter(|(first_txid, _)| *first_txid <= image.txid);
        covered.try_for_each(|(_, file)| std::fs::remove_file(&file).map_err(at(&file)))
    }

    /// Folds the log up to `txid` into the image. It works on a copy read from disk, so no caller waits.
    fn checkpoint(&self, txid: u64) -> Result<()> {
        let mut image = self.load()?;
        self.catch_up(&mut image, txid)?;
        self.save(&image)
    }

    fn file_names(&self) -> Result<Vec<String>> {
        let name =
            |entry: io::Result<std::fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
        std::fs::read_dir(&self.dir).and_then(|entries| entries.map(name).collect()).map_err(at(&self.dir))
    }
}
