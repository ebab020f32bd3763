//! Who is writing which file, and when each writer was last heard from.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::tree::InodeSlot;
use crate::Now;

#[derive(Debug, Serialize, Deserialize)]
pub struct Lease {
    /// The client's name. It is no secret, so the user is checked too.
    pub holder: String,
    pub user: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Leases {
    open_files: BTreeMap<InodeSlot, Lease>,
    /// By holder. After a restart every holder's time starts afresh.
    #[serde(skip)]
    renewed_ms: HashMap<String, u64>,
}

impl Leases {
    pub fn of(&self, file: InodeSlot) -> Option<&Lease> {
        self.open_files.get(&file)
    }

    pub fn grant(&mut self, file: InodeSlot, lease: Lease) {
        self.renewed_ms.remove(&lease.holder);
        self.open_files.insert(file, lease);
    }

    pub fn release(&mut self, file: InodeSlot) {
        self.open_files.remove(&file);
    }

    pub fn renew(&mut self, holder: &str, now: Now) {
        if let Some(renewed_ms) = self.renewed_ms.get_mut(holder) {
            *renewed_ms = now.steady_ms;
        }
    }

    /// The files whose holders have been silent for longer than `limit_ms`. A holder's time starts at
    /// the first call that sees it.
    pub fn expired(&mut self, now: Now, limit_ms: u64) -> Vec<InodeSlot> {
        let known = std::mem::take(&mut self.renewed_ms);
        let mut expired = Vec::new();
        for (file, Lease { holder, .. }) in &self.open_files {
            let renewed_ms = known.get(holder).copied().unwrap_or(now.steady_ms);
            self.renewed_ms.insert(holder.clone(), renewed_ms);
            if now.steady_ms.saturating_sub(renewed_ms) > limit_ms {
                expired.push(*file);
            }
        }
        expired
    }
}
