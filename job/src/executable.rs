//! The job's executable: the mark that shows it to be one, and its upload.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;

use elf::ElfStream;
use elf::endian::AnyEndian;
use heddle_common::security::{home_dir, random_bytes};
use heddle_fs::{FileStatus, FileSystem, FsPath};

use crate::Result;
use crate::side_files::upload;
use crate::submit::check_own;

/// This very file, even if a build has replaced it since.
const OWN_FILE: &str = "/proc/self/exe";
const NOTE_SECTION: &str = ".note.heddle";

#[repr(C)]
struct ElfNote {
    name_length: u32,
    description_length: u32,
    kind: u32,
    name: [u8; 8],
}

#[used]
#[unsafe(link_section = ".note.heddle")]
static NOTE: ElfNote = ElfNote { name_length: 7, description_length: 0, kind: 1, name: *b"Heddle\0\0" };

/// Whether a file is an executable built on this crate. It is only read, never run.
pub fn is_job_binary(file: File) -> bool {
    ElfStream::<AnyEndian, _>::open_stream(file)
        .is_ok_and(|mut elf| matches!(elf.section_header_by_name(NOTE_SECTION), Ok(Some(_))))
}

/// Puts this executable where NodeManagers can fetch it, unless an earlier job has.
pub(crate) fn stage(file_system: &dyn FileSystem, staging_dir: &FsPath) -> Result<FileStatus> {
    // A cluster that stages on local disk has one host, which can read the file where it is.
    if staging_dir.is_local() {
        return Ok(file_system.status(&FsPath::local(std::env::current_exe()?)?)?);
    }
    let path = staging_dir.join(format!("binary-{}", own_hash()?));
    if let Some(status) = file_system.find(&path)? {
        return check_own(status);
    }
    let draft = staging_dir.join(format!("upload-{:016x}", u64::from_ne_bytes(random_bytes())));
    let uploaded =
        upload(File::open(OWN_FILE)?, file_system, &draft).and_then(|()| file_system.rename(&draft, &path));
    if let Err(error) = uploaded {
        let _ = file_system.delete(&draft, false);
        // Another submission may have been uploading the same bytes.
        if error.kind() != io::ErrorKind::AlreadyExists {
            return Err(error.into());
        }
    }
    check_own(file_system.status(&path)?)
}

/// The hash of this executable, remembered for as long as its inode, size and change time stay the same.
fn own_hash() -> io::Result<blake3::Hash> {
    let own = File::open(OWN_FILE)?;
    let metadata = own.metadata()?;
    let version = format!("{} {}.{} ", metadata.len(), metadata.ctime(), metadata.ctime_nsec());
    let cache_dir = home_dir().join(".cache/heddle");
    let entry = cache_dir.join(format!("{}-{}", metadata.dev(), metadata.ino()));

    if let Some(hash) =
        fs::read_to_string(&entry).ok().and_then(|text| text.strip_prefix(&version)?.parse().ok())
    {
        return Ok(hash);
    }
    let hash = blake3::Hasher::new().update_reader(own)?.finalize();
    // Without a home to write in, every submission hashes anew.
    let _ = fs::create_dir_all(cache_dir).and_then(|()| fs::write(entry, format!("{version}{hash}")));
    Ok(hash)
}
