//! Stock's `yarn logs` against Heddle's nodes and aggregated files.

use heddle_common::Config;
use heddle_harness::{CommandExt, LocalCluster, wait_for};
use heddle_yarn::{ApplicationSubmission, LaunchContext, Resource, YarnClient};

use crate::{HEDDLE, stock_client};

const LOGS_CLI: &str = "org.apache.hadoop.yarn.client.cli.LogsCLI";

#[test]
fn the_logs_cli_prints_what_ours_does() {
    let cluster = LocalCluster::up(HEDDLE, "");
    let client = YarnClient::new(&Config::from_dir(&cluster.conf_dir()).unwrap()).unwrap();
    let master =
        LaunchContext { commands: vec!["seq 100000; exec sleep 600".to_owned()], ..Default::default() };
    let id = client.new_application().unwrap().id;
    client.submit(ApplicationSubmission::new(id, "test", Resource::new(128, 1), master)).unwrap();

    let ours = |options: &str| {
        let output =
            cluster.shell(&format!("TZ=UTC yarn logs -applicationId {id} {options}")).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let compare = |options: &str| {
        let mut stock = stock_client(&cluster, LOGS_CLI, format!("-applicationId {id} {options}").trim());
        assert_eq!(stock.env("TZ", "UTC").stdout_text(), ours(options), "{options}");
    };
    wait_for("the master's output", || ours("-size -7").contains("100000\n").then_some(()));
    ["-log_files stdout -size -20", "-show_container_log_info"].into_iter().for_each(compare);

    client.kill(id).unwrap();
    wait_for("the aggregation", || ours("-size 0").contains("AGGREGATED").then_some(()));
    ["", "-show_container_log_info", "-list_nodes"].into_iter().for_each(compare);
}
