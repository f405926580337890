use std::process::ExitCode;

use oxisol_advice::Address;
use oxisol_model::Target;
use oxisol_project::Project;
use oxisol_render::{write_preview, write_preview_json};
use oxisol_syntax::Diagnostic;

use crate::flags::Variables;
use crate::ui::Ui;
use crate::{Result, exit};

#[derive(clap::Args)]
#[command(after_help = "It needs no init, credentials, state or provider, and changes nothing. \
                        What only a provider knows is unknown.")]
pub(crate) struct Arguments {
    /// Only this module, resource or instance.
    #[arg(value_name = "ADDRESS")]
    address: Option<String>,
    /// Print JSON, in which sensitive values are hidden too.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let target = arguments.address.as_deref().map(parse_target).transpose()?;
    let loaded = Project::load(&ui.context, &arguments.variables)?.load_outline()?;
    let engine = loaded.outline_engine()?;
    let (preview, diagnostics) = oxisol_advice::preview(&engine, loaded.project.inputs.values.clone(), target.as_ref());
    if !preview.blocks.is_empty() || !diagnostics.has_errors() {
        ui.write(|out| match arguments.json {
            true => write_preview_json(out, &preview, &ui.sources),
            false => write_preview(out, &preview, &ui.sources, ui.style),
        })?;
    }
    ui.check(diagnostics)?;
    exit::without_freeing(ui, Some(&loaded.providers), exit::SUCCESS)
}

fn parse_target(text: &str) -> Result<Target, Diagnostic> {
    Target::parse(text).map_err(|error| match Address::parse(text) {
        Ok(_) => Diagnostic::error("Invalid address", format!("`{text}` is a value, and has no instances."))
            .hint(format!("run `oxisol explain {}`", shlex::try_quote(text).unwrap_or_default())),
        Err(_) => error,
    })
}
