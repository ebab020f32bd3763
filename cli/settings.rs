//! The settings of every crate together: only this binary knows them all.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use heddle_common::Config;
use heddle_common::config::SettingInfo;

const SECTIONS: [(&str, &[SettingInfo]); 16] = [
    ("Everything", heddle_common::settings::ALL),
    ("ZooKeeper", heddle_common::ha::settings::ALL),
    ("HDFS clients and daemons", heddle_hdfs_client::settings::ALL),
    ("File shell", heddle_tools::shell::settings::ALL),
    ("NameNode", heddle_namenode::settings::ALL),
    ("DataNode", heddle_datanode::settings::ALL),
    ("YARN clients and daemons", heddle_yarn::settings::ALL),
    ("ResourceManager", heddle_resourcemanager::settings::ALL),
    ("Schedulers", heddle_scheduler::settings::ALL),
    ("NodeManager", heddle_nodemanager::settings::ALL),
    ("Shuffle service", heddle_nodemanager::shuffle::settings::ALL),
    ("Jobs", heddle_mrappmaster::settings::ALL),
    ("Tasks", heddle_mapreduce::settings::ALL),
    ("Streaming", heddle_tools::streaming::settings::ALL),
    ("Job clients and the history server", heddle_mrappmaster::client_service::settings::ALL),
    ("History server", heddle_historyserver::settings::ALL),
];

/// Reads `conf_dir`, or else the folder that `HADOOP_CONF_DIR` names.
pub fn load(conf_dir: Option<&Path>) -> Result<Config> {
    let config = conf_dir.map_or_else(Config::from_env, Config::from_dir)?;
    config.check_yaml_keys(&SECTIONS.map(|(_, settings)| settings).concat())?;
    Ok(config)
}

pub fn print_reference() -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "# Settings\n")?;
    writeln!(
        out,
        "This is the output of `heddle settings`. [Configuration](configuration.md) says where settings go."
    )?;
    for (title, settings) in SECTIONS {
        writeln!(out, "\n## {title}\n\n| Key | Kind | Default | Meaning |\n|---|---|---|---|")?;
        for SettingInfo { key, kind, default, description } in settings {
            let default = if default.is_empty() { String::new() } else { format!("`{default}`") };
            writeln!(out, "| `{key}` | {kind} | {default} | {description} |")?;
        }
    }
    Ok(())
}
