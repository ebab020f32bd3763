//! Counters under the names by which Hadoop's programs know them. A job keeps only display names.

use heddle_mapreduce::Counters;

use super::proto;

/// One of Hadoop's own groups: its class, its display name, and its members' in the order of its reports.
struct Known(&'static str, &'static str, &'static [(&'static str, &'static str)]);

/// A display name's trailing space is Hadoop's.
const KNOWN: [Known; 4] = [
    Known(
        "org.apache.hadoop.mapreduce.JobCounter",
        "Job Counters ",
        &[
            ("NUM_FAILED_MAPS", "Failed map tasks"),
            ("NUM_FAILED_REDUCES", "Failed reduce tasks"),
            ("NUM_KILLED_MAPS", "Killed map tasks"),
            ("NUM_KILLED_REDUCES", "Killed reduce tasks"),
            ("TOTAL_LAUNCHED_MAPS", "Launched map tasks"),
            ("TOTAL_LAUNCHED_REDUCES", "Launched reduce tasks"),
            ("OTHER_LOCAL_MAPS", "Other local map tasks"),
            ("DATA_LOCAL_MAPS", "Data-local map tasks"),
            ("RACK_LOCAL_MAPS", "Rack-local map tasks"),
            ("TOTAL_LAUNCHED_UBERTASKS", "TOTAL_LAUNCHED_UBERTASKS"),
            ("NUM_UBER_SUBMAPS", "NUM_UBER_SUBMAPS"),
            ("NUM_UBER_SUBREDUCES", "NUM_UBER_SUBREDUCES"),
            ("NUM_FAILED_UBERTASKS", "NUM_FAILED_UBERTASKS"),
            ("MILLIS_MAPS", "Total time spent by all map tasks (ms)"),
            ("MILLIS_REDUCES", "Total time spent by all reduce tasks (ms)"),
            ("VCORES_MILLIS_MAPS", "Total vcore-milliseconds taken by all map tasks"),
            ("VCORES_MILLIS_REDUCES", "Total vcore-milliseconds taken by all reduce tasks"),
            ("MB_MILLIS_MAPS", "Total megabyte-milliseconds taken by all map tasks"),
            ("MB_MILLIS_REDUCES", "Total megabyte-milliseconds taken by all reduce tasks"),
        ],
    ),
    Known(
        "org.apache.hadoop.mapreduce.TaskCounter",
        "Map-Reduce Framework",
        &[
            ("MAP_INPUT_RECORDS", "Map input records"),
            ("MAP_OUTPUT_RECORDS", "Map output records"),
            ("MAP_OUTPUT_BYTES", "Map output bytes"),
            ("MAP_OUTPUT_MATERIALIZED_BYTES", "Map output materialized bytes"),
            ("COMBINE_INPUT_RECORDS", "Combine input records"),
            ("COMBINE_OUTPUT_RECORDS", "Combine output records"),
            ("REDUCE_INPUT_GROUPS", "Reduce input groups"),
            ("REDUCE_SHUFFLE_BYTES", "Reduce shuffle bytes"),
            ("REDUCE_INPUT_RECORDS", "Reduce input records"),
            ("REDUCE_OUTPUT_RECORDS", "Reduce output records"),
            ("SPILLED_RECORDS", "Spilled Records"),
            ("SHUFFLED_MAPS", "Shuffled Maps "),
            ("FAILED_SHUFFLE", "Failed Shuffles"),
        ],
    ),
    Known(
        "org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter",
        "File Input Format Counters ",
        &[("BYTES_READ", "Bytes Read")],
    ),
    Known(
        "org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter",
        "File Output Format Counters ",
        &[("BYTES_WRITTEN", "Bytes Written")],
    ),
];

/// What a group or a counter is called by programs, and by reports.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label<'a> {
    pub name: &'a str,
    pub display: &'a str,
}

impl<'a> Label<'a> {
    fn plain(name: &'a str) -> Self {
        Self { name, display: name }
    }

    /// Whether a user who typed `text` means this.
    pub fn answers_to(&self, text: &str) -> bool {
        self.name == text || self.display.trim_end() == text.trim_end()
    }
}

#[derive(Debug, PartialEq)]
pub struct Group<'a> {
    pub label: Label<'a>,
    pub members: Vec<(Label<'a>, i64)>,
}

/// A job's groups, in Hadoop's order.
pub fn groups(counters: &Counters) -> Vec<Group<'_>> {
    let mut groups = Vec::new();
    for (group, members) in counters.groups() {
        let mut members = Vec::from_iter(members.map(|(name, value)| (Label::plain(name), value)));
        if let Some(Known(name, display, known)) = KNOWN.iter().find(|known| known.1.trim_end() == group) {
            let mut standard = Vec::new();
            for &(name, display) in *known {
                let found = members.extract_if(.., |(label, _)| label.name == display.trim_end());
                standard.extend(found.map(|(_, value)| (Label { name, display }, value)));
            }
            groups.push(Group { label: Label { name, display }, members: standard });
        }
        // Hadoop's own groups can hold nothing else, so what a job adds to one is a group of its own.
        groups.push(Group { label: Label::plain(group), members });
    }
    groups.retain(|group| !group.members.is_empty());
    in_order(groups)
}

/// The groups of a reply, in Hadoop's order.
pub fn groups_on_wire(counters: &proto::Counters) -> Vec<Group<'_>> {
    fn group(group: &proto::CounterGroup) -> Group<'_> {
        let members = group.counters.iter().filter_map(|entry| entry.value.as_ref());
        Group {
            label: Label { name: group.name(), display: group.display_name() },
            members: members
                .map(|it| (Label { name: it.name(), display: it.display_name() }, it.value()))
                .collect(),
        }
    }
    in_order(counters.counter_groups.iter().filter_map(|entry| entry.value.as_ref()).map(group).collect())
}

/// The groups of the framework's core come first, and then the rest by name.
fn in_order(mut groups: Vec<Group<'_>>) -> Vec<Group<'_>> {
    let is_core =
        |name: &str| name.strip_prefix("org.apache.hadoop.mapreduce.").is_some_and(|it| !it.contains('.'));
    groups.sort_by_key(|group| (!is_core(group.label.name), group.label.name));
    groups
}

impl From<&Counters> for proto::Counters {
    fn from(counters: &Counters) -> Self {
        let text = |text: &str| Some(text.to_owned());
        let member = |(label, value): (Label, i64)| proto::StringCounterMap {
            key: text(label.name),
            value: Some(proto::Counter {
                name: text(label.name),
                display_name: text(label.display),
                value: Some(value),
            }),
        };
        let group = |Group { label, members }| proto::StringCounterGroupMap {
            key: text(label.name),
            value: Some(proto::CounterGroup {
                name: text(label.name),
                display_name: text(label.display),
                counters: members.into_iter().map(member).collect(),
            }),
        };
        Self { counter_groups: groups(counters).into_iter().map(group).collect() }
    }
}

#[cfg(test)]
mod tests {
    use heddle_mapreduce::counters::{FRAMEWORK, MAP_INPUT_RECORDS, SHUFFLED_MAPS};

    use super::*;

    #[test]
    fn standard_counters_get_hadoops_names_and_none_is_lost() {
        let mut counters = Counters::new();
        for (group, name) in [
            ("Errors", "bad"),
            (FRAMEWORK, SHUFFLED_MAPS),
            (FRAMEWORK, MAP_INPUT_RECORDS),
            (FRAMEWORK, "mine"),
        ] {
            counters.add(group, name, 1);
        }
        let names = |group: &Group| {
            let members = Vec::from_iter(group.members.iter().map(|(label, _)| label.name));
            format!("{}: {}", group.label.name, members.join(" "))
        };
        assert_eq!(
            Vec::from_iter(groups(&counters).iter().map(names)),
            [
                "org.apache.hadoop.mapreduce.TaskCounter: MAP_INPUT_RECORDS SHUFFLED_MAPS",
                "Errors: bad",
                "Map-Reduce Framework: mine"
            ]
        );
        assert_eq!(groups_on_wire(&(&counters).into()), groups(&counters));
    }
}
