use std::fs;
use std::time::Duration;

use super::*;

crate::settings! {
    /// A host.
    HOST: String = "test.host", "localhost";
    /// An address on that host.
    ADDRESS: crate::net::Address = "test.address", "${test.host}:80";
    /// A queue's share.
    SHARE: f32 = "test.<queue>.share", "100";
    /// Some folders.
    DIRS: Vec<PathBuf> = "test.dirs", "${hadoop.tmp.dir}/a";
}

fn load(name: &str, contents: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join(name), contents).unwrap();
    Config::from_dir(dir.path())
}

fn refusal(name: &str, contents: impl AsRef<[u8]>) -> String {
    load(name, contents).unwrap_err().to_string()
}

/// Each case's `expected` is what stock Hadoop 3.5.0 gives for its `key`.
#[test]
fn files_read_as_in_stock_hadoop() {
    let cases: Vec<_> = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cases/config")).unwrap().collect();
    assert!(!cases.is_empty());
    for case in cases {
        let case = case.unwrap().path();
        let text = |name| fs::read_to_string(case.join(name)).unwrap().trim().to_owned();
        match (Config::from_dir(&case), text("expected").as_str()) {
            (Err(error), "ERROR") => assert!(error.to_string().contains("core-site.xml: line 4"), "{error}"),
            (config, expected) => {
                assert_eq!(config.unwrap().lookup(&text("key")).unwrap().unwrap().trim(), expected)
            }
        }
    }
}

#[test]
fn xml_is_read_as_users_save_it() {
    let property = "<property>\r\n<name> k </name><value>caf&e;<![CDATA[<&]]>é</value></property>";
    let body =
        format!("<!DOCTYPE c [<!ENTITY e \"e\">]>\r\n<configuration>{property}</configuration>\r\n\r\n");
    let latin1 =
        format!("<?xml version='1.0' encoding='ISO-8859-1'?>{body}").chars().map(|c| c as u8).collect();
    let utf16 = format!("\u{feff}{body}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        format!("\u{feff}<?xml version='1.0'?><?xml-stylesheet href='a'?>{body}").into_bytes(),
        latin1,
        utf16,
    ] {
        let config = load("core-site.xml", bytes).unwrap();
        assert_eq!(config.lookup("k").unwrap().unwrap(), "cafe<&é");
        assert_eq!(load("core-site.xml", config.to_xml()).unwrap().lookup("k").unwrap().unwrap(), "cafe<&é");
    }
}

#[test]
fn includes_are_spliced_in_and_bounded() {
    let site = |body: &str| {
        format!("<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>{body}</configuration>")
    };
    let fallback =
        "<xi:include href='no.xml'><xi:fallback><property name='k' value='v'/></xi:fallback></xi:include>";
    let config = load("core-site.xml", site(&format!("{fallback}<property name='k' value=''/>"))).unwrap();
    assert_eq!(config.lookup("k").unwrap().unwrap(), "v");
    assert!(refusal("core-site.xml", site("<xi:include href='core-site.xml'/>")).contains("cycle"));
    assert!(refusal("core-site.xml", "<a>".repeat(100_000)).contains("nest deeper"));
    assert!(refusal("core-site.xml", "").contains("core-site.xml"));
}

#[test]
fn variables_follow_hadoops_limits() {
    let mut config = Config::new();
    config.set("x", "1").set("self", "a${self}").set("ping", "${pong}").set("pong", "${ping}");
    config.set("stops", "${x}${none}${x}").set("19", "${x}".repeat(19)).set("20", "${x}".repeat(20));
    assert_eq!(config.lookup("self").unwrap().unwrap(), "a${self}");
    assert_eq!(config.lookup("stops").unwrap().unwrap(), "1${none}${x}");
    assert_eq!(config.lookup("19").unwrap().unwrap(), "1".repeat(19));
    assert!(config.lookup("20").is_err() && config.lookup("ping").is_err());
}

#[test]
fn settings_have_types_and_defaults() {
    let mut config = Config::new();
    assert_eq!(config.get(&HOST).unwrap(), "localhost");
    assert_eq!(config.get(&ADDRESS).unwrap().to_string(), "localhost:80");
    config.set("hadoop.tmp.dir", "/data").set("test.root.a.share", " 12.5 ").set("test.address", "nowhere");
    assert_eq!(config.get(&DIRS).unwrap(), [Path::new("/data/a")]);
    assert_eq!(config.get_at(&SHARE, "root.a").unwrap(), 12.5);
    assert_eq!(
        config.get(&ADDRESS).unwrap_err().to_string(),
        "test.address is \"nowhere\", but must be HOST:PORT"
    );

    assert_eq!(ByteSize::parse("1G"), Ok(ByteSize(1 << 30)));
    assert_eq!(Seconds::parse("3"), Ok(Seconds(Duration::from_secs(3))));
    assert_eq!(Millis::parse("2H"), Ok(Millis(Duration::from_secs(7200))));
    assert_eq!(bool::parse("TRUE"), Ok(true));
    assert!(["128mb", "1.5g", "-1", "99999999p"].iter().all(|text| ByteSize::parse(text).is_err()));
    assert!(Millis::parse("1.5s").is_err() && bool::parse("yes").is_err());
}

#[test]
fn yaml_nests_and_a_mistyped_key_is_corrected() {
    let config =
        load("heddle.yaml", "\u{feff}test:\r\n  dirs: [/a, 'file:///b']\r\n  root.a.share: 5\r\n").unwrap();
    assert_eq!(config.get(&DIRS).unwrap(), [Path::new("/a"), Path::new("/b")]);
    config.check_yaml_keys(ALL).unwrap();

    let typo = load("heddle.yaml", "test.adress: a:1").unwrap().check_yaml_keys(ALL).unwrap_err().to_string();
    assert!(
        typo.ends_with("heddle.yaml: there is no setting test.adress; did you mean test.address?"),
        "{typo}"
    );
    assert!(refusal("heddle.yaml", "test.host=a").contains("key: value"));
}

#[test]
fn missing_protection_is_refused() {
    let check = |value| Config::new().set("hadoop.security.authentication", value).check_protections();
    check("SIMPLE").unwrap();
    assert!(check("kerberos").unwrap_err().to_string().contains("asks for Kerberos"));
}

#[test]
fn generic_options_end_at_the_first_other_argument() {
    let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
    let mut config = Config::new();
    let args = words("-D fs.default.name=hdfs://a -fs hdfs://b -Dk=x=y in -Dlate=1");
    assert_eq!(config.apply_generic_options(&args).unwrap(), ["in", "-Dlate=1"]);
    assert_eq!(config.iter().collect::<Vec<_>>(), [("fs.defaultFS", "hdfs://a"), ("k", "x=y")]);
    for bad in ["-D", "-D k", "-conf absent.xml", "-files", "-jt a"] {
        assert!(config.apply_generic_options(&words(bad)).is_err(), "{bad}");
    }
}
