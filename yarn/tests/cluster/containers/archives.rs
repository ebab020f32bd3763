use std::fs;
use std::io::Write;
use std::process::Command;
use std::time::UNIX_EPOCH;

use heddle_yarn::*;

use super::with_file;
use crate::harness::*;

/// The archive `name`, which `script` makes as `$1` in the test's folder.
fn archive(cluster: &Cluster, name: &str, script: &str) -> LocalResource {
    let resource = cluster.resource(name, "", Visibility::Private);
    let mut shell = Command::new("bash");
    assert!(
        shell.current_dir(cluster.path("")).args(["-ec", script, "bash", name]).status().unwrap().success()
    );
    let modified = fs::metadata(cluster.path(name)).unwrap().modified().unwrap();
    let modified_ms = modified.duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    LocalResource { modified_ms, kind: ResourceKind::Archive, ..resource }
}

#[test]
fn shell_characters_in_names_are_only_characters() {
    let cluster = Cluster::start(1, &[]);
    let master = cluster.master_of(cluster.submit_puppet(&cluster.client_as("nobody")), 1);
    let fill = "mkdir -p tree/bin; echo 'echo ran' > 'tree/bin/$(touch made);x'";
    for (name, flags) in
        [("a'; touch made; '.tar", "-cf"), ("`touch made`.TGZ", "-czf"), ("b c.tar.gz", "-czf")]
    {
        let resource = archive(&cluster, name, &format!("{fill}; tar {flags} \"$1\" -C tree ."));
        let check = "test \"$(env/bin/*)\" = ran && test -z \"$(find $DIR -name made 2>/dev/null)\"";
        master.run_to_success(with_file(cluster.script(check), "env", &resource));
    }
    let plain = archive(&cluster, "notes.txt", "echo kept > $1");
    master.run_to_success(with_file(cluster.script("test $(cat notes) = kept"), "notes", &plain));
}

#[test]
fn an_archive_that_escapes_or_explodes_fails_its_container() {
    let cluster = Cluster::start(1, &[("heddle.nodemanager.archive.max-size", "1m")]);
    let master = cluster.master();
    for (script, complaint) in [
        ("tar -cPf $1 --transform s,^,../../../../../../escaped/, file", "outside the archive's folder"),
        ("tar -cPf $1 --transform s,^,$PWD/escaped/, file", "outside the archive's folder"),
        (
            "ln -s $PWD/escaped link; tar -cf $1 link; tar -rf $1 --transform s,^,link/, file",
            "its entry \"link\"",
        ),
        ("truncate -s 2M file; tar -cSf $1 file", "raise heddle.nodemanager.archive.max-size"),
    ] {
        let name = format!("{}.tar", script.len());
        let resource = archive(&cluster, &name, &format!("mkdir -p escaped; echo > file; {script}"));
        let status = master.run(with_file(cluster.script("true"), "files", &resource));
        assert_eq!(status.exit_status, exit_status::INVALID);
        assert_contains(&status.diagnostics, &name);
        assert_contains(&status.diagnostics, complaint);
        assert_eq!(fs::read_dir(cluster.path("escaped")).unwrap().count(), 0);
    }
}

#[test]
fn a_pattern_unpacks_part_of_a_jar_and_keeps_it() {
    let cluster = Cluster::start(1, &[]);
    let mut jar = zip::ZipWriter::new(fs::File::create(cluster.path("built")).unwrap());
    for name in ["lib/a.jar", "org/lib/Main.class"] {
        jar.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        jar.write_all(b"code").unwrap();
    }
    jar.finish().unwrap();
    let whole = archive(&cluster, "job.jar", "cat built > $1");
    let pattern = Some("(?:classes/|lib/).*".to_owned());
    let part = LocalResource { kind: ResourceKind::Pattern, pattern, ..whole.clone() };
    let master = cluster.master();
    for (resource, files) in
        [(whole, "job/lib/a.jar job/org/lib/Main.class"), (part, "job/job.jar job/lib/a.jar")]
    {
        master.run_to_success(with_file(
            cluster.script("echo $(find job/ -type f | sort) > $DIR/seen"),
            "job",
            &resource,
        ));
        assert_eq!(cluster.line("seen"), files);
    }
}
