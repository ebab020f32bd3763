//! Chunk checksums, as they travel in packets and rest in a replica's `.meta` file.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use heddle_common::checksum::{crc32, crc32c};

use crate::proto::{self, ChecksumType};
use crate::transfer::invalid_data;

const META_VERSION: u16 = 1;
const META_HEADER_BYTES: usize = 7;
const MAX_CHUNK_BYTES: u32 = 1 << 20;

/// How a block is checksummed: one big-endian CRC for each chunk, the last of which may be short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChunkChecksum {
    kind: ChecksumType,
    chunk_bytes: u32,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("checksum error at byte {offset} of the block")]
pub struct ChecksumMismatch {
    pub offset: u64,
}

impl From<ChecksumMismatch> for io::Error {
    fn from(mismatch: ChecksumMismatch) -> Self {
        io::Error::new(io::ErrorKind::InvalidData, mismatch)
    }
}

impl ChecksumMismatch {
    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

impl ChunkChecksum {
    pub const DEFAULT: Self = Self { kind: ChecksumType::ChecksumCrc32c, chunk_bytes: 512 };
    pub const NONE: Self = Self { kind: ChecksumType::ChecksumNull, chunk_bytes: 512 };

    pub fn from_proto(checksum: &proto::Checksum) -> io::Result<Self> {
        let chunk_bytes = checksum.bytes_per_checksum;
        match ChecksumType::try_from(checksum.r#type) {
            Ok(kind) if (1..=MAX_CHUNK_BYTES).contains(&chunk_bytes) => Ok(Self { kind, chunk_bytes }),
            _ => Err(invalid_data(format!(
                "checksum type {} over chunks of {chunk_bytes} bytes is not supported",
                checksum.r#type
            ))),
        }
    }

    pub fn to_proto(self) -> proto::Checksum {
        proto::Checksum { r#type: self.kind.into(), bytes_per_checksum: self.chunk_bytes }
    }

    /// Reads the header of a `.meta` file.
    pub fn of_meta_file(meta: &File) -> io::Result<Self> {
        let mut header = [0; META_HEADER_BYTES];
        meta.read_exact_at(&mut header, 0)?;
        let [v0, v1, kind, chunk_bytes @ ..] = header;
        if u16::from_be_bytes([v0, v1]) != META_VERSION {
            return Err(invalid_data("the replica's checksum file has an unknown version"));
        }
        let bytes_per_checksum = u32::from_be_bytes(chunk_bytes);
        Self::from_proto(&proto::Checksum { r#type: kind.into(), bytes_per_checksum })
    }

    pub fn meta_header(self) -> Vec<u8> {
        [&META_VERSION.to_be_bytes()[..], &[self.kind as u8], &self.chunk_bytes.to_be_bytes()].concat()
    }

    /// Where the `.meta` file holds the checksum of the chunk that starts at `offset`.
    pub fn meta_offset(self, offset: u64) -> u64 {
        (META_HEADER_BYTES + self.sums_len(offset as usize)) as u64
    }

    /// Appends the stored checksums of `range`, which starts at a chunk, to `sums`.
    pub fn read_sums(self, meta: &File, range: Range<u64>, sums: &mut Vec<u8>) -> io::Result<()> {
        let start = sums.len();
        sums.resize(start + self.sums_len((range.end - range.start) as usize), 0);
        meta.read_exact_at(&mut sums[start..], self.meta_offset(range.start))
    }

    pub fn chunk_bytes(self) -> usize {
        self.chunk_bytes as usize
    }

    /// The start of the chunk that holds `offset`.
    pub fn round_down(self, offset: u64) -> u64 {
        offset - offset % u64::from(self.chunk_bytes)
    }

    pub fn round_up(self, offset: u64) -> u64 {
        offset.next_multiple_of(self.chunk_bytes.into())
    }

    /// How many bytes of checksums cover `data_len` bytes.
    pub fn sums_len(self, data_len: usize) -> usize {
        match self.kind {
            ChecksumType::ChecksumNull => 0,
            _ => data_len.div_ceil(self.chunk_bytes()) * size_of::<u32>(),
        }
    }

    /// Appends the checksums of `data` to `sums`.
    pub fn compute(self, data: &[u8], sums: &mut Vec<u8>) {
        self.for_each_crc(data, |crc| sums.extend(crc.to_be_bytes()));
    }

    /// Checks `data`, which lies at `offset` in its block.
    pub fn verify(self, data: &[u8], sums: &[u8], offset: u64) -> Result<(), ChecksumMismatch> {
        let (expected, _) = sums.as_chunks::<4>();
        let (mut chunk, mut first_bad) = (0, None);
        self.for_each_crc(data, |crc| {
            if expected.get(chunk) != Some(&crc.to_be_bytes()) {
                first_bad.get_or_insert(chunk);
            }
            chunk += 1;
        });
        match first_bad {
            None => Ok(()),
            Some(chunk) => Err(ChecksumMismatch { offset: offset + (chunk * self.chunk_bytes()) as u64 }),
        }
    }

    fn for_each_crc(self, data: &[u8], mut emit: impl FnMut(u32)) {
        let (crc, rest): (fn(&[u8]) -> u32, _) = match self.kind {
            ChecksumType::ChecksumNull => return,
            ChecksumType::ChecksumCrc32 => (crc32, data),
            #[cfg(target_arch = "x86_64")]
            _ if self == Self::DEFAULT && is_x86_feature_detected!("sse4.2") => {
                // SAFETY: the processor has SSE 4.2.
                (crc32c, unsafe { interleaved_crc32c(data, &mut emit) })
            }
            ChecksumType::ChecksumCrc32c => (crc32c, data),
        };
        rest.chunks(self.chunk_bytes()).for_each(|chunk| emit(crc(chunk)));
    }
}

/// Checksums 512-byte chunks three at a time and returns what is left over. The CRC instruction
/// takes three cycles but can start every cycle, so one chunk alone leaves it two thirds idle.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "sse4.2")]
fn interleaved_crc32c<'a>(data: &'a [u8], emit: &mut impl FnMut(u32)) -> &'a [u8] {
    use std::arch::x86_64::_mm_crc32_u64;
    const WORDS: usize = 512 / 8;

    let (triples, rest) = data.as_chunks::<{ 3 * 512 }>();
    for triple in triples {
        let (words, _) = triple.as_chunks::<8>();
        let [mut a, mut b, mut c] = [u64::from(u32::MAX); 3];
        for i in 0..WORDS {
            a = _mm_crc32_u64(a, u64::from_le_bytes(words[i]));
            b = _mm_crc32_u64(b, u64::from_le_bytes(words[WORDS + i]));
            c = _mm_crc32_u64(c, u64::from_le_bytes(words[2 * WORDS + i]));
        }
        for crc in [a, b, c] {
            emit(!(crc as u32));
        }
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_sums_equal_one_chunk_at_a_time() {
        let mut data = vec![0; 5000];
        fastrand::Rng::with_seed(1).fill(&mut data);
        for len in [0, 1, 511, 512, 1535, 1536, 1537, 3072, 5000] {
            let mut sums = Vec::new();
            ChunkChecksum::DEFAULT.compute(&data[..len], &mut sums);
            let plain: Vec<u8> =
                data[..len].chunks(512).flat_map(|chunk| crc32c(chunk).to_be_bytes()).collect();
            assert_eq!(sums, plain, "{len} bytes");
            assert_eq!(sums.len(), ChunkChecksum::DEFAULT.sums_len(len));
        }
    }

    #[test]
    fn verify_names_the_first_damaged_chunk() {
        let (mut data, mut sums) = (vec![7; 2000], Vec::new());
        ChunkChecksum::DEFAULT.compute(&data, &mut sums);
        assert_eq!(ChunkChecksum::DEFAULT.verify(&data, &sums, 0), Ok(()));
        assert!(ChunkChecksum::DEFAULT.verify(&data, &sums[..12], 0).is_err());
        data[600] ^= 1;
        data[1999] ^= 1;
        assert_eq!(ChunkChecksum::DEFAULT.verify(&data, &sums, 1024), Err(ChecksumMismatch { offset: 1536 }));
    }
}
