//! Schemas on disk, one file for each package.
//!
//! A file holds a header, the index and the parts. The header has the index's checksum and the index has each part's,
//! so a file needs no syncing: whatever a crash leaves of it is noticed, and fetched again.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bytes::{Buf, BufMut, Bytes};
use oxisol_context::Context;
use prost::Message;
use sha2::{Digest, Sha256};

use super::archive::read_at;
use super::archive::{Archive, Body, Index, PartKind};

/// Part of each file's name, so that versions of Oxisol with different layouts can share the folder.
const LAYOUT: &str = "schema 1";
const HEADER_BYTES: usize = 12;
/// A file's time of modification tells `cache prune` when it was last used, to within this much.
const USE_PRECISION: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(crate) struct CacheEntry {
    /// Its environment is the provider's, on which a schema may depend.
    context: Context,
    folder: PathBuf,
    path: PathBuf,
}

pub(crate) struct Cached {
    pub(crate) archive: Archive,
    /// It was fetched while other variables were set, so it may require an argument that is now optional.
    pub(crate) is_doubtful: bool,
}

/// Where a cache in `folder` keeps the schema of the package with this hash.
pub fn schema_path(context: &Context, folder: &Path, hash: &str) -> PathBuf {
    let mut digest = Sha256::new().chain_update(LAYOUT).chain_update(hash);
    // Some providers change their types when a variable such as `ARM_FIVEPOINTZERO_BETA` is set.
    for (name, value) in variables(context) {
        let text = name.to_string_lossy();
        if ["BETA", "EXPERIMENT", "PREVIEW", "TF_X_"].iter().any(|sign| text.contains(sign)) {
            digest.update(format!("\0{text}={}", value.display()));
        }
    }
    context.resolve(folder).join(format!("{:x}.schema", digest.finalize()))
}

impl CacheEntry {
    pub(crate) fn new(context: &Context, folder: &Path, hash: &str) -> Self {
        Self { context: context.clone(), folder: context.resolve(folder), path: schema_path(context, folder, hash) }
    }

    pub(crate) fn read(&self) -> Option<Cached> {
        let file = File::open(&self.path).ok()?;
        let metadata = file.metadata().ok().filter(oxisol_os::is_ours_alone)?;
        let size = metadata.len();
        if metadata.modified().ok()?.elapsed().is_ok_and(|age| age > USE_PRECISION) {
            // A cache that is read-only still serves.
            let _ = file.set_modified(SystemTime::now());
        }
        let mut header = Bytes::from(read_at(&file, 0, HEADER_BYTES).ok()?);
        let length = header.get_u32();
        let checksum = header.get_u32();
        let environment = header.get_u32();
        let start = HEADER_BYTES as u64 + u64::from(length);
        if length == 0 || start > size {
            return None;
        }
        let index = read_at(&file, HEADER_BYTES as u64, length as usize).ok()?;
        if crc32fast::hash(&index) != checksum {
            return None;
        }
        let archive = Archive { index: Index::decode(Bytes::from(index)).ok()?, body: Body::File { file, start } };
        let is_doubtful = environment != environment_checksum(&self.context);
        // A provider's own block may be left out altogether, so no error about it would lead to a refresh.
        if is_doubtful && requires_provider_argument(&archive).ok()? {
            return None;
        }
        Some(Cached { archive, is_doubtful })
    }

    pub(crate) fn write(&self, archive: &Archive) -> io::Result<()> {
        let Body::Memory(body) = &archive.body else { return Ok(()) };
        let index = archive.index.encode_to_vec();
        let mut header = Vec::with_capacity(HEADER_BYTES);
        header.put_u32(index.len() as u32);
        header.put_u32(crc32fast::hash(&index));
        header.put_u32(environment_checksum(&self.context));
        oxisol_os::create_private_folder(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&header)?;
        file.write_all(&index)?;
        file.write_all(body)?;
        file.persist(&self.path)?;
        Ok(())
    }
}

fn requires_provider_argument(archive: &Archive) -> Result<bool, String> {
    let provider = archive.schema(PartKind::Provider, "")?.unwrap_or_default();
    Ok(provider.block.members().iter().any(|member| member.required))
}

/// The older SDK calls a required argument optional while a variable, such as `VAULT_ADDR`, gives its default. So what
/// a schema requires holds only as long as the same variables are set.
fn environment_checksum(context: &Context) -> u32 {
    let mut checksum = crc32fast::Hasher::new();
    for (name, _) in variables(context) {
        checksum.update(name.as_encoded_bytes());
    }
    checksum.finalize()
}

/// The environment variables that are not empty, in order.
fn variables(context: &Context) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    context.variables().filter(|(_, value)| !value.is_empty())
}
