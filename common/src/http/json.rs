//! The habits of Hadoop's JSON.

use serde_json::{Value, json};

/// `{"outer": {"inner": [...]}}`. Hadoop leaves out an empty list.
pub fn listing(inner: &str, items: impl IntoIterator<Item = Value>) -> Value {
    let items = Vec::from_iter(items);
    if items.is_empty() { json!({}) } else { Value::from_iter([(inner, items)]) }
}

/// The fields of several objects in one.
pub fn merged(objects: impl IntoIterator<Item = Value>) -> Value {
    let fields =
        objects.into_iter().filter_map(|value| if let Value::Object(it) = value { Some(it) } else { None });
    Value::Object(fields.flatten().filter(|(_, value)| !value.is_null()).collect())
}

/// One of Java's floats, without the digits that widening it would add.
pub fn float(number: f64) -> Value {
    (number as f32).to_string().parse::<f64>().ok().filter(|it| it.is_finite()).unwrap_or(0.0).into()
}
