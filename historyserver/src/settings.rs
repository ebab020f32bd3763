//! The history server's own settings.

use heddle_common::config::Millis;

heddle_common::settings! {
    /// Whether old records are deleted.
    pub CLEANS: bool = "mapreduce.jobhistory.cleaner.enable", "true";
    /// How long a finished job's record is kept.
    pub MAX_AGE: Millis = "mapreduce.jobhistory.max-age-ms", "604800000";
    /// How often old records are looked for.
    pub CLEANING_INTERVAL: Millis = "mapreduce.jobhistory.cleaner.interval-ms", "86400000";
    /// How many of the latest jobs are listed. Older ones are still found by id.
    pub LISTED_JOBS: usize = "mapreduce.jobhistory.joblist.cache.size", "20000";
    /// How many whole records are kept in memory.
    pub LOADED_JOBS: usize = "mapreduce.jobhistory.loadedjobs.cache.size", "5";
}
