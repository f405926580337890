//! Validates, plans and applies a configuration. Providers and state stores are known only by their traits.
//!
//! Invariants:
//! - Validating, planning and applying are each a [`walk`] over the one static [`graph`], with the one evaluator. They
//!   differ only in where a resource instance's value comes from.
//! - Everything runs on the caller's thread. Evaluation is synchronous; only provider calls, provisioners and the
//!   journal's syncs are awaited.
//! - A plan changes nothing. An apply does only what its plan holds, in the order that `apply::order` derives.
//! - No operation is reported finished, and nothing that waits for it starts, before its result is durable.

mod apply;
mod builtin;
mod evaluate;
mod graph;
mod hooks;
pub mod inspect;
mod objects;
mod parallelism;
mod plan;
mod providers;
mod provision;
mod resource;
mod schedule;
mod secrets;
mod test;
mod validate;
mod walk;

use std::rc::Rc;
use std::sync::Arc;

use oxisol_config::Config;
use oxisol_context::Context;
use oxisol_model::{Progress, ProviderCatalog, UnreadStates};
use oxisol_syntax::Diagnostics;
use oxisol_value::Str;

pub use self::apply::Applied;
pub use self::builtin::WithBuiltIn;
pub use self::evaluate::Values;
pub use self::graph::Drawing;
use self::graph::Graph;
use self::hooks::{NoTest, TestHooks};
use self::inspect::Advisor;
pub use self::objects::check_compatible;
pub use self::parallelism::Parallelism;
pub use self::plan::{PlanOptions, Planned, Refresh, check_nothing_forgotten};
use self::providers::Providers;
use self::secrets::KnownSecrets;
pub use self::test::{LoadedTest, Tester, Undestroyed};
pub use self::walk::Inputs;

/// What the engine needs from the program around it.
#[derive(Clone)]
pub struct Host<'a> {
    /// Must include the built-in provider: see [`WithBuiltIn`].
    pub catalog: &'a dyn ProviderCatalog,
    pub progress: &'a dyn Progress,
    /// Adds fixes to errors, and warnings to plans. Without one, errors keep their hints in words.
    pub advisor: Option<Arc<dyn Advisor>>,
    /// The root module's folder, the environment of provisioners, and the interrupt.
    pub context: Context,
    /// How many instances providers and provisioners may work on at once.
    pub parallelism: Parallelism,
    pub workspace: Str,
    /// The value of `path.cwd`. With `-chdir`, that is not the context's folder.
    pub original_directory: Str,
    /// The root module is under test, so it stands in for a child and may have ephemeral outputs.
    pub is_test: bool,
}

impl Host<'_> {
    /// In a test, a `terraform_remote_state` that was not read is a mock, whose backend must get no request.
    fn unread_states(&self) -> UnreadStates {
        if self.is_test { UnreadStates::Trust } else { UnreadStates::Read }
    }
}

/// A configuration, matched to its providers' schemas. Dropping it ends the providers that it started.
pub struct Engine<'a> {
    config: &'a Config,
    host: Host<'a>,
    graph: Graph<'a>,
    providers: Providers<'a>,
    hooks: Rc<dyn TestHooks>,
    secrets: KnownSecrets,
}

impl<'a> Engine<'a> {
    /// Makes the checks that need schemas but no values. Gives no engine if one of them adds an error.
    pub fn new(config: &'a Config, host: Host<'a>, diagnostics: &mut Diagnostics) -> Option<Self> {
        Self::build(config, host, false, diagnostics)
    }

    /// As [`Engine::new`], for `preview`, `explain` and editors only: a provider that is not installed is no error.
    ///
    /// For a draft, there is an engine even beside errors, and it asks no provider for anything but its schema.
    pub fn for_outline(config: &'a Config, host: Host<'a>, diagnostics: &mut Diagnostics) -> Option<Self> {
        Self::build(config, host, true, diagnostics)
    }

    fn build(config: &'a Config, host: Host<'a>, is_outline: bool, diagnostics: &mut Diagnostics) -> Option<Self> {
        // A test file may supply what the configuration lacks.
        let mut found = if host.is_test { Diagnostics::new() } else { config.check_provider_aliases() };
        let graph = Graph::build(config, host.catalog, is_outline, &mut found);
        host.add_fixes(&graph, None, &mut found);
        let has_errors = found.has_errors();
        diagnostics.extend(found);
        if has_errors && !(is_outline && config.is_draft) {
            return None;
        }
        let providers = Providers::new(host.catalog);
        Some(Self { config, host, graph, providers, hooks: Rc::new(NoTest), secrets: KnownSecrets::default() })
    }
}
