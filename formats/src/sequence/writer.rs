use std::io::{self, Write};

use heddle_common::security::random_bytes;
use heddle_common::writable::{put_bytes, put_vlong};

use super::{ESCAPE, Grouping, Header, Marker};

/// Hadoop's distance between markers, and the size of its blocks before compression.
const MARKER_INTERVAL: usize = 100 << 10;
const BLOCK: usize = 1_000_000;

/// What it has written is whole only after [`Writer::finish`].
pub struct Writer<W> {
    out: W,
    header: Header,
    marker: Marker,
    /// The stored bytes since the last marker.
    pending: Vec<u8>,
    /// The keys' lengths, the keys, the values' lengths and the values of the block, or of one pair.
    columns: [Vec<u8>; 4],
    in_block: i64,
    packed: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, header: Header) -> Self {
        let (marker, mut pending) = (random_bytes(), Vec::new());
        header.write(&marker, &mut pending);
        Self { out, header, marker, pending, columns: Default::default(), in_block: 0, packed: Vec::new() }
    }

    /// Takes each field in the form that [`Writable::plain`](super::Writable::plain) gives.
    pub fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let [key_lengths, keys, value_lengths, values] = &mut self.columns;
        let (key_start, value_start) = (keys.len(), values.len());
        self.header.key.serialize(key, keys)?;
        self.header.value.serialize(value, values)?;
        if self.header.grouping != Grouping::Block {
            return self.write_record();
        }
        put_vlong(key_lengths, (keys.len() - key_start) as i64);
        put_vlong(value_lengths, (values.len() - value_start) as i64);
        self.in_block += 1;
        if keys.len() + values.len() + key_lengths.len() >= BLOCK { self.write_block() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<W> {
        if self.in_block > 0 {
            self.write_block()?;
        }
        self.out.write_all(&self.pending)?;
        Ok(self.out)
    }

    fn write_record(&mut self) -> io::Result<()> {
        if self.pending.len() >= MARKER_INTERVAL {
            self.write_marker()?;
        }
        let [_, key, _, value] = &mut self.columns;
        if let Some(codec) = self.header.codec {
            self.packed.clear();
            codec.compress(value, &mut self.packed)?;
            std::mem::swap(value, &mut self.packed);
        }
        for len in [key.len() + value.len(), key.len()] {
            self.pending.extend(i32::try_from(len).map_err(io::Error::other)?.to_be_bytes());
        }
        self.pending.append(key);
        self.pending.append(value);
        Ok(())
    }

    fn write_block(&mut self) -> io::Result<()> {
        let codec = self.header.codec.expect("blocks are compressed");
        self.write_marker()?;
        put_vlong(&mut self.pending, std::mem::take(&mut self.in_block));
        for column in &mut self.columns {
            self.packed.clear();
            codec.compress(column, &mut self.packed)?;
            put_bytes(&mut self.pending, &self.packed);
            column.clear();
        }
        Ok(())
    }

    fn write_marker(&mut self) -> io::Result<()> {
        self.out.write_all(&self.pending)?;
        self.pending.clear();
        self.pending.extend(ESCAPE.iter().chain(&self.marker));
        Ok(())
    }
}
