//! Hadoop's aggregated log file: an uncompressed TFile, version 1.0. HDFS checksums it.
//!
//! A magic number is followed by the records, three blocks that describe them, an index of those blocks,
//! the index's offset, the version and the magic number again. A record is a key and a value in chunks.
//! Three records hold a version, the access lists and the owner. Each of the others has a container's id
//! as its key, and for each log a name, a length in decimal and the contents.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use heddle_common::ids::ContainerId;

const MAGIC: [u8; 16] = 0xd111_d368_91b5_d7b6_39df_4140_92ba_e150_u128.to_be_bytes();
const VERSION: [u8; 4] = [0, 1, 0, 0];
const TAIL_BYTES: usize = 8 + VERSION.len() + MAGIC.len();
const NO_COMPRESSION: &str = "none";
const CHUNK_BYTES: usize = 256 << 10;
const LONGEST_KEY: u64 = 64 << 10;

pub struct Writer<W> {
    out: W,
    offset: u64,
    records: i64,
    last_key: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, owner: &str) -> io::Result<Self> {
        let mut writer = Self { out, offset: 0, records: 0, last_key: Vec::new() };
        writer.put(&MAGIC)?;
        // A blank list lets nobody but the owner and the administrators in.
        let acls = [java_text("VIEW_APP"), java_text(" ")].concat();
        for (key, value) in [
            ("VERSION", 1_i32.to_be_bytes().into()),
            ("APPLICATION_ACL", acls),
            ("APPLICATION_OWNER", java_text(owner)),
        ] {
            writer.begin_record(key)?;
            writer.put_chunk(&value)?;
        }
        Ok(writer)
    }

    pub fn begin_container(&mut self, id: ContainerId) -> io::Result<()> {
        self.begin_record(&id.to_string())
    }

    /// Writes exactly `len` bytes. A log that has shrunk is filled up with spaces.
    pub fn add_log(&mut self, name: &str, len: u64, contents: impl Read) -> io::Result<()> {
        self.put_chunk(&[java_text(name), java_text(&len.to_string())].concat())?;
        let mut contents = contents.chain(io::repeat(b' ')).take(len);
        let mut buffer = vec![0; len.min(CHUNK_BYTES as u64) as usize];
        loop {
            match contents.read(&mut buffer)? {
                0 => return Ok(()),
                count => self.put_chunk(&buffer[..count])?,
            }
        }
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.put(&number(0))?;
        let records = region(MAGIC.len() as u64, self.offset);
        let last_entry = [sized(&self.last_key), number(self.records)].concat();
        let blocks = [
            ("TFile.meta", [VERSION.into(), number(self.records), sized(b"")].concat()),
            ("TFile.index", [sized(&sized(&java_text("VERSION"))), sized(&last_entry)].concat()),
            ("BCFile.index", [sized(NO_COMPRESSION.as_bytes()), number(1), records].concat()),
        ];
        let mut index = number(blocks.len() as i64);
        for (name, block) in blocks {
            let start = self.offset;
            self.put(&block)?;
            let name = format!("data:{name}");
            index.extend(
                [sized(name.as_bytes()), sized(NO_COMPRESSION.as_bytes()), region(start, self.offset)]
                    .concat(),
            );
        }
        self.put(&[&index[..], &self.offset.to_be_bytes(), &VERSION, &MAGIC].concat())?;
        Ok(self.out)
    }

    fn begin_record(&mut self, key: &str) -> io::Result<()> {
        if self.records > 0 {
            // An empty last chunk ends the value before.
            self.put(&number(0))?;
        }
        (self.records, self.last_key) = (self.records + 1, java_text(key));
        self.put(&sized(&self.last_key))
    }

    /// A negative length says that more chunks follow.
    fn put_chunk(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.put(&number(-(bytes.len() as i64)))?;
        self.put(bytes)
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.offset += bytes.len() as u64;
        self.out.write_all(bytes)
    }
}

/// Reading it gives the contents of the log that [`Reader::next_log`] last named.
pub struct Reader<R> {
    value: Value<io::Take<BufReader<R>>>,
    container: Option<ContainerId>,
    log_left: u64,
}

impl<R: Read + Seek> Reader<R> {
    pub fn new(file: R) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(64 << 10, file);
        let foreign = || damaged("it is not a whole TFile of version 1");
        let tail_at = file.seek(SeekFrom::End(0))?.checked_sub(TAIL_BYTES as u64).ok_or_else(foreign)?;
        file.seek(SeekFrom::Start(tail_at))?;
        let (index_at, version, magic) = (array(&mut file)?, array::<4>(&mut file)?, array(&mut file)?);
        if magic != MAGIC || version[..2] != VERSION[..2] || u64::from_be_bytes(index_at) > tail_at {
            return Err(foreign());
        }
        let mut records_end = file.seek(SeekFrom::Start(u64::from_be_bytes(index_at)))?;
        for _ in 0..get_number(&mut file)? {
            let (_name, compression) = (get_sized(&mut file)?, get_sized(&mut file)?);
            if compression != NO_COMPRESSION.as_bytes() {
                return Err(damaged("it is compressed, and only Hadoop's `yarn logs` can read that"));
            }
            let (start, _, _) = (get_number(&mut file)?, get_number(&mut file)?, get_number(&mut file)?);
            records_end = records_end.min(start as u64);
        }
        let records_start = file.seek(SeekFrom::Start(MAGIC.len() as u64))?;
        let records = file.take(records_end.saturating_sub(records_start));
        Ok(Self {
            value: Value { records, chunk_left: 0, is_last_chunk: true },
            container: None,
            log_left: 0,
        })
    }

    /// The next log's container, name and length.
    pub fn next_log(&mut self) -> io::Result<Option<(ContainerId, String, u64)>> {
        io::copy(self, &mut io::sink())?;
        loop {
            if let Some(container) = self.container
                && self.value.has_more()?
            {
                let name = get_java_text(&mut self.value)?;
                self.log_left =
                    get_java_text(&mut self.value)?.parse().map_err(|_| damaged("a length is no number"))?;
                return Ok(Some((container, name, self.log_left)));
            }
            io::copy(&mut self.value, &mut io::sink())?;
            if self.value.records.limit() == 0 {
                return Ok(None);
            }
            self.container = get_java_text(&mut &get_sized(&mut self.value.records)?[..])?.parse().ok();
            self.value.is_last_chunk = false;
        }
    }
}

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        read_counted(&mut self.value, &mut self.log_left, buffer)
    }
}

/// One record's value.
struct Value<R> {
    records: R,
    chunk_left: u64,
    is_last_chunk: bool,
}

impl<R: Read> Value<R> {
    fn has_more(&mut self) -> io::Result<bool> {
        while self.chunk_left == 0 && !self.is_last_chunk {
            let length = get_number(&mut self.records)?;
            (self.chunk_left, self.is_last_chunk) = (length.unsigned_abs(), length >= 0);
        }
        Ok(self.chunk_left > 0)
    }
}

impl<R: Read> Read for Value<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.has_more()?;
        read_counted(&mut self.records, &mut self.chunk_left, buffer)
    }
}

/// Reads from the `left` bytes that `input` must still have.
fn read_counted(input: &mut impl Read, left: &mut u64, buffer: &mut [u8]) -> io::Result<usize> {
    match input.take(*left).read(buffer)? {
        0 if *left > 0 && !buffer.is_empty() => Err(damaged("it ends inside a log")),
        count => {
            *left -= count as u64;
            Ok(count)
        }
    }
}

/// TFile has variable-length integers of its own. The shortest and the longest form are enough to write.
fn number(value: i64) -> Vec<u8> {
    if (-32..128).contains(&value) {
        vec![value as u8]
    } else {
        [&[-121_i8 as u8][..], &value.to_be_bytes()].concat()
    }
}

fn get_number(input: &mut impl Read) -> io::Result<i64> {
    let byte = |input: &mut _| array(input).map(i8::from_be_bytes).map(i64::from);
    let (high, more_bytes) = match byte(input)? {
        first @ -32.. => (first, 0),
        first @ -72.. => (first + 52, 1),
        first @ -104.. => (first + 88, 2),
        first @ -120.. => (first + 112, 3),
        first => (byte(input)?, first + 128),
    };
    (0..more_bytes).try_fold(high, |value, _| Ok(value << 8 | byte(input)? & 0xff))
}

/// A block's offset, stored size and raw size.
fn region(start: u64, end: u64) -> Vec<u8> {
    [start, end - start, end - start].into_iter().flat_map(|value| number(value as i64)).collect()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&number(bytes.len() as i64), bytes].concat()
}

fn get_sized(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let length = u64::try_from(get_number(input)?).ok().filter(|&length| length <= LONGEST_KEY);
    get_bytes(input, length.ok_or_else(|| damaged("a key's length is impossible"))? as usize)
}

/// As Java's `writeUTF` has it, which differs from UTF-8 only in the characters that are replaced here.
fn java_text(text: &str) -> Vec<u8> {
    let text = text.replace(|character| character == '\0' || character > '\u{ffff}', "\u{fffd}");
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

fn get_java_text(input: &mut impl Read) -> io::Result<String> {
    let length = u16::from_be_bytes(array(input)?);
    Ok(String::from_utf8_lossy(&get_bytes(input, length.into())?).into_owned())
}

fn get_bytes(input: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn damaged(problem: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(file: &[u8]) -> io::Result<Vec<(i64, String, Vec<u8>)>> {
        let (mut reader, mut logs) = (Reader::new(io::Cursor::new(file))?, Vec::new());
        while let Some((container, name, _)) = reader.next_log()? {
            let mut contents = Vec::new();
            reader.read_to_end(&mut contents)?;
            logs.push((container.id, name, contents));
        }
        Ok(logs)
    }

    fn written(logs: &[(i64, String, Vec<u8>)]) -> Vec<u8> {
        let mut writer = Writer::new(Vec::new(), "alice").unwrap();
        for of_one in logs.chunk_by(|left, right| left.0 == right.0) {
            writer.begin_container(format!("container_1_0001_01_{}", of_one[0].0).parse().unwrap()).unwrap();
            for (_, name, contents) in of_one {
                writer.add_log(name, contents.len() as u64, &contents[..]).unwrap();
            }
        }
        writer.finish().unwrap()
    }

    #[test]
    fn logs_come_back_as_they_were() {
        let logs =
            [(1, "stderr", 0), (1, "stdout", 2 * CHUNK_BYTES + 1), (2, "é", 32), (2, "b", 33), (3, "c", 0)]
                .map(|(id, name, len)| {
                    (id, name.to_owned(), Vec::from_iter((0..len).map(|index| index as u8)))
                });
        assert!(read_all(&written(&logs)).unwrap() == logs);
    }

    #[test]
    fn a_cut_file_is_refused_and_no_damage_panics() {
        let file = written(&[(1, "stdout".to_owned(), b"text".into())]);
        for index in 0..file.len() {
            assert!(read_all(&file[..index]).is_err());
            for byte in [0, 0x7f, 0x80, 0x87, 0xff] {
                let _ = read_all(&[&file[..index], &[byte], &file[index + 1..]].concat());
            }
        }
    }

    #[test]
    fn every_form_of_hadoops_numbers_is_read() {
        let cases: [(&[u8], i64); 6] = [
            (&[0xe0], -32),
            (&[0xcc, 0x80], 128),
            (&[0xcb, 0xdf], -33),
            (&[0xa9, 0, 0], 65_536),
            (&[0x8f, 0xe0, 0, 0], -2 << 20),
            (&[0x84, 1, 0, 0, 0, 0], 1 << 32),
        ];
        for (mut bytes, value) in cases {
            assert_eq!(get_number(&mut bytes).unwrap(), value);
        }
    }
}
