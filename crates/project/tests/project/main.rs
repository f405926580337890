//! Uses the library as another program would: many projects in one process, none of them in its current folder.

mod isolation;
mod panics;
mod unsaved_files;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use oxisol_backend::StateFlags;
use oxisol_context::Context;
use oxisol_engine::{Parallelism, PlanOptions};
use oxisol_model::State;
use oxisol_project::{
    ApplyResult, Approval, Loaded, LockRequest, Observer, OpenState, Project, ProjectContext, Result, Run, Unobserved,
};
use tempfile::TempDir;

/// With no wait, so that a lock which was not released fails the test.
const LOCK: LockRequest<'_> = LockRequest { operation: LockRequest::APPLY, timeout: Duration::ZERO };

/// A temporary root module, beside a home folder of its own.
struct Site {
    root: TempDir,
}

impl Site {
    fn new(configuration: &str) -> Self {
        let site = Self { root: TempDir::new().unwrap() };
        site.write("main.tf", configuration);
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[track_caller]
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn context(&self) -> Context {
        Context::new(self.root.path().join("work"))
            .with_variable("PATH", "/usr/bin:/bin")
            .with_variable("HOME", self.root.path().join("home"))
    }
}

fn load(context: &ProjectContext, lock: Option<LockRequest<'_>>) -> Result<(Loaded, OpenState)> {
    let project = Project::load(context, &[])?;
    let backend = project.backend(StateFlags::default())?;
    project.load_with_state(&backend, lock)
}

fn apply(context: &ProjectContext, observer: &dyn Observer, approval: Approval<'_>) -> Result<ApplyResult> {
    let (loaded, opened) = load(context, Some(LOCK))?;
    Run::new(&loaded, opened, PlanOptions::default(), observer, Parallelism::default())?.apply(approval)
}

fn output<'a>(state: &'a State, name: &str) -> &'a str {
    state.outputs[name].value.as_str().unwrap()
}
