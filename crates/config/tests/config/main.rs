//! Loads configurations from memory. A case is the text of `main.tf`, then other files, each under a line `-- PATH --`.

mod inputs;
mod json;
mod language;
mod loading;
mod mistakes;
mod providers;
mod references;
mod test_files;

use std::sync::Arc;

use oxisol_config::inputs::Assignments;
use oxisol_config::{Config, Files, ModuleFinder, RootModule, Snapshot, StaticContext, TreeOptions};
use oxisol_context::Context;
use oxisol_lang::{Environment, Runtime};
use oxisol_model::OPENTOFU_REGISTRY;
use oxisol_syntax::{Diagnostics, Sources};

fn files(case: &str) -> Snapshot {
    let mut files = Snapshot::default();
    let case = if case.starts_with("-- ") { format!("\n{case}") } else { format!("\n-- main.tf --\n{case}") };
    for (path, text) in case.split("\n-- ").filter_map(|part| part.split_once(" --")) {
        files.insert(path, text.strip_prefix('\n').unwrap_or(text));
    }
    files
}

/// Each diagnostic as `error main.tf:2 Summary`.
fn places(diagnostics: &Diagnostics, sources: &Sources) -> Vec<String> {
    let describe = |it: &oxisol_syntax::Diagnostic| {
        let place = it.span.map(|span| sources.location(span) + " ").unwrap_or_default();
        format!("{} {place}{}", if it.is_error() { "error" } else { "warning" }, it.summary)
    };
    diagnostics.iter().map(describe).collect()
}

struct Loaded {
    config: Option<Config>,
    diagnostics: Diagnostics,
    sources: Arc<Sources>,
}

fn load_from(files: &dyn Files, finder: &mut dyn ModuleFinder) -> Loaded {
    let sources = Arc::new(Sources::new());
    let mut diagnostics = Diagnostics::new();
    let config = diagnostics.absorb(RootModule::load_with_queries(files, sources.clone(), ".")).and_then(|root| {
        let assignments =
            diagnostics.absorb(Assignments::collect(&Context::new("/"), files, &sources, &root.module, &[]));
        let inputs = diagnostics.absorb(assignments.resolve(&root.module, &sources));
        let runtime = Runtime::new(&Context::new("/"), Environment::for_validate(), sources.clone());
        let context =
            StaticContext { inputs: &inputs.values, runtime: &runtime, workspace: "dev", working_directory: "/" };
        diagnostics.absorb(root.load_tree(TreeOptions {
            files,
            finder,
            context,
            provider_host: &|_| OPENTOFU_REGISTRY,
        }))
    });
    diagnostics.extend(config.iter().flat_map(Config::check_provider_aliases));
    Loaded { config, diagnostics, sources }
}

fn attempt(case: &str) -> Loaded {
    let files = files(case);
    load_from(&files, &mut &files)
}

fn load(case: &str) -> Config {
    let Loaded { config, diagnostics, .. } = attempt(case);
    assert!(!diagnostics.has_errors(), "{diagnostics}");
    config.unwrap()
}
