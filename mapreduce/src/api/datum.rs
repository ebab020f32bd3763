//! Keys and values, encoded so that the order of their bytes is the order of the values.
//! The runtime sorts and merges bytes, and never calls a comparator.

use std::cmp::Reverse;
use std::io::Write;

/// A type that can be a key or a value. Decoding borrows from the encoded bytes for `'a`.
///
/// For a type of your own, hand each method on to a tuple of its fields.
pub trait Datum<'a>: Sized {
    /// The encoded length, if it is the same for every value.
    const WIDTH: Option<usize> = None;

    fn encode(&self, place: Place, out: &mut impl Sink);

    /// Takes one value off the front of `bytes`, which `encode` wrote for the same `place`.
    fn decode(bytes: &mut &'a [u8], place: Place) -> Self;

    /// Appends the value as it appears in an output file.
    fn write_text(&self, out: &mut Vec<u8>);

    /// The encoding as a whole key or value, if it is already in memory. This saves a copy.
    #[inline]
    fn verbatim(&self) -> Option<&[u8]> {
        None
    }

    /// Takes the first `count` fields of a whole key off the front of `bytes`.
    #[inline]
    fn skip_fields(bytes: &mut &'a [u8], count: usize) {
        if count > 0 {
            *bytes = &[];
        }
    }
}

/// Where a field stands in its key or value, which decides how it is encoded.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// 0xff where the order is descending. Every byte is XORed with it.
    flip: u8,
    /// Nothing follows, so the field needs no terminator.
    last: bool,
}

impl Place {
    pub(crate) const WHOLE: Self = Self { flip: 0, last: true };

    #[inline]
    fn followed(self) -> Self {
        Self { last: false, ..self }
    }

    #[inline]
    fn reversed(self) -> Self {
        Self { flip: !self.flip, ..self }
    }

    #[inline]
    pub(crate) fn keeps_bytes(self) -> bool {
        self.last && self.flip == 0
    }
}

/// Where encoded bytes go.
pub trait Sink {
    fn put(&mut self, bytes: &[u8]);
}

impl Sink for Vec<u8> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

impl Sink for &mut [u8] {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.split_off_mut(..bytes.len()).expect("a Datum is wider than its WIDTH").copy_from_slice(bytes);
    }
}

/// The encoding of a whole key or value, made in `scratch` unless it is already in memory.
#[inline]
pub(crate) fn encoded<'a, 's>(datum: &'s impl Datum<'a>, scratch: &'s mut Vec<u8>) -> &'s [u8] {
    if let Some(bytes) = datum.verbatim() {
        return bytes;
    }
    scratch.clear();
    datum.encode(Place::WHOLE, scratch);
    scratch
}

#[inline]
pub(crate) fn decoded<'a, D: Datum<'a>>(mut bytes: &'a [u8]) -> D {
    D::decode(&mut bytes, Place::WHOLE)
}

const TRUNCATED: &str = "a Datum decodes more than it encoded";

#[inline]
fn take<'a>(bytes: &mut &'a [u8], len: usize) -> &'a [u8] {
    bytes.split_off(..len).expect(TRUNCATED)
}

const TERMINATOR: u8 = 0;
const ESCAPE: u8 = 1;

/// Unless they come last, bytes end with a terminator, and 0 and 1 are escaped as `01 01` and `01 02`.
/// Where escaping or flipping changed them, the original follows, so that decoding can always borrow.
/// That copy cannot affect the order, because the bytes before it determine it.
impl<'a> Datum<'a> for &'a [u8] {
    #[inline]
    fn encode(&self, place: Place, out: &mut impl Sink) {
        if place.keeps_bytes() {
            return out.put(self);
        }
        let flip = place.flip;
        if flip != 0 || memchr::memchr2(TERMINATOR, ESCAPE, self).is_some() {
            for &byte in *self {
                match byte {
                    TERMINATOR | ESCAPE => out.put(&[ESCAPE ^ flip, (byte + 1) ^ flip]),
                    _ => out.put(&[byte ^ flip]),
                }
            }
            out.put(&[TERMINATOR ^ flip]);
            out.put(self);
        } else {
            out.put(self);
            out.put(&[TERMINATOR]);
        }
    }

    #[inline]
    fn decode(bytes: &mut &'a [u8], place: Place) -> Self {
        if place.keeps_bytes() {
            return std::mem::take(bytes);
        }
        let end = memchr::memchr(TERMINATOR ^ place.flip, bytes).expect(TRUNCATED);
        let escaped = &take(bytes, end + 1)[..end];
        let (mut escapes, mut rest) = (0, escaped);
        while let Some(at) = memchr::memchr(ESCAPE ^ place.flip, rest) {
            (escapes, rest) = (escapes + 1, &rest[at + 2..]);
        }
        if place.flip == 0 && escapes == 0 { escaped } else { take(bytes, end - escapes) }
    }

    #[inline]
    fn write_text(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }

    #[inline]
    fn verbatim(&self) -> Option<&[u8]> {
        Some(self)
    }
}

macro_rules! strings {
    ($($string:ty),*) => {$(
        impl<'a> Datum<'a> for $string {
            #[inline]
            fn encode(&self, place: Place, out: &mut impl Sink) {
                self.as_bytes().encode(place, out);
            }

            #[inline]
            fn decode(bytes: &mut &'a [u8], place: Place) -> Self {
                str::from_utf8(Datum::decode(bytes, place)).expect("a string was encoded").into()
            }

            #[inline]
            fn write_text(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(self.as_bytes());
            }

            #[inline]
            fn verbatim(&self) -> Option<&[u8]> {
                Some(self.as_bytes())
            }
        }
    )*};
}

strings!(&'a str, String);

impl<'a, const N: usize> Datum<'a> for [u8; N] {
    const WIDTH: Option<usize> = Some(N);

    #[inline]
    fn encode(&self, place: Place, out: &mut impl Sink) {
        out.put(&self.map(|byte| byte ^ place.flip));
    }

    #[inline]
    fn decode(bytes: &mut &'a [u8], place: Place) -> Self {
        let (field, rest) = bytes.split_first_chunk::<N>().expect(TRUNCATED);
        *bytes = rest;
        field.map(|byte| byte ^ place.flip)
    }

    #[inline]
    fn write_text(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }
}

/// Big-endian, with the sign bit flipped so that negative numbers come first.
macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl<'a> Datum<'a> for $integer {
            const WIDTH: Option<usize> = Some(size_of::<Self>());

            #[inline]
            fn encode(&self, place: Place, out: &mut impl Sink) {
                out.put(&(self ^ Self::MIN ^ place.flip as i8 as Self).to_be_bytes());
            }

            #[inline]
            fn decode(bytes: &mut &'a [u8], place: Place) -> Self {
                let field = take(bytes, size_of::<Self>()).try_into().expect(TRUNCATED);
                Self::from_be_bytes(field) ^ Self::MIN ^ place.flip as i8 as Self
            }

            #[inline]
            fn write_text(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(itoa::Buffer::new().format(*self).as_bytes());
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128);

/// Ordered as by [`f64::total_cmp`].
impl<'a> Datum<'a> for f64 {
    const WIDTH: Option<usize> = Some(8);

    #[inline]
    fn encode(&self, place: Place, out: &mut impl Sink) {
        mirror_negative(self.to_bits() as i64).encode(place, out);
    }

    #[inline]
    fn decode(bytes: &mut &'a [u8], place: Place) -> Self {
        Self::from_bits(mirror_negative(i64::decode(bytes, place)) as u64)
    }

    fn write_text(&self, out: &mut Vec<u8>) {
        write!(out, "{self:?}").expect("a Vec accepts every write");
    }
}

#[inline]
fn mirror_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

impl<'a> Datum<'a> for bool {
    const WIDTH: Option<usize> = Some(1);

    #[inline]
    fn encode(&self, place: Place, out: &mut impl Sink) {
        u8::from(*self).encode(place, out);
    }

    #[inline]
    fn decode(bytes: &mut &'a [u8], place: Place) -> Self {
        u8::decode(bytes, place) == 1
    }

    fn write_text(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(if *self { b"true" } else { b"false" });
    }
}

/// No key or no value. It takes no room and is written as nothing, without a tab.
impl<'a> Datum<'a> for () {
    const WIDTH: Option<usize> = Some(0);

    #[inline]
    fn encode(&self, _: Place, _: &mut impl Sink) {}

    #[inline]
    fn decode(_: &mut &'a [u8], _: Place) {}

    #[inline]
    fn write_text(&self, _: &mut Vec<u8>) {}
}

/// Sorts in descending order.
impl<'a, T: Datum<'a>> Datum<'a> for Reverse<T> {
    const WIDTH: Option<usize> = T::WIDTH;

    #[inline]
    fn encode(&self, place: Place, out: &mut impl Sink) {
        self.0.encode(place.reversed(), out);
    }

    #[inline]
    fn decode(bytes: &mut &'a [u8], place: Place) -> Self {
        Reverse(T::decode(bytes, place.reversed()))
    }

    #[inline]
    fn write_text(&self, out: &mut Vec<u8>) {
        self.0.write_text(out);
    }
}

/// Each item follows a 1, and a 0 ends the list. As text, commas separate the items.
impl<'a, T: Datum<'a>> Datum<'a> for Vec<T> {
    fn encode(&self, place: Place, out: &mut impl Sink) {
        for item in self {
            1u8.encode(place, out);
            item.encode(place.followed(), out);
        }
        0u8.encode(place, out);
    }

    fn decode(bytes: &mut &'a [u8], place: Place) -> Self {
        std::iter::from_fn(|| (u8::decode(bytes, place) == 1).then(|| T::decode(bytes, place.followed())))
            .collect()
    }

    fn write_text(&self, out: &mut Vec<u8>) {
        for (index, item) in self.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            item.write_text(out);
        }
    }
}

const fn add_widths(a: Option<usize>, b: Option<usize>) -> Option<usize> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a + b),
        _ => None,
    }
}

/// Tuples sort field by field. As text, tabs separate the fields.
macro_rules! tuple {
    ($($field:ident $index:tt),*; $last:ident $last_index:tt) => {
        impl<'a, $($field: Datum<'a>,)* $last: Datum<'a>> Datum<'a> for ($($field,)* $last) {
            const WIDTH: Option<usize> = {
                let width = $last::WIDTH;
                $(let width = add_widths(width, $field::WIDTH);)*
                width
            };

            #[inline]
            fn encode(&self, place: Place, out: &mut impl Sink) {
                $(self.$index.encode(place.followed(), out);)*
                self.$last_index.encode(place, out);
            }

            #[inline]
            fn decode(bytes: &mut &'a [u8], place: Place) -> Self {
                ($($field::decode(bytes, place.followed()),)* $last::decode(bytes, place))
            }

            #[inline]
            fn write_text(&self, out: &mut Vec<u8>) {
                $(self.$index.write_text(out);
                out.push(b'\t');)*
                self.$last_index.write_text(out);
            }

            #[inline]
            fn skip_fields(bytes: &mut &'a [u8], count: usize) {
                $(if count > $index {
                    $field::decode(bytes, Place::WHOLE.followed());
                })*
                if count > $last_index {
                    *bytes = &[];
                }
            }
        }
    };
}

tuple!(A 0; B 1);
tuple!(A 0, B 1; C 2);
tuple!(A 0, B 1, C 2; D 3);
tuple!(A 0, B 1, C 2, D 3; E 4);

#[cfg(test)]
mod tests {
    use super::*;

    fn encode<'a>(datum: &impl Datum<'a>) -> Vec<u8> {
        encoded(datum, &mut Vec::new()).to_vec()
    }

    #[test]
    fn byte_order_is_key_order_and_decoding_undoes_encoding() {
        type Key<'a> = (&'a [u8], Reverse<(i16, &'a [u8])>, Vec<&'a [u8]>, &'a [u8]);
        let strings: [&[u8]; 9] =
            [b"", b"\0", b"\0\0", b"\x01", b"\x01\x01\x02", b"\x02", b"a", b"a\0", b"\xff"];
        let mut random = fastrand::Rng::with_seed(1);
        let keys: Vec<Key> = (0..600)
            .map(|_| {
                let (number, items) = (random.i16(-1..=1), random.usize(..3));
                let mut string = || strings[random.usize(..strings.len())];
                (string(), Reverse((number, string())), (0..items).map(|_| string()).collect(), string())
            })
            .collect();
        let encodings: Vec<_> = keys.iter().map(encode).collect();
        for (a, a_bytes) in keys.iter().zip(&encodings) {
            assert_eq!(decoded::<Key>(a_bytes), *a);
            for (b, b_bytes) in keys.iter().zip(&encodings) {
                assert_eq!(a.cmp(b), a_bytes.cmp(b_bytes), "{a:?} and {b:?}");
            }
        }
    }

    #[test]
    fn floats_keep_their_order() {
        let floats = [f64::NEG_INFINITY, -2.5, -1e-300, -0.0, 0.0, 1e-300, 2.5, f64::INFINITY];
        let encodings = floats.map(|float| encode(&float));
        assert!(encodings.is_sorted_by(|a, b| a < b));
        assert_eq!(encodings.map(|bytes| decoded::<f64>(&bytes).to_bits()), floats.map(f64::to_bits));
    }
}
