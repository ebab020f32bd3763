use std::collections::BTreeMap;
use std::net::IpAddr;

use heddle_yarn::NodeId;

/// Which nodes may be part of the cluster. Each entry is a lower-case host, an IP address or `HOST:PORT`,
/// with the seconds that its graceful decommission may take, if the file gives them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hosts {
    /// If it is empty, all are included.
    pub included: BTreeMap<String, Option<i64>>,
    pub excluded: BTreeMap<String, Option<i64>>,
}

impl Hosts {
    pub(super) fn allows(&self, id: &NodeId, ip: IpAddr) -> bool {
        (self.included.is_empty() || find(&self.included, id, ip).is_some())
            && find(&self.excluded, id, ip).is_none()
    }

    pub(super) fn grace_s(&self, id: &NodeId, ip: IpAddr) -> Option<i64> {
        find(&self.excluded, id, ip).flatten()
    }
}

fn find(list: &BTreeMap<String, Option<i64>>, id: &NodeId, ip: IpAddr) -> Option<Option<i64>> {
    let names = [id.to_string(), id.host.clone(), ip.to_string()];
    names.iter().find_map(|name| list.get(&name.to_ascii_lowercase()).copied())
}
