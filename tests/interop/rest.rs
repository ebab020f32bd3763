//! Compares the fields and types of our REST answers with stock's, for the same state.

use std::collections::BTreeMap;
use std::fs;

use heddle_common::Config;
use heddle_harness::simulation::Nodes;
use heddle_harness::stock::StockCluster;
use heddle_harness::{CommandExt, LocalCluster, Make, Manager, get_json, repository, wait_for};
use heddle_yarn::Resource;
use serde_json::Value;

use crate::{CAPACITY, FAIR, FIFO, HEDDLE, QUICK_JVM};

/// The kind of value at each path. The elements of an array share one path.
pub type Shape = BTreeMap<String, &'static str>;

const CLUSTER_PATHS: [&str; 16] = [
    "",
    "/info",
    "/metrics",
    "/scheduler",
    "/nodes",
    "/nodes/NODE",
    "/apps",
    "/apps?states=KILLED",
    "/apps/RUNNING",
    "/apps/FINISHED",
    "/apps/RUNNING/appattempts",
    "/apps/RUNNING/state",
    "/apps/RUNNING/queue",
    "/apps/RUNNING/priority",
    "/appstatistics?states=running,finished&applicationTypes=yarn",
    "/apps/application_1_0001",
];

#[test]
fn the_resource_manager_answers_with_stocks_fields_and_types() {
    let mut faults = Vec::new();
    for (scheduler, paths) in
        [(CAPACITY, &CLUSTER_PATHS[..]), (FAIR, &["/scheduler"]), (FIFO, &["/scheduler"])]
    {
        let ours = cluster_shape(Make::Heddle { binary: HEDDLE }, scheduler, paths);
        let theirs = cluster_shape(Make::Stock { jvm_options: &QUICK_JVM }, scheduler, paths);
        faults.extend(differences(&ours, &theirs, "yarn.md"));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_node_answers_with_stocks_fields_and_types() {
    let (heddle, stock) = (LocalCluster::up(HEDDLE, ""), StockCluster::start(&[]));
    let sleep = ["-m", "1", "-r", "0", "-mt", "600000"];
    let _jobs = [
        heddle.tool("yarn").args(["jar", "sleep"]).args(sleep).start(),
        stock.java(&QUICK_JVM, "org.apache.hadoop.mapreduce.SleepJob").args(sleep).start(),
    ];
    let [ours, theirs] = [heddle.rest("/ws/v1/cluster/nodes"), stock.rest("/ws/v1/cluster/nodes")]
        .map(|nodes| node_shape(nodes["nodes"]["node"][0]["nodeHTTPAddress"].as_str().unwrap()));
    let faults = differences(&ours, &theirs, "nodes.md");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// With a tree of queues, a finished application and a running one.
fn cluster_shape(make: Make, scheduler: &str, paths: &[&str]) -> Shape {
    let mut settings = Config::new();
    settings.set("yarn.resourcemanager.scheduler.class", scheduler);
    for (key, value) in
        [("queues", "prod"), ("prod.capacity", "100"), ("prod.queues", "a"), ("prod.a.capacity", "100")]
    {
        settings.set(format!("yarn.scheduler.capacity.root.{key}"), value);
    }
    let manager = Manager::start(make, &settings, "<queue name='prod'><queue name='a'/></queue>");
    let nodes = Nodes::register(manager.config(), 1, Resource::new(32 * 1024, 32));
    let run = || {
        let id = nodes.submit("etl", if scheduler == FIFO { "default" } else { "root.prod.a" }, None);
        (id, nodes.run_master(id, 2))
    };
    let (finished, master) = run();
    master.finish();
    nodes.end_master(finished);
    let (running, _master) = run();

    let node = manager.rest("/ws/v1/cluster/nodes").unwrap()["nodes"]["node"][0]["id"].clone();
    let names = [
        ("RUNNING", running.to_string()),
        ("FINISHED", finished.to_string()),
        ("NODE", node.as_str().unwrap().into()),
    ];
    shape_at(paths, &names, |path| manager.rest(&format!("/ws/v1/cluster{path}")))
}

fn node_shape(address: &str) -> Shape {
    let get = |path: &str| get_json(address, &format!("/ws/v1/node{path}"));
    let container = wait_for("a master and a task", || {
        let list = get("/containers")?["containers"]["container"].as_array()?.clone();
        (list.len() == 2 && list.iter().all(|one| one["state"] == "RUNNING")).then(|| list[0]["id"].clone())
    });
    let application = get("/apps").unwrap()["apps"]["app"][0]["id"].clone();
    let names = [("CONTAINER", container), ("APP", application)]
        .map(|(name, id)| (name, id.as_str().unwrap().into()));
    shape_at(&["", "/info", "/apps", "/apps/APP", "/containers", "/containers/CONTAINER"], &names, get)
}

pub fn shape_at(paths: &[&str], names: &[(&str, String)], get: impl Fn(&str) -> Option<Value>) -> Shape {
    let mut shape = Shape::new();
    for path in paths {
        let real = names.iter().fold(path.to_string(), |path, (name, id)| path.replace(name, id));
        describe(
            format!("{path} "),
            &get(&real).unwrap_or_else(|| panic!("{real} gives no JSON")),
            &mut shape,
        );
    }
    shape
}

fn describe(path: String, value: &Value, shape: &mut Shape) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "fraction",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(elements) => {
            elements.iter().for_each(|element| describe(format!("{path}[]"), element, shape));
            "array"
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| describe(format!("{path}.{name}"), field, shape));
            "object"
        }
    };
    shape.insert(path, kind);
}

/// We may add no field and change no type, and the manual must name each field that we leave out.
pub fn differences(ours: &Shape, theirs: &Shape, page: &str) -> Vec<String> {
    let manual = fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let mut faults = Vec::new();
    for (path, kind) in ours.iter().filter(|(path, kind)| theirs.get(*path) != Some(kind)) {
        faults.push(format!("{path} is {kind}, and in stock {}", theirs.get(path).unwrap_or(&"absent")));
    }
    for path in theirs.keys().filter(|path| !ours.contains_key(*path)) {
        let (parent, name) = path.rsplit_once('.').unwrap();
        if ours.contains_key(parent) && !manual.contains(&format!("`{}`", name.trim_end_matches("[]"))) {
            faults.push(format!("{path} ({}) is missing, and docs/{page} does not say so", theirs[path]));
        }
    }
    faults
}
