//! The types that a setting can have, parsed as Hadoop parses them.

use std::path::PathBuf;
use std::time::Duration;

use crate::net::Address;

pub trait SettingValue: Sized {
    /// What the reference page calls this type.
    const KIND: &'static str;

    /// Parses trimmed text. The error completes "must be …".
    fn parse(text: &str) -> Result<Self, String>;
}

/// A number of bytes, with an optional binary suffix: `128m`, `1G`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ByteSize(pub u64);

/// A duration such as `100ms` or `5m`, in which a bare number counts milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Millis(pub Duration);

/// A duration such as `100ms` or `5m`, in which a bare number counts seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seconds(pub Duration);

macro_rules! integer_values {
    ($($type:ty),+) => {$(
        impl SettingValue for $type {
            const KIND: &'static str = "integer";

            fn parse(text: &str) -> Result<Self, String> {
                text.parse().map_err(|_| format!("a whole number from {} to {}", Self::MIN, Self::MAX))
            }
        }
    )+};
}
integer_values!(u8, u16, u32, u64, usize, i16, i32, i64);

macro_rules! fraction_values {
    ($($type:ty),+) => {$(
        impl SettingValue for $type {
            const KIND: &'static str = "number";

            fn parse(text: &str) -> Result<Self, String> {
                // Hadoop's own files write `0.05f`.
                let number: Option<Self> = text.trim_end_matches(['f', 'F']).parse().ok();
                number.filter(|number| number.is_finite()).ok_or_else(|| "a number, such as 0.5".to_owned())
            }
        }
    )+};
}
fraction_values!(f32, f64);

impl SettingValue for bool {
    const KIND: &'static str = "boolean";

    fn parse(text: &str) -> Result<Self, String> {
        text.to_ascii_lowercase().parse().map_err(|_| "true or false".to_owned())
    }
}

impl SettingValue for String {
    const KIND: &'static str = "text";

    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

impl SettingValue for PathBuf {
    const KIND: &'static str = "path";

    fn parse(text: &str) -> Result<Self, String> {
        match text.strip_prefix("file://").or(text.strip_prefix("file:")).unwrap_or(text) {
            path if path.is_empty() || path.contains("://") => Err("a local path".to_owned()),
            path => Ok(path.into()),
        }
    }
}

impl SettingValue for Address {
    const KIND: &'static str = "host:port";

    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "HOST:PORT".to_owned())
    }
}

impl SettingValue for ByteSize {
    const KIND: &'static str = "size";

    fn parse(text: &str) -> Result<Self, String> {
        const UNITS: [(&str, u64); 6] =
            [("", 1), ("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30), ("t", 1 << 40), ("p", 1 << 50)];
        scaled(text, &UNITS).map(Self).ok_or_else(|| "a size, such as 65536, 64k, 128m or 1g".to_owned())
    }
}

impl SettingValue for Millis {
    const KIND: &'static str = "duration (ms)";

    fn parse(text: &str) -> Result<Self, String> {
        duration(text, Duration::from_millis(1)).map(Self)
    }
}

impl SettingValue for Seconds {
    const KIND: &'static str = "duration (s)";

    fn parse(text: &str) -> Result<Self, String> {
        duration(text, Duration::from_secs(1)).map(Self)
    }
}

/// Empty text is `None`.
impl<T: SettingValue> SettingValue for Option<T> {
    const KIND: &'static str = T::KIND;

    fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() { Ok(None) } else { T::parse(text).map(Some) }
    }
}

impl<T: SettingValue> SettingValue for Vec<T> {
    const KIND: &'static str = "list";

    fn parse(text: &str) -> Result<Self, String> {
        let items = text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty());
        items.map(T::parse).collect::<Result<_, _>>().map_err(|item| format!("a list, each item {item}"))
    }
}

fn duration(text: &str, bare_unit: Duration) -> Result<Duration, String> {
    const SECOND_US: u64 = 1_000_000;
    let units_us = [
        ("", bare_unit.as_micros() as u64),
        ("us", 1),
        ("ms", 1000),
        ("s", SECOND_US),
        ("m", 60 * SECOND_US),
        ("h", 3600 * SECOND_US),
        ("d", 86_400 * SECOND_US),
    ];
    scaled(text, &units_us)
        .map(Duration::from_micros)
        .ok_or_else(|| "a duration, such as 100ms, 30s, 5m, 2h or 1d".to_owned())
}

/// A whole number times the unit that its suffix names.
fn scaled(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let (_, unit) = units.iter().find(|(suffix, _)| suffix.eq_ignore_ascii_case(&text[digits.len()..]))?;
    digits.trim_end().parse::<u64>().ok()?.checked_mul(*unit)
}
