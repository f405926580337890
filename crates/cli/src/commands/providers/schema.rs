use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_render::json::write_provider_schemas;

use crate::Result;
use crate::flags::{OnlyJson, Variables};
use crate::project::Project;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    format: OnlyJson,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.format.check()?;
    let (loaded, state) = Project::load(ui, &arguments.variables)?.load_to_inspect(ui, StateFlags::default())?;
    let required = loaded.config.provider_requirements();
    let stored = state.resources.values().map(|resource| &resource.provider.source);
    ui.write(|out| write_provider_schemas(out, required.keys().chain(stored), &loaded.providers.catalog))?;
    Ok(ExitCode::SUCCESS)
}
