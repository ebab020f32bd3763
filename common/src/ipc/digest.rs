//! SASL DIGEST-MD5 (RFC 2831), by which a client proves that it holds a token without sending its password.

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

use crate::security::{Token, random_bytes};

pub const METHOD: &str = "TOKEN";
pub const MECHANISM: &str = "DIGEST-MD5";
pub const REALM: &str = "default";
const URI: &str = "/default";

/// The values that both sides hash.
pub struct Exchange {
    username: String,
    realm: String,
    nonce: String,
    client_nonce: String,
    uri: String,
}

pub fn new_nonce() -> String {
    BASE64.encode(random_bytes::<30>())
}

pub fn challenge(nonce: &str) -> Vec<u8> {
    format!(r#"realm="{REALM}",nonce="{nonce}",qop="auth",charset=utf-8,algorithm=md5-sess"#).into()
}

impl Exchange {
    /// The client's side of the exchange that `challenge` opens.
    pub fn from_challenge(challenge: &[u8], token: &Token) -> Option<Self> {
        Some(Self {
            username: BASE64.encode(&token.identifier),
            realm: directive(challenge, "realm")?,
            nonce: directive(challenge, "nonce")?,
            client_nonce: new_nonce(),
            uri: URI.to_owned(),
        })
    }

    /// The server's side. The nonce is its own, never the response's, so that a response cannot be replayed.
    pub fn from_response(response: &[u8], nonce: &str) -> Option<Self> {
        Some(Self {
            username: directive(response, "username")?,
            realm: REALM.to_owned(),
            nonce: nonce.to_owned(),
            client_nonce: directive(response, "cnonce")?,
            uri: directive(response, "digest-uri")?,
        })
    }

    pub fn token_identifier(&self) -> Option<Vec<u8>> {
        BASE64.decode(&self.username).ok()
    }

    pub fn response(&self, password: &[u8]) -> Vec<u8> {
        let Self { username, realm, nonce, client_nonce, uri } = self;
        let proof = self.proof("AUTHENTICATE", &BASE64.encode(password));
        format!(
            "charset=utf-8,username=\"{username}\",realm=\"{realm}\",nonce=\"{nonce}\",nc=00000001,\
             cnonce=\"{client_nonce}\",digest-uri=\"{uri}\",maxbuf=65536,response={proof},qop=auth"
        )
        .into()
    }

    pub fn is_proved_by(&self, response: &[u8], password: &[u8]) -> bool {
        let expected = self.proof("AUTHENTICATE", &BASE64.encode(password));
        directive(response, "response")
            .is_some_and(|proof| proof.as_bytes().ct_eq(expected.as_bytes()).into())
    }

    /// The server's proof that it knows the password too.
    pub fn confirmation(&self, password: &[u8]) -> Vec<u8> {
        format!("rspauth={}", self.proof("", &BASE64.encode(password))).into()
    }

    fn proof(&self, action: &str, password: &str) -> String {
        let Self { username, realm, nonce, client_nonce, uri } = self;
        let secret = Md5::digest(format!("{username}:{realm}:{password}"));
        let session = hex::encode(
            Md5::new_with_prefix(secret).chain_update(format!(":{nonce}:{client_nonce}")).finalize(),
        );
        let request = hex::encode(Md5::digest(format!("{action}:{uri}")));
        hex::encode(Md5::digest(format!("{session}:{nonce}:00000001:{client_nonce}:auth:{request}")))
    }
}

/// The values that we read are base64 or fixed words, so none holds a comma or an escape.
fn directive(message: &[u8], name: &str) -> Option<String> {
    let mut directives = str::from_utf8(message).ok()?.split(',').filter_map(|part| part.split_once('='));
    directives.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().trim_matches('"').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proofs_match_the_example_of_rfc_2831() {
        let exchange = Exchange {
            username: "chris".into(),
            realm: "elwood.innosoft.com".into(),
            nonce: "OA6MG9tEQGm2hh".into(),
            client_nonce: "OA6MHXh6VqTrRk".into(),
            uri: "imap/elwood.innosoft.com".into(),
        };
        assert_eq!(exchange.proof("AUTHENTICATE", "secret"), "d388dad90d4bbd760a152321f2143af7");
        assert_eq!(exchange.proof("", "secret"), "ea40f60335c427b5527b84dbabcdfffd");
    }
}
