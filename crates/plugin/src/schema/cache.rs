//! Schemas on disk, one file for each package.
//!
//! A file holds a header, the index and the parts. The header has the index's checksum and the index has each part's,
//! so a file needs no syncing: whatever a crash leaves of it is noticed, and fetched again.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use bytes::{Buf, BufMut, Bytes};
use prost::Message;
use sha2::{Digest, Sha256};

use super::archive::{Archive, Body, Index, Kind};
use crate::platform;

/// Part of each file's name, so that versions of Oxisol with different layouts can share the folder.
const LAYOUT: &str = "schema 1";
const HEADER_BYTES: usize = 12;

#[derive(Clone)]
pub(crate) struct CacheEntry {
    pub folder: PathBuf,
    pub hash: String,
}

/// Where a cache in `folder` keeps the schema of the package with this hash.
pub fn schema_path(folder: PathBuf, hash: String) -> PathBuf {
    CacheEntry { folder, hash }.path()
}

impl CacheEntry {
    pub(crate) fn read(&self) -> Option<Archive> {
        let file = File::open(self.path()).ok()?;
        let size = file.metadata().ok().filter(platform::is_private)?.len();
        let mut header = Bytes::from(platform::read_at(&file, 0, HEADER_BYTES).ok()?);
        let (length, checksum, environment) = (header.get_u32(), header.get_u32(), header.get_u32());
        let start = HEADER_BYTES as u64 + u64::from(length);
        if length == 0 || start > size {
            return None;
        }
        let index = platform::read_at(&file, HEADER_BYTES as u64, length as usize).ok()?;
        if crc32fast::hash(&index) != checksum {
            return None;
        }
        let archive = Archive { index: Index::decode(Bytes::from(index)).ok()?, body: Body::File { file, start } };
        (environment_checksum(&archive).ok()? == environment).then_some(archive)
    }

    pub(crate) fn write(&self, archive: &Archive) -> io::Result<()> {
        let Body::Memory(body) = &archive.body else { return Ok(()) };
        let index = archive.index.encode_to_vec();
        let mut header = Vec::with_capacity(HEADER_BYTES);
        header.put_u32(index.len() as u32);
        header.put_u32(crc32fast::hash(&index));
        header.put_u32(environment_checksum(archive).map_err(io::Error::other)?);
        platform::create_private_folder(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        [&header[..], &index, body].into_iter().try_for_each(|bytes| file.write_all(bytes))?;
        file.persist(self.path())?;
        Ok(())
    }

    /// Some providers change their types when a variable such as `ARM_FIVEPOINTZERO_BETA` is set.
    fn path(&self) -> PathBuf {
        let mut digest = Sha256::new().chain_update(LAYOUT).chain_update(&self.hash);
        for (name, value) in variables() {
            let text = name.to_string_lossy();
            if ["BETA", "EXPERIMENT", "PREVIEW", "TF_X_"].iter().any(|sign| text.contains(sign)) {
                digest.update(format!("\0{text}={}", value.display()));
            }
        }
        self.folder.join(format!("{:x}.schema", digest.finalize()))
    }
}

/// The older SDK calls a required argument optional while a variable, such as `VAULT_ADDR`, gives its default. So a
/// schema that requires a provider argument holds only as long as the same variables are set.
fn environment_checksum(archive: &Archive) -> Result<u32, String> {
    let provider = archive.schema(Kind::Provider, "")?.unwrap_or_default();
    let mut checksum = crc32fast::Hasher::new();
    if provider.block.members().iter().any(|member| member.required) {
        variables().iter().for_each(|(name, _)| checksum.update(name.as_encoded_bytes()));
    }
    Ok(checksum.finalize())
}

/// The environment variables that are not empty, in order.
fn variables() -> Vec<(OsString, OsString)> {
    let mut variables: Vec<_> = std::env::vars_os().filter(|(_, value)| !value.is_empty()).collect();
    variables.sort();
    variables
}
