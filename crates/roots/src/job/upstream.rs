//! Gives a pull request's plan the outputs that the same pull request plans in the workspaces that it reads.

use std::sync::Arc;

use oxisol_context::Context;
use oxisol_engine::PlanOptions;
use oxisol_formats::PlannedOutputs;
use oxisol_project::job::Job;
use oxisol_project::{OtherRoots, Outputs};
use oxisol_value::Value;

use crate::Result;
use crate::address::{StateAddress, Writers};

struct Upstream {
    context: Context,
    writers: Writers,
    outputs: Vec<PlannedOutputs>,
}

/// Does nothing to a job that was given no planned outputs.
pub fn attach_upstream(job: &mut Job, options: &mut PlanOptions) -> Result<()> {
    let (names, outputs): (Vec<_>, Vec<_>) = job.upstream_outputs()?.into_iter().unzip();
    if outputs.is_empty() {
        return Ok(());
    }
    if outputs.iter().any(PlannedOutputs::has_unknowns) {
        crate::plan::defer_unknowns(options);
    }
    let (host, organization) = job.server();
    let address = |name: &String| StateAddress::of_workspace(Some(host.into()), Some(organization.into()), name);
    let addresses = Vec::from_iter(names.iter().map(address));
    let writers = Writers::new(addresses.iter().map(Some));
    let upstream = Upstream { context: Context::clone(&job.context), writers, outputs };
    job.context = job.context.clone().with_other_roots(Arc::new(upstream));
    Ok(())
}

impl Upstream {
    fn find(&self, state: Option<StateAddress>) -> Option<&PlannedOutputs> {
        self.writers.of(&state?).first().map(|position| &self.outputs[*position])
    }
}

impl OtherRoots for Upstream {
    fn remote_state(&self, backend: &str, config: &Value, workspace: &str) -> Result<Option<Outputs>, String> {
        let planned = self.find(StateAddress::of(&self.context, backend, config, workspace));
        Ok(planned.map(|planned| planned.values.clone()))
    }

    fn tfe_outputs(&self, config: &Value) -> Result<Option<Outputs>, String> {
        let planned = self.find(StateAddress::of_tfe_outputs(config));
        Ok(planned.filter(|planned| !planned.is_stored).map(|planned| planned.values.clone()))
    }
}
