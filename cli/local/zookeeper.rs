//! The ZooKeeper of `heddle up --ha`: a real one, from the jars that are installed.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result};

use super::Folder;
use super::folder::replace;

const HOME_VARIABLE: &str = "ZOOKEEPER_HOME";
/// Its manifest names the other jars that it needs.
const DEBIAN_JAR: &str = "/usr/share/java/zookeeper.jar";
const ADVICE: &str = "--ha needs ZooKeeper and Java. Install them (apt-get install zookeeper), or set ZOOKEEPER_HOME to a \
                      release, or name an ensemble with -D hadoop.zk.address=HOST:PORT";
const SETTINGS_FILE: &str = "zoo.cfg";
const LOGGING_FILE: &str = "zookeeper-logback.xml";
/// Left to itself, a release logs every request.
const LOGGING: &str = r#"<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%date %level %message%n</pattern></encoder>
  </appender>
  <root level="WARN"><appender-ref ref="console"/></root>
</configuration>
"#;

/// Writes the server's files. Its data holds the token keys, so only the owner can read that.
pub fn prepare(folder: &Folder, data: &Path, port: u16) -> io::Result<()> {
    fs::create_dir_all(data)?;
    fs::set_permissions(data, fs::Permissions::from_mode(0o700))?;
    for (name, text) in [(SETTINGS_FILE, settings(data, port).as_str()), (LOGGING_FILE, LOGGING)] {
        replace(&folder.conf().join(name), |draft| fs::write(draft, text))?;
    }
    Ok(())
}

/// The server in the foreground.
pub fn command(folder: &Folder) -> Result<Command> {
    let of_release =
        std::env::var_os(HOME_VARIABLE).map(|home| Path::new(&home).join("lib")).filter(|lib| lib.is_dir());
    let of_debian = || Some(PathBuf::from(DEBIAN_JAR)).filter(|jar| jar.exists());
    let class_path = of_release.map(|lib| lib.join("*")).or_else(of_debian).context(ADVICE)?;
    let on_path =
        std::env::var_os("PATH").into_iter().flat_map(|path| Vec::from_iter(std::env::split_paths(&path)));
    let of_java_home = std::env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin"));
    let java = of_java_home.into_iter().chain(on_path).map(|dir| dir.join("java")).find(|java| java.exists());

    let mut command = Command::new(java.context(ADVICE)?);
    command.args([
        "-Xmx1g",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-Dzookeeper.jmx.log4j.disable=true",
    ]);
    command.arg(format!("-Dlogback.configurationFile={}", folder.conf().join(LOGGING_FILE).display()));
    command
        .arg("-cp")
        .arg(std::path::absolute(class_path)?)
        .arg("org.apache.zookeeper.server.ZooKeeperServerMain");
    command.arg(folder.conf().join(SETTINGS_FILE));
    Ok(command)
}

/// A session can be as short as two ticks.
fn settings(data: &Path, port: u16) -> String {
    let data = data.display().to_string();
    // A properties file is ASCII, with backslashes for the rest.
    let data = String::from_iter(data.encode_utf16().map(|unit| match char::from_u32(unit.into()) {
        Some(plain @ ' '..='~') if plain != '\\' => plain.to_string(),
        _ => format!("\\u{unit:04x}"),
    }));
    format!(
        "tickTime=200\ndataDir={data}\nclientPortAddress=127.0.0.1\nclientPort={port}\nadmin.enableServer=false\n\
         maxSessionTimeout=60000\nautopurge.purgeInterval=1\n"
    )
}
