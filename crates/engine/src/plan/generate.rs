//! Imports whose targets have no `resource` block: each gets one written for it, and is planned against that.

use oxisol_config::{Import, Lifecycle, ROOT, Repetition, Resource};
use oxisol_model::{
    ImportKey, InstanceAddress, InstanceKey, Mode, Provider, ProviderSource, ResourceChange, ResourceName, ResourceType,
};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Value;

use super::{Owner, Planner, block_text, imports};
use crate::graph::bind_block;
use crate::providers;
use crate::resource::{Diff, Instance, Live, Prior, Subject};
use crate::schedule::Outcome;
use crate::walk::{Each, ModuleScope, provider_key};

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
                let ty = ResourceType { mode: Mode::Managed, name: &name.type_name, schema: &schema, meta: None };
                self.import_and_plan(import, Subject::without_block(walk, &address, ty), &owner, key).await?;
            }
        }
        Ok(())
    }

    async fn import_and_plan(&self, import: &Import, subject: Subject<'_>, owner: &Owner, key: ImportKey) -> Outcome {
        let walk = self.walk;
        let address = subject.address;
        let name = &subject.address.resource.name;
        let _permit = walk.limits.request_permit().await?;
        let provider = walk.connections.provider_of(address, &owner.provider, &owner.key).await?;
        let live = subject.import(&*provider, &key).await?;
        let provider_name = &import.provider.name;
        let is_implied =
            provider_name.alias.is_none() && name.type_name.split('_').next() == Some(&provider_name.local);
        let written = if is_implied { None } else { Some(format!("{provider_name}{}", owner.key)) };
        let text = subject.generate(&*provider, &owner.provider.source, name, written.as_deref(), &live.value).await?;
        self.store(address, owner, None, Some(live.stored(subject.ty.schema)));

        // A block that needs mending is still the best start, so it is handed out beside its errors.
        let diff = self.plan_generated(import, address, &text, &*provider, &live).await;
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

impl Subject<'_> {
    /// The `resource` block for an object of this type. `written` is its `provider` argument.
    pub(super) async fn generate(
        &self,
        provider: &dyn Provider,
        source: &ProviderSource,
        name: &ResourceName,
        written: Option<&str>,
        object: &Value,
    ) -> Outcome<String> {
        let schema = &self.ty.schema.block;
        let capabilities = self.walk.reporter.accept(self.walk.engine.host.catalog.schema(source))?.capabilities();
        let config = if capabilities.generate_resource_config {
            self.reply(provider.generate_config(self.ty, object).await)?
        } else {
            block_text::guess_config(schema, &object.unmarked_deep(), true)
        };
        Ok(block_text::resource(name, written, schema, &config))
    }
}
