use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::*;

fn get(cluster: &Cluster, path: &str) -> (u16, Value) {
    let address = cluster.manager.as_ref().unwrap().http_address();
    let mut stream = TcpStream::connect(address.to_string()).unwrap();
    write!(stream, "GET /ws/v1/cluster/{path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n")
        .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(body).unwrap())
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
        ("apps/nonsense", (400, "BadRequestException")),
        ("apps?states=DONE", (400, "BadRequestException")),
        ("apps?limit=0", (400, "BadRequestException")),
        ("apps?startedTimeBegin=2&startedTimeEnd=1", (400, "BadRequestException")),
    ] {
        let (status, body) = get(&cluster, path);
        assert_eq!((status, body["RemoteException"]["exception"].as_str().unwrap()), expected, "{path}");
    }
}
