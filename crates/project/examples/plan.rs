//! Plans the root module in a folder where `init` has run, and lists what would change.
//!
//! ```text
//! cargo run -p oxisol-project --features remote --example plan -- FOLDER
//! ```

use std::error::Error;
use std::time::Duration;

use oxisol_backend::StateFlags;
use oxisol_context::Context;
use oxisol_engine::{Parallelism, PlanOptions};
use oxisol_model::{Action, Plan};
use oxisol_project::{LockRequest, Project, ProjectContext, Run, STACK_SIZE, Unobserved};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().nth(1).ok_or("name a folder")?;
    let context = ProjectContext::new(Context::of_process()?.in_folder(folder));

    let worker = std::thread::Builder::new().stack_size(STACK_SIZE);
    let planned = std::thread::scope(|scope| worker.spawn_scoped(scope, || plan(&context)).map(|it| it.join()))?;
    for warning in context.take_warnings() {
        eprintln!("warning: {warning}");
    }
    let plan = planned.map_err(|_| "the plan panicked")??;
    for change in plan.changes.iter().filter(|change| change.action != Action::NoOp) {
        println!("{:?} {}", change.action, change.address);
    }
    Ok(())
}

fn plan(context: &ProjectContext) -> oxisol_project::Result<Plan> {
    let project = Project::load(context, &[])?;
    project.require_files()?;
    let backend = project.backend(StateFlags::default())?;
    let lock = LockRequest { operation: LockRequest::PLAN, timeout: Duration::ZERO };
    let (loaded, state) = project.load_with_state(&backend, Some(lock))?;

    let mut run = Run::new(&loaded, state, PlanOptions::default(), &Unobserved, Parallelism::default())?;
    let planned = run.plan()?;
    context.check(planned.diagnostics)?;
    Ok(planned.plan)
}
