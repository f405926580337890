//! The checksums that stores ask for beside a body.

use aws_lc_rs::digest::{self, Digest};

pub fn md5(bytes: &[u8]) -> [u8; 16] {
    <md5::Md5 as md5::Digest>::digest(bytes).into()
}

pub fn sha256(bytes: &[u8]) -> Digest {
    digest::digest(&digest::SHA256, bytes)
}
