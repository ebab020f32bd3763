use serde_json::{Value, json};

use crate::harness::*;

fn call(cluster: &Cluster, method: &str, path: &str, body: Value) -> (u16, Value) {
    let address = cluster.manager.as_ref().unwrap().http_address();
    let (status, _, body) = http(address, method, &format!("/ws/v1/cluster/{path}"), &body.to_string());
    (status, if body.is_empty() { Value::Null } else { serde_json::from_str(&body).unwrap() })
}

fn get(cluster: &Cluster, path: &str) -> (u16, Value) {
    call(cluster, "GET", path, Value::Null)
}

#[test]
fn applications_are_listed_and_filtered() {
    let cluster = Cluster::start(1, &[]);
    assert_eq!(get(&cluster, "apps"), (200, json!({"apps": {}})));
    let failed = cluster.await_end(cluster.submit(cluster.script("exit 1"))).id.to_string();
    let running = cluster.master().id.to_string();

    let app = &get(&cluster, &format!("apps/{running}")).1["app"];
    let fields = ["state", "finalStatus", "queue", "allocatedMB", "clusterUsagePercentage", "trackingUI"];
    assert_eq!(
        json!(fields.map(|field| &app[field])),
        json!(["RUNNING", "UNDEFINED", "root.default", 128, 12.5, "ApplicationMaster"])
    );

    for (query, expected) in [
        ("", vec![&running, &failed]),
        ("limit=1", vec![&running]),
        ("states=failed,killed&queue=default&applicationTypes=yarn", vec![&failed]),
        ("finalStatus=FAILED&limit=1", vec![&failed]),
        ("finishedTimeBegin=1", vec![&failed]),
        ("user=no-such-user", vec![]),
    ] {
        let body = get(&cluster, &format!("apps?{query}")).1;
        let ids = Vec::from_iter(body["apps"]["app"].as_array().into_iter().flatten().map(|app| &app["id"]));
        assert_eq!(json!(ids), json!(expected), "{query}");
    }
}

#[test]
fn errors_have_hadoops_form() {
    let cluster = Cluster::start(0, &[]);
    for (path, expected) in [
        ("apps/application_1_0001", (404, "NotFoundException")),
        ("nodes/a:1", (404, "NotFoundException")),
        ("nothing", (404, "NotFoundException")),
        ("nodes?states=ASLEEP", (400, "BadRequestException")),
        ("apps/nonsense", (400, "BadRequestException")),
        ("apps?states=DONE", (400, "BadRequestException")),
        ("apps?limit=0", (400, "BadRequestException")),
        ("apps?startedTimeBegin=2&startedTimeEnd=1", (400, "BadRequestException")),
    ] {
        let (status, body) = get(&cluster, path);
        assert_eq!((status, body["RemoteException"]["exception"].as_str().unwrap()), expected, "{path}");
    }
}

#[test]
fn an_application_is_submitted_steered_and_killed() {
    let cluster = Cluster::start(1, &TWO_QUEUES);
    let id = call(&cluster, "POST", "apps/new-application", Value::Null).1["application-id"].clone();
    let app = format!("apps/{}", id.as_str().unwrap());
    let mut submission = json!({
        "application-id": id,
        "application-name": "<b>bold</b>",
        "queue": "nowhere",
        "am-container-spec": {
            "commands": {"command": "echo $WORD > $OUT; exec sleep 600"},
            "environment": {"entry": [{"key": "WORD", "value": 42}, {"key": "OUT", "value": cluster.path("said")}]},
        },
        "resource": {"memory": "200", "vCores": 1},
        "application-tags": {"tag": "Nightly"},
    });
    let (status, refusal) = call(&cluster, "POST", "apps", submission.clone());
    assert_eq!(status, 400);
    assert_contains(refusal["RemoteException"]["message"].as_str().unwrap(), "unknown queue: nowhere");
    submission["queue"] = "a".into();
    assert_eq!(call(&cluster, "POST", "apps", submission), (202, Value::Null));
    assert_eq!(cluster.line("said"), "42");

    let put = |path: &str, body| call(&cluster, "PUT", &format!("{app}/{path}"), body);
    assert_eq!(put("queue", json!({"queue": "b"})), (200, json!({"queue": "root.b"})));
    assert_eq!(put("priority", json!({"priority": 9})), (200, json!({"priority": 5})));
    let timeout = json!({"timeout": {"type": "LIFETIME", "expiryTime": "2999-01-01T02:00:00.000+0200"}});
    assert_eq!(put("timeout", timeout).1["timeout"]["expiryTime"], "2999-01-01T00:00:00.000+0000");
    assert_eq!(get(&cluster, "apps?applicationTags=nightly").1["apps"]["app"][0]["allocatedMB"], 256);
    let leaf = &get(&cluster, "scheduler").1["scheduler"]["schedulerInfo"]["queues"]["queue"][1];
    assert_eq!(json!([leaf["queueName"], leaf["capacity"], leaf["usedCapacity"]]), json!(["b", 50.0, 50.0]));
    assert_eq!(get(&cluster, "nodes").1["nodes"]["node"][0]["availMemoryMB"], 768);
    let page = http(cluster.manager.as_ref().unwrap().http_address(), "GET", "/cluster", "");
    assert_contains(&page.2, "&lt;b&gt;bold");

    assert_eq!(put("state?user.name=bob", json!({"state": "KILLED"})).0, 403);
    assert_eq!(put("state", json!({"state": "RUNNING"})).0, 400);
    assert_eq!(put("state", json!({"status": "KILLED"})).0, 400);
    assert_eq!(put("state", json!({"state": "KILLED"})), (200, json!({"state": "KILLED"})));
    let metrics = &get(&cluster, "metrics").1["clusterMetrics"];
    let counts = ["appsSubmitted", "appsKilled", "appsPending", "allocatedMB", "availableMB", "activeNodes"];
    assert_eq!(json!(counts.map(|name| &metrics[name])), json!([1, 1, 0, 0, 1024, 1]));
    let statistics = get(&cluster, "appstatistics?states=killed").1;
    assert_eq!(statistics["appStatInfo"]["statItem"], json!([{"state": "KILLED", "type": "*", "count": 1}]));
}
