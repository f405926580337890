//! Queries: plans that cover only the `list` blocks, and what those refer to.

use oxisol_lang::Environment;
use oxisol_model::{
    GeneratedBlocks, InstanceKey, ListRequest, ListedObject, Listing, Mode, Object, Plan, ResourceAddress,
    ResourceName, ResourceType, State, Target,
};
use oxisol_syntax::{Diagnostic, Diagnostics, Expr};
use oxisol_value::{Type, Value, convert};

use super::generate::text;
use super::moves::Moves;
use super::{PlanOptions, Planner, Refresh};
use crate::resource::{Instance, Subject};
use crate::schedule::Outcome;
use crate::walk::{Inputs, Walk, WalkPurpose};
use crate::{Engine, providers};

const DEFAULT_LIMIT: i64 = 100;

impl Engine<'_> {
    /// The results of each instance of each `list` block, in address order. With `generate_config`, each comes with the
    /// blocks that import it.
    pub fn query(&self, state: &State, inputs: Inputs, generate_config: bool) -> (Vec<Listing>, Diagnostics) {
        let names = self.config.root().module.resources.keys().filter(|name| name.mode == Mode::List);
        let target = |name: &ResourceName| ResourceAddress { module: Default::default(), name: name.clone() };
        let targets: Vec<_> = names.map(target).map(Target::Resource).collect();
        if targets.is_empty() {
            let error = Diagnostic::error("Nothing to query", "No .tfquery.hcl file in this folder has a list block.");
            return (Vec::new(), error.into());
        }
        let environment = Environment::for_plan(&oxisol_lang::functions::current_timestamp());
        let walk = Walk::new(self, WalkPurpose::Plan, inputs, environment);
        let mut plan = Plan { targets: targets.clone(), ..Plan::default() };
        let options = PlanOptions { targets, generate_config, refresh: Refresh::Skip, ..PlanOptions::default() };
        let mut listings = walk.drive(async {
            let mut stored = state.clone();
            let Ok(moves) = Moves::apply(&walk, &mut stored, &[], &[]).await else { return Vec::new() };
            Planner::run(&walk, &options, &stored, &moves, &mut plan).await
        });
        listings.sort_by(|a, b| a.address.cmp(&b.address));
        (listings, walk.take_diagnostics())
    }
}

impl Planner<'_> {
    /// `position` is the instance's among those of its block.
    pub(super) async fn list(&self, instance: &Instance<'_>, position: usize) -> Outcome<Value> {
        let walk = self.walk;
        let subject = instance.subject();
        let block = instance.block;
        let _permit = walk.limits.request_permit().await?;
        let config = instance.config()?;
        if !config.is_wholly_known() {
            return subject.fail("List's arguments are unknown", "They rest on an object that does not exist yet.");
        }
        let include =
            self.option(instance, &block.config.include_resource, "true or false", &Type::Bool, Value::as_bool)?;
        let count = |value: &Value| i64::try_from(value.as_number()?.to_usize()?).ok();
        let limit = self.option(instance, &block.config.limit, "a whole number from 0", &Type::Number, count)?;

        let source = &block.provider.source;
        let list_name = &block.address.resource;
        let managed = ResourceName { mode: Mode::Managed, ..list_name.clone() };
        let schema =
            providers::resource_schema(walk.engine.host.catalog, source, &managed, Some(block.config.type_span));
        let schema = walk.reporter.accept(schema)?;
        let (provider, key) = instance.provider().await?;
        subject.problems(provider.validate(subject.ty, &config).await)?;
        let request = ListRequest {
            listed: &schema,
            config: &config,
            include_resource: include.unwrap_or(false) || self.options.generate_config,
            limit: limit.unwrap_or(DEFAULT_LIMIT),
        };
        let objects = subject.reply(provider.list(subject.ty, request).await)?;
        let element = |object: &ListedObject| {
            let state = object.value.clone().unwrap_or_else(|| Value::null(schema.block.ty().clone()));
            Value::object([
                ("display_name", object.display_name.as_str().into()),
                ("identity", object.identity.clone()),
                ("state", schema.block.mark_sensitive(&state)),
            ])
        };
        let data = Value::tuple(objects.iter().map(element).collect());

        let ty = ResourceType { mode: Mode::Managed, schema: &schema, ..subject.ty };
        let written = format!("{}{key}", block.config.provider.name);
        let infix = if instance.address.key == InstanceKey::None { String::new() } else { format!("_{position}") };
        let mut results = Vec::with_capacity(objects.len());
        for (index, object) in objects.into_iter().enumerate() {
            let mut blocks = None;
            if self.options.generate_config {
                let name =
                    ResourceName { name: format!("{}{infix}_{index}", list_name.name).into(), ..managed.clone() };
                let state = object.value.clone().unwrap_or_else(|| schema.block.empty_value());
                let found = Object { identity: Some(object.identity.clone()), ..state.into() };
                let resource = Subject { ty, ..subject }.generate(&*provider, source, &name, &written, &found).await?;
                blocks = Some(GeneratedBlocks { resource, import: text::import(&name, &written, &object.identity) });
            }
            results.push((object, blocks));
        }
        let config = match block.body.settings() {
            [] => Value::null(config.ty().clone()),
            _ => block.schema.block.mark_sensitive(&config),
        };
        let identity_version = schema.identity.as_ref().map_or(0, |identity| identity.version);
        let listing = Listing { address: instance.address.clone(), config: config.clone(), identity_version, results };
        self.listings.borrow_mut().push(listing);
        Ok(Value::object([("config", config), ("data", data)]))
    }

    fn option<T>(
        &self,
        instance: &Instance<'_>,
        expr: &Option<Expr>,
        expected: &str,
        ty: &Type,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Outcome<Option<T>> {
        let Some(expr) = expr else { return Ok(None) };
        let value = self.walk.reporter.accept(instance.scope().evaluate(expr))?;
        match convert(&value, ty).ok().and_then(|value| read(&value)) {
            None if !value.is_null() => {
                let detail = format!("It must be {expected}, and is {}.", oxisol_lang::describe(&value));
                self.walk.reporter.fail(Diagnostic::error("Invalid argument of a list block", detail).at(expr.span))
            }
            read => Ok(read),
        }
    }
}
