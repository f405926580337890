//! `import` blocks: which instances they name, and fetching those objects.

use foldhash::HashMap;
use oxisol_config::{Import, ImportBy, ROOT};
use oxisol_model::{ImportKey, InstanceAddress, InstanceKey, Operation, PlanMode, Provider, ResourceAddress, Schema};
use oxisol_syntax::{Code, Diagnostic, Expr, Span};
use oxisol_value::{Type, Value, View, convert};

use super::Planner;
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
        let mut keys = HashMap::default();
        if self.mode != PlanMode::Normal {
            return Ok(keys);
        }
        for import in &block.imports {
            for (address, key) in self.walk.reporter.accept(self.expand_import(import, &block.schema))? {
                if expansions.is_some_and(|expansions| !self.may_be_declared(id, expansions, &address)) {
                    let detail = format!("The configuration has no instance {address}.");
                    let error = Diagnostic::error("Import target is not declared", detail).at(import.to.span);
                    return self.walk.reporter.fail(error);
                }
                if keys.insert(address.clone(), key).is_some() {
                    let detail = format!("{address} is the target of more than one import.");
                    return self.walk.reporter.fail(Diagnostic::error("Duplicate import", detail).at(import.span));
                }
            }
        }
        Ok(keys)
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
        let root = ModuleScope::new(self.walk, ROOT, 0);
        let is_unknown =
            |expr, scope: ModuleScope<'_>| scope.evaluate(expr).is_ok_and(|value| !value.is_wholly_known());
        let unknown = block.imports.iter().find(|import| {
            let elements = import.for_each.as_ref().map_or(Ok(vec![Each::NONE]), |expr| elements(expr, root));
            let has_unknown = |each: &Each| {
                import.to.keys().chain([import.key.expr()]).any(|it| is_unknown(it, root.with_each(each)))
            };
            import.for_each.iter().any(|expr| is_unknown(expr, root)) || elements.iter().flatten().any(has_unknown)
        });
        unknown.map(|import| import.span)
    }

    pub(super) fn expand_import(
        &self,
        import: &Import,
        schema: &Schema,
    ) -> Result<Vec<(InstanceAddress, ImportKey)>, Diagnostic> {
        let root = ModuleScope::new(self.walk, ROOT, 0);
        let elements = import.for_each.as_ref().map_or(Ok(vec![Each::NONE]), |expr| elements(expr, root))?;
        let scopes = elements.iter().map(|each| root.with_each(each));
        scopes.map(|scope| Ok((target(import, scope)?, key(import, scope, schema)?))).collect()
    }

    /// The imports whose targets have no `resource` block.
    pub(super) async fn undeclared_imports(&self) {
        let walk = self.walk;
        let targets = &self.options.targets;
        let undeclared = walk.engine.config.root().module.imports.iter().filter(|import| {
            let target = import.to.block();
            let is_selected = targets.is_empty() || targets.iter().any(|it| it.touches_block(&target));
            is_selected && walk.graph.find_block(&target).is_none()
        });
        let _ = schedule::for_each(undeclared, walk.engine.host.parallelism, async |import: &Import| {
            if self.options.generate_config {
                return self.import_with_generated_block(import).await;
            }
            let detail = format!("No resource block declares {}.", import.to.block());
            walk.reporter.fail(
                Diagnostic::error("Import target is not declared", detail)
                    .at(import.to.span)
                    .hint("write the block, or have it written: oxisol plan -generate-config-out=generated.tf"),
            )
        })
        .await;
    }
}

/// Unlike a resource's, an import's `for_each` may be any collection.
fn elements(expr: &Expr, scope: ModuleScope<'_>) -> Result<Vec<Each>, Diagnostic> {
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
    let refuse = |detail: String| Diagnostic::error(format!("Invalid import {word}"), detail).at(expr.span);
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
        let reply = provider.import(self.ty, key).await;
        // As the fault is in the import and not in the block, it is not placed there.
        let imported = Subject { block: None, ..*self }.reply(reply);
        step.end(imported.as_ref().ok().map(|_| &shown));
        let Ok([only]) = <[_; 1]>::try_from(imported?) else {
            return self.fail("Cannot import", "The provider did not return exactly one object.");
        };
        let found = self.adopt(only.object, &[])?;
        let live = if found.value.is_null() { found } else { self.refresh(provider, &found, None).await? };
        if live.value.is_null() {
            let detail = "The provider found no such object. Check the id, and the provider's region and account.";
            return self.fail("Cannot import an object that does not exist", detail);
        }
        Ok(live)
    }
}
