//! `import` blocks: which instances they name, and fetching those objects.
//!
//! A block in a child module is evaluated in each instance of that module, and its address is relative to the instance.
//! Where blocks in two modules name one resource instance, the outer one wins: the caller of a module that someone else
//! maintains has no other way to correct its import.

use foldhash::HashMap;
use oxisol_config::{Import, ImportBy, ModuleId, ROOT};
use oxisol_model::{ImportKey, InstanceAddress, InstanceKey, Operation, PlanMode, Provider, ResourceAddress, Schema};
use oxisol_syntax::{Code, Diagnostic, Expr, Span};
use oxisol_value::{Type, Value, View, convert};

use super::Planner;
use super::refresh::verdict_of_read;
use crate::graph::{Block, NodeId};
use crate::resource::{Live, Subject};
use crate::schedule::{self, Outcome};
use crate::walk::{Each, Expansion, ModuleScope};

impl Planner<'_> {
    /// What to import into each instance of a block. With its `expansions`, each of those must be declared.
    pub(super) fn imports(
        &self,
        id: NodeId,
        block: &Block<'_>,
        expansions: Option<&[Expansion]>,
    ) -> Outcome<HashMap<InstanceAddress, ImportKey>> {
        if self.mode != PlanMode::Normal {
            return Ok(HashMap::default());
        }
        let is_declared = |address: &_| expansions.is_none_or(|it| self.may_be_declared(id, it, address));
        self.walk.reporter.accept(self.import_keys(block, is_declared))
    }

    fn import_keys(
        &self,
        block: &Block<'_>,
        is_declared: impl Fn(&InstanceAddress) -> bool,
    ) -> Result<HashMap<InstanceAddress, ImportKey>, Diagnostic> {
        let mut found: HashMap<InstanceAddress, (ModuleId, ImportKey)> = HashMap::default();
        for &(module, import) in &block.imports {
            if !self.walk.modules.is_expanded(module) {
                let detail = "The instances of this module depend on the resource that it imports.";
                let error = Diagnostic::error("Invalid import block", detail).at(import.span);
                return Err(error.hint("move the import to the root module, with the full address"));
            }
            for module_scope in self.import_scopes(module) {
                for each in elements(import, module_scope)? {
                    let scope = module_scope.with_each(&each);
                    let address = target(import, scope)?;
                    match found.get(&address) {
                        Some((outer, _)) if *outer != module => continue,
                        Some(_) => {
                            let detail = format!("{address} is the target of more than one import.");
                            let summary = format!("Duplicate import configuration for \"{address}\"");
                            return Err(Diagnostic::error(summary, detail).at(import.span));
                        }
                        None => {}
                    }
                    let key = key(import, scope, &block.schema)?;
                    if !is_declared(&address) {
                        let detail = format!("The configuration has no instance {address}.");
                        return Err(Diagnostic::error("Configuration for import target does not exist", detail)
                            .at(import.to.span));
                    }
                    found.insert(address, (module, key));
                }
            }
        }
        Ok(found.into_iter().map(|(address, (_, key))| (address, key)).collect())
    }

    /// The instances of a module in which its imports take effect: all but those that a test overrides.
    fn import_scopes(&self, module: ModuleId) -> impl Iterator<Item = ModuleScope<'_>> {
        self.walk.scopes(module).filter(|scope| scope.overridden_outputs().is_none())
    }

    fn may_be_declared(&self, id: NodeId, expansions: &[Expansion], address: &InstanceAddress) -> bool {
        let module = self.walk.graph.nodes[id].module;
        let Some(module_instance) = self.walk.modules.find(module, &address.resource.module) else {
            return false;
        };
        let expansion = &expansions[module_instance];
        matches!(expansion, Expansion::Unknown) || expansion.position(&address.key).is_some()
    }

    /// Where an import into the block has a `for_each`, a target or an id that is not known yet.
    pub(super) fn unknown_import(&self, block: &Block<'_>) -> Option<Span> {
        if self.mode != PlanMode::Normal {
            return None;
        }
        for &(module, import) in &block.imports {
            if self.import_scopes(module).any(|scope| is_unknown(import, scope)) {
                return Some(import.span);
            }
        }
        None
    }

    /// The imports whose targets have no `resource` block.
    pub(super) async fn undeclared_imports(&self) {
        let walk = self.walk;
        let targets = &self.options.targets;
        let mut undeclared = Vec::new();
        for (module, node) in walk.engine.config.modules.iter().enumerate() {
            for import in &node.module.imports {
                let target = import.to.block(&node.path);
                let is_selected = targets.is_empty() || targets.iter().any(|it| it.touches_block(&target));
                let has_instance = self.import_scopes(module).next().is_some();
                if is_selected && has_instance && walk.graph.find_block(&target).is_none() {
                    undeclared.push((module, import, target));
                }
            }
        }
        let _ = schedule::for_each(undeclared, walk.limits.parallelism(), async |(module, import, target)| {
            let hint = match module {
                ROOT if self.options.generate_config => return self.import_with_generated_block(import).await,
                ROOT => "write the block, or have it written: oxisol plan -generate-config-out=generated.tf",
                _ => "write the block; one can be generated only in the root module",
            };
            let detail = format!("No resource block declares {target}.");
            walk.reporter.fail(
                Diagnostic::error("Configuration for import target does not exist", detail)
                    .at(import.to.span)
                    .hint(hint),
            )
        })
        .await;
    }
}

/// The instances that an import names in one instance of its module, each with its id or identity.
pub(super) fn expand(
    import: &Import,
    module: ModuleScope<'_>,
    schema: &Schema,
) -> Result<Vec<(InstanceAddress, ImportKey)>, Diagnostic> {
    let elements = elements(import, module)?;
    let scopes = elements.iter().map(|each| module.with_each(each));
    scopes.map(|scope| Ok((target(import, scope)?, key(import, scope, schema)?))).collect()
}

fn is_unknown(import: &Import, module: ModuleScope<'_>) -> bool {
    let is_unknown = |expr, scope: ModuleScope<'_>| scope.evaluate(expr).is_ok_and(|value| !value.is_wholly_known());
    let has_unknown =
        |each: &Each| import.to.keys().chain([import.key.expr()]).any(|it| is_unknown(it, module.with_each(each)));
    import.for_each.iter().any(|expr| is_unknown(expr, module))
        || elements(import, module).iter().flatten().any(has_unknown)
}

/// Unlike a resource's, an import's `for_each` may be any collection.
fn elements(import: &Import, scope: ModuleScope<'_>) -> Result<Vec<Each>, Diagnostic> {
    let Some(expr) = &import.for_each else { return Ok(vec![Each::NONE]) };
    let refuse =
        |detail: &str| Diagnostic::error("Invalid for_each argument", detail).code(Code::InvalidForEach).at(expr.span);
    let collection = scope.evaluate(expr)?;
    if !collection.is_wholly_known() || !collection.marks().is_empty() {
        let detail = "The for_each of an import must be known during the plan, and neither sensitive nor ephemeral.";
        return Err(unless_deferred(refuse(detail), &collection));
    }
    let each = |(key, value): (Value, &Value)| Each { key, value: value.clone() };
    Ok(match collection.view() {
        View::Map(entries) | View::Object(entries) => {
            entries.iter().map(|(name, value)| each((name.clone().into(), value))).collect()
        }
        View::List(values) | View::Tuple(values) => (0_usize..).map(Value::from).zip(values).map(each).collect(),
        View::Set(values) => values.iter().cloned().zip(values).map(each).collect(),
        _ => return Err(refuse("A map, a list or a set is needed.")),
    })
}

fn unless_deferred(error: Diagnostic, value: &Value) -> Diagnostic {
    if value.is_wholly_known() {
        return error;
    }
    error.hint("with -allow-deferral, an import into a resource block waits for a later round")
}

fn target(import: &Import, scope: ModuleScope<'_>) -> Result<InstanceAddress, Diagnostic> {
    let key = |expr: &Option<Expr>| {
        let Some(expr) = expr else { return Ok(InstanceKey::None) };
        let value = scope.evaluate(expr)?;
        if let Some(key) = InstanceKey::from_value(&value)
            && value.marks().is_empty()
        {
            return Ok(key);
        }
        let detail = "An instance key must be a string or a whole number that is known and not sensitive.";
        Err(Diagnostic::error("Invalid import target", detail).at(expr.span))
    };
    let mut module = scope.address().clone();
    for (name, expr) in &import.to.calls {
        module = module.child(name.clone(), key(expr)?);
    }
    Ok(ResourceAddress { module, name: import.to.instance.name.clone() }.instance(key(&import.to.instance.key)?))
}

fn key(import: &Import, scope: ModuleScope<'_>, schema: &Schema) -> Result<ImportKey, Diagnostic> {
    let expr = import.key.expr();
    let word = if matches!(import.key, ImportBy::Id(_)) { "id" } else { "identity" };
    let refuse = |detail: String| Diagnostic::error(format!("Invalid import {word} argument"), detail).at(expr.span);
    let value = scope.evaluate(expr)?;
    if value.is_null() || !value.is_wholly_known() || !value.deep_marks().is_empty() {
        let detail = format!("The {word} must be known during the plan, and not null, sensitive or ephemeral.");
        return Err(unless_deferred(refuse(detail), &value));
    }
    if let ImportBy::Id(_) = import.key {
        let id = convert(&value, &Type::String).ok().and_then(|id| id.as_string().cloned()).filter(|id| !id.is_empty());
        return id.map(ImportKey::Id).ok_or_else(|| refuse("The id must be a string that is not empty.".into()));
    }
    let identity =
        schema.identity.as_ref().ok_or_else(|| refuse("This resource type is imported by id only.".into()))?;
    let attributes = identity.block.members().iter().map(|it| (it.name.clone(), it.ty.clone(), !it.required));
    let converted = convert(&value, &Type::object_with_optional(attributes));
    converted.map(ImportKey::Identity).map_err(|error| refuse(format!("It does not fit the type's identity: {error}.")))
}

impl Subject<'_> {
    /// Asks the provider for an object that the state does not have yet, and reads it.
    pub(crate) async fn import(&self, provider: &dyn Provider, key: &ImportKey) -> Outcome<Live> {
        let shown = key.to_value();
        let step = self.start(Operation::PrepareImport, None, &shown);
        let reply = self.walk.limits.call(provider, || provider.import(self.ty, key)).await;
        // As the fault is in the import and not in the block, it is not placed there.
        let imported = Subject { block: None, ..*self }.reply(reply);
        step.end(imported.as_ref().ok().map(|_| &shown));
        let Ok([only]) = <[_; 1]>::try_from(imported?) else {
            return self.fail("Cannot import", "The provider did not return exactly one object.");
        };
        let found = self.adopt(only.object, &[])?;
        let live = if found.value.is_null() { found } else { self.refresh_imported(provider, &found).await? };
        if live.value.is_null() {
            let detail = "The provider found no such object. Check the id, and the provider's region and account.";
            return self.fail("Cannot import non-existent remote object", detail);
        }
        Ok(live)
    }

    async fn refresh_imported(&self, provider: &dyn Provider, found: &Live) -> Outcome<Live> {
        let step = self.start(Operation::Refresh, None, &found.value);
        let current = found.object();
        let read = || provider.read(self.ty, &current);
        let reply = self.walk.limits.call_judged(provider, read, verdict_of_read).await;
        let live = self.adopt_refresh(reply, found, &current);
        step.end(live.as_ref().ok().map(|live| &*live.value));
        live
    }
}
