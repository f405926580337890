//! A state and a cloud, to which configurations are applied.

use std::sync::Arc;

use oxisol_config::{Config, RootModule, Snapshot, StaticContext, TreeOptions};
use oxisol_context::Context;
use oxisol_engine::{Engine, Host, Inputs, Parallelism, PlanOptions};
use oxisol_lang::{Environment, Runtime};
use oxisol_model::{OPENTOFU_REGISTRY, Plan, State};
use oxisol_syntax::{Diagnostics, Sources};

use crate::cloud::{Cloud, stored};

pub(crate) struct Project {
    pub cloud: Cloud,
    pub state: State,
}

impl Project {
    pub(crate) fn new(seed: u64) -> Self {
        Self { cloud: Cloud::new(seed), state: State::default() }
    }

    /// Gives the plan, and whether all of it was carried out. Only injected failures may stop it.
    pub(crate) fn apply(&mut self, files: &Snapshot, options: &PlanOptions) -> (Plan, bool) {
        let config = load(files);
        let context = Context::new("/");
        self.cloud.world().interrupt = context.interrupt().clone();
        let host = Host {
            catalog: &self.cloud,
            progress: &self.cloud,
            advisor: None,
            context,
            parallelism: Parallelism::default(),
            workspace: "default".into(),
            original_directory: "/".into(),
            is_test: false,
        };
        let mut diagnostics = Diagnostics::new();
        let engine = Engine::new(&config, host, &mut diagnostics).unwrap_or_else(|| panic!("{diagnostics}"));
        let planned = engine.plan(&self.state, options);
        assert!(!planned.plan.errored, "{}", planned.diagnostics);

        self.cloud.world().begin_apply(&planned.plan.prior_state);
        let applied = engine.apply(&planned.plan, Inputs::new(), &self.cloud);
        let is_complete = !applied.diagnostics.has_errors();
        for error in applied.diagnostics.into_iter().filter(|it| it.is_error()) {
            assert!(["Injected", "Interrupted"].contains(&error.summary.as_str()), "{error}");
        }
        self.state = applied.state;

        let mut world = self.cloud.world();
        world.sync();
        assert_eq!(stored(&self.state), world.objects, "the state is not what exists");
        assert_eq!(stored(&world.durable), world.objects, "the journal is not what exists");
        (planned.plan, is_complete)
    }
}

fn load(files: &Snapshot) -> Config {
    let sources = Arc::new(Sources::default());
    let (root, diagnostics) = RootModule::load(files, sources.clone(), ".");
    let runtime = Runtime::new(&oxisol_context::Context::new("/"), Environment::for_validate(), sources);
    let (config, diagnostics) = root.unwrap_or_else(|| panic!("{diagnostics}")).load_tree(TreeOptions {
        files,
        finder: &mut &Snapshot::default(),
        context: StaticContext {
            inputs: &Inputs::new(),
            runtime: &runtime,
            workspace: "default",
            working_directory: "/",
        },
        provider_host: &|_| OPENTOFU_REGISTRY,
    });
    config.unwrap_or_else(|| panic!("{diagnostics}"))
}
