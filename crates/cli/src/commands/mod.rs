//! The table of commands. Each has a file with its flags, `Arguments`, and its `run`.

#[cfg(feature = "remote")]
mod agent;
mod apply;
mod cache_prune;
mod completion;
mod console;
mod destroy;
mod explain;
mod fix;
mod fmt;
mod force_unlock;
mod get;
mod graph;
mod import;
mod init;
#[cfg(feature = "remote")]
mod job;
#[cfg(feature = "remote")]
mod login;
#[cfg(feature = "remote")]
mod logout;
mod lsp;
mod metadata_functions;
mod modules;
mod output;
mod plan;
mod preview;
mod providers;
mod query;
mod refactor;
mod refresh;
pub(crate) mod roots;
#[cfg(feature = "server")]
mod server;
mod show;
mod state;
mod taint;
mod test;
mod validate;
mod version;
mod workspace;

use std::process::ExitCode;

use crate::Result;
use crate::flags::Invocation;
use crate::ui::Ui;

pub(crate) struct Command {
    pub(crate) name: &'static str,
    /// Empty for one that the help does not list.
    pub(crate) summary: &'static str,
    pub(crate) body: Body,
    pub(crate) children: &'static [Command],
}

pub(crate) enum Body {
    Run {
        run: fn(&Invocation<'_>, &mut Ui) -> Result<ExitCode>,
        parser: fn() -> clap::Command,
    },
    /// Only a name for its children.
    Group,
    /// One of Terraform's, with what to do instead.
    Unsupported(&'static str),
}

macro_rules! command {
    ($name:literal, $run:path, $summary:literal) => {
        Command {
            name: $name,
            summary: $summary,
            body: Body::Run { run: |call, ui| call.run(ui, $run), parser: || $crate::flags::parser($run) },
            children: &[],
        }
    };
}

#[cfg(feature = "remote")]
use command;

const fn group(name: &'static str, summary: &'static str, children: &'static [Command]) -> Command {
    Command { name, summary, body: Body::Group, children }
}

const fn unsupported(name: &'static str, hint: &'static str) -> Command {
    Command { name, summary: "", body: Body::Unsupported(hint), children: &[] }
}

/// How many of [`COMMANDS`] the help lists first.
pub(crate) const MAIN_COMMANDS: usize = 5;

/// Terraform has none of these, so they need not end their flags at the first other word.
pub(crate) const TAKE_FLAGS_ANYWHERE: [&str; 5] =
    ["explain", "preview", "refactor extract", "refactor for-each", "refactor rename"];

pub(crate) const COMMANDS: &[Command] = &[
    command!("init", init::run, "Install providers and modules, and set up the backend"),
    command!("validate", validate::run, "Check the configuration, whatever its variables and state"),
    command!("plan", plan::run, "Show what an apply would change"),
    command!("apply", apply::run, "Create, change and destroy objects to match the configuration"),
    command!("destroy", destroy::run, "Destroy all that the state holds"),
    #[cfg(feature = "remote")]
    command!("agent", agent::run, "Run a workspace server's plans and applies on this machine"),
    group("cache", "Manage the cache of providers that your projects share", CACHE),
    command!("completion", completion::run, "Print a shell's script for completing commands and flags"),
    command!("console", console::run, "Evaluate expressions in the root module"),
    command!("explain", explain::run, "Show where a value comes from, what uses it, and why a plan changes it"),
    command!("fix", fix::run, "Make the fixes of validate and plan that are certain, such as moved blocks"),
    command!("fmt", fmt::run, "Rewrite files in the canonical layout"),
    command!("force-unlock", force_unlock::run, "Release a lock that a dead run left on the state"),
    command!("get", get::run, "Install the modules"),
    command!("graph", graph::run, "Print what depends on what, for Graphviz or Mermaid"),
    command!("import", import::run, "Bring an existing object under management"),
    #[cfg(feature = "remote")]
    group("job", "", job::STEPS),
    #[cfg(feature = "remote")]
    command!("login", login::run, "Get a token for a workspace server or a registry, and store it"),
    #[cfg(feature = "remote")]
    command!("logout", logout::run, "Remove the stored token of a host"),
    command!("lsp", lsp::run, "Serve an editor with errors, values, completion and renaming"),
    group("metadata", "Describe the language, for editors", METADATA),
    command!("modules", modules::run, "List the modules that the configuration calls"),
    command!("output", output::run, "Show the root module's outputs, from the state"),
    command!("preview", preview::run, "Show what each loop expands to, without init, credentials or state"),
    Command {
        children: PROVIDERS,
        ..command!("providers", providers::list::run, "Show which module needs which provider")
    },
    command!("query", query::run, "List existing objects, and write the blocks that import them"),
    group("refactor", "Reshape the configuration, and keep its objects", REFACTOR),
    command!("refresh", refresh::run, "Bring the state up to date with the real objects"),
    command!("roots", roots::run, "List the root modules under this folder, and what each needs"),
    // Editors' Terraform extensions start their language server under this name.
    command!("serve", lsp::run, ""),
    #[cfg(feature = "server")]
    Command { children: SERVER, ..command!("server", server::run, "Serve workspaces, as HCP Terraform does") },
    command!("show", show::run, "Show the state, or a saved plan"),
    group("state", "Read and edit the state", STATE),
    command!("taint", taint::taint, "Mark an instance for replacement"),
    Command { children: TEST, ..command!("test", test::run, "Run the configuration's tests") },
    command!("untaint", taint::untaint, "Clear an instance's mark for replacement"),
    command!("version", version::run, "Show the version of Oxisol, and of the providers in use"),
    group("workspace", "Keep several states for one configuration", WORKSPACE),
    unsupported("stacks", "Stacks run only in HCP Terraform; a root module for each deployment does the same job"),
];

const CACHE: &[Command] = &[command!("prune", cache_prune::run, "Remove what has not been used for a while")];

const METADATA: &[Command] = &[command!("functions", metadata_functions::run, "Print each function's signature")];

const PROVIDERS: &[Command] = &[
    command!("lock", providers::lock::run, "Add checksums for other platforms to the lock file"),
    command!("mirror", providers::mirror::run, "Download the providers into a folder that serves as a mirror"),
    command!("schema", providers::schema::run, "Print the schema of each provider in use"),
];

const REFACTOR: &[Command] = &[
    command!("extract", refactor::extract, "Move blocks into a new module"),
    command!("for-each", refactor::for_each, "Turn a block's count into for_each"),
    command!("rename", refactor::rename, "Rename a resource, a module call, a variable, a local value or an output"),
];

#[cfg(feature = "server")]
const SERVER: &[Command] = &[
    command!("backup", server::backup::run, "Write all of the server's data into one file, while it runs"),
    command!("move", server::move_data::run, "Move a stopped server's data to PostgreSQL and object storage"),
    command!("restore", server::restore::run, "Fill a new server from a backup"),
    command!("rotate-key", server::rotate_key::run, "Put a stopped server's data under a new key"),
];

const STATE: &[Command] = &[
    command!("identities", state::identities::run, "List the identities of the instances in the state"),
    command!("list", state::list::run, "List the instances in the state"),
    command!("mv", state::mv::run, "Give an instance, a resource or a module another address"),
    command!("pull", state::pull::run, "Print the state"),
    command!("push", state::push::run, "Overwrite the state with a file"),
    command!("replace-provider", state::replace_provider::run, "Give one provider's resources to another"),
    command!("rm", state::rm::run, "Forget instances without destroying them"),
    command!("show", state::show::run, "Show one instance"),
];

const TEST: &[Command] =
    &[unsupported("cleanup", "it is an experiment in Terraform; `oxisol test` always destroys what its runs made")];

const WORKSPACE: &[Command] = &[
    command!("delete", workspace::delete::run, "Delete a workspace"),
    command!("list", workspace::list::run, "List the workspaces"),
    command!("new", workspace::new::run, "Create a workspace, and select it"),
    command!("select", workspace::select::run, "Select a workspace"),
    command!("show", workspace::show::run, "Print the name of the current workspace"),
];
