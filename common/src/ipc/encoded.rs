use bytes::{Buf, BufMut};
use prost::encoding::{DecodeContext, WireType, skip_field};
use prost::{DecodeError, Message};

/// A message that is put together from parts. To protobuf, messages one after another are one message with the
/// repeated fields of all.
///
/// A long reply is cheaper to build this way, since each part's memory is free again for the next.
#[derive(Debug, Default)]
pub struct Encoded(Vec<u8>);

impl Encoded {
    pub fn append(&mut self, part: &impl Message) {
        part.encode_raw(&mut self.0);
    }
}

impl Message for Encoded {
    fn encode_raw(&self, out: &mut impl BufMut) {
        out.put_slice(&self.0);
    }

    fn encoded_len(&self) -> usize {
        self.0.len()
    }

    /// It is only ever sent.
    fn merge_field(
        &mut self,
        tag: u32,
        kind: WireType,
        bytes: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        skip_field(kind, tag, bytes, context)
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}
