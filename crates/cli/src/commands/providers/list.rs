use std::collections::BTreeSet;
use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_config::test_file::TestFile;
use oxisol_config::{Config, ModuleNode, VersionRequirement};
use oxisol_model::{ProviderSource, VersionConstraints};
use oxisol_project::Project;
use oxisol_render::Tree;

use crate::Result;
use crate::flags::{TestDirectory, Variables};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let project = Project::load(&ui.context, &arguments.variables)?;
    project.require_files()?;
    let config = project.configuration(&project.providers()?)?;
    let tests = project.test_files(&arguments.tests.test_directory)?;
    let state = project.open_state(StateFlags::default(), None)?.state;

    let mut tree = of_module(&config, config.root());
    let before_modules = tree.children.len() - config.root().children.len();
    tree.children.splice(before_modules..before_modules, tests.iter().map(|file| of_test(&config, file)));
    ui.line(format_args!("\nProviders required by configuration:\n{tree}"));
    let stored: BTreeSet<_> = state.resources.values().map(|resource| resource.provider.source.to_string()).collect();
    if !stored.is_empty() {
        let lines: String = stored.iter().map(|source| format!("    provider[{source}]\n\n")).collect();
        ui.print(format!("Providers required by state:\n\n{lines}"));
    }
    Ok(ExitCode::SUCCESS)
}

fn of_module(config: &Config, node: &ModuleNode) -> Tree {
    let label = if node.path.is_root() { ".".into() } else { format!("module.{}", node.call_name) };
    let requirements = node.module.provider_requirements();
    let providers = requirements.iter().map(|(source, versions)| of_provider(source, versions));
    let modules = node.children.values().map(|child| of_module(config, &config.modules[*child]));
    Tree { label, children: providers.chain(modules).collect() }
}

fn of_test(config: &Config, file: &TestFile) -> Tree {
    let stem = file.path.rsplitn(3, '.').last().unwrap_or_default();
    let sources: BTreeSet<_> =
        file.providers.keys().filter_map(|it| config.root().module.source_of(&it.local)).collect();
    let children = sources.iter().map(|source| of_provider(source, &[])).collect();
    Tree { label: format!("test.{}", stem.replace('/', ".")), children }
}

fn of_provider(source: &ProviderSource, versions: &[VersionRequirement]) -> Tree {
    let mut all = VersionConstraints::default();
    for version in versions {
        if let Ok(constraints) = VersionConstraints::parse_for_provider(&version.text) {
            all.merge(&constraints);
        }
    }
    Tree::leaf(format!("provider[{source}] {all}").trim_end().into())
}
