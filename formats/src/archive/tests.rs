use std::io::{Seek, Write};

use heddle_common::describe;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zip::write::SimpleFileOptions;

use super::*;

/// A kind, a name, and the contents or target.
type Entry<'a> = (EntryType, &'a str, &'a str);

const LIMIT: u64 = 4 << 20;

/// It writes names as they are, which the library's own methods would refuse to.
fn tar_of(entries: &[Entry]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(kind, name, text) in entries {
        let (target, contents) =
            if kind.is_symlink() || kind.is_hard_link() { (text, "") } else { ("", text) };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_size(contents.len() as u64);
        header.set_mode(0o6777);
        header.set_mtime(1000);
        header.set_cksum();
        builder.append(&header, contents.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn zip_of(entries: &[Entry]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    for &(kind, name, text) in entries {
        let options = SimpleFileOptions::default();
        // The writer refuses a name that it has had before.
        let _ = match kind {
            EntryType::Directory => writer.add_directory(name, options),
            EntryType::Symlink => writer.add_symlink(name, text, options),
            _ => writer.start_file(name, options).map(|()| writer.write_all(text.as_bytes()).unwrap()),
        };
    }
    writer.finish().unwrap().into_inner()
}

/// Unpacks into `place/inner/root`.
fn unpack(place: &Path, bytes: &[u8], format: Format) -> Result<PathBuf, String> {
    let (root, mut archive) = (place.join("inner/root"), tempfile::tempfile().unwrap());
    fs::create_dir_all(&root).unwrap();
    archive.write_all(bytes).and_then(|()| archive.rewind()).unwrap();
    Unpacker::new(&root, LIMIT).unpack(archive, format, None).map_err(|error| describe(&error))?;
    Ok(root)
}

fn refusal(bytes: &[u8], format: Format) -> String {
    unpack(tempfile::tempdir().unwrap().path(), bytes, format).unwrap_err()
}

#[test]
fn files_folders_and_links_arrive_without_special_rights() {
    let place = tempfile::tempdir().unwrap();
    let entries = [
        (EntryType::Directory, "./", ""),
        (EntryType::Symlink, "./bin/python", "/usr/bin/python3"),
        (EntryType::Regular, "lib/a", "old"),
        (EntryType::Regular, "lib/a", "new"),
        (EntryType::Link, "b", "./lib/a"),
        (EntryType::Fifo, "pipe", ""),
    ];
    let root = unpack(place.path(), &tar_of(&entries), Format::Tar).unwrap();
    assert_eq!(fs::read_link(root.join("bin/python")).unwrap(), Path::new("/usr/bin/python3"));
    assert_eq!(fs::read_to_string(root.join("b")).unwrap(), "new");
    let found = fs::metadata(root.join("lib/a")).unwrap();
    assert_eq!(found.permissions().mode() & 0o7777, 0o555);
    assert_eq!(found.modified().unwrap(), SystemTime::UNIX_EPOCH + Duration::from_secs(1000));
    assert!(!root.join("pipe").exists());
}

#[test]
fn bombs_and_damage_are_refused() {
    let zeros = "0".repeat(LIMIT as usize);
    assert!(
        refusal(&zip_of(&[(EntryType::Regular, "a", &zeros)]), Format::Zip).contains("expands to more than")
    );
    assert!(
        refusal(&tar_of(&[(EntryType::Directory, "a", ""); 2000]), Format::Tar)
            .contains("expands to more than")
    );
    assert!(
        refusal(&tar_of(&[(EntryType::GNULongName, "a", &zeros)]), Format::Tar).contains("headers exceed")
    );

    let tar = tar_of(&[(EntryType::Regular, "a", "text")]);
    assert!(refusal(&tar[..514], Format::Tar).contains("its size is not"));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(&tar).unwrap();
    let mut gzip = gzip.finish().unwrap();
    let text_at = gzip.windows(4).position(|bytes| bytes == b"text").unwrap();
    gzip[text_at] ^= 1;
    assert!(refusal(&gzip, Format::GzippedTar).contains("damaged"));
    assert!(refusal(&tar, Format::Zip).contains("not what its name says"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn nothing_outside_is_written_or_linked_to(
        entries in prop::collection::vec((0..4_usize, "(@/|\\.\\./)?[ab](/[ab]|/[ab]|/\\.\\.){0,2}", "@|@/a|\\.\\.|\\.\\./\\.\\./a|a|b"), 1..5),
    ) {
        let place = tempfile::tempdir_in("/tmp").unwrap();
        let kinds = [EntryType::Regular, EntryType::Directory, EntryType::Symlink, EntryType::Link];
        let absolute = |text: &String| text.replace('@', place.path().to_str().unwrap());
        let entries = Vec::from_iter(entries.iter().map(|(kind, name, text)| (kinds[*kind], absolute(name), absolute(text))));
        let entries = Vec::from_iter(entries.iter().map(|(kind, name, text)| (*kind, name.as_str(), text.as_str())));
        let bystander = place.path().join("a");
        fs::write(&bystander, "untouched").unwrap();
        for (bytes, format) in [(tar_of(&entries), Format::Tar), (zip_of(&entries), Format::Zip)] {
            let _ = unpack(place.path(), &bytes, format);
            prop_assert_eq!(std::os::unix::fs::MetadataExt::nlink(&bystander.metadata().unwrap()), 1);
            fs::remove_dir_all(place.path().join("inner/root")).unwrap();
            fs::remove_dir(place.path().join("inner")).unwrap();
            prop_assert_eq!(fs::read_dir(place.path()).unwrap().count(), 1);
            prop_assert_eq!(fs::read_to_string(&bystander).unwrap(), "untouched");
        }
    }
}
