//! The arguments, the environment and the sandbox of each kind of step.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::watch;

use super::lease::Lease;
use super::{Record, Worker};
use crate::Result;
use crate::environment::Environment;
use crate::log::Log;
use crate::process::Step;
use crate::process::sandbox::Access;
use crate::protocol::{Order, PlanOptions, RunPhase};
use crate::task;

const RECOVERY_TIME_LIMIT: Duration = Duration::from_secs(600);

pub(super) struct Steps<'a> {
    pub(super) worker: &'a Worker,
    pub(super) record: &'a Record,
    pub(super) lease: &'a Lease,
    /// The run's providers in the shared cache. Reading more of it would let a run hold its locks.
    pub(super) packages: Vec<PathBuf>,
}

impl Steps<'_> {
    /// A step that reads the configuration, and so may run anything.
    pub(super) async fn of_run(&self, words: Vec<String>, own: &Environment, log: &mut Log) -> Result<bool> {
        let writable = [self.record.writable(), self.worker.settings.writable.clone()].concat();
        let mut step = self.step(words, writable, &self.record.folder.home(), &self.record.temporary);
        let cache = &self.worker.settings.provider_cache;
        step.let_read([self.record.folder.input(), cache.join("checksums"), cache.join("schemas")]);
        step.let_read(self.packages.iter().cloned());
        let fixed = [
            ("OXISOL_CACHE_DIR", text(cache)),
            // Beats a plugin cache of the operator's, to which the run could not write.
            ("TF_PLUGIN_CACHE_DIR", text(&self.record.folder.home().join(".terraform.d/plugin-cache"))),
            ("TF_DATA_DIR", ".terraform".into()),
            ("TF_WORKSPACE", String::new()),
            ("TF_IN_AUTOMATION", "1".into()),
            ("TF_INPUT", "0".into()),
        ];
        debug_assert_eq!(fixed.each_ref().map(|(name, _)| *name), crate::FIXED_VARIABLES);
        step.environment.extend(own.clone().into_iter().chain(fixed.map(|(name, value)| (name.into(), value))));
        let result = step.run(self.lease.orders(), |chunk| log.write(chunk)).await;
        log.flush();
        result
    }

    /// Replays the journal into the state file. No order stops it.
    pub(super) async fn recover(&self, output: impl FnMut(&[u8])) -> Result<()> {
        let folder = &self.record.folder;
        let record = self.record;
        let mut step = self.step(vec!["recover".into()], record.writable(), &folder.home(), &record.temporary);
        // The state may be what took the run past its limit.
        step.memory_limit = u64::MAX;
        let running = step.run(watch::channel(Order::Continue).1, output);
        tokio::time::timeout(RECOVERY_TIME_LIMIT, running).await.unwrap_or(Ok(false)).map(drop)
    }

    /// It can write nowhere, and has none of the run's variables.
    pub(super) async fn policies(&self, output: impl FnMut(&[u8])) -> Result<bool> {
        let folder = &self.record.folder;
        let mut step = self.step(vec!["policies".into()], Vec::new(), &folder.input(), &folder.input());
        step.let_read([folder.policies(), folder.results()]);
        step.run(self.lease.orders(), output).await
    }

    /// The one step that may write to the shared cache. It starts no provider, and has none of the run's variables.
    pub(super) async fn fill_cache(&self) -> Result<bool> {
        let cache = &self.worker.settings.provider_cache;
        let folder = &self.record.folder;
        let mut step = self.step(vec!["share".into()], vec![cache.clone(), folder.shared()], &folder.input(), cache);
        step.let_read([folder.wanted_providers()]);
        step.environment.insert("OXISOL_CACHE_DIR".into(), text(cache));
        step.environment.insert("TF_PLUGIN_CACHE_DIR".into(), text(&task::packages(cache)));
        self.quietly(&step).await
    }

    /// Asks one provider for its schema. It can write only to `scratch`, which nothing else has touched.
    pub(super) async fn describe(&self, position: usize, package: &Path, scratch: &Path) -> Result<bool> {
        let words = vec!["describe".into(), position.to_string(), text(scratch)];
        let mut step = self.step(words, vec![scratch.into()], scratch, scratch);
        step.let_read([package.into()]);
        self.quietly(&step).await
    }

    async fn quietly(&self, step: &Step) -> Result<bool> {
        let note = |chunk: &[u8]| tracing::warn!(run = self.record.run_id, "{}", String::from_utf8_lossy(chunk).trim());
        step.run(self.lease.orders(), note).await
    }

    fn step(&self, words: Vec<String>, writable: Vec<PathBuf>, home: &Path, temporary: &Path) -> Step {
        let Worker { settings, surroundings, sandbox } = self.worker;
        let folder = &self.record.folder;
        let mut environment = surroundings.environment.clone();
        environment.extend([("HOME".into(), text(home)), ("TMPDIR".into(), text(temporary))]);
        environment.insert("CLICOLOR_FORCE".into(), "1".into());
        let readable = [&surroundings.readable[..], &[folder.shared()]].concat();
        let access =
            sandbox.clone().map(|sandbox| Access { sandbox, readable, writable, hidden: settings.hidden.clone() });
        Step { words, folder: folder.0.clone(), environment, access, memory_limit: settings.memory_limit }
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}

/// The step that does the job, with its flags.
pub(super) fn main_step(phase: RunPhase, options: &PlanOptions) -> Vec<String> {
    if phase == RunPhase::Apply {
        return vec!["apply".into()];
    }
    let switches = [
        ("-destroy", options.destroy),
        ("-refresh=false", options.skip_refresh),
        ("-minimal-refresh", options.minimal_refresh),
        ("-refresh-only", options.refresh_only),
        ("-allow-deferral", options.allow_deferral),
    ];
    let mut words = vec!["plan".to_owned()];
    for (flag, is_set) in switches {
        if is_set {
            words.push(flag.into());
        }
    }
    for (flag, addresses) in
        [("target", &options.targets), ("replace", &options.replaces), ("invoke", &options.invokes)]
    {
        words.extend(addresses.iter().map(|address| format!("-{flag}={address}")));
    }
    words
}
