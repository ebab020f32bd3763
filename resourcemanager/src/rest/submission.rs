//! Submitting an application as JSON.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use base64::Engine;
use heddle_common::security::{Caller, Credentials, Token};
use heddle_yarn::{
    ApplicationAcls, InvalidRecord, LaunchContext, LocalResource, ResourceKind, Visibility, proto,
};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::{Manager, Reply, RestError, application_id, body, invalid, resource};

pub async fn new_application(State(shell): Manager) -> Reply {
    let (id, maximum) = shell.with(|cluster| cluster.new_application());
    Ok(Json(json!({"application-id": id.to_string(), "maximum-resource-capability": resource(maximum)})))
}

pub async fn submit(
    State(shell): Manager,
    Extension(caller): Extension<Arc<Caller>>,
    bytes: Bytes,
) -> Result<impl IntoResponse, RestError> {
    let wanted: Context = body(&bytes)?;
    let id = application_id(&wanted.application_id)?;
    let size = |Size { memory, v_cores }| proto::Resource {
        memory: Some(memory.0),
        virtual_cores: v_cores.map(|vcores| vcores.0),
        resource_value_map: Vec::new(),
    };
    let labels = [wanted.am_container_node_label_expression, wanted.app_node_label_expression];
    // By way of the wire's form, so that both ways in share their checks and defaults.
    let context = proto::ApplicationSubmissionContext {
        application_id: Some(id.into()),
        application_name: wanted.application_name,
        queue: wanted.queue,
        priority: wanted.priority.map(|priority| priority.0.into()),
        am_container_spec: wanted
            .am_container_spec
            .map(launch_context)
            .transpose()
            .map_err(invalid)?
            .map(Into::into),
        unmanaged_am: wanted.unmanaged_am.map(|flag| flag.0),
        max_app_attempts: wanted.max_app_attempts.map(|attempts| attempts.0),
        resource: wanted.resource.map(size),
        application_type: wanted.application_type,
        application_tags: wanted.application_tags.unwrap_or_default().tag.0,
        attempt_failures_validity_interval: wanted
            .attempt_failures_validity_interval
            .map(|interval| interval.0),
        node_label_expression: labels.into_iter().flatten().find(|label| !label.is_empty()),
        ..Default::default()
    };
    shell.submit(&caller, context.try_into().map_err(invalid)?).await?;
    let location = format!("http://{}/ws/v1/cluster/apps/{id}", shell.fixed.web_address);
    Ok((StatusCode::ACCEPTED, [(header::LOCATION, location)]))
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Context {
    application_id: String,
    application_name: Option<String>,
    queue: Option<String>,
    priority: Option<Lenient<i32>>,
    am_container_spec: Option<Spec>,
    #[serde(rename = "unmanaged-AM")]
    unmanaged_am: Option<Lenient<bool>>,
    max_app_attempts: Option<Lenient<i32>>,
    resource: Option<Size>,
    application_type: Option<String>,
    application_tags: Option<Tags>,
    attempt_failures_validity_interval: Option<Lenient<i64>>,
    app_node_label_expression: Option<String>,
    am_container_node_label_expression: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Size {
    memory: Lenient<i64>,
    v_cores: Option<Lenient<i32>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tags {
    tag: Several<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Spec {
    local_resources: Option<Entries<File>>,
    environment: Option<Entries<Lenient<String>>>,
    commands: Option<Commands>,
    service_data: Option<Entries<String>>,
    credentials: Option<Secrets>,
    application_acls: Option<Entries<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Commands {
    command: Several<String>,
}

#[derive(Default, Deserialize)]
struct Secrets {
    tokens: Option<Entries<String>>,
    secrets: Option<Entries<String>>,
}

#[derive(Deserialize)]
struct File {
    resource: String,
    r#type: String,
    visibility: String,
    size: Lenient<u64>,
    timestamp: Lenient<u64>,
    pattern: Option<String>,
}

fn launch_context(spec: Spec) -> Result<LaunchContext, InvalidRecord> {
    let secrets = spec.credentials.unwrap_or_default();
    let token = |name: &str, text: String| {
        Token::read_from(&mut &decoded(name, text)?[..])
            .map_err(|error| InvalidRecord(format!("the token {name} is malformed: {error}")))
    };
    let credentials =
        Credentials { tokens: map(secrets.tokens, token)?, secrets: map(secrets.secrets, decoded)? };
    let mut acls = map(spec.application_acls, |_, acl| Ok(acl))?;
    let [view, modify] = ["VIEW_APP", "MODIFY_APP"].map(|kind| acls.remove(kind).unwrap_or_default());
    Ok(LaunchContext {
        resources: map(spec.local_resources, local_resource)?,
        environment: map(spec.environment, |_, value| Ok(value.0))?,
        commands: spec.commands.unwrap_or_default().command.0,
        tokens: credentials.encode(),
        service_data: map(spec.service_data, decoded)?,
        acls: ApplicationAcls { view, modify },
    })
}

fn local_resource(name: &str, file: File) -> Result<LocalResource, InvalidRecord> {
    let unknown =
        |field, value| InvalidRecord(format!("the {field} of the local resource {name} cannot be {value}"));
    Ok(LocalResource {
        kind: ResourceKind::named(&file.r#type).ok_or_else(|| unknown("type", &file.r#type))?,
        visibility: Visibility::named(&file.visibility)
            .ok_or_else(|| unknown("visibility", &file.visibility))?,
        pattern: file.pattern,
        url: file.resource,
        size: file.size.0,
        modified_ms: file.timestamp.0,
    })
}

/// Hadoop reads both of Base64's alphabets, padded or not.
fn decoded(name: &str, text: String) -> Result<Vec<u8>, InvalidRecord> {
    let text = text.replace('+', "-").replace('/', "_").replace(['=', '\r', '\n'], "");
    let bytes = base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(text);
    bytes.map_err(|error| InvalidRecord(format!("the value of {name} is not Base64: {error}")))
}

/// A map, as `{"entry": [{"key": ..., "value": ...}]}`.
#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
struct Entries<T> {
    entry: Option<Several<Entry<T>>>,
}

#[derive(Deserialize)]
struct Entry<T> {
    key: String,
    value: T,
}

fn map<T, U>(
    entries: Option<Entries<T>>,
    convert: impl Fn(&str, T) -> Result<U, InvalidRecord>,
) -> Result<BTreeMap<String, U>, InvalidRecord> {
    let entries = entries.and_then(|entries| entries.entry).into_iter().flat_map(|several| several.0);
    entries.map(|Entry { key, value }| convert(&key, value).map(|value| (key, value))).collect()
}

/// A list, or its only item without the brackets.
#[derive(Default)]
struct Several<T>(Vec<T>);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        let list = if value.is_array() { value } else { Value::Array(vec![value]) };
        serde_json::from_value(list).map(Self).map_err(D::Error::custom)
    }
}

/// A number, boolean or text, in quotes or not.
pub struct Lenient<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        text.parse().map(Self).map_err(|error| D::Error::custom(format!("{value}: {error}")))
    }
}
