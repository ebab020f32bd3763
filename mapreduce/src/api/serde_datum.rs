//! Any serde type as a key or a value.

use serde::{Deserialize, Serialize};

use crate::{Datum, Place, Sink};

/// Makes a [`Datum`] of any type that serde can encode without a schema, such as a derived struct or enum.
/// It may borrow strings. As text it is JSON.
///
/// As a key it groups equal values, but in no useful order, and it must hold no `HashMap` or `HashSet`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Serde<T>(pub T);

impl<'a, T: Serialize + Deserialize<'a>> Datum<'a> for Serde<T> {
    fn encode(&self, place: Place, out: &mut impl Sink) {
        const UNENCODABLE: &str = "serde cannot encode this type without a schema";
        if place.keeps_bytes() {
            return postcard::serialize_with_flavor(&self.0, ToSink(out)).expect(UNENCODABLE);
        }
        postcard::to_stdvec(&self.0).expect(UNENCODABLE).as_slice().encode(place, out);
    }

    fn decode(bytes: &mut &'a [u8], place: Place) -> Self {
        Self(
            postcard::from_bytes(Datum::decode(bytes, place))
                .expect("serde cannot decode this type without a schema"),
        )
    }

    fn write_text(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(out, &self.0).expect("this value has no JSON form");
    }
}

struct ToSink<'s, S>(&'s mut S);

impl<S: Sink> postcard::ser_flavors::Flavor for ToSink<'_, S> {
    type Output = ();

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.put(bytes);
        Ok(())
    }

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::datum::{decoded, encoded};

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Event<'a> {
        Visit { page: &'a str, seconds: Option<f32> },
        Leave,
    }

    #[test]
    fn a_derived_type_round_trips_anywhere_in_a_tuple_and_is_written_as_json() {
        let pair = (Serde(Event::Visit { page: "/\0", seconds: Some(1.5) }), Serde(Event::Leave));
        let (mut scratch, mut text) = (Vec::new(), Vec::new());
        assert_eq!(decoded::<(Serde<Event>, Serde<Event>)>(encoded(&pair, &mut scratch)), pair);
        pair.write_text(&mut text);
        assert_eq!(text, b"{\"Visit\":{\"page\":\"/\\u0000\",\"seconds\":1.5}}\t\"Leave\"");
    }
}
