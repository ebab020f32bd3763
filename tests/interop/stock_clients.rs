//! Stock clients against Heddle's daemons, knowing only the folder that `heddle env` names.

use heddle_common::security::{Credentials, Token};
use heddle_harness::stock::SHELL;
use heddle_harness::{CommandExt, LocalCluster, made_up_text};

use crate::{HEDDLE, stock_client as stock};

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
fn the_application_cli_lists_a_finished_job() {
    let cluster = LocalCluster::up(HEDDLE, "");
    cluster.run("echo a b | hdfs dfs -put - /in; yarn jar wordcount /in /out");
    let class = "org.apache.hadoop.yarn.client.cli.ApplicationCLI";
    let listing = stock(&cluster, class, "application -list -appStates ALL").stdout_text();
    assert!(listing.contains("word count") && listing.contains("SUCCEEDED"), "{listing}");
    assert_eq!(cluster.run("yarn application -list -appStates ALL"), listing);
}
