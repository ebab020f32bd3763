//! Kills a job's processes at each step by which its output comes about.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use heddle_harness::wait_for;

use crate::scripted::{Theatre, counter};

/// The NameNode's calls that change something.
const CHANGES: [&[u8]; 5] = [b"\x06mkdirs", b"\x06create", b"\x08complete", b"\x07rename2", b"\x06delete"];

/// A call that is held up until this is dropped.
type Held = Sender<()>;

/// Relays calls to the NameNode, and hands over each change before it is made. Returns its own address.
fn start_relay(name_node: String) -> (String, Receiver<Held>) {
    let (listener, (changes, held)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let (server, changes) = (TcpStream::connect(&name_node).unwrap(), changes.clone());
            let (mut replies, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut replies, &mut back));
            thread::spawn(move || relay(client, server, &changes));
        }
    });
    (address, held)
}

fn relay(mut client: TcpStream, mut server: TcpStream, changes: &Sender<Held>) -> io::Result<()> {
    let mut buffer = [0; 1 << 16];
    while let Ok(count @ 1..) = client.read(&mut buffer) {
        if CHANGES.iter().any(|name| buffer[..count].windows(name.len()).any(|window| window == *name)) {
            let (held, dropped) = mpsc::channel();
            drop(changes.send(held));
            let _ = dropped.recv();
        }
        server.write_all(&buffer[..count])?;
    }
    server.shutdown(Shutdown::Write)
}

/// Runs the job once for each change, with a kill while that change is on its way. So the victim has made
/// every earlier change, and never learns whether this one happened.
fn kill_at_every_step(options: &str, kill: impl Fn(&Theatre) -> bool) {
    let theatre = Theatre::new("", 2);
    let (relay, changes) = start_relay(theatre.daemon("nn1")["rpc"].as_str().unwrap().to_owned());
    let (mut listings, mut kills) = (Vec::new(), 0);
    for step in 0.. {
        let mut job = theatre.start_into(&format!("hdfs://{relay}/out"), options, &[]);
        let mut seen = 0;
        wait_for("the job to end", || {
            while let Ok(_held) = changes.recv_timeout(std::time::Duration::from_millis(50)) {
                kills += u32::from(seen == step && kill(&theatre));
                seen += 1;
            }
            job.has_ended().then_some(())
        });
        let log = theatre.finish(job);
        assert!(counter(&log, "Map input records") == 40 || log.contains("counters were lost"), "{log}");
        listings.push(theatre.run("hdfs dfs -ls -R -C /out"));
        if seen <= step {
            break;
        }
    }
    // The last run was a clean one.
    listings.dedup();
    assert!(listings.len() == 1 && kills >= 8, "{kills} kills gave {listings:?}");
}

#[test]
fn the_master_may_die_at_any_step() {
    kill_at_every_step("-Dmapreduce.job.reduces=2", |theatre| theatre.kill_all("--heddle-master"));
}

#[test]
fn the_master_of_a_map_only_job_may_die_at_any_step() {
    kill_at_every_step("-Dmapreduce.job.reduces=0", |theatre| theatre.kill_all("--heddle-master"));
}

#[test]
fn the_workers_may_die_at_any_step() {
    kill_at_every_step("-Dmapreduce.job.reduces=2", |theatre| theatre.kill_all("--heddle-worker"));
}

#[test]
fn the_node_may_die_at_any_step() {
    kill_at_every_step("-Dmapreduce.job.reduces=1", |theatre| {
        theatre.kill_node("127.0.0.1");
        wait_for("its containers to end", || theatre.processes_with("./job").is_empty().then_some(()));
        wait_for("it to be down", || (theatre.daemon("nm1")["state"] == "down").then_some(()));
        theatre.run("heddle up");
        true
    });
}
