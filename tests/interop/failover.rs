//! Stock's clients against two of Heddle's ResourceManagers.

use heddle_harness::{CommandExt, LocalCluster, wait_for};

use crate::{HEDDLE, stock_client};

const CLI: &str = "org.apache.hadoop.yarn.client.cli";

#[test]
fn stocks_rmadmin_moves_the_active_and_stock_clients_follow_it() {
    let cluster =
        LocalCluster::up(HEDDLE, "--ha -D yarn.resourcemanager.ha.automatic-failover.enabled=false");
    let rmadmin = |line: &str| stock_client(&cluster, &format!("{CLI}.RMAdminCLI"), line);
    cluster.run("yarn jar sleep -m 1 -r 0");
    for line in ["-getServiceState rm2", "-getAllServiceState", "-checkHealth rm2"] {
        // Stock looks up the names of addresses.
        let theirs = rmadmin(line).stdout_text().replace("localhost", "127.0.0.1");
        assert_eq!(theirs, cluster.run(&format!("yarn rmadmin {line}")), "{line}");
    }
    assert!(rmadmin("-transitionToActive rm2").refusal().contains("already active"));
    for line in ["-transitionToStandby rm1", "-transitionToActive rm2", "-refreshQueues"] {
        rmadmin(line).stdout_bytes();
    }
    assert_eq!(cluster.run("yarn rmadmin -getServiceState rm2"), "active\n");
    let listing =
        stock_client(&cluster, &format!("{CLI}.ApplicationCLI"), "application -list -appStates ALL")
            .stdout_text();
    assert!(listing.contains("SUCCEEDED"), "{listing}");
}

#[test]
fn stocks_application_master_keeps_its_job_through_a_crash() {
    // Stock's master does not quote paths, and the sandbox's has a space.
    let scratch = tempfile::tempdir().unwrap();
    let (jars, dir) = (heddle_harness::stock::jars().display(), scratch.path().display());
    let folders =
        format!("-D yarn.nodemanager.local-dirs={dir}/local -D yarn.nodemanager.log-dirs={dir}/logs");
    let cluster = LocalCluster::up(HEDDLE, &format!("--ha {folders}"));
    let mut job = stock_client(&cluster, "org.apache.hadoop.mapreduce.SleepJob", "-Dfs.defaultFS=file:///");
    job.arg(format!("-Dmapreduce.application.classpath={jars}/*"));
    job.arg(format!("-Dyarn.app.mapreduce.am.staging-dir={dir}/staging"));
    job.args(["-Dmapreduce.jobhistory.address=", "-Dmapreduce.jvm.add-opens-as-default=true"]);
    job.arg("-Dyarn.app.mapreduce.am.env=JAVA_HOME=/usr").arg("-Dmapreduce.map.env=JAVA_HOME=/usr");
    let mut job = job.args(["-m", "1", "-r", "0", "-mt", "3000"]).start();
    let id = wait_for("the job to run", || {
        assert!(!job.has_ended(), "{}", job.finish().1);
        Some(cluster.rest("/ws/v1/cluster/apps?states=RUNNING")["apps"]["app"][0]["id"].as_str()?.to_owned())
    });
    cluster.run(&format!("kill -9 {}", cluster.daemon("rm1")["pid"]));
    let (code, log) = job.finish();
    assert_eq!(code, Some(0), "{log}");
    let attempts = cluster.run(&format!("yarn applicationattempt -list {id}"));
    assert!(attempts.contains("Total number of application attempts :1"), "{attempts}");
}
