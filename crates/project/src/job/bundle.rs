//! What a plan leaves for its apply: the saved plan, and the configuration's folder as the plan left it. That holds the
//! modules, the lock file and whatever data sources wrote, but not the providers, which the lock file pins.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use oxisol_backend::{Encryption, PlanFile};
use oxisol_formats::SavedPlan;
use oxisol_syntax::Diagnostic;
use oxisol_worker::protocol::{Artifact, RunPhase};
use oxisol_worker::task::Folder;
use walkdir::WalkDir;

use super::{Job, failure};

/// These three are relative to the working directory.
pub(super) const DATA_FOLDER: &str = ".terraform";
const SAVED_PLAN: &str = ".terraform/run.tfplan";
const PROVIDERS: &str = ".terraform/providers";

pub(super) fn saved_plan(job: &Job) -> Result<SavedPlan, Diagnostic> {
    PlanFile::new(&job.context, SAVED_PLAN).read(&Encryption::default())
}

pub(super) fn pack(job: &Job, plan: &SavedPlan) -> Result<(), Diagnostic> {
    fs::create_dir_all(job.context.resolve(DATA_FOLDER)).map_err(failure(Path::new(SAVED_PLAN)))?;
    PlanFile::new(&job.context, SAVED_PLAN).write(plan, &Encryption::default())?;
    let path = job.folder.artifact(Artifact::Plan);
    write_archive(&path, &job.folder.configuration(), &job.context.resolve(PROVIDERS)).map_err(failure(&path))
}

/// Packs the folder `root`, but for `left_out`.
fn write_archive(path: &Path, root: &Path, left_out: &Path) -> io::Result<()> {
    let file = BufWriter::new(File::create(path)?);
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::fast()));
    archive.follow_symlinks(false);
    for entry in WalkDir::new(root).min_depth(1).into_iter().filter_entry(|entry| entry.path() != left_out) {
        let entry = entry?;
        let file_type = entry.file_type();
        if file_type.is_dir() || file_type.is_file() || file_type.is_symlink() {
            let name = entry.path().strip_prefix(root).map_err(io::Error::other)?;
            archive.append_path_with_name(entry.path(), name)?;
        }
    }
    archive.into_inner()?.finish()?.flush()
}

/// Fills the configuration's folder, from a user's upload or from a plan's bundle.
pub(super) fn unpack(folder: &Folder, phase: RunPhase) -> Result<(), Diagnostic> {
    let failed = |error: io::Error| Diagnostic::error("Cannot unpack the configuration", format!("{error}."));
    let file = File::open(folder.archive()).map_err(failed)?;
    let reader = MultiGzDecoder::new(BufReader::new(file));
    let root = folder.configuration();
    match phase {
        RunPhase::Plan => oxisol_install::unpack_tar(reader, &root).map_err(failed),
        // Modes, times and links that lead elsewhere are as the run made them. Nothing is written through a link.
        RunPhase::Apply => tar::Archive::new(reader).unpack(&root).map_err(failed),
    }
}
