//! Asks a step in a sandbox about a repository, since finding its root modules means evaluating parts of them.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use oxisol_context::Context;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, watch};

use crate::environment::Environment;
use crate::job::files;
use crate::process::Step;
use crate::process::sandbox::Access;
use crate::protocol::{Order, Variable};
use crate::task::Folder;
use crate::{Result, Sandbox, Settings, failure};

const AT_ONCE: usize = 2;
const TIME_LIMIT: Duration = Duration::from_mins(2);
/// Of what a failed step printed, in bytes.
const LONGEST_QUOTE: usize = 1000;

/// What a commit changes, and the workspaces that follow its branch.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub hostname: String,
    pub organization: String,
    pub workspaces: Vec<Follower>,
    /// Of the files that were added, changed or deleted.
    pub paths: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Follower {
    pub name: String,
    pub working_directory: String,
    /// The weakest first. A sensitive one has no value here, and counts as unknown.
    pub variables: Vec<Variable>,
    /// The values of its `TF_VAR_` variables, by their whole names.
    pub environment: Vec<(String, String)>,
    pub variable_files: Vec<String>,
    /// Whether the change concerns it, where its settings decide that and not the files that it reads.
    pub is_touched: Option<bool>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Impact {
    /// Each comes after those that it needs.
    pub affected: Vec<Affected>,
    /// Why that order may be wrong, in sentences.
    pub doubt: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Affected {
    /// Like those in `needs`, a position among the change's workspaces.
    pub position: usize,
    pub needs: Vec<usize>,
}

/// One of a repository's root modules.
#[derive(Clone, Serialize, Deserialize)]
pub struct FoundRoot {
    pub name: String,
    pub folder: String,
    /// The one that its `cloud` block or `remote` backend names.
    pub workspace: Option<String>,
    /// Its backend's type, if that keeps its state somewhere other than on a server or in a local file.
    pub other_backend: Option<String>,
    pub variable_files: Vec<String>,
}

pub struct Surveyor {
    folder: PathBuf,
    sandbox: Option<Sandbox>,
    hidden: Vec<PathBuf>,
    memory_limit: u64,
    turns: Semaphore,
}

impl Surveyor {
    /// Fails where the settings ask for a sandbox that this machine cannot give.
    pub fn new(context: &Context, settings: &Settings) -> Result<Self> {
        let sandbox = if settings.sandbox { Some(Sandbox::detect(context, &settings.deny_list)?) } else { None };
        let folder = context.resolve(settings.work_folder.with_file_name("surveys"));
        // Only a crash leaves anything there.
        let _ = std::fs::remove_dir_all(&folder);
        let hidden = settings.hidden.iter().map(|path| context.resolve(path)).collect();
        Ok(Self { folder, sandbox, hidden, memory_limit: settings.memory_limit, turns: Semaphore::new(AT_ONCE) })
    }

    pub async fn roots(&self, archive: Bytes) -> Result<Vec<FoundRoot>> {
        self.ask("roots", archive, &()).await
    }

    pub async fn impact(&self, archive: Bytes, change: &Change) -> Result<Impact> {
        self.ask("impact", archive, change).await
    }

    async fn ask<T: DeserializeOwned>(&self, step: &str, archive: Bytes, question: &impl Serialize) -> Result<T> {
        let _turn = self.turns.acquire().await;
        let question = serde_json::to_vec(question).map_err(|error| error.to_string())?;
        let parent = self.folder.clone();
        let folder = files::blocking(move || lay_out(&parent).map_err(failure(&parent))).await?;
        let answer = self.run(step, &folder, vec![(folder.archive(), archive), (folder.task(), question.into())]).await;
        tokio::spawn(files::remove_tree(folder.0));
        answer
    }

    async fn run<T: DeserializeOwned>(&self, word: &str, folder: &Folder, inputs: Vec<(PathBuf, Bytes)>) -> Result<T> {
        files::write_all(inputs).await?;
        let access = self.sandbox.clone().map(|sandbox| Access {
            sandbox,
            readable: vec![folder.input()],
            writable: vec![folder.configuration(), folder.results()],
            hidden: self.hidden.clone(),
        });
        let environment = Environment::from([("HOME".into(), folder.input().to_string_lossy().into())]);
        let step = Step {
            words: vec![word.into()],
            folder: folder.0.clone(),
            environment,
            access,
            memory_limit: self.memory_limit,
        };
        let mut printed = Vec::new();
        let keep = |chunk: &[u8]| printed.extend(chunk.iter().take(LONGEST_QUOTE - printed.len()));
        let running = step.run(watch::channel(Order::Continue).1, keep);
        let ended = tokio::time::timeout(TIME_LIMIT, running).await;
        if !ended.map_err(|_| "It took too long.")?? {
            let printed = String::from_utf8_lossy(&printed);
            return Err(anstream::adapter::strip_str(&printed).to_string().trim().into());
        }
        files::read_json(&folder.summary()).await.ok_or_else(|| "It gave no answer.".into())
    }
}

fn lay_out(parent: &std::path::Path) -> std::io::Result<Folder> {
    oxisol_os::create_private_folder(parent)?;
    let folder = Folder(tempfile::tempdir_in(parent.canonicalize()?)?.keep());
    for path in [folder.input(), folder.configuration(), folder.results()] {
        oxisol_os::create_private_folder(path)?;
    }
    Ok(folder)
}
