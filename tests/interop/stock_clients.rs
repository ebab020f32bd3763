//! Stock clients against Heddle's daemons, knowing only the folder that `heddle env` names.

use std::path::Path;
use std::process::Command;

use heddle_common::security::{Credentials, Token};
use heddle_harness::stock::{APPLICATION_CLI, SHELL, java};
use heddle_harness::{CommandExt, LocalCluster, made_up_text, wait_for};

use crate::HEDDLE;

fn stock(cluster: &LocalCluster, class: &str, line: &str) -> Command {
    let mut command = java(Path::new(&cluster.run("printf %s \"$HADOOP_CONF_DIR\"")), &[], class);
    command.current_dir(cluster.path("")).args(line.split(' '));
    command
}

#[test]
fn the_file_shell_puts_lists_and_reads_a_file_of_several_blocks() {
    let cluster = LocalCluster::up(HEDDLE, "--nodes 3 --racks 2 -D dfs.blocksize=1m");
    let text = made_up_text(4, 3_300_000);
    cluster.write("book", &text);
    stock(&cluster, SHELL, "-mkdir -p /books/new").stdout_bytes();
    stock(&cluster, SHELL, "-put book /books/theirs").stdout_bytes();
    cluster.run("hdfs dfs -put book /books/ours");

    let listing = stock(&cluster, SHELL, "-ls /books").stdout_text();
    assert!(listing.starts_with("Found 3 items\n") && listing.contains(&text.len().to_string()), "{listing}");
    assert_eq!(cluster.run("hdfs dfs -ls /books"), listing);
    assert_eq!(stock(&cluster, SHELL, "-stat %o/%r /books/theirs").stdout_text(), "1048576/3\n");
    assert!(stock(&cluster, SHELL, "-cat /books/theirs /books/ours").stdout_text() == text.repeat(2));
    assert!(cluster.run("hdfs dfs -cat /books/theirs") == text);

    // A client that holds any token opens with SASL.
    let token = Token { kind: "OTHER".into(), service: "elsewhere:1".into(), ..Token::default() };
    cluster.write(
        "tokens",
        Credentials { tokens: [("other".into(), token)].into(), ..Credentials::default() }.encode(),
    );
    stock(&cluster, SHELL, "-rm -r /books")
        .env("HADOOP_TOKEN_FILE_LOCATION", cluster.path("tokens"))
        .stdout_bytes();
    assert_eq!(
        stock(&cluster, SHELL, "-ls /books").refusal(),
        cluster.shell("hdfs dfs -ls /books").refusal()
    );
}

#[test]
fn the_application_cli_lists_describes_and_kills_jobs() {
    let cluster = LocalCluster::up(HEDDLE, "");
    cluster.run("echo a b | hdfs dfs -put - /in; yarn jar wordcount /in /out");
    let listing = stock(&cluster, APPLICATION_CLI, "application -list -appStates ALL").stdout_text();
    assert!(listing.contains("word count") && listing.contains("SUCCEEDED"), "{listing}");
    assert_eq!(cluster.run("yarn application -list -appStates ALL"), listing);

    let mut sleeper = cluster.shell("exec yarn jar sleep -m 1 -r 0 -mt 600000").start();
    let running = || {
        Some(cluster.rest("/ws/v1/cluster/apps?states=RUNNING")["apps"]["app"][0]["id"].as_str()?.to_owned())
    };
    let id = wait_for("the job to run", running);
    let status = stock(&cluster, APPLICATION_CLI, &format!("application -status {id}")).stdout_text();
    assert!(status.contains("State : RUNNING"), "{status}");
    stock(&cluster, APPLICATION_CLI, &format!("application -kill {id}")).stdout_bytes();
    assert_eq!(sleeper.finish().0, Some(1));
}
