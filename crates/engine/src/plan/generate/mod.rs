//! Imports whose targets have no `resource` block: each gets one written for it, and is planned against that.
//!
//! [`trials`] chooses the arguments, as a [`draft`], and [`text`] writes them. Once every import is planned, [`links`]
//! replaces the ids of other imported objects with references.

mod draft;
mod links;
pub(super) mod text;
mod trials;

use std::sync::Arc;

use itertools::Itertools;
use oxisol_config::{Import, Lifecycle, ROOT, Repetition, Resource};
use oxisol_model::{
    Action, ImportKey, InstanceAddress, InstanceKey, Mode, Object, Provider, ProviderSource, ResourceChange,
    ResourceName, ResourceType, Schema,
};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Value;

use self::trials::Trials;
use super::{Owner, Planner, imports};
use crate::graph::bind_block;
use crate::providers;
use crate::resource::{Diff, Instance, Live, Prior, Subject};
use crate::schedule::Outcome;
use crate::walk::{Each, ModuleScope, provider_key};

/// What a generated block is written from.
pub(super) struct Generated {
    address: InstanceAddress,
    /// Its `provider` argument, unless the type implies that.
    provider: Option<String>,
    schema: Arc<Schema>,
    config: Value,
}

impl Generated {
    fn text(&self, link: text::Link<'_>) -> String {
        text::resource(&self.address.resource.name, self.provider.as_deref(), &self.schema.block, &self.config, link)
    }
}

impl Planner<'_> {
    pub(super) async fn import_with_generated_block(&self, import: &Import) -> Outcome {
        let walk = self.walk;
        let config = self.walk.engine.config;
        let name = &import.to.instance.name;
        if import.for_each.is_some() || import.to.instance.key.is_some() || !import.to.calls.is_empty() {
            let detail = format!(
                "No resource block declares {}, and one can be generated only in the root module, with no count or for_each.",
                import.to.block(&config.root().path)
            );
            return walk
                .reporter
                .fail(Diagnostic::error("Configuration for import target does not exist", detail).at(import.to.span));
        }
        let provider = config.root().provider(&import.provider).address.clone();
        let catalog = walk.engine.host.catalog;
        let schema =
            walk.reporter.accept(providers::resource_schema(catalog, &provider.source, name, Some(import.to.span)))?;
        let owner = Owner { provider, key: provider_key(&import.provider, ModuleScope::new(walk, ROOT, 0))? };
        for (address, key) in walk.reporter.accept(imports::expand(import, ModuleScope::new(walk, ROOT, 0), &schema))? {
            if self.stored.instance(&address).is_none() {
                self.import_and_plan(import, &address, &schema, &owner, key).await?;
            }
        }
        Ok(())
    }

    async fn import_and_plan(
        &self,
        import: &Import,
        address: &InstanceAddress,
        schema: &Arc<Schema>,
        owner: &Owner,
        key: ImportKey,
    ) -> Outcome {
        let walk = self.walk;
        let name = &address.resource.name;
        let ty = ResourceType { mode: Mode::Managed, name: &name.type_name, schema, meta: None };
        let subject = Subject::without_block(walk, address, ty);
        let _permit = walk.limits.request_permit().await?;
        let provider = walk.connections.provider_of(address, &owner.provider, &owner.key).await?;
        let live = subject.import(&*provider, &key).await?;
        let provider_name = &import.provider.name;
        let is_implied =
            provider_name.alias.is_none() && name.type_name.split('_').next() == Some(&provider_name.local);
        let written = if is_implied { None } else { Some(format!("{provider_name}{}", owner.key)) };
        let config = subject.arguments_for(&*provider, &owner.provider.source, &live.object()).await?;
        let generated = Generated { address: address.clone(), provider: written, schema: schema.clone(), config };
        let text = generated.text(&|_, _| None);
        self.generated.borrow_mut().push(generated);
        self.store(address, owner, None, Some(live.stored(schema)));

        // A block that needs mending is still the best start, so it is handed out beside its errors.
        let diff = self.plan_generated(import, address, &text, &*provider, &live).await;
        if let Ok(diff) = &diff
            && diff.action != Action::NoOp
        {
            walk.reporter.report(warning_of_change(address, schema, &live.value, &diff.planned.value));
        }
        let import = Some(Box::new(oxisol_model::Import { key, generated_config: Some(text) }));
        let unchanged = ResourceChange { import, ..self.no_change(address, owner, &live) };
        let outcome = diff.as_ref().map(drop).map_err(|failed| *failed);
        self.add_change(
            None,
            match diff {
                Err(_) => unchanged,
                Ok(Diff { action, reason, planned, replace_paths }) => {
                    let Live { value: after, identity: after_identity, private } = planned;
                    ResourceChange { action, reason, replace_paths, after, after_identity, private, ..unchanged }
                }
            },
        );
        outcome
    }

    async fn plan_generated(
        &self,
        import: &Import,
        address: &InstanceAddress,
        text: &str,
        provider: &dyn Provider,
        live: &Live,
    ) -> Outcome<Diff> {
        let walk = self.walk;
        let engine = self.walk.engine;
        let resource = walk.reporter.accept(self.read_generated(import, address, text))?;
        let block = walk.reporter.accept(bind_block(engine.config, ROOT, &resource, engine.host.catalog, false))?;
        let id = walk.graph.symbols[ROOT].call;
        let root = ModuleScope::new(walk, ROOT, 0);
        let instance = Instance::new(id, &block, root, InstanceKey::None, Each::NONE);
        instance.diff(provider, Prior { live, is_tainted: false, forced: None }, &instance.config()?).await
    }

    /// The plan rests on the text itself, so it is what the next plan will be.
    fn read_generated(&self, import: &Import, address: &InstanceAddress, text: &str) -> Result<Resource, Diagnostics> {
        let source = self.walk.engine.config.sources.insert(format!("<generated for {address}>"), text);
        let (file, diagnostics) = oxisol_syntax::parse_file(&source);
        let block = file.as_native().and_then(|content| content.blocks.first());
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        let Some(block) = block else { return Err(diagnostics) };
        let (_, body, _) = block.body.partial_content(&oxisol_syntax::BodySchema::new().optional(["provider"]));
        Ok(Resource {
            name: address.resource.name.clone(),
            body,
            repetition: Repetition::Single,
            provider: import.provider.clone(),
            depends_on: Vec::new(),
            lifecycle: Lifecycle::default(),
            provisioners: Vec::new(),
            connection: None,
            check: None,
            include_resource: None,
            limit: None,
            span: block.header_span,
            type_span: import.to.span,
        })
    }
}

/// For a generated block that does not describe its object exactly.
fn warning_of_change(address: &InstanceAddress, schema: &Schema, before: &Value, after: &Value) -> Diagnostic {
    let places = draft::differences(&schema.block, before, after);
    let names = places.iter().map(|place| place.join(".")).sorted().join(", ");
    let detail = format!("With the block that was generated for {address}, a plan changes the object: {names}.");
    Diagnostic::warning("The generated block does not match the object", detail)
        .address(address)
        .hint("fill in each `null # sensitive`. Another change may only set a default that an import cannot read")
}

impl Subject<'_> {
    /// The arguments of a `resource` block for an object of this type.
    async fn arguments_for(&self, provider: &dyn Provider, source: &ProviderSource, object: &Object) -> Outcome<Value> {
        let capabilities = self.walk.reporter.accept(self.walk.engine.host.catalog.schema(source))?.capabilities();
        let whole = if capabilities.generate_resource_config {
            self.reply(provider.generate_config(self.ty, &object.value).await)?
        } else {
            object.value.clone()
        };
        Ok(Trials { subject: *self, provider, object }.config(&whole).await)
    }

    /// The `resource` block for an object that a query has found. `written` is its `provider` argument.
    pub(super) async fn generate(
        &self,
        provider: &dyn Provider,
        source: &ProviderSource,
        name: &ResourceName,
        written: &str,
        object: &Object,
    ) -> Outcome<String> {
        let config = self.arguments_for(provider, source, object).await?;
        Ok(text::resource(name, Some(written), &self.ty.schema.block, &config, &|_, _| None))
    }
}
