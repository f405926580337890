//! Fills the shared cache for a run, out of its reach.
//!
//! All that the run contributes is a lock file. Packages come from where the operator's settings say, and a schema
//! comes from its own package alone. What fails here is left to the run, which installs it for itself or says why not.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use oxisol_os::Access;

use super::files;
use super::steps::Steps;
use crate::task::SharedProvider;
use crate::{Result, failure};

/// Gives the providers' folders.
pub(super) async fn share(steps: &Steps<'_>) -> Result<Vec<PathBuf>> {
    let folder = &steps.record.folder;
    let Some(selection) = files::read(&folder.selection()).await? else { return Ok(Vec::new()) };
    let wanted = folder.wanted_providers();
    fs::write(&wanted, selection).map_err(failure(&wanted))?;
    steps.fill_cache().await?;
    let providers = files::read_json::<Vec<SharedProvider>>(&folder.shared_providers()).await.unwrap_or_default();
    for (position, provider) in providers.iter().enumerate() {
        if provider.schema.exists() {
            continue;
        }
        if let Err(why) = describe(steps, position, provider).await {
            tracing::warn!(run = steps.record.run_id, why, "a provider's schema cannot be cached");
        }
    }
    Ok(providers.iter().map(|provider| provider.folder().into()).collect())
}

async fn describe(steps: &Steps<'_>, position: usize, provider: &SharedProvider) -> Result<()> {
    // Nothing of the run is running, and the path is short enough for the provider's socket.
    let temporary = &steps.record.temporary;
    let scratch = tempfile::Builder::new().prefix("s").rand_bytes(4).tempdir_in(temporary);
    let scratch = scratch.map_err(failure(temporary))?.keep();
    steps.describe(position, provider.folder(), &scratch).await?;
    let path = provider.schema.clone();
    let schema =
        files::read(&scratch.join(path.file_name().unwrap_or_default())).await?.ok_or("The provider gave none.")?;
    files::blocking(move || publish(&path, &schema).map_err(failure(&path))).await
}

fn publish(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(Access::PrivateFile.permissions()).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
