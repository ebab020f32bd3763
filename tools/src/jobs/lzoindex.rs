//! `lzoindex PATH...`: writes the index beside each `.lzo` file, so that jobs can split it.
//!
//! It only passes over the blocks, as fast as they can be read, so it needs no tasks.

use heddle_job::fs::{FileStatus, FileSystems};
use heddle_job::{Cluster, Codec, Error, Result, index_lzo};

pub fn driver(cluster: &Cluster, patterns: &[String]) -> Result<()> {
    if patterns.is_empty() {
        return Err(Error::usage("lzoindex PATH..."));
    }
    let files = cluster.file_systems();
    for pattern in patterns {
        let found = files.glob(&files.resolve(pattern)?)?;
        if index_all(files, found)? == 0 {
            return Err(Error::other(format!("there is no .lzo file at {pattern}")));
        }
    }
    Ok(())
}

/// Returns how many files it indexed.
fn index_all(files: &FileSystems, entries: Vec<FileStatus>) -> Result<usize> {
    let mut count = 0;
    for FileStatus { path, is_dir, len, .. } in entries {
        if is_dir {
            count += index_all(files, files.of(&path)?.list(&path)?)?;
        } else if Codec::of_file(path.name()) == Some(Codec::Lzop) && len > 0 {
            eprintln!("Wrote {}", index_lzo(files, &path)?);
            count += 1;
        }
    }
    Ok(count)
}
