use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{InvalidRecord, or_zero, present, required};
use crate::proto;
use crate::proto::ApplicationAccessType::{AppaccessModifyApp, AppaccessViewApp};

wire_enum! {
    /// Whether a localized file is used as it is or unpacked.
    ResourceKind = LocalResourceType {
        Archive = Archive, "ARCHIVE";
        File = File, "FILE";
        Pattern = Pattern, "PATTERN";
    }
}

wire_enum! {
    /// Who shares a node's copy of a localized file.
    Visibility = LocalResourceVisibility {
        /// Everyone. The source must be readable by everyone.
        Public = Public, "PUBLIC";
        /// All applications of one user.
        Private = Private, "PRIVATE";
        /// The containers of one application.
        Application = Application, "APPLICATION";
    }
}

/// A file that the NodeManager fetches before it starts a container.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalResource {
    /// `scheme://authority/path`, with nothing escaped.
    pub url: String,
    pub size: u64,
    /// The source's modification time. A source with any other is refused.
    pub modified_ms: u64,
    pub kind: ResourceKind,
    pub visibility: Visibility,
    /// For [`ResourceKind::Pattern`]: a regular expression for the whole names of the entries to unpack.
    pub pattern: Option<String>,
}

impl From<LocalResource> for proto::LocalResource {
    fn from(resource: LocalResource) -> Self {
        Self {
            resource: Some(split_url(&resource.url)),
            size: Some(resource.size as i64),
            timestamp: Some(resource.modified_ms as i64),
            r#type: Some(resource.kind.into()),
            visibility: Some(resource.visibility.into()),
            pattern: resource.pattern,
        }
    }
}

impl TryFrom<proto::LocalResource> for LocalResource {
    type Error = InvalidRecord;

    fn try_from(wire: proto::LocalResource) -> Result<Self, InvalidRecord> {
        Ok(Self {
            size: or_zero(wire.size()),
            modified_ms: or_zero(wire.timestamp()),
            kind: required(wire.r#type, "local resource's type")?,
            visibility: required(wire.visibility, "local resource's visibility")?,
            url: join_url(&present(wire.resource, "local resource's URL")?),
            pattern: wire.pattern,
        })
    }
}

fn split_url(url: &str) -> proto::Url {
    let (scheme, rest) = url.split_once(':').filter(|_| !url.starts_with('/')).unwrap_or(("", url));
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    let with_port = authority.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = with_port.unwrap_or((authority, -1));
    let unless_empty = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    proto::Url {
        scheme: unless_empty(scheme),
        host: unless_empty(host),
        port: Some(port),
        file: unless_empty(path),
    }
}

fn join_url(url: &proto::Url) -> String {
    match (url.scheme(), url.port()) {
        ("", _) => url.file().to_owned(),
        (scheme, port @ 1..) => format!("{scheme}://{}:{port}{}", url.host(), url.file()),
        (scheme, _) => format!("{scheme}://{}{}", url.host(), url.file()),
    }
}

/// Who, besides its submitter and the administrators, may see and change an application. Each list has
/// Hadoop's form: `users groups` with commas inside each, or `*`. An empty one names nobody.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApplicationAcls {
    pub view: String,
    pub modify: String,
}

/// What to run in a container.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchContext {
    /// Files by the relative path at which they appear in the work folder.
    pub resources: BTreeMap<String, LocalResource>,
    /// Bash expands each value as if it stood between double quotes.
    pub environment: BTreeMap<String, String>,
    /// Joined by spaces, expanded as if between double quotes, then run by bash. See [`Self::quote`].
    pub commands: Vec<String>,
    /// Encoded `Credentials`, or nothing.
    pub tokens: Vec<u8>,
    /// Data for the node's auxiliary services, by service name.
    pub service_data: BTreeMap<String, Vec<u8>>,
    pub acls: ApplicationAcls,
}

impl LaunchContext {
    /// Makes `text` reach the program as one argument, unchanged, when placed in `commands`.
    pub fn quote(text: &str) -> String {
        let mut word = String::from("'");
        for character in text.chars() {
            match character {
                '\'' => word.push_str(r"'\\''"),
                '"' | '$' | '`' | '\\' => word.extend(['\\', character]),
                // An empty pair of quotes keeps the NodeManager from seeing one of its placeholders.
                '{' | '}' | '<' => word.extend([character, '\'', '\'']),
                _ => word.push(character),
            }
        }
        word + "'"
    }
}

impl From<LaunchContext> for proto::ContainerLaunchContext {
    fn from(context: LaunchContext) -> Self {
        let resource = |(key, value): (_, LocalResource)| proto::StringLocalResourceMap {
            key: Some(key),
            value: Some(value.into()),
        };
        let variable = |(key, value)| proto::StringStringMap { key: Some(key), value: Some(value) };
        let service = |(key, value)| proto::StringBytesMap { key: Some(key), value: Some(value) };
        let acls = [(AppaccessViewApp, context.acls.view), (AppaccessModifyApp, context.acls.modify)];
        let acls = acls.into_iter().filter(|(_, acl)| !acl.is_empty());
        let acl = |(kind, acl)| proto::ApplicationAclMap { access_type: Some(kind as i32), acl: Some(acl) };
        Self {
            application_acls: acls.map(acl).collect(),
            local_resources: context.resources.into_iter().map(resource).collect(),
            tokens: (!context.tokens.is_empty()).then_some(context.tokens),
            service_data: context.service_data.into_iter().map(service).collect(),
            environment: context.environment.into_iter().map(variable).collect(),
            command: context.commands,
        }
    }
}

impl TryFrom<proto::ContainerLaunchContext> for LaunchContext {
    type Error = InvalidRecord;

    fn try_from(wire: proto::ContainerLaunchContext) -> Result<Self, InvalidRecord> {
        let mut context =
            Self { commands: wire.command, tokens: wire.tokens.unwrap_or_default(), ..Self::default() };
        for entry in wire.local_resources {
            context
                .resources
                .insert(present(entry.key, "link name")?, required(entry.value, "local resource")?);
        }
        for entry in wire.environment {
            context
                .environment
                .insert(present(entry.key, "variable's name")?, entry.value.unwrap_or_default());
        }
        for entry in wire.service_data {
            context
                .service_data
                .insert(present(entry.key, "service's name")?, entry.value.unwrap_or_default());
        }
        for entry in wire.application_acls {
            let list = match entry.access_type() {
                AppaccessViewApp => &mut context.acls.view,
                AppaccessModifyApp => &mut context.acls.modify,
            };
            *list = entry.acl.unwrap_or_default();
        }
        Ok(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_survive_the_wire() {
        for url in ["hdfs://host:8020/a b/c:d", "hdfs://service/a", "hdfs://[::1]:1/a", "file:///a", "/a:b"] {
            assert_eq!(join_url(&split_url(url)), url);
        }
        assert_eq!(join_url(&split_url("file:/a")), "file:///a");
    }
}
