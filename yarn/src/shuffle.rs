//! The shuffle's index file and `/mapOutput` exchange, as stock Hadoop has them.
//!
//! On the same node the same request goes over [`heddle_common::handover`]. That reply has the same head,
//! then each segment's header and offset, and carries the open files in place of their bytes.

use std::io::{self, Read};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use heddle_common::checksum::crc32;
use heddle_common::ids::ApplicationId;
use heddle_common::net::Address;
use heddle_common::security::SecretKey;
use heddle_common::writable::{get_text, get_vlong, put_text, put_vlong};

pub const DATA_FILE: &str = "file.out";
pub const INDEX_FILE: &str = "file.out.index";
pub const MOST_REDUCERS: u32 = 100_000;
pub const LONGEST_INDEX: u64 = MOST_REDUCERS as u64 * 24 + 8;
/// The most maps in one request.
pub const MOST_MAPS: usize = 64;
pub const LONGEST_HEAD: usize = 16 << 10;

const PROTOCOL_HEADERS: [(&str, &str); 2] = [("name", "mapreduce"), ("version", "1.0.0")];
const MOST_HEADERS: usize = 32;

/// The folder of a map's output, within one of its application's local folders.
pub fn output_dir(map_attempt: &str) -> PathBuf {
    ["output", map_attempt].iter().collect()
}

/// Where one reducer's segment lies in a map's data file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexEntry {
    pub offset: u64,
    /// The length of the records alone.
    pub raw_length: u64,
    pub stored_length: u64,
}

impl IndexEntry {
    pub fn encode_all(entries: &[Self]) -> Vec<u8> {
        let fields = entries.iter().flat_map(|entry| [entry.offset, entry.raw_length, entry.stored_length]);
        let mut index: Vec<u8> = fields.flat_map(u64::to_be_bytes).collect();
        index.extend(u64::from(crc32(&index)).to_be_bytes());
        index
    }

    pub fn find(index: &[u8], reduce: u32) -> io::Result<Self> {
        let (entries, _) = index
            .split_last_chunk()
            .filter(|&(entries, &crc)| u64::from_be_bytes(crc) == u64::from(crc32(entries)))
            .ok_or_else(|| invalid("the index fails its checksum"))?;
        let fields = entries.as_chunks::<8>().0.as_chunks::<3>().0.get(reduce as usize);
        let fields = fields.ok_or_else(|| invalid(format!("the index has no partition {reduce}")))?;
        let [offset, raw_length, stored_length] = fields.map(u64::from_be_bytes);
        Ok(Self { offset, raw_length, stored_length })
    }
}

/// What precedes each segment in a reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SegmentHeader {
    pub map: String,
    pub stored_length: u64,
    pub raw_length: u64,
    pub reduce: u32,
}

impl SegmentHeader {
    pub fn write_to(&self, out: &mut Vec<u8>) {
        put_text(out, &self.map);
        for number in [self.stored_length, self.raw_length, self.reduce.into()] {
            put_vlong(out, number as i64);
        }
    }

    pub fn read_from(input: &mut impl Read) -> io::Result<Self> {
        let input = &mut input.take(LONGEST_HEAD as u64);
        Ok(Self {
            map: get_text(input)?,
            stored_length: get_vlong(input)?.try_into().map_err(invalid)?,
            raw_length: get_vlong(input)?.try_into().map_err(invalid)?,
            reduce: get_vlong(input)?.try_into().map_err(invalid)?,
        })
    }
}

/// A reducer's request for its segments of some maps' output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub application: ApplicationId,
    pub reduce: u32,
    /// Attempt ids. In a parsed request each is safe as a file name.
    pub maps: Vec<String>,
    /// The port and the request target, which is what `url_hash` signs.
    url: String,
    url_hash: String,
}

impl Request {
    pub fn new(
        application: ApplicationId,
        reduce: u32,
        maps: Vec<String>,
        port: u16,
        secret: &SecretKey,
    ) -> Self {
        let job = application.to_string().replacen("application", "job", 1);
        let url = format!("{port}/mapOutput?job={job}&reduce={reduce}&map={}", maps.join(","));
        Self { application, reduce, maps, url_hash: hash(secret, &url), url }
    }

    pub fn head(&self, server: &Address) -> Vec<u8> {
        let target = self.url.trim_start_matches(|c: char| c.is_ascii_digit());
        let headers = [("Host", &*server.to_string()), ("UrlHash", &self.url_hash)];
        head(&format!("GET {target} HTTP/1.1"), &headers)
    }

    /// Parses the head of a request that came to `port`.
    pub fn parse(head: &[u8], port: u16) -> Result<Self, Refusal> {
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let is_complete = request.parse(head).is_ok_and(|status| status.is_complete());
        let target = request.path.unwrap_or_default();
        let query =
            target.strip_prefix("/mapOutput?").filter(|_| is_complete && request.method == Some("GET"));
        let query = query.ok_or(Refusal::BadRequest("this port serves only GET /mapOutput"))?;
        if !speaks_protocol(request.headers) {
            return Err(Refusal::BadRequest("Incompatible shuffle request version"));
        }
        let url_hash = header(request.headers, "UrlHash").ok_or(Refusal::Unauthorized)?.to_owned();
        let values =
            |name| query.split('&').filter_map(move |pair| pair.strip_prefix(name)?.strip_prefix('='));
        let parameters = || {
            let application = format!("application_{}", values("job").next()?.strip_prefix("job_")?);
            let maps: Vec<_> = values("map").flat_map(|list| list.split(',')).map(str::to_owned).collect();
            let is_id =
                |id: &String| !id.is_empty() && id.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
            if !(1..=MOST_MAPS).contains(&maps.len()) || !maps.iter().all(is_id) {
                return None;
            }
            let (application, reduce) = (application.parse().ok()?, values("reduce").next()?.parse().ok()?);
            Some(Self { application, reduce, maps, url: format!("{port}{target}"), url_hash })
        };
        parameters().ok_or(Refusal::BadRequest("job, reduce or map is missing or malformed"))
    }

    pub fn is_signed_with(&self, secret: &SecretKey) -> bool {
        is_hash(secret, &self.url, &self.url_hash)
    }

    /// The head of a reply that grants this request, and proves that the server has the secret too.
    pub fn reply_head(&self, secret: &SecretKey, body_length: u64) -> Vec<u8> {
        let (reply_hash, length) = (hash(secret, &self.url_hash), body_length.to_string());
        head("HTTP/1.1 200 OK", &[("ReplyHash", &reply_hash), ("Content-Length", &length)])
    }

    /// Checks the head at the front of `reply`, and returns what follows it.
    pub fn check_reply<'a>(&self, reply: &'a [u8], secret: &SecretKey) -> io::Result<&'a [u8]> {
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(len) = response.parse(reply).map_err(invalid)? else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        if response.code != Some(200) {
            let (code, reason) = (response.code.unwrap_or_default(), response.reason.unwrap_or_default());
            return Err(io::Error::other(format!("the shuffle service answered {code} {reason}")));
        }
        let reply_hash = header(response.headers, "ReplyHash").unwrap_or_default();
        if !speaks_protocol(response.headers) || !is_hash(secret, &self.url_hash, reply_hash) {
            return Err(invalid("the reply is not signed with the job's secret"));
        }
        Ok(&reply[len..])
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    BadRequest(&'static str),
    #[error("the job is unknown, or the request is not signed with its secret")]
    Unauthorized,
    #[error("cannot serve the output of {map}: {cause}")]
    Unavailable { map: String, cause: io::Error },
}

impl Refusal {
    pub fn reply(&self) -> Vec<u8> {
        let status = match self {
            Self::BadRequest(_) => "HTTP/1.1 400 Bad Request",
            Self::Unauthorized => "HTTP/1.1 401 Unauthorized",
            Self::Unavailable { .. } => "HTTP/1.1 500 Internal Server Error",
        };
        let body = self.to_string();
        let head =
            head(status, &[("Content-Type", "text/plain"), ("Content-Length", &body.len().to_string())]);
        [head, body.into_bytes()].concat()
    }
}

/// Whether reading a head can stop: it has ended, or it is too long to be one.
pub fn is_whole_head(bytes: &[u8]) -> bool {
    bytes.ends_with(b"\n\r\n") || bytes.len() >= LONGEST_HEAD
}

fn head(first_line: &str, headers: &[(&str, &str)]) -> Vec<u8> {
    let headers = headers.iter().chain(&PROTOCOL_HEADERS).map(|(name, value)| format!("{name}: {value}\r\n"));
    format!("{first_line}\r\n{}Connection: close\r\n\r\n", headers.collect::<String>()).into_bytes()
}

fn header<'a>(headers: &[httparse::Header<'a>], name: &str) -> Option<&'a str> {
    str::from_utf8(headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?.value).ok()
}

fn speaks_protocol(headers: &[httparse::Header]) -> bool {
    PROTOCOL_HEADERS.iter().all(|&(name, value)| header(headers, name) == Some(value))
}

fn hash(secret: &SecretKey, text: &str) -> String {
    BASE64_STANDARD.encode(secret.sign(text.as_bytes()))
}

fn is_hash(secret: &SecretKey, text: &str, hash: &str) -> bool {
    BASE64_STANDARD.decode(hash).is_ok_and(|signature| secret.verify(text.as_bytes(), &signature))
}

fn invalid(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error)
}

/// Every expected value here came from stock Hadoop 3.5.0.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_hadoops() {
        let (application, secret) =
            (ApplicationId { cluster_timestamp: 1, id: 2 }, SecretKey::from_bytes("secret"));
        let request = Request::new(application, 3, vec!["m0".into(), "m1".into()], 13562, &secret);
        let head = String::from_utf8(request.head(&Address::new("node", 13562))).unwrap();
        assert!(head.starts_with("GET /mapOutput?job=job_1_0002&reduce=3&map=m0,m1 HTTP/1.1\r\n"), "{head}");
        assert!(head.contains("\r\nUrlHash: ww22oE/Sk2mjCtqAlPDSssWCc/8=\r\n"), "{head}");
        assert_eq!(Request::parse(head.as_bytes(), 13562).unwrap(), request);

        let reply = String::from_utf8(request.reply_head(&secret, 0)).unwrap();
        assert!(reply.contains("\r\nReplyHash: AfRvFTrnz96m6slQRPG4aV6fr4k=\r\n"), "{reply}");
        assert!(request.check_reply(reply.as_bytes(), &secret).is_ok());
        assert!(request.check_reply(&request.reply_head(&SecretKey::generate(), 0), &secret).is_err());
    }

    #[test]
    fn the_index_and_the_segment_header_are_hadoops() {
        let second = IndexEntry { offset: 6, raw_length: 300, stored_length: 304 };
        let index =
            IndexEntry::encode_all(&[IndexEntry { offset: 0, raw_length: 2, stored_length: 6 }, second]);
        assert_eq!(index, [0, 2, 6, 6, 300, 304, 0xe747_52b9].map(u64::to_be_bytes).as_flattened());
        assert_eq!(IndexEntry::find(&index, 1).unwrap(), second);

        let mut header = Vec::new();
        SegmentHeader { map: "m0".into(), stored_length: 304, raw_length: 300, reduce: 1 }
            .write_to(&mut header);
        assert_eq!(header, b"\x02m0\x8e\x01\x30\x8e\x01\x2c\x01");
    }
}
