//! The file shell's settings.

heddle_common::settings! {
    /// Minutes for which deleted files are to stay in the trash. Heddle has no trash, so above zero
    /// `-rm` deletes nothing without `-skipTrash`.
    pub TRASH_INTERVAL: f64 = "fs.trash.interval", "0";
}
