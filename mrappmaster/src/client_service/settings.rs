//! The settings that masters, the history server and their clients share.

use heddle_common::net::Address;

heddle_common::settings! {
    /// Where the history server listens for job clients.
    pub ADDRESS: Address = "mapreduce.jobhistory.address", "127.0.0.1:10020";
    /// Where the history server serves its REST API and pages. If it is set, finished jobs' tracking URLs lead there.
    pub WEB_ADDRESS: Address = "mapreduce.jobhistory.webapp.address", "127.0.0.1:19888";
    /// Who may see a job's settings, counters and diagnostics besides its owner and the administrators:
    /// `users groups`, or `*`.
    pub VIEWERS: String = "mapreduce.job.acl-view-job", "";
    /// Who may kill a job or its attempts besides its owner and the administrators.
    pub MODIFIERS: String = "mapreduce.job.acl-modify-job", "";
    /// Keys, between commas, whose values are left out of a job's record.
    pub REDACTED_KEYS: String = "mapreduce.job.redacted-properties", "";
    /// Regular expressions, between commas, for more such keys. Keys that look like secrets are always left out.
    pub SENSITIVE_KEYS: String = "hadoop.security.sensitive-config-keys", "";
}
