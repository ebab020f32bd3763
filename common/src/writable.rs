//! Hadoop's `Writable` encodings. Its variable-length integers are not protobuf's.

use std::fmt::{Debug, UpperExp};
use std::io::{self, Read};

/// A float or a double as Java prints it.
pub fn java_number(number: impl Into<f64> + Debug + UpperExp + Copy) -> String {
    let size = number.into().abs();
    if size == 0.0 || !size.is_finite() || (1e-3..1e7).contains(&size) {
        return format!("{number:?}").replace("inf", "Infinity");
    }
    let text = format!("{number:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

/// Values from -112 to 127 take one byte. Others take a marker of sign and length, then big-endian bytes.
pub fn put_vlong(out: &mut Vec<u8>, value: i64) {
    if (-112..=127).contains(&value) {
        return out.push(value as u8);
    }
    let (magnitude, first_marker) = if value < 0 { (!value, -120) } else { (value, -112) };
    let length = 8 - magnitude.leading_zeros() as usize / 8;
    out.push((first_marker - length as i8) as u8);
    out.extend_from_slice(&magnitude.to_be_bytes()[8 - length..]);
}

pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_vlong(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

pub fn put_text(out: &mut Vec<u8>, text: &str) {
    put_bytes(out, text.as_bytes());
}

pub fn get_vlong(input: &mut impl Read) -> io::Result<i64> {
    let mut marker = [0];
    input.read_exact(&mut marker)?;
    let (length, is_negative) = match marker[0] as i8 {
        value @ -112.. => return Ok(value.into()),
        marker @ -120.. => (-112 - marker, false),
        marker => (-120 - marker, true),
    };
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes[8 - length as usize..])?;
    let magnitude = i64::from_be_bytes(bytes);
    Ok(if is_negative { !magnitude } else { magnitude })
}

pub fn get_bytes(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let length = u64::try_from(get_vlong(input)?).map_err(invalid_data)?;
    // Grown as bytes arrive, so that a false length allocates nothing.
    let mut bytes = Vec::new();
    if (input.take(length).read_to_end(&mut bytes)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

pub fn get_text(input: &mut impl Read) -> io::Result<String> {
    String::from_utf8(get_bytes(input)?).map_err(invalid_data)
}

pub(crate) fn invalid_data(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_have_hadoops_bytes() {
        let cases: [(i64, &[u8]); 7] = [
            (127, &[0x7f]),
            (-112, &[0x90]),
            (128, &[0x8f, 0x80]),
            (256, &[0x8e, 1, 0]),
            (-113, &[0x87, 0x70]),
            (i64::MAX, &[0x88, 0x7f, 255, 255, 255, 255, 255, 255, 255]),
            (i64::MIN, &[0x80, 0x7f, 255, 255, 255, 255, 255, 255, 255]),
        ];
        for (value, mut bytes) in cases {
            let mut out = Vec::new();
            put_vlong(&mut out, value);
            assert_eq!(out, bytes);
            assert_eq!(get_vlong(&mut bytes).unwrap(), value);
        }
    }

    #[test]
    fn a_false_length_is_an_error() {
        for length in [-1, 4, i64::MAX] {
            let mut bytes = Vec::new();
            put_vlong(&mut bytes, length);
            bytes.extend(b"abc");
            assert!(get_bytes(&mut &bytes[..]).is_err());
        }
    }
}
