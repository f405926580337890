//! What a worker and the steps of `oxisol job` say to each other, by files in the job's folder.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::protocol::{Artifact, Chain, Counts, Declared, RunPhase, Variable};

/// Each step starts in this folder. It is named after the run, so that paths in a plan still hold for its apply.
#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// Written by the worker alone.
    pub fn input(&self) -> PathBuf {
        self.0.join("input")
    }

    /// A [`Task`], or the question of a survey.
    pub fn task(&self) -> PathBuf {
        self.input().join("task.json")
    }

    /// The configuration for a plan, and [`Artifact::Plan`] for an apply.
    pub fn archive(&self) -> PathBuf {
        self.input().join("archive.tar.gz")
    }

    /// The worker's copy of [`Folder::selection`].
    pub fn wanted_providers(&self) -> PathBuf {
        self.input().join("providers.hcl")
    }

    /// The planned outputs of the workspace at this position of [`Chain::upstream`].
    pub fn upstream_outputs(&self, position: usize) -> PathBuf {
        self.input().join(format!("upstream-{position}"))
    }

    /// An [`oxisol_policy::Check`]. It is written only once the plan has ended.
    pub fn policies(&self) -> PathBuf {
        self.input().join("policies.json")
    }

    pub fn configuration(&self) -> PathBuf {
        self.0.join("config")
    }

    /// Holds the journal too.
    pub(crate) fn state_folder(&self) -> PathBuf {
        self.0.join("state")
    }

    pub fn state(&self) -> PathBuf {
        self.state_folder().join("terraform.tfstate")
    }

    /// Written by the step that fills the shared cache, and laid out like `.terraform` with links into that cache.
    pub fn shared(&self) -> PathBuf {
        self.0.join("shared")
    }

    /// A list of [`SharedProvider`].
    pub fn shared_providers(&self) -> PathBuf {
        self.shared().join("providers.json")
    }

    /// Written by the run.
    pub fn results(&self) -> PathBuf {
        self.0.join("results")
    }

    /// A lock file with the providers that the run needs.
    pub fn selection(&self) -> PathBuf {
        self.results().join("providers.hcl")
    }

    /// A [`Prepared`].
    pub fn prepared(&self) -> PathBuf {
        self.results().join("prepared.json")
    }

    /// A list of the secret texts that the plan's JSON does not mark. Only for a plan that has policies.
    pub fn unmarked_secrets(&self) -> PathBuf {
        self.results().join("secrets.json")
    }

    /// The `-json` stream of all steps, one message to a line.
    pub fn messages(&self) -> PathBuf {
        self.results().join("messages.jsonl")
    }

    /// A [`Summary`], or a survey's answer.
    pub fn summary(&self) -> PathBuf {
        self.results().join("summary.json")
    }

    /// The [`Counts`] of an apply so far.
    pub fn tally(&self) -> PathBuf {
        self.results().join("tally.json")
    }

    pub fn artifact(&self, artifact: Artifact) -> PathBuf {
        self.results().join(artifact.as_str())
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.0.join("log")
    }
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub phase: RunPhase,
    pub workspace: String,
    /// Inside [`Folder::configuration`].
    pub working_directory: PathBuf,
    pub variables: Vec<Variable>,
    /// Set only where the configuration declares them. They beat the others.
    pub offered: Vec<Variable>,
    pub is_speculative: bool,
    pub may_generate_configuration: bool,
    /// Those of the `env` variables.
    #[serde(default)]
    pub environment_names: Vec<String>,
    /// The values of the sensitive `env` variables.
    pub secrets: Vec<String>,
    #[serde(default)]
    pub has_policies: bool,
    /// The server's host, which `localterraform.com` stands for.
    #[serde(default)]
    pub hostname: String,
    #[serde(default)]
    pub chain: Option<Chain>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Prepared {
    pub declared: Vec<Declared>,
    /// The texts in the values of sensitive and ephemeral variables.
    pub secrets: Vec<String>,
}

/// Written last by a plan or an apply.
#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub succeeded: bool,
    pub has_changes: bool,
    pub counts: Counts,
}

/// One of the run's providers, in the shared cache or in the operator's mirror.
#[derive(Serialize, Deserialize)]
pub struct SharedProvider {
    pub source: String,
    pub executable: PathBuf,
    pub hash: String,
    /// May not exist yet.
    pub schema: PathBuf,
}

impl SharedProvider {
    pub(crate) fn folder(&self) -> &Path {
        self.executable.parent().unwrap_or(&self.executable)
    }
}

/// Where the shared cache keeps unpacked providers, as a plugin cache does.
pub(crate) fn packages(cache: &Path) -> PathBuf {
    cache.join("packages")
}
