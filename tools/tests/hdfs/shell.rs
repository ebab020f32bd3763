//! The file shell's output, messages and exit codes.

use std::fs;
use std::io::{self, Read, Write};

use heddle_common::Config;
use heddle_common::security::hadoop_user;
use heddle_tools::shell::{Streams, run_with};

use crate::cluster::*;

fn run(config: &Config, line: &str, input: &mut dyn Read, output: &mut dyn Write) -> (i32, String) {
    let (args, mut errors) = (line.split_whitespace().map(String::from).collect::<Vec<_>>(), Vec::new());
    let code = run_with(config, &args, Streams { input, output, errors: &mut errors });
    (code, String::from_utf8(errors).unwrap())
}

/// Runs the `$` lines of a transcript, and checks that they give the rest: output, errors, and the exit
/// code unless it is zero. Standard input is `typed\n`.
fn check(cluster: &Cluster, transcript: &str) {
    let (local, namenode) =
        (cluster.dir.path().to_str().unwrap(), cluster.config.lookup("fs.defaultFS").unwrap().unwrap());
    let expected: String = transcript.trim().lines().map(|line| format!("{}\n", line.trim_start())).collect();
    let expected =
        expected.replace("LOCAL", local).replace("NAMENODE", &namenode).replace("USER", &hadoop_user());
    let mut actual = String::new();
    for command in expected.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let mut output = Vec::new();
        let (code, errors) = run(&cluster.config, command, &mut &b"typed\n"[..], &mut output);
        let code = if code == 0 { String::new() } else { format!("exit {code}\n") };
        actual += &format!("$ {command}\n{}{errors}{code}", String::from_utf8(output).unwrap());
    }
    let actual = regex::Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d").unwrap().replace_all(&actual, "DATE TIME");
    assert!(actual == expected, "expected:\n{expected}\nactual:\n{actual}");
}

fn cluster_with_books() -> Cluster {
    let cluster = Cluster::start(1);
    let books = cluster.dir.path().join("books");
    fs::create_dir_all(books.join("old")).unwrap();
    fs::write(books.join("a.txt"), "alpha\n").unwrap();
    fs::write(books.join("b.txt"), "beta\n").unwrap();
    fs::write(books.join("old/big"), noise(BLOCK_BYTES * 3 / 2)).unwrap();
    cluster
}

#[test]
fn files_go_in_are_listed_come_out_and_are_deleted() {
    let cluster = cluster_with_books();
    check(
        &cluster,
        "$ -put LOCAL/books /
        $ -ls /books/
        Found 3 items
        -rw-r--r--   3 USER supergroup          6 DATE TIME /books/a.txt
        -rw-r--r--   3 USER supergroup          5 DATE TIME /books/b.txt
        drwxr-xr-x   - USER supergroup          0 DATE TIME /books/old
        $ -ls -h -R NAMENODE/books/o*
        -rw-r--r--   3 USER supergroup      1.5 M DATE TIME NAMENODE/books/old/big
        $ -mkdir -p notes/today
        $ -put - notes/today/1
        $ -copyFromLocal LOCAL/books/a.txt
        $ -ls -C -R
        a.txt
        notes
        notes/today
        notes/today/1
        $ -ls -C -d hdfs:///tmp ../../b*
        hdfs:///tmp
        ../../books
        $ -put -f LOCAL/books/b.txt a.txt
        $ -cat /books/{a,b}.txt notes/*/1 a.txt
        alpha
        beta
        typed
        beta
        $ -get /books LOCAL/copy
        $ -rm -r -skipTrash /books/*
        Deleted /books/a.txt
        Deleted /books/b.txt
        Deleted /books/old
        $ -ls /books",
    );
    assert!(fs::read(cluster.dir.path().join("copy/old/big")).unwrap() == noise(BLOCK_BYTES * 3 / 2));
}

#[test]
fn failures_have_hadoops_words_and_exit_codes() {
    check(
        &cluster_with_books(),
        "$ -put LOCAL/books/a.txt LOCAL/books/b.txt /tmp
        $ -ls /none
        ls: `/none': No such file or directory
        exit 1
        $ -cat /none /tmp /tmp/a.txt
        alpha
        cat: `/none': No such file or directory
        cat: `/tmp': Is a directory
        exit 1
        $ -mkdir /tmp /tmp/a.txt /none/sub
        mkdir: `/tmp': File exists
        mkdir: `/tmp/a.txt': Is not a directory
        mkdir: `NAMENODE/none': No such file or directory
        exit 1
        $ -put LOCAL/none LOCAL/books/a.txt /tmp
        put: `LOCAL/none': No such file or directory
        put: `/tmp/a.txt': File exists
        exit 1
        $ -put LOCAL/books/a.txt /none/a
        put: `/none/a': No such file or directory: `NAMENODE/none/a'
        exit 1
        $ -get /tmp/*.txt LOCAL/books/a.txt
        get: `LOCAL/books/a.txt': Is not a directory
        exit 1
        $ -rm /tmp /none
        rm: `/tmp': Is a directory
        rm: `/none': No such file or directory
        exit 1
        $ -rm -f /none
        $ -rm -rf /tmp
        -rm: Illegal option -rf
        Usage: hadoop fs [generic options] -rm [-f] [-r|-R] [-skipTrash] <src> ...
        exit 255
        $ -cat
        -cat: Not enough arguments: expected 1 but got 0
        Usage: hadoop fs [generic options] -cat <src> ...
        exit 255",
    );
}

/// Fails every read and write with one kind of error.
struct Broken(io::ErrorKind);

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.into())
    }
}

impl Write for Broken {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(self.0.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_failed_copy_leaves_nothing_and_a_closed_pipe_is_no_error() {
    let (mut cluster, contents) = (Cluster::start(1), noise(2 * BLOCK_BYTES));
    write(&cluster.client(1), "/user/file", b"old\n");
    let input = &mut contents.as_slice().chain(Broken(io::ErrorKind::TimedOut));
    assert_eq!(
        run(&cluster.config, "-put -f - /user/file", input, &mut io::sink()),
        (1, "put: `-': timed out\n".into())
    );
    check(&cluster, "$ -cat /user/*\nold");

    let cat = |config: &Config, kind| {
        run(config, "-cat /user/file /user/file", &mut io::empty(), &mut Broken(kind))
    };
    assert_eq!(cat(&cluster.config, io::ErrorKind::BrokenPipe), (0, String::new()));
    assert_eq!(cat(&cluster.config, io::ErrorKind::StorageFull).0, 1);

    cluster.stop_all().unwrap();
    let (code, errors) = cat(&cluster.config, io::ErrorKind::Other);
    assert!(
        code == 1 && errors.starts_with("cat: no NameNode answers") && errors.lines().count() == 1,
        "{errors}"
    );
}

#[test]
fn a_configured_trash_is_never_silently_skipped() {
    let mut cluster = Cluster::start(1);
    cluster.config.set("fs.trash.interval", 1440);
    check(
        &cluster,
        "$ -put - /file
        $ -rm /file
        rm: fs.trash.interval asks for a trash, which Heddle lacks; add -skipTrash to delete for good
        exit 1
        $ -rm -skipTrash /file
        Deleted /file",
    );
}
