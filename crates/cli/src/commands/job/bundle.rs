//! What a plan leaves for its apply: the saved plan, and the configuration's folder as the plan left it. That holds the
//! modules, the lock file and whatever data sources wrote, but not the providers, which the lock file pins.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use oxisol_backend::{Encryption, SavedPlan};
use oxisol_syntax::Diagnostic;
use oxisol_worker::protocol::{Artifact, Phase};
use walkdir::WalkDir;

use super::{Job, failure};

/// Both from the working directory.
const SAVED_PLAN: &str = ".terraform/run.tfplan";
const PROVIDERS: &str = ".terraform/providers";

pub(super) fn saved_plan() -> Result<SavedPlan, Diagnostic> {
    SavedPlan::read(Path::new(SAVED_PLAN), &Encryption::default())
}

pub(super) fn pack(job: &Job, plan: &SavedPlan) -> Result<(), Diagnostic> {
    let file = Path::new(SAVED_PLAN);
    file.parent().map_or(Ok(()), fs::create_dir_all).map_err(failure(file))?;
    plan.write(file, &Encryption::default())?;
    let (root, path) = (job.folder.configuration(), job.folder.artifact(Artifact::Plan));
    let pack = || {
        let providers = std::env::current_dir()?.join(PROVIDERS);
        let mut archive = tar::Builder::new(GzEncoder::new(BufWriter::new(File::create(&path)?), Compression::fast()));
        archive.follow_symlinks(false);
        for entry in WalkDir::new(&root).min_depth(1).into_iter().filter_entry(|entry| entry.path() != providers) {
            let entry = entry?;
            let (name, kind) = (entry.path().strip_prefix(&root).map_err(io::Error::other)?, entry.file_type());
            if kind.is_dir() || kind.is_file() || kind.is_symlink() {
                archive.append_path_with_name(entry.path(), name)?;
            }
        }
        archive.into_inner()?.finish()?.flush()
    };
    pack().map_err(failure(&path))
}

/// Fills the configuration's folder, from a user's upload or from a plan's bundle.
pub(super) fn unpack(job: &Job) -> Result<(), Diagnostic> {
    let root = job.folder.configuration();
    let unpack = |file| -> io::Result<()> {
        let reader = MultiGzDecoder::new(BufReader::new(file));
        match job.task.phase {
            Phase::Plan => oxisol_install::unpack_tar(reader, &root),
            // Modes, times and links that lead elsewhere are as the run made them. Nothing is written through a link.
            Phase::Apply => tar::Archive::new(reader).unpack(&root),
        }
    };
    let unpacked = File::open(job.folder.archive()).and_then(unpack);
    unpacked.map_err(|error| Diagnostic::error("Cannot unpack the configuration", format!("{error}.")))
}
