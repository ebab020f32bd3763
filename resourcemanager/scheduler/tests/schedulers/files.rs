//! Scheduler files as operators write and save them.

use heddle_scheduler::{Configuration, QueueReport};
use heddle_yarn::Resource;

use crate::world::{Setup, World, flatten, node};

const CAPACITY_FILE: &str = "capacity-scheduler.xml";
const FAIR_FILE: &str = "fair-scheduler.xml";

/// With what old files collect: keys of a queue that is gone, blank values, keys that mean nothing here.
const CAPACITY: [(&str, &str); 14] = [
    ("resource-calculator", "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"),
    ("root.capacity", "100"),
    ("root.queues", "etl,lab"),
    ("root.etl.capacity", "62.5"),
    ("root.etl.state", "RUNNING"),
    ("root.etl.ordering-policy", "fair"),
    ("root.etl.acl_application_max_priority", "*"),
    ("root.etl.maximum-application-lifetime\n", "-1"),
    ("root.lab.capacity", "37.5"),
    ("root.lab.maximum-capacity", "50"),
    ("root.lab.accessible-node-labels.gpu.capacity", "100"),
    ("root.default.capacity", "100"),
    ("queue-mappings", " "),
    ("node-locality-delay", "40"),
];

/// With a minimum above the maximum, old names, misplaced elements and a rule that cannot be reached.
const FAIR: &str = r#"<?xml version="1.0"?>
<allocations>
  <queue name="root">
    <schedulingPolicy>drf</schedulingPolicy>
    <aclSubmitApps> </aclSubmitApps>
    <pool name="etl">
      <minResources>20480 mb,4 vcores</minResources>
      <maxResources>10240mb, 8vcores</maxResources>
      <schedulingMode>fifo</schedulingMode>
      <userMaxJobsDefault>1</userMaxJobsDefault>
    </pool>
    <queue name="lab" type="parent">
      <maxResources>55.0% memory, 30.0% cpu</maxResources>
      <weight>3.0</weight>
    </queue>
    <queue name="gpu"><maxResources>vcores=2, memory-mb=4096, yarn.io/gpu=1</maxResources></queue>
    <queue name="shut"><maxResources>0 mb,0 vcores</maxResources></queue>
    <queuePlacementPolicy><rule name="reject"/></queuePlacementPolicy>
  </queue>
  <queuePlacementPolicy>
    <rule name="nestedUserQueue"><rule name="default" queue="lab"/></rule>
    <rule name="default"/>
  </queuePlacementPolicy>
</allocations>
"#;

fn capacity_xml(settings: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let mut xml = String::from("<?xml version=\"1.0\"?>\n<configuration>\n");
    for (key, value) in settings {
        let (key, value) = (key.as_ref(), value.as_ref());
        xml += &format!(
            "<property>\n<name>yarn.scheduler.capacity.{key}</name>\n<value>{value}</value>\n</property>\n"
        );
    }
    xml + "</configuration>\n"
}

fn start(name: &str, bytes: impl AsRef<[u8]>) -> Result<(Setup, World), String> {
    let mut setup = Setup::new(if name == FAIR_FILE { "FairScheduler" } else { "capacity" });
    let file = setup.write(name, bytes);
    if name == CAPACITY_FILE {
        setup.config.load_file(&file).map_err(|error| setup.plain(error))?;
    }
    let mut world = World::new(heddle_scheduler::load(&setup.config).map_err(|error| setup.plain(error))?);
    world.scheduler.add_node(node("a"), "/rack", Resource::new(102_400, 100));
    Ok((setup, world))
}

fn queues(name: &str, bytes: impl AsRef<[u8]>) -> Result<QueueReport, String> {
    Ok(start(name, bytes)?.1.root())
}

fn bounds(root: &QueueReport) -> Vec<String> {
    let line = |queue: &&QueueReport| {
        format!("{} {} {} {}", queue.name, queue.ordering, queue.minimum, queue.maximum)
    };
    flatten(root)[1..].iter().map(line).collect()
}

#[test]
fn untidy_files_load() {
    let expected = [
        "etl fair <memory:64000, vCores:62> <memory:102400, vCores:100>",
        "lab fifo <memory:38400, vCores:37> <memory:51200, vCores:50>",
    ];
    assert_eq!(bounds(&queues(CAPACITY_FILE, capacity_xml(CAPACITY)).unwrap()), expected);
    let expected = [
        "etl fifo <memory:20480, vCores:4> <memory:20480, vCores:8>",
        "gpu fair <memory:0, vCores:0> <memory:4096, vCores:2>",
        "lab fair <memory:0, vCores:0> <memory:56320, vCores:30>",
        "shut fair <memory:0, vCores:0> <memory:0, vCores:0>",
    ];
    assert_eq!(bounds(&queues(FAIR_FILE, FAIR).unwrap()), expected);
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let respellings = [
        (">fair<", "> FAIR <"),
        (">drf<", ">\n  DRF\n<"),
        ("RUNNING", "running"),
        ("etl,lab", "\n etl ,\n lab,\n"),
        (">62.5<", ">\t62.5 <"),
        (" mb,", " MB , "),
        ("vcores", "vCores"),
        ("maxResources", "MaxResources"),
        ("\"lab\"", "' lab '"),
        ("\"parent\"", "\"Parent\""),
    ];
    for (name, clean) in [(CAPACITY_FILE, capacity_xml(CAPACITY)), (FAIR_FILE, FAIR.to_owned())] {
        let respelled = respellings.iter().fold(clean.clone(), |text, (from, to)| text.replace(from, to));
        let variants = [
            clean.replace('\n', "\r\n").into_bytes(),
            clean.replace('\n', "  \n\n").into_bytes(),
            format!("\u{feff}{clean}").into_bytes(),
            format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            respelled.into_bytes(),
        ];
        for (number, variant) in variants.iter().enumerate() {
            assert_eq!(queues(name, variant), Ok(queues(name, &clean).unwrap()), "{name}, variant {number}");
        }
    }
}

#[test]
fn an_allocation_file_may_include_others() {
    let setup = Setup::new("fair");
    setup.write("team.xml", "<queue name='team'/>");
    setup.write_allocations("<xi:include xmlns:xi='http://www.w3.org/2001/XInclude' href='team.xml'/>");
    assert!(heddle_scheduler::load(&setup.config).unwrap().queue_report("team").unwrap().is_leaf);
}

#[test]
fn a_bad_capacity_file_is_refused_with_its_queue_and_cause() {
    let absolute = "root.etl.capacity=[memory=10] root.lab.capacity=[memory=10]";
    let cases = [
        (
            "root.lab.capacity=30",
            "queue root: its children's capacities must add up to 100, not 92.5 (etl 62.5, lab 30)",
        ),
        ("root.lab.capacity=2w", "queue root: etl and lab write their capacities in different forms"),
        ("root.lab.queues=a,b", "queue root.lab: its children's capacities must add up to 100, not 0"),
        ("root.lab.capacity=lots", "root.lab.capacity is \"lots\", but must be a percentage"),
        ("root.lab.capacity=NaN", "root.lab.capacity is \"NaN\""),
        ("root.capacity=50", "root.capacity is \"50\", but must be 100"),
        ("root.lab.maximum-capacity=120", "root.lab.maximum-capacity is \"120\""),
        ("root.queues=etl,etl", "root.queues is \"etl,etl\", but must be a list of different names"),
        ("root.lab.state=paused", "root.lab.state is \"paused\", but must be RUNNING or STOPPED"),
        ("root.ordering-policy=fair", "root.ordering-policy is \"fair\", but must be utilization or"),
        ("maximum-am-resource-percent=50", "is \"50\", but must be a number from 0 to 1"),
        (
            "root.lab.maximum-application-lifetime=5 root.lab.default-application-lifetime=9",
            "at most the queue's",
        ),
        ("queue-mappings=u:ann:gone", "unknown queue: gone"),
        ("queue-mappings=ann:etl", "must be a list of u:USER:QUEUE"),
        ("mapping-rule-format=json mapping-rule-json={", "must be placement rules in JSON (EOF"),
        (
            "root.lab.auto-create-child-queue.enabled=true root.lab.leaf-queue-template.capacity=x",
            "template.capacity is \"x\"",
        ),
        (
            &format!("{absolute} root.lab.maximum-capacity=[memory=5]"),
            "must be at least the queue's capacity",
        ),
        (
            &format!("{absolute} root.lab.queues=a root.lab.a.capacity=[memory=11]"),
            "queue root.lab: its children's",
        ),
    ];
    for (changes, complaint) in cases {
        let changes = changes.split(' ').map(|change| change.split_once('=').unwrap());
        let error = queues(CAPACITY_FILE, capacity_xml(CAPACITY.into_iter().chain(changes))).unwrap_err();
        assert!(error.starts_with("capacity-scheduler.xml: ") && error.contains(complaint), "{error}");
    }
}

#[test]
fn a_bad_allocation_file_is_refused_with_its_line_queue_and_cause() {
    let cases = [
        ("3.0", "heavy", "line 14: queue root.lab: <weight> is \"heavy\", but must be a number"),
        ("3.0", "-1", "<weight> is \"-1\""),
        (
            "20480 mb",
            "20 gb",
            "line 7: queue root.etl: <minResources> is \"20 gb,4 vcores\", but must be such as",
        ),
        ("55.0%", "155%", "queue root.lab: <maxResources>"),
        (">drf<", ">fifo<", "queue root: <schedulingPolicy> is \"fifo\", but must be fair or drf"),
        ("\"gpu\"", "\"g.pu\"", "queue root.g.pu: a name may have no dot"),
        ("\"gpu\"", "\" \"", "queue root.: each name in a path has 1 to 255"),
        ("</allocations>", "<queue name='x'/></allocations>", "queue x: it stands beside the root"),
        ("nestedUserQueue", "nested", "there is no placement rule \"nested\""),
        ("allocations", "configuration", "must be <allocations>"),
        ("</pool>", "", "line 19"),
        (FAIR, "", "line 1"),
    ];
    for (from, to, complaint) in cases {
        let error = queues(FAIR_FILE, FAIR.replace(from, to)).unwrap_err();
        assert!(error.starts_with("fair-scheduler.xml: ") && error.contains(complaint), "{error}");
    }
}

#[test]
fn depth_and_size_have_limits() {
    let nested = |depth| {
        format!("<allocations>{}{}</allocations>", "<queue name='q'>".repeat(depth), "</queue>".repeat(depth))
    };
    let chain =
        |depth| capacity_xml((0..depth).map(|level| (format!("root{}.queues", ".q".repeat(level)), "q")));
    assert!(queues(FAIR_FILE, nested(16)).is_ok() && queues(CAPACITY_FILE, chain(16)).is_ok());
    let names = Vec::from_iter((0..20_000).map(|number| format!("q{number}")));
    let wide = String::from_iter(names.iter().map(|name| format!("<queue name='{name}'/>")));
    for (name, text, complaint) in [
        (FAIR_FILE, nested(17), "queues nest at most 16 deep"),
        (FAIR_FILE, nested(100_000), "deeper than the limit of 32"),
        (CAPACITY_FILE, chain(17), "queues nest at most 16 deep"),
        (FAIR_FILE, format!("<allocations>{wide}</allocations>"), "at most 20000 queues"),
        (CAPACITY_FILE, capacity_xml([("root.queues", names.join(","))]), "at most 20000 queues"),
        (FAIR_FILE, " ".repeat((64 << 20) + 1), "larger than the limit of 64 MiB"),
    ] {
        let error = queues(name, text).unwrap_err();
        assert!(error.starts_with(name) && error.contains(complaint), "{error}");
    }
}

#[test]
fn a_bad_refresh_changes_nothing() {
    let (mut setup, mut world) = start(FAIR_FILE, "<allocations><queue name='etl'/></allocations>").unwrap();
    let file = heddle_scheduler::watched_file(&setup.config).unwrap().unwrap();
    let submission = world.submission("ann", "etl", Some(Resource::new(1024, 1)));
    world.submit(&submission).unwrap();
    world.run_for(0, |_, _| {});
    let before = world.root();
    let mut check = |setup: &Setup, complaint: &str| {
        let error =
            Configuration::read(&setup.config).and_then(|new| world.scheduler.refresh(new)).unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
        assert_eq!(world.root(), before);
    };
    setup.write_allocations("<queue name='new'/><queue name='etl'><queue name='below'/></queue>");
    check(&setup, "queue root.etl: it has applications, so it must stay a leaf queue");
    setup.write(FAIR_FILE, "<allocations><queue name='e");
    check(&setup, "fair-scheduler.xml: line 1");
    std::fs::remove_file(file).unwrap();
    check(&setup, "fair-scheduler.xml has vanished");
    setup.set("yarn.scheduler.fair.allocation.file", "other.xml");
    check(&setup, "cannot read");
    setup.set("yarn.resourcemanager.scheduler.class", "fifo");
    check(&setup, "takes a restart");
}
