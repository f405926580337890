//! What a run is given of the worker's own surroundings: a few environment variables, and the files that they name.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use oxisol_context::Context;
use oxisol_install::CliConfig;

use crate::protocol::{Assignment, Variable};
use crate::{Result, Settings};

pub(crate) type Environment = BTreeMap<String, String>;

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const PASSED: &[&str] = &[
    "PATH",
    "LANG",
    "TZ",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "CHECKPOINT_DISABLE",
    "AWS_EC2_METADATA_DISABLED",
];
/// Passed too, and runs may read what they name.
const PASSED_PATHS: &[&str] = &[CLI_CONFIG, "SSL_CERT_FILE", "SSL_CERT_DIR", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO"];
pub(crate) const CLI_CONFIG: &str = "TF_CLI_CONFIG_FILE";

/// Every run has these with values of the worker's, whatever the workspace's variables say.
pub const FIXED_VARIABLES: [&str; 6] =
    ["OXISOL_CACHE_DIR", "TF_PLUGIN_CACHE_DIR", "TF_DATA_DIR", "TF_WORKSPACE", "TF_IN_AUTOMATION", "TF_INPUT"];

/// The same for every run, and free of anything that a user set.
pub(crate) struct Surroundings {
    pub(crate) environment: Environment,
    pub(crate) readable: Vec<PathBuf>,
}

impl Surroundings {
    pub(crate) fn new(context: &Context, settings: &Settings) -> Result<Self> {
        let mut environment = Environment::from([("PATH".into(), DEFAULT_PATH.into())]);
        for name in PASSED.iter().copied().chain(settings.passed_variables.iter().map(String::as_str)) {
            if let Some(value) = context.non_empty_variable(name) {
                environment.insert(name.into(), value.into());
            }
        }
        let mut readable = settings.readable.clone();
        readable.extend(env::split_paths(&environment["PATH"]).filter(|folder| folder.is_absolute()));
        for &name in PASSED_PATHS {
            let Some(text) = context.non_empty_variable(name) else { continue };
            // A run works in another folder, so the paths are made absolute. An empty one would name this folder.
            let paths = env::split_paths(text).filter(|path| !path.as_os_str().is_empty());
            let paths: Vec<_> = paths.map(|path| context.resolve(path)).collect();
            environment.insert(name.into(), env::join_paths(&paths).unwrap_or_default().to_string_lossy().into());
            readable.extend(paths);
        }
        // The settings that count are those that a run will see.
        let mut of_run = Context::new(context.folder());
        for (name, value) in &environment {
            of_run = of_run.with_variable(name, value);
        }
        let folders = CliConfig::provider_folders(&of_run);
        readable.extend(folders.map_err(|error| error.to_string())?.into_iter().filter(|path| path.is_absolute()));
        Ok(Self { environment, readable })
    }
}

/// The run's `env` variables, and what follows from them.
pub(crate) fn of_run(assignment: &Assignment) -> Result<Environment> {
    let host = assignment.hostname.replace('-', "__").replace('.', "_");
    let mut environment = Environment::from([(format!("TF_TOKEN_{host}"), assignment.api_token.clone())]);
    for Variable { key, value, .. } in &assignment.environment {
        if key.is_empty() || key.contains(['=', '\0']) || value.contains('\0') {
            return Err(format!("The env variable {key:?} cannot be part of an environment."));
        }
        environment.insert(key.clone(), value.clone());
    }
    // The steps take the flags of `plan` and `apply`, but have other names.
    let mut for_all_steps = Vec::new();
    if let Some(count) = environment.get("TFE_PARALLELISM") {
        for_all_steps.push(format!("-parallelism={count}"));
    }
    for_all_steps.extend(environment.remove("TF_CLI_ARGS"));
    for (step, command) in [("prepare", "plan"), ("plan", "plan"), ("apply", "apply")] {
        let mut words = for_all_steps.clone();
        words.extend(environment.get(&format!("TF_CLI_ARGS_{command}")).cloned());
        let words = words.join(" ");
        if !words.is_empty() {
            environment.insert(format!("TF_CLI_ARGS_job_{step}"), words);
        }
    }
    Ok(environment)
}
