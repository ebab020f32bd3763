//! Small stored records: four magic bytes, a version, a postcard body and a CRC32C of all three.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Disk;
use crate::checksum::crc32c;

/// A kind of record. Postcard stores no field names, so any change to the type needs a new version.
#[derive(Debug, Clone, Copy)]
pub struct Format {
    pub magic: [u8; 4],
    pub version: u16,
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("it is not a {0} record")]
    Foreign(String),
    #[error("it is damaged: its checksum does not match")]
    Damaged,
    #[error("it has format version {found}, but this Heddle reads version {known}")]
    Version { found: u16, known: u16 },
    #[error("it does not hold what its version says: {0}")]
    Body(postcard::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("cannot {action} {file}")]
    Io { action: &'static str, file: PathBuf, source: io::Error },
    #[error("cannot use {file}")]
    Decode { file: PathBuf, source: DecodeError },
}

impl Format {
    pub fn encode<T: Serialize + ?Sized>(&self, value: &T) -> Vec<u8> {
        let header = [&self.magic[..], &self.version.to_be_bytes()].concat();
        let mut bytes = postcard::to_extend(value, header).expect("stored types serialize to memory");
        bytes.extend(crc32c(&bytes).to_be_bytes());
        bytes
    }

    pub fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, DecodeError> {
        if !bytes.starts_with(&self.magic) {
            return Err(DecodeError::Foreign(self.magic.escape_ascii().to_string()));
        }
        let (covered, checksum) = bytes.split_last_chunk().ok_or(DecodeError::Damaged)?;
        match covered {
            [_, _, _, _, high, low, body @ ..] if crc32c(covered) == u32::from_be_bytes(*checksum) => {
                match u16::from_be_bytes([*high, *low]) {
                    found if found == self.version => postcard::from_bytes(body).map_err(DecodeError::Body),
                    found => Err(DecodeError::Version { found, known: self.version }),
                }
            }
            _ => Err(DecodeError::Damaged),
        }
    }

    /// Replaces `file` durably, so that a crash leaves the old record or the new. Only the owner can read it.
    pub fn store<T: Serialize + ?Sized>(
        &self,
        disk: &dyn Disk,
        file: &Path,
        value: &T,
    ) -> Result<(), FormatError> {
        let replace = || {
            let draft_path = file.with_added_extension("tmp");
            let mut draft =
                File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft_path)?;
            draft.write_all(&self.encode(value))?;
            disk.sync_file(&draft)?;
            std::fs::rename(&draft_path, file)?;
            disk.sync_dir(std::path::absolute(file)?.parent().unwrap_or(file))
        };
        replace().map_err(|source| FormatError::Io { action: "write", file: file.into(), source })
    }

    /// The record in `file`, or `None` if there is no such file.
    pub fn load<T: DeserializeOwned>(&self, file: &Path) -> Result<Option<T>, FormatError> {
        match std::fs::read(file) {
            Ok(bytes) => self
                .decode(&bytes)
                .map(Some)
                .map_err(|source| FormatError::Decode { file: file.into(), source }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(source) => Err(FormatError::Io { action: "read", file: file.into(), source }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::{CrashDisk, create_dir_durably};

    const FORMAT: Format = Format { magic: *b"TEST", version: 1 };

    #[test]
    fn damage_and_other_versions_are_refused() {
        let bytes = FORMAT.encode("value");
        assert_eq!(FORMAT.decode::<String>(&bytes).unwrap(), "value");
        for index in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[index] ^= 1;
            assert!(FORMAT.decode::<String>(&damaged).is_err());
            assert!(FORMAT.decode::<String>(&bytes[..index]).is_err());
        }
        let newer = Format { version: 2, ..FORMAT }.encode("value");
        assert!(matches!(FORMAT.decode::<String>(&newer), Err(DecodeError::Version { found: 2, known: 1 })));
    }

    #[test]
    fn a_stored_record_survives_a_power_cut() {
        let root = tempfile::tempdir().unwrap();
        let disk = CrashDisk::new(root.path()).unwrap();
        let file = root.path().join("a/b/record");
        create_dir_durably(&disk, file.parent().unwrap()).unwrap();
        FORMAT.store(&disk, &file, "old").unwrap();
        FORMAT.store(&disk, &file, "new").unwrap();
        disk.power_cut().unwrap();
        assert_eq!(FORMAT.load::<String>(&file).unwrap().unwrap(), "new");
    }
}
