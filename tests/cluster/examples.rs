//! Each example's output against a computation that shares nothing with it.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use heddle_harness::{CommandExt, Sandbox, example, made_up_text, sorted_lines};

use crate::HEDDLE;

/// Runs an example with three reducers, and then a line of shell.
fn run(sandbox: &Sandbox, name: &str, arguments: &str) -> String {
    sandbox
        .shell(&format!("heddle run {} -Dmapreduce.job.reduces=3 {arguments}", example(name)))
        .stdout_text()
}

#[test]
fn the_join_matches_a_nested_loop() {
    let (sandbox, mut random) = (Sandbox::new(HEDDLE), Rng::with_seed(1));
    let customers: Vec<u32> = (0..200).filter(|_| random.u8(..4) > 0).collect();
    let orders: Vec<(u32, u32)> = (0..2000).map(|item| (random.u32(..200), item)).collect();
    sandbox.write("customers", customers.iter().map(|id| format!("{id}, shop {id}\r\n")).collect::<String>());
    sandbox
        .write("orders", orders.iter().map(|(id, item)| format!("{id},item,{item}\n\n")).collect::<String>());

    let (mut joined, mut orphans) = (String::new(), String::new());
    for (id, item) in orders {
        match customers.contains(&id) {
            true => joined += &format!("{id}\tshop {id}\titem,{item}\n"),
            false => orphans += &format!("{id}\titem,{item}\n"),
        }
    }
    assert_eq!(
        sorted_lines(&run(&sandbox, "join", "customers orders out; cat out/part-*")),
        sorted_lines(&joined)
    );
    assert_eq!(sorted_lines(&sandbox.shell("cat out/orphans-r-*").stdout_text()), sorted_lines(&orphans));
}

#[test]
fn the_inverted_index_matches_counting_file_by_file() {
    let sandbox = Sandbox::new(HEDDLE);
    std::fs::create_dir(sandbox.path("books")).unwrap();
    let mut expected = BTreeMap::<String, BTreeMap<String, u64>>::new();
    for (name, text) in (0..20).map(|book| (format!("book \"{book}\""), made_up_text(book, 3000))) {
        sandbox.write(&format!("books/{name}"), &text);
        for word in text.split_whitespace() {
            *expected.entry(word.to_owned()).or_default().entry(name.clone()).or_default() += 1;
        }
    }
    let output = run(&sandbox, "inverted_index", "books out; cat out/part-*");
    let entries = output.lines().map(|line| line.split_once('\t').unwrap());
    let index: BTreeMap<_, _> =
        entries.map(|(word, json)| (word.to_owned(), serde_json::from_str(json).unwrap())).collect();
    assert_eq!((output.lines().count(), index), (expected.len(), expected));
}

#[test]
fn the_components_match_merging_sets() {
    let (sandbox, mut random) = (Sandbox::new(HEDDLE), Rng::with_seed(2));
    let edges: Vec<[u64; 2]> = (0..60).map(|_| [random.u64(..120), random.u64(..120)]).collect();
    sandbox.write("edges", edges.iter().map(|[a, b]| format!("{a} {b}\n")).collect::<String>());

    let mut sets: Vec<BTreeSet<u64>> = Vec::new();
    for edge in edges {
        let touching = sets.extract_if(.., |set| edge.iter().any(|node| set.contains(node)));
        let merged = touching.flatten().chain(edge).collect();
        sets.push(merged);
    }
    assert!(sets.len() > 1 && sets.iter().any(|set| set.len() > 5));
    let labels =
        sets.iter().flat_map(|set| set.iter().map(|node| format!("{node}\t{}\n", set.first().unwrap())));
    let output = run(&sandbox, "components", "edges out; cut -f 1,2 out/part-*");
    assert_eq!(sorted_lines(&output), sorted_lines(&labels.collect::<String>()));
    assert_eq!(sandbox.list(""), ["edges", "out"]);
}

#[test]
fn the_top_scores_match_sorting_each_players_own() {
    let (sandbox, mut random) = (Sandbox::new(HEDDLE), Rng::with_seed(3));
    let scores: Vec<(u8, i64)> = (0..3000).map(|_| (random.u8(..40), random.i64(-500..500))).collect();
    sandbox.write(
        "scores",
        scores.iter().map(|(player, score)| format!("p{player},{score}\n")).collect::<String>(),
    );
    let output = run(&sandbox, "top_scores", "scores out 4 >&2; cat out/part-*");
    for player in 0..40 {
        let mut own: Vec<i64> =
            scores.iter().filter(|score| score.0 == player).map(|score| score.1).collect();
        own.sort_by(|a, b| b.cmp(a));
        let written =
            output.lines().filter_map(|line| line.strip_prefix(&format!("p{player}\t"))?.parse::<i64>().ok());
        assert_eq!(written.collect::<Vec<_>>(), own[..4]);
    }
}
