//! The `-k` options of the key-field partitioner and comparator, which resemble those of `sort`.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::protocol::find;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyFields {
    separator: Vec<u8>,
    parts: Vec<Part>,
}

/// One `-k`. Fields and characters count from 1, and an end of 0 is open.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Part {
    first_field: usize,
    first_char: usize,
    last_field: usize,
    last_char: usize,
    is_numeric: bool,
    is_reversed: bool,
}

const WHOLE_KEY: Part = Part {
    first_field: 1,
    first_char: 1,
    last_field: 0,
    last_char: 0,
    is_numeric: false,
    is_reversed: false,
};

impl KeyFields {
    /// The error completes "must be …".
    pub fn parse(options: &str, separator: Vec<u8>) -> Result<Self, &'static str> {
        const EXPECTED: &str = "options such as -k1,1 -k2.3,2.5nr, with fields and characters counted from 1";
        let (mut parts, mut global, mut words) = (Vec::new(), WHOLE_KEY, options.split_whitespace());
        while let Some(word) = words.next() {
            match word.strip_prefix("-k") {
                Some("") => parts.push(words.next().and_then(Part::parse).ok_or(EXPECTED)?),
                Some(part) => parts.push(Part::parse(part).ok_or(EXPECTED)?),
                // Hadoop passes over any other word, and jobs have come to hold some.
                None => {
                    global.is_numeric |= matches!(word, "-n" | "-nr");
                    global.is_reversed |= matches!(word, "-r" | "-nr");
                }
            }
        }
        if parts.is_empty() {
            parts.push(WHOLE_KEY);
        }
        for part in parts.iter_mut().filter(|part| !part.is_numeric && !part.is_reversed) {
            (part.is_numeric, part.is_reversed) = (global.is_numeric, global.is_reversed);
        }
        Ok(Self { separator, parts })
    }

    /// The bytes that each `-k` selects, unless the key ends before them.
    pub fn selected<'a>(&self, key: &'a [u8]) -> impl Iterator<Item = Option<&'a [u8]>> {
        self.parts.iter().map(move |part| {
            let start = self.field_start(key, part.first_field)? + part.first_char - 1;
            let end = match (self.field_start(key, part.last_field), part.last_char) {
                (None, _) => key.len(),
                (Some(at), 0) => find(&key[at..], &self.separator).map_or(key.len(), |len| at + len),
                (Some(at), last_char) => key.len().min(at + last_char),
            };
            (start < key.len()).then(|| &key[start..end.max(start)])
        })
    }

    fn field_start(&self, key: &[u8], field: usize) -> Option<usize> {
        let skip = |at: usize, _| Some(at + find(&key[at..], &self.separator)? + self.separator.len());
        (0..field.checked_sub(1)?).try_fold(0, skip)
    }

    /// Appends bytes that sort as the key should. No key's are a prefix of another's.
    pub fn write_sort_key(&self, key: &[u8], out: &mut Vec<u8>) {
        for (part, selected) in self.parts.iter().zip(self.selected(key)) {
            let start = out.len();
            match selected {
                None => out.push(MISSING),
                Some(text) if part.is_numeric => write_number(text, out),
                Some(text) => write_text(text, out),
            }
            if part.is_reversed {
                invert(&mut out[start..]);
            }
        }
    }
}

impl Part {
    fn parse(text: &str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^([0-9]+)(?:\.([0-9]+))?[nr]*(?:,([0-9]+)(?:\.([0-9]+))?[nr]*)?$")
                .expect("it is valid")
        });
        let found = FORM.captures(text)?;
        let number = |group, least: u32| {
            let number = found.get(group).map_or(Some(least), |digits| digits.as_str().parse().ok());
            number.filter(|number| *number >= least).map(|number| number as usize)
        };
        Some(Self {
            first_field: number(1, 1)?,
            first_char: number(2, 1)?,
            last_field: number(3, 0)?,
            last_char: number(4, 0)?,
            is_numeric: text.contains('n'),
            is_reversed: text.contains('r'),
        })
    }
}

const MISSING: u8 = 0;
const END: u8 = 1;
const ESCAPE: u8 = 2;
const NEGATIVE: u8 = 1;
const POSITIVE: u8 = 2;

fn write_text(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        if byte <= ESCAPE {
            out.push(ESCAPE);
        }
        out.push(byte);
    }
    out.push(END);
}

/// A number is a minus, digits, a point and digits, each of them optional, and has any length.
fn write_number(text: &[u8], out: &mut Vec<u8>) {
    fn digits(text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
    }
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let (whole, rest) = digits(unsigned);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), digits);
    let whole = &whole[whole.iter().take_while(|digit| **digit == b'0').count()..];
    let fraction = &fraction[..fraction.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 1)];
    let is_negative = unsigned.len() < text.len() && !(whole.is_empty() && fraction.is_empty());

    out.push(if is_negative { NEGATIVE } else { POSITIVE });
    let start = out.len();
    out.push(whole.len().min(u8::MAX.into()) as u8);
    if whole.len() >= u8::MAX.into() {
        out.extend((whole.len() as u32).to_be_bytes());
    }
    out.extend_from_slice(whole);
    out.extend_from_slice(fraction);
    // Hadoop tells equal numbers apart by the one byte that follows them.
    out.extend([END, rest.first().copied().unwrap_or(0)]);
    if is_negative {
        invert(&mut out[start..]);
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sort_key(options: &str, key: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        KeyFields::parse(options, b"|".to_vec()).unwrap().write_sort_key(key.as_bytes(), &mut bytes);
        bytes
    }

    #[test]
    fn sort_keys_ascend() {
        let long = "9".repeat(300);
        for (options, keys) in [
            ("-n", &["", "-10", "-9.5", "-9", "-.1", "0", "x", ".01", "0.1", "2", "010", &long][..]),
            ("-r", &["b", "a\u{3}", "a\u{2}", "a\u{1}", "a\0", "a", ""]),
            ("-k2,2 -k 1,1nr", &["1", "1||", "10|a", "9|a", "10|ab"]),
            ("-r -k2.2,2.3 -k1,1n", &["1|azz", "2|bzzz", "1|zaa", "1|z"]),
        ] {
            for pair in keys.windows(2) {
                assert!(sort_key(options, pair[0]) < sort_key(options, pair[1]), "{options}: {pair:?}");
            }
        }
    }

    #[test]
    fn only_the_selected_parts_count() {
        assert_eq!(sort_key("-k2,2n", "a|-0.0"), sort_key("-k2,2n", "b|000"));
        assert_eq!(sort_key("-k2n", "a|1.50|x"), sort_key("-k2n", "b|01.5|y"));
        for bad in ["-k", "-k0", "-k1.0", "-k1,1g", "-k99999999999"] {
            assert!(KeyFields::parse(bad, vec![0]).is_err(), "{bad}");
        }
    }
}
