use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use heddle_common::ids::ApplicationId;
use heddle_yarn::*;

use crate::harness::*;

fn application_at(cluster: &Cluster, tracking_url: Option<&str>) -> ApplicationId {
    let id = cluster.client.new_application().unwrap().id;
    cluster.client.submit(ApplicationSubmission::unmanaged(id, "test")).unwrap();
    cluster.unmanaged_master(id, tracking_url).id
}

#[test]
fn a_masters_page_is_served_from_the_proxys_own_port() {
    let cluster = Cluster::start(0, &[]);
    let [web, proxy] =
        [&settings::RM_WEB_ADDRESS, &settings::PROXY_ADDRESS].map(|key| cluster.config.get(key).unwrap());
    let master = TcpListener::bind("127.0.0.1:0").unwrap();
    let id = application_at(&cluster, Some(&format!("{}/ui", master.local_addr().unwrap())));
    let page = std::thread::spawn(move || {
        let (stream, _) = master.accept().unwrap();
        let head = Vec::from_iter(
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()),
        );
        write!(&stream, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello").unwrap();
        head.join("\n")
    });

    let path = format!("/proxy/{id}/jobs?id=1");
    let (status, head, _) = http(&web, "GET", &path, "");
    assert_eq!(status, 302);
    assert_contains(&head, &format!("location: http://{proxy}{path}"));
    let (status, _, body) = http(&proxy, "GET", &path, "");
    assert_eq!((status, body.as_str()), (200, "hello"));
    assert_contains(&page.join().unwrap(), "GET /ui/jobs?id=1 HTTP/1.1");

    let pageless = application_at(&cluster, None);
    assert_contains(
        &http(&proxy, "GET", &format!("/proxy/{pageless}"), "").1,
        &format!("{web}/cluster/app/{pageless}"),
    );
    assert_eq!(http(&web, "GET", &format!("/cluster/app/{pageless}"), "").0, 200);
    assert_eq!(http(&proxy, "GET", "/proxy/application_1_0001/", "").0, 404);
    assert_eq!(http(&proxy, "GET", "/ws/v1/cluster/info", "").0, 404);
}

#[test]
fn a_tracking_url_that_names_a_daemon_gets_nothing_from_it() {
    let cluster = Cluster::start(0, &[]);
    let proxy = cluster.config.get(&settings::PROXY_ADDRESS).unwrap();
    for daemon in [cluster.manager.as_ref().unwrap().http_address(), &proxy] {
        let id = application_at(&cluster, Some(&format!("http://{daemon}/")));
        let (status, _, body) = http(&proxy, "GET", &format!("/proxy/{id}/proxy/{id}/"), "");
        assert_eq!(status, 403);
        assert_contains(&body, "do not answer through the web proxy");
    }
}
