//! The classes of a SequenceFile's keys and values, and their plain form: the bytes of a `Text` or a
//! `BytesWritable`, and a number as text.

use std::io::{self, Write};
use std::str::FromStr;

use heddle_common::config::SettingValue;
use heddle_common::writable::{get_vlong, put_bytes, put_vlong};
use serde::{Deserialize, Serialize};

use crate::binary::damaged;

const PACKAGE: &str = "org.apache.hadoop.io.";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Writable {
    Text,
    Bytes,
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    VInt,
    VLong,
    Float,
    Double,
    /// Any other class. Its plain form is what Java serialized.
    Other(String),
}

const KNOWN: [(Writable, &str); 12] = [
    (Writable::Text, "Text"),
    (Writable::Bytes, "BytesWritable"),
    (Writable::Null, "NullWritable"),
    (Writable::Boolean, "BooleanWritable"),
    (Writable::Byte, "ByteWritable"),
    (Writable::Short, "ShortWritable"),
    (Writable::Int, "IntWritable"),
    (Writable::Long, "LongWritable"),
    (Writable::VInt, "VIntWritable"),
    (Writable::VLong, "VLongWritable"),
    (Writable::Float, "FloatWritable"),
    (Writable::Double, "DoubleWritable"),
];

impl Writable {
    pub fn of_class(class: &str) -> Self {
        let name = class.strip_prefix(PACKAGE).unwrap_or(class);
        let known = KNOWN.into_iter().find(|(_, known)| known.eq_ignore_ascii_case(name));
        known.map_or_else(|| Self::Other(class.to_owned()), |(writable, _)| writable)
    }

    pub fn class(&self) -> String {
        match (self, KNOWN.iter().find(|(known, _)| known == self)) {
            (Self::Other(class), _) => class.clone(),
            (_, known) => format!("{PACKAGE}{}", known.expect("every variant is listed").1),
        }
    }

    /// Appends the plain form of a serialized field.
    pub fn plain(&self, mut field: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        fn fixed<const N: usize>(field: &[u8]) -> io::Result<[u8; N]> {
            field.try_into().map_err(|_| damaged(format!("a field has {} bytes, not {N}", field.len())))
        }
        let integer = match self {
            Self::Text | Self::Bytes => {
                let len = match self {
                    Self::Text => get_vlong(&mut field)?,
                    _ => u32::from_be_bytes(fixed(field.split_off(..4).unwrap_or_default())?).into(),
                };
                let is_whole = len == field.len() as i64;
                return if is_whole {
                    out.write_all(field)
                } else {
                    Err(damaged("a field has the wrong length"))
                };
            }
            Self::Null | Self::Other(_) => return out.write_all(field),
            Self::Boolean => return write!(out, "{}", fixed(field)? != [0]),
            Self::Float => return write_fraction(f32::from_be_bytes(fixed(field)?), out),
            Self::Double => return write_fraction(f64::from_be_bytes(fixed(field)?), out),
            Self::Byte => i8::from_be_bytes(fixed(field)?).into(),
            Self::Short => i16::from_be_bytes(fixed(field)?).into(),
            Self::Int => i32::from_be_bytes(fixed(field)?).into(),
            Self::Long => i64::from_be_bytes(fixed(field)?),
            Self::VInt | Self::VLong => get_vlong(&mut field)?,
        };
        out.write_all(itoa::Buffer::new().format(integer).as_bytes())
    }

    /// Appends what the class's `toString` gives.
    pub fn text(&self, field: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Null => out.write_all(b"(null)"),
            Self::Bytes => {
                let mut bytes = Vec::new();
                self.plain(field, &mut bytes)?;
                let mut spaces = std::iter::once("").chain(std::iter::repeat(" "));
                bytes.iter().zip(&mut spaces).try_for_each(|(byte, space)| write!(out, "{space}{byte:02x}"))
            }
            Self::Other(class) => Err(damaged(format!("only Java can turn a {class} into text"))),
            _ => self.plain(field, out),
        }
    }

    /// Appends the serialized form of a plain field.
    pub fn serialize(&self, plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Text => put_bytes(out, plain),
            Self::Bytes => {
                out.extend(i32::try_from(plain.len()).map_err(io::Error::other)?.to_be_bytes());
                out.extend_from_slice(plain);
            }
            Self::Null if !plain.is_empty() => return Err(self.misfit(plain)),
            Self::Null | Self::Other(_) => out.extend_from_slice(plain),
            Self::Boolean => out.push(self.parse_plain::<bool>(plain)?.into()),
            Self::Byte => out.extend(self.parse_plain::<i8>(plain)?.to_be_bytes()),
            Self::Short => out.extend(self.parse_plain::<i16>(plain)?.to_be_bytes()),
            Self::Int => out.extend(self.parse_plain::<i32>(plain)?.to_be_bytes()),
            Self::Long => out.extend(self.parse_plain::<i64>(plain)?.to_be_bytes()),
            Self::VInt => put_vlong(out, self.parse_plain::<i32>(plain)?.into()),
            Self::VLong => put_vlong(out, self.parse_plain(plain)?),
            Self::Float => out.extend(self.parse_plain::<f32>(plain)?.to_be_bytes()),
            Self::Double => out.extend(self.parse_plain::<f64>(plain)?.to_be_bytes()),
        }
        Ok(())
    }

    fn parse_plain<T: FromStr>(&self, plain: &[u8]) -> io::Result<T> {
        str::from_utf8(plain).ok().and_then(|text| text.parse().ok()).ok_or_else(|| self.misfit(plain))
    }

    fn misfit(&self, plain: &[u8]) -> io::Error {
        let start = plain[..plain.len().min(40)].escape_ascii();
        io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("\"{start}\" cannot be stored as a {}", self.class()),
        )
    }
}

impl SettingValue for Writable {
    const KIND: &'static str = "class";

    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self::of_class(text))
    }
}

/// As Java does: plainly from 0.001 up to ten million, and otherwise as `1.5E10`.
fn write_fraction<F>(number: F, out: &mut Vec<u8>) -> io::Result<()>
where
    F: Into<f64> + Copy + std::fmt::Debug + std::fmt::UpperExp,
{
    let wide: f64 = number.into();
    if wide.is_infinite() {
        return write!(out, "{}Infinity", if wide < 0.0 { "-" } else { "" });
    }
    if wide.is_nan() || wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        return write!(out, "{number:?}");
    }
    let text = format!("{number:E}");
    out.write_all(if text.contains('.') { text } else { text.replace('E', ".0E") }.as_bytes())
}
