//! Takes the place of the workspace server's client in a build without the `remote` feature, which has no backend that
//! leads to one.

use std::convert::Infallible;
use std::path::Path;
use std::process::ExitCode;

use oxisol_advice::RootSources;
use oxisol_backend::Backend;
use oxisol_engine::PlanOptions;
use oxisol_model::Plan;
use oxisol_project::{GeneratedFile, Project};

use crate::Result;
use crate::flags::{JsonDocument, Operation, Variables};
use crate::ui::Ui;

pub(crate) struct Remote(Infallible);

impl Remote {
    pub(crate) fn find(_: &Ui, _: &Project, _: &Backend) -> Result<Option<Self>> {
        Ok(None)
    }

    pub(crate) fn plan(
        &self,
        _: &Operation,
        _: &PlanOptions,
        _: Option<&Path>,
        _: Option<GeneratedFile>,
    ) -> Result<bool> {
        match self.0 {}
    }

    pub(crate) fn apply(&self, _: &Operation, _: &PlanOptions, _: bool) -> Result<ExitCode> {
        match self.0 {}
    }
}

pub(crate) fn use_stored_variables(_: &Ui, _: &mut Project, _: &Backend, _: &Variables) -> Result<()> {
    Ok(())
}

pub(crate) fn rank_sources(_: &Ui, _: &mut Project, _: &Variables, _: &mut RootSources) -> Result<()> {
    Ok(())
}

pub(crate) fn read_saved(_: &Ui, _: &Path, _: &Variables) -> Result<Option<Plan>> {
    Ok(None)
}

pub(crate) fn apply_saved(_: &Ui, _: &Path, _: &Operation, _: &PlanOptions) -> Result<Option<ExitCode>> {
    Ok(None)
}

pub(crate) fn show_saved(_: &Ui, _: &Path, _: &Variables, _: &JsonDocument) -> Result<Option<ExitCode>> {
    Ok(None)
}
