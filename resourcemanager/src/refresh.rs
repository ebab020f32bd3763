//! Reading the scheduler's files and the lists of nodes, at the start and again later.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use heddle_common::blocking;
use heddle_common::config::{Element, Setting, read_text};
use heddle_common::net::Address;
use heddle_common::{Config, ConfigError, describe};
use heddle_scheduler::{Configuration, LoadError};
use heddle_yarn::Decommission;

use crate::cluster::Hosts;
use crate::settings;
use crate::shell::Shell;

const WATCH_INTERVAL: Duration = Duration::from_millis(500);

/// After an error nothing has changed. It blocks.
pub fn refresh_queues(shell: &Arc<Shell>) -> Result<(), LoadError> {
    let _turn = shell.refreshing.lock();
    let configuration = Configuration::read(&reread(&shell.fixed.config)?)?;
    shell.with(|cluster| cluster.refresh_queues(configuration))?;
    tracing::info!("queues refreshed");
    Ok(())
}

/// After an error nothing has changed. It blocks.
pub fn refresh_nodes(shell: &Arc<Shell>, decommission: Decommission) -> Result<(), ConfigError> {
    let _turn = shell.refreshing.lock();
    let config = reread(&shell.fixed.config)?;
    let grace_s = match decommission {
        Decommission::Forceful => {
            shell.with(|cluster| cluster.force_decommissions());
            return Ok(());
        }
        Decommission::Normal => None,
        Decommission::Graceful { timeout_s: Some(timeout_s) } => Some(timeout_s.into()),
        Decommission::Graceful { timeout_s: None } => Some(config.get(&settings::DECOMMISSION_TIMEOUT)?),
    };
    let hosts = read_hosts(&config)?;
    shell.with(|cluster| cluster.refresh_nodes(hosts, grace_s));
    tracing::info!("nodes refreshed");
    Ok(())
}

/// The configuration folder as it is now, under the settings that were given with `-D`.
pub fn reread(config: &Config) -> Result<Config, ConfigError> {
    let mut fresh = config.dir().map_or_else(|| Ok(Config::new()), Config::from_dir)?;
    for (key, value) in config.iter().filter(|(key, _)| config.file_of(key).is_none()) {
        fresh.set(key, value);
    }
    Ok(fresh)
}

type HostList = BTreeMap<String, Option<i64>>;

pub fn read_hosts(config: &Config) -> Result<Hosts, ConfigError> {
    let read = |setting: &Setting<Option<PathBuf>>| {
        let file = config.get(setting)?.map(|path| config.dir().unwrap_or(Path::new("")).join(path));
        file.map_or_else(|| Ok(HostList::new()), |file| read_host_list(&file).map(with_addresses))
    };
    Ok(Hosts { included: read(&settings::INCLUDE_FILE)?, excluded: read(&settings::EXCLUDE_FILE)? })
}

fn read_host_list(file: &Path) -> Result<HostList, ConfigError> {
    let text = read_text(file)?;
    let names = |text: &str| {
        let names = text.split(|it: char| it == ',' || it.is_whitespace()).filter(|name| !name.is_empty());
        Vec::from_iter(names.map(str::to_ascii_lowercase))
    };
    if text.trim().is_empty()
        || !file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
    {
        let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default());
        return Ok(lines.flat_map(names).map(|name| (name, None)).collect());
    }
    let mut list = HostList::new();
    for host in Element::read(file)?.children.iter().filter(|element| element.name == "host") {
        let field = |tag| host.children.iter().find(|child| child.name == tag).map(|child| child.text.trim());
        let name = field("name").ok_or_else(|| host.refuse("the <host> has no <name>"))?;
        let seconds = |text: &str| {
            text.parse()
                .map_err(|_| host.refuse(format!("the <timeout> of {name} is {text:?}, but must be seconds")))
        };
        let timeout_s = field("timeout").map(seconds).transpose()?;
        list.extend(names(name).into_iter().map(|name| (name, timeout_s)));
    }
    Ok(list)
}

/// Nodes may register under an address where the file has a name.
fn with_addresses(mut list: HostList) -> HostList {
    for (name, timeout_s) in list.clone() {
        if let Ok(address) = Address::new(name, 0).resolve() {
            list.entry(address.ip().to_string()).or_insert(timeout_s);
        }
    }
    list
}

/// Refreshes the queues whenever a file has changed.
pub struct Watch {
    file: PathBuf,
    seen: Option<[i64; 4]>,
}

impl Watch {
    pub fn new(file: PathBuf) -> Self {
        Self { seen: stamp(&file), file }
    }

    /// Looks at the path rather than subscribing to the file, which editors and deployment tools replace.
    pub async fn run(mut self, shell: Arc<Shell>) {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let shell = shell.clone();
            self = blocking(move || {
                let now = stamp(&self.file);
                // A file that is missing is about to be replaced.
                if now.is_some()
                    && std::mem::replace(&mut self.seen, now) != now
                    && let Err(error) = refresh_queues(&shell)
                {
                    tracing::error!(problem = describe(&error), "the queues stay as they were");
                }
                self
            })
            .await;
        }
    }
}

fn stamp(file: &Path) -> Option<[i64; 4]> {
    file.metadata().ok().map(|it| [it.ino() as i64, it.size() as i64, it.ctime(), it.ctime_nsec()])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, text: &str) -> Result<Vec<(String, Option<i64>)>, String> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(name), text).unwrap();
        read_host_list(&dir.path().join(name)).map(Vec::from_iter).map_err(|error| error.to_string())
    }

    #[test]
    fn lists_of_nodes_are_read_as_users_save_them() {
        let plain = read("hosts", "\u{feff}# retired\r\n\r\n Node1\tnode2:8041 # soon\r\n").unwrap();
        assert_eq!(plain, [("node1".into(), None), ("node2:8041".into(), None)]);
        let xml =
            "<hosts><host><name>a, B</name><timeout> 9 </timeout></host><host><name>c</name></host></hosts>";
        assert_eq!(
            read("hosts.xml", xml).unwrap(),
            [("a".into(), Some(9)), ("b".into(), Some(9)), ("c".into(), None)]
        );
        assert_eq!(read("hosts.xml", "\n").unwrap(), []);
        assert!(
            read("hosts.xml", &xml.replace('9', "soon")).unwrap_err().contains("the <timeout> of a, B is")
        );
    }
}
