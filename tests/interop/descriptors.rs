//! Compares our `.proto` files with the descriptors in stock's jars.

use std::collections::{BTreeMap, BTreeSet};

use heddle_harness::{CommandExt, repository, stock};
use prost::Message;
use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorSet};

const PROTO_DIRS: [&str; 4] = ["common/proto", "hdfs/client/proto", "mrappmaster/proto", "yarn/proto"];
/// Fields from this number up are our own additions to stock's messages.
const FIRST_OWN_FIELD: i32 = 1000;

/// For each message and enum, what each of its numbers means.
type Facts = BTreeMap<String, BTreeSet<String>>;

#[test]
fn every_field_has_stocks_number_type_and_label() {
    let source = repository().join("tests/peers/Descriptors.java");
    let stock = stock::java(repository(), &[], source.to_str().unwrap()).arg(stock::jars()).stdout_bytes();
    let stock = facts(&FileDescriptorSet::decode(&stock[..]).unwrap());

    let dirs = PROTO_DIRS.map(|dir| repository().join(dir));
    let files = dirs.iter().flat_map(|dir| dir.read_dir().unwrap()).map(|entry| entry.unwrap().path());
    let ours = facts(&protox::compile(files, &dirs).unwrap());
    assert!(ours.len() > 100, "only {} types were found", ours.len());

    let mut differences = Vec::new();
    for (name, members) in &ours {
        match stock.get(name) {
            None => differences.push(format!("stock has no {name}")),
            Some(theirs) => {
                differences.extend(members.difference(theirs).map(|member| format!("{name}: {member}")))
            }
        }
    }
    assert!(differences.is_empty(), "these differ from stock:\n{}", differences.join("\n"));
}

fn facts(set: &FileDescriptorSet) -> Facts {
    let mut facts = Facts::new();
    for file in set.file.iter().filter(|file| file.package().starts_with("hadoop.")) {
        collect(file.package(), &file.message_type, &file.enum_type, &mut facts);
    }
    facts
}

fn collect(scope: &str, messages: &[DescriptorProto], enums: &[EnumDescriptorProto], facts: &mut Facts) {
    for message in messages {
        let name = plain(&format!("{scope}.{}", message.name()));
        let fields = message.field.iter().filter(|field| field.number() < FIRST_OWN_FIELD).map(|field| {
            let is_packed = field.options.as_ref().is_some_and(|options| options.packed());
            let (label, kind, of) = (field.label(), field.r#type(), plain(field.type_name()));
            let spelling = field.name().replace('_', "").to_lowercase();
            format!("{} {label:?} {kind:?} {of} {spelling} packed={is_packed}", field.number())
        });
        facts.insert(name.clone(), fields.collect());
        collect(&name, &message.nested_type, &message.enum_type, facts);
    }
    for choice in enums {
        let values = choice.value.iter().map(|value| format!("{} {}", value.number(), value.name()));
        facts.insert(plain(&format!("{scope}.{}", choice.name())), values.collect());
    }
}

/// Our names are stock's without their suffix.
fn plain(name: &str) -> String {
    name.split('.').map(|part| part.strip_suffix("Proto").unwrap_or(part)).collect::<Vec<_>>().join(".")
}
