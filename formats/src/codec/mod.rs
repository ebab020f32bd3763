//! Compression as Hadoop stores it.

mod blocks;
mod bzip2_blocks;
mod framed;
mod lzo;
mod lzop;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io::{self, BufRead, Read, Seek, Write};
use std::ops::Range;

use heddle_common::config::SettingValue;
use serde::{Deserialize, Serialize};

use self::blocks::{BlockDecoder, BlockEncoder};
use self::framed::{Framed, Raw};
pub use self::lzop::lzo_index;
use crate::simple_class_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    /// A zlib stream.
    Deflate,
    Gzip,
    Bzip2,
    /// Raw LZ4 blocks in Hadoop's framing, which is not that of the `lz4` command.
    Lz4,
    /// Likewise in Hadoop's framing.
    Snappy,
    Zstd,
    /// The format of the `lzop` command.
    Lzop,
    /// Raw LZO blocks in Hadoop's framing.
    Lzo,
}

impl Codec {
    pub const ALL: [Self; 8] =
        [Self::Deflate, Self::Gzip, Self::Bzip2, Self::Lz4, Self::Snappy, Self::Zstd, Self::Lzop, Self::Lzo];

    /// The short name, the files' suffix and the Java class.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Deflate => ("deflate", ".deflate", "org.apache.hadoop.io.compress.DefaultCodec"),
            Self::Gzip => ("gzip", ".gz", "org.apache.hadoop.io.compress.GzipCodec"),
            Self::Bzip2 => ("bzip2", ".bz2", "org.apache.hadoop.io.compress.BZip2Codec"),
            Self::Lz4 => ("lz4", ".lz4", "org.apache.hadoop.io.compress.Lz4Codec"),
            Self::Snappy => ("snappy", ".snappy", "org.apache.hadoop.io.compress.SnappyCodec"),
            Self::Zstd => ("zstd", ".zst", "org.apache.hadoop.io.compress.ZStandardCodec"),
            Self::Lzop => ("lzop", ".lzo", "com.hadoop.compression.lzo.LzopCodec"),
            Self::Lzo => ("lzo", ".lzo_deflate", "com.hadoop.compression.lzo.LzoCodec"),
        }
    }

    pub fn suffix(self) -> &'static str {
        self.names().1
    }

    pub fn class(self) -> &'static str {
        self.names().2
    }

    /// The codec that a file's suffix stands for, in either letter case.
    pub fn of_file(name: &str) -> Option<Self> {
        let suffix = &name[name.rfind('.')?..];
        Self::ALL.into_iter().find(|codec| codec.suffix().eq_ignore_ascii_case(suffix))
    }

    /// Reads all of `stored`, which may be several compressed files joined. No bytes at all hold nothing.
    pub fn decoder<'a>(self, mut stored: impl BufRead + 'a) -> io::Result<Decoder<'a>> {
        if stored.fill_buf()?.is_empty() {
            return Ok(Decoder(Decoding::Stream(Box::new(io::empty()))));
        }
        // One copy of each decoder's code serves every kind of reader.
        let stored: Box<dyn BufRead + 'a> = Box::new(stored);
        let framed = |raw, stored| Decoding::Blocks(BlockDecoder::new(Framed::new(raw, stored), u64::MAX));
        Ok(Decoder(match self {
            Self::Deflate => Decoding::Stream(Box::new(JoinedZlib::new(stored))),
            Self::Gzip => Decoding::Stream(Box::new(flate2::bufread::MultiGzDecoder::new(stored))),
            Self::Bzip2 => Decoding::Stream(Box::new(bzip2::bufread::MultiBzDecoder::new(stored))),
            Self::Zstd => Decoding::Stream(Box::new(zstd::Decoder::with_buffer(stored)?)),
            Self::Lz4 => framed(Raw::Lz4, stored),
            Self::Snappy => framed(Raw::Snappy, stored),
            Self::Lzo => framed(Raw::Lzo, stored),
            Self::Lzop => Decoding::Blocks(BlockDecoder::new(lzop::Blocks::whole(stored)?, u64::MAX)),
        }))
    }

    /// Reads from the first block that starts in `range` to the end of the file. [`Decoder::boundary`] then
    /// tells where the blocks of the next range begin.
    ///
    /// For bzip2 a range may start anywhere; for lzop, at an offset in the file's index. Other codecs can
    /// be read only from the start, as one range.
    pub fn range_decoder<'a>(
        self,
        stored: impl BufRead + Seek + 'a,
        range: Range<u64>,
    ) -> io::Result<Decoder<'a>> {
        let end = range.end;
        Ok(Decoder(Decoding::Blocks(match self {
            Self::Bzip2 => BlockDecoder::new(bzip2_blocks::Blocks::new(stored, range.start)?, end),
            Self::Lzop => BlockDecoder::new(lzop::Blocks::from(stored, range)?, end),
            _ => return self.decoder(stored),
        })))
    }

    pub fn encoder<W: Write>(self, out: W) -> io::Result<Encoder<W>> {
        let level = flate2::Compression::default();
        let framed = |raw, out| Encoding::Blocks(BlockEncoder::new(framed::Packer::new(raw), out));
        Ok(Encoder(match self {
            Self::Deflate => Encoding::Deflate(flate2::write::ZlibEncoder::new(out, level)),
            Self::Gzip => Encoding::Gzip(flate2::write::GzEncoder::new(out, level)),
            Self::Bzip2 => Encoding::Bzip2(bzip2::write::BzEncoder::new(out, bzip2::Compression::best())),
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Encoding::Zstd(encoder)
            }
            Self::Lz4 => framed(Raw::Lz4, out),
            Self::Snappy => framed(Raw::Snappy, out),
            Self::Lzo => framed(Raw::Lzo, out),
            Self::Lzop => Encoding::Blocks(BlockEncoder::new(lzop::Packer, out)),
        }))
    }

    /// Appends `bytes`, compressed, to `out`.
    pub fn compress(self, bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let mut encoder = self.encoder(out)?;
        encoder.write_all(bytes)?;
        encoder.finish().map(drop)
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.names().0.fmt(f)
    }
}

impl SettingValue for Codec {
    const KIND: &'static str = "codec";

    fn parse(text: &str) -> Result<Self, String> {
        let name = simple_class_name(text);
        let name = name.strip_suffix("codec").unwrap_or(&name);
        let is_named = |codec: &Self| {
            codec.names().0 == name || simple_class_name(codec.class()).strip_suffix("codec") == Some(name)
        };
        let choices = || Self::ALL.map(|codec| codec.names().0).join(", ");
        Self::ALL.into_iter().find(is_named).ok_or_else(|| format!("one of {}, or its Java class", choices()))
    }
}

pub struct Decoder<'a>(Decoding<'a>);

enum Decoding<'a> {
    Stream(Box<dyn Read + 'a>),
    Blocks(BlockDecoder<'a>),
}

impl Decoder<'_> {
    /// How many bytes come before the first block beyond the range. It is known once any later byte has
    /// been read.
    pub fn boundary(&self) -> Option<u64> {
        match &self.0 {
            Decoding::Stream(_) => None,
            Decoding::Blocks(blocks) => blocks.boundary,
        }
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.0 {
            Decoding::Stream(stream) => stream.read(buffer),
            Decoding::Blocks(blocks) => blocks.read(buffer),
        }
    }
}

/// zlib streams one after another. The library's own reader stops after the first.
struct JoinedZlib<R> {
    stored: R,
    state: flate2::Decompress,
    is_between_streams: bool,
}

impl<R> JoinedZlib<R> {
    fn new(stored: R) -> Self {
        Self { stored, state: flate2::Decompress::new(true), is_between_streams: false }
    }
}

impl<R: BufRead> Read for JoinedZlib<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let ready = self.stored.fill_buf()?;
            if buffer.is_empty() || (self.is_between_streams && ready.is_empty()) {
                return Ok(0);
            }
            let (was_at_end, read, made) = (ready.is_empty(), self.state.total_in(), self.state.total_out());
            let status = self.state.decompress(ready, buffer, flate2::FlushDecompress::None)?;
            self.stored.consume((self.state.total_in() - read) as usize);
            let made = (self.state.total_out() - made) as usize;
            self.is_between_streams = status == flate2::Status::StreamEnd;
            if self.is_between_streams {
                self.state.reset(true);
            } else if was_at_end && made == 0 {
                return Err(crate::binary::cut_short());
            }
            if made > 0 {
                return Ok(made);
            }
        }
    }
}

/// What it has written is whole only after [`Encoder::finish`].
pub struct Encoder<W: Write>(Encoding<W>);

enum Encoding<W: Write> {
    Deflate(flate2::write::ZlibEncoder<W>),
    Gzip(flate2::write::GzEncoder<W>),
    Bzip2(bzip2::write::BzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
    Blocks(BlockEncoder<W>),
}

impl<W: Write> Encoder<W> {
    pub fn finish(self) -> io::Result<W> {
        match self.0 {
            Encoding::Deflate(encoder) => encoder.finish(),
            Encoding::Gzip(encoder) => encoder.finish(),
            Encoding::Bzip2(encoder) => encoder.finish(),
            Encoding::Zstd(encoder) => encoder.finish(),
            Encoding::Blocks(encoder) => encoder.finish(),
        }
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Encoding::Deflate(encoder) => encoder.write(bytes),
            Encoding::Gzip(encoder) => encoder.write(bytes),
            Encoding::Bzip2(encoder) => encoder.write(bytes),
            Encoding::Zstd(encoder) => encoder.write(bytes),
            Encoding::Blocks(encoder) => encoder.write(bytes),
        }
    }

    /// Does nothing: a part of a compressed file is of no use to a reader.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
