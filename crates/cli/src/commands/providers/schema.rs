use std::process::ExitCode;

use oxisol_project::Project;
use oxisol_render::json::write_provider_schemas;

use crate::Result;
use crate::flags::{OnlyJson, Variables};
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
    let (loaded, opened) = Project::load(&ui.context, &arguments.variables)?.load_to_inspect()?;
    let required = loaded.config.provider_requirements();
    let stored = opened.state.resources.values().map(|resource| &resource.provider.source);
    ui.write(|out| write_provider_schemas(out, required.keys().chain(stored), &loaded.providers.catalog))?;
    Ok(ExitCode::SUCCESS)
}
