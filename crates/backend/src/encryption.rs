//! OpenTofu's encryption of states and plans.

use bytes::Bytes;

use crate::Result;

/// What is encrypted, and how. The default encrypts nothing.
#[derive(Clone, Default)]
pub struct Encryption {
    pub(crate) state: Cipher,
    pub(crate) plan: Cipher,
}

#[derive(Clone, Default)]
pub(crate) struct Cipher;

impl Cipher {
    pub(crate) fn seal(&self, plain: Bytes) -> Result<Bytes> {
        Ok(plain)
    }

    pub(crate) fn open(&self, stored: Bytes) -> Result<Bytes> {
        Ok(stored)
    }
}
