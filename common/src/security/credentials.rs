//! Tokens and secrets, in the file format that YARN hands to containers.

use std::collections::BTreeMap;
use std::io::{self, Read};

use prost::Message;

use crate::proto::{self, Token};
use crate::writable::{get_bytes, get_text, get_vlong, invalid_data, put_bytes, put_text, put_vlong};

/// The variable that names a container's token file.
pub const TOKEN_FILE_VARIABLE: &str = "HADOOP_TOKEN_FILE_LOCATION";

const MAGIC: &[u8] = b"HDTS";
const WRITABLE_FORMAT: u8 = 0;
const PROTOBUF_FORMAT: u8 = 1;

impl Token {
    /// Appends the token's `Writable` form.
    pub fn write_to(&self, out: &mut Vec<u8>) {
        put_bytes(out, &self.identifier);
        put_bytes(out, &self.password);
        put_text(out, &self.kind);
        put_text(out, &self.service);
    }

    pub fn read_from(input: &mut impl Read) -> io::Result<Self> {
        Ok(Self {
            identifier: get_bytes(input)?,
            password: get_bytes(input)?,
            kind: get_text(input)?,
            service: get_text(input)?,
        })
    }
}

/// Tokens and secrets, each under an alias.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Credentials {
    pub tokens: BTreeMap<String, Token>,
    pub secrets: BTreeMap<String, Vec<u8>>,
}

impl Credentials {
    /// The credentials of this container. A process outside one has none.
    pub fn from_env() -> io::Result<Self> {
        let Some(file) = std::env::var_os(TOKEN_FILE_VARIABLE) else { return Ok(Self::default()) };
        std::fs::read(&file).and_then(|bytes| Self::decode(&bytes)).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot read the token file {}: {error}", file.display()))
        })
    }

    pub fn token_of_kind(&self, kind: &str) -> Option<&Token> {
        self.tokens.values().find(|token| token.kind == kind)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = [MAGIC, &[WRITABLE_FORMAT]].concat();
        put_vlong(&mut out, self.tokens.len() as i64);
        for (alias, token) in &self.tokens {
            put_text(&mut out, alias);
            token.write_to(&mut out);
        }
        put_vlong(&mut out, self.secrets.len() as i64);
        for (alias, secret) in &self.secrets {
            put_text(&mut out, alias);
            put_bytes(&mut out, secret);
        }
        out
    }

    /// No bytes at all are no credentials, as in a launch context that sets none.
    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        match bytes.strip_prefix(MAGIC) {
            Some([WRITABLE_FORMAT, body @ ..]) => Self::decode_writable(body),
            Some([PROTOBUF_FORMAT, body @ ..]) => Self::decode_protobuf(body),
            None if bytes.is_empty() => Ok(Self::default()),
            _ => Err(invalid_data("not in Hadoop's token storage format")),
        }
    }

    fn decode_writable(mut body: &[u8]) -> io::Result<Self> {
        let mut credentials = Self::default();
        for _ in 0..get_vlong(&mut body)? {
            credentials.tokens.insert(get_text(&mut body)?, Token::read_from(&mut body)?);
        }
        for _ in 0..get_vlong(&mut body)? {
            credentials.secrets.insert(get_text(&mut body)?, get_bytes(&mut body)?);
        }
        Ok(credentials)
    }

    fn decode_protobuf(body: &[u8]) -> io::Result<Self> {
        let proto::Credentials { tokens, secrets } =
            Message::decode_length_delimited(body).map_err(invalid_data)?;
        Ok(Self {
            tokens: tokens.into_iter().filter_map(|entry| Some((entry.alias, entry.token?))).collect(),
            secrets: secrets.into_iter().filter_map(|entry| Some((entry.alias, entry.secret?))).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_round_trip_and_no_truncation_passes() {
        assert_eq!(Credentials::default().encode(), b"HDTS\0\0\0");

        let token =
            Token { identifier: vec![1; 200], password: vec![2], kind: "K".into(), service: String::new() };
        let credentials = Credentials {
            tokens: [("a".into(), token.clone())].into(),
            secrets: [("b".into(), vec![3])].into(),
        };
        let bytes = credentials.encode();
        assert_eq!(Credentials::decode(&bytes).unwrap(), credentials);
        assert_eq!(credentials.token_of_kind("K"), Some(&token));
        assert!((1..bytes.len()).all(|length| Credentials::decode(&bytes[..length]).is_err()));
    }
}
