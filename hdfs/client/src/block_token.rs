//! Block tokens: the NameNode's signed word to a DataNode that a permission check has passed.
//!
//! Clients carry them without looking inside, so the format is Heddle's own.

use heddle_common::security::{SecretKey, Token};

use crate::proto::{BaseHeader, ExtendedBlock};

const KIND: &str = "HDFS_BLOCK_TOKEN";
const FORMAT_VERSION: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read = 1,
    Write = 2,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    #[error("the request carries no block token that this cluster signed")]
    NotSigned,
    #[error("the block token is for another block or operation")]
    WrongGrant,
    #[error("the block token has expired")]
    Expired,
}

/// An identifier is this, then the expiry time and the user's name.
fn grant(block: &ExtendedBlock, access: Access) -> Vec<u8> {
    let mut grant = vec![FORMAT_VERSION, access as u8];
    grant.extend(block.block_id.to_be_bytes());
    grant.extend(block.generation_stamp.to_be_bytes());
    grant.extend((block.pool_id.len() as u64).to_be_bytes());
    grant.extend(block.pool_id.as_bytes());
    grant
}

pub fn issue(key: &SecretKey, user: &str, block: &ExtendedBlock, access: Access, expiry_ms: u64) -> Token {
    let mut identifier = grant(block, access);
    identifier.extend(expiry_ms.to_be_bytes());
    identifier.extend(user.as_bytes());
    Token { password: key.sign(&identifier), identifier, kind: KIND.into(), service: String::new() }
}

pub fn check(key: &SecretKey, request: &BaseHeader, access: Access, now_ms: u64) -> Result<(), TokenError> {
    let token = request.token.as_ref().ok_or(TokenError::NotSigned)?;
    if !key.verify(&token.identifier, &token.password) {
        return Err(TokenError::NotSigned);
    }
    let rest = token.identifier.strip_prefix(grant(&request.block, access).as_slice());
    let expiry_ms = rest.and_then(<[u8]>::first_chunk).ok_or(TokenError::WrongGrant)?;
    if now_ms > u64::from_be_bytes(*expiry_ms) {
        return Err(TokenError::Expired);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_opens_one_block_for_one_operation_until_it_expires() {
        let key = SecretKey::generate();
        let block =
            ExtendedBlock { pool_id: "BP-1".into(), block_id: 7, generation_stamp: 9, num_bytes: None };
        let token = Some(issue(&key, "alice", &block, Access::Read, 100));
        let request = BaseHeader { block: block.clone(), token: token.clone() };
        assert_eq!(check(&key, &request, Access::Read, 100), Ok(()));
        assert_eq!(check(&key, &request, Access::Read, 101), Err(TokenError::Expired));
        assert_eq!(check(&key, &request, Access::Write, 0), Err(TokenError::WrongGrant));
        assert_eq!(check(&SecretKey::generate(), &request, Access::Read, 0), Err(TokenError::NotSigned));
        let other = BaseHeader { block: ExtendedBlock { block_id: 8, ..block }, token };
        assert_eq!(check(&key, &other, Access::Read, 0), Err(TokenError::WrongGrant));
    }
}
