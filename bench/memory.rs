//! Sorts far more than fits in the containers, and reports the most memory that any of them held.

use std::time::Instant;

use heddle_harness::{LocalCluster, wait_for};

const CONTAINER_MB: u64 = 256;

pub fn sort_in_small_containers(heddle: &LocalCluster) -> String {
    heddle.run("yarn jar teragen 40000000 /unsorted");
    let sizes =
        format!("-Dmapreduce.map.memory.mb={CONTAINER_MB} -Dmapreduce.reduce.memory.mb={CONTAINER_MB}");
    let started = Instant::now();
    let log = heddle.run(&format!("yarn jar terasort {sizes} /unsorted /sorted 2>&1"));
    let seconds = started.elapsed().as_secs_f64();

    let checksum_of = |dir| {
        heddle.run(&format!("yarn jar teravalidate {dir} {dir}.check; hdfs dfs -cat '{dir}.check/part-*'"))
    };
    let verdict = checksum_of("/sorted");
    assert!(
        verdict.starts_with("checksum\t") && verdict.lines().count() == 1,
        "the output is not sorted: {verdict}"
    );
    assert!(log.contains("Reduce output records=40000000\n"), "records were lost:\n{log}");

    let application = log.split_once("Submitted application application").expect("an id").1.lines().next();
    let numbers = format!("{}_", application.expect("an id"));
    let peaks_kib: Vec<u64> = wait_for("the containers' ends in the NodeManager's log", || {
        let log = heddle.run("cat \"$HEDDLE_DIR/logs/nm1.log\"");
        let ends = log.lines().filter(|line| line.contains(&numbers));
        let peaks: Vec<_> =
            ends.filter_map(|line| line.split_once("peak_rss_kib=")?.1.trim().parse().ok()).collect();
        heddle.processes_with("--heddle-worker").is_empty().then_some(peaks)
    });
    let peak_mib = peaks_kib.iter().max().expect("a container") / 1024;
    assert!(peak_mib < CONTAINER_MB, "a container held {peak_mib} MiB");
    format!(
        "Sort, 4 GB, in {CONTAINER_MB} MB containers: {seconds:.1} s; the largest of {} held {peak_mib} MiB.",
        peaks_kib.len()
    )
}
