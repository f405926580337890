//! The scopes in which an expression is evaluated: one for each round of the loops around it.

use oxisol_engine::inspect::ModuleScope;
use oxisol_lang::functions::FunctionError;
use oxisol_lang::{Runtime, Scope, evaluate, for_each_entry};
use oxisol_model::InstanceKey;
use oxisol_syntax::{Attribute, Block, Diagnostic, Expr, ForHeader, Traversal};
use oxisol_value::{Str, Type, Value, convert};

use super::{Declared, File, Place, element_of};

/// Enough to show what the values are like, and few enough to do so at once.
const MOST_INSTANCES: usize = 100;

/// One instance of a module, with one element of each loop inside it.
#[derive(Clone)]
pub(crate) struct Instance<'a> {
    pub(super) module: ModuleScope<'a>,
    /// Tells it from the others, as in `module.app["web"] ["a"] ingress[0]`.
    pub label: String,
    /// `each`, `count`, `self`, and the variables of loops. A later one hides an earlier one.
    bindings: Vec<(Str, Value)>,
    /// A loop has no element, or none that is known. So the bindings only have the shape that an element would have.
    pub is_sample: bool,
}

pub(crate) struct Instances<'a> {
    pub list: Vec<Instance<'a>>,
    /// There are more than the list holds.
    pub is_cut: bool,
}

/// A loop around a place.
enum Loop<'e> {
    Count(&'e Expr),
    /// A `for_each`, with the name of the object that has its `key` and `value`.
    Iterator(Str, &'e Expr),
    For(&'e ForHeader),
}

impl<'a> File<'a> {
    /// The instances of the file's module, outside all loops.
    pub(crate) fn module_instances(&self) -> Instances<'a> {
        let start = |module: ModuleScope<'a>| Instance {
            module,
            label: module.address().to_string(),
            bindings: Vec::new(),
            is_sample: false,
        };
        Instances::first_of(self.scopes().map(start))
    }

    /// `loops` are the `for` expressions around the place.
    pub(crate) fn instances(&self, place: &Place<'_>, loops: &[ForHeader]) -> Instances<'a> {
        let mut instances = self.module_instances();
        if let Some(object) = self.own_object(&place.blocks) {
            for instance in &mut instances.list {
                instance.bindings.push(("self".into(), object.clone()));
            }
        }
        for (depth, block) in place.blocks.iter().enumerate() {
            let may_repeat = if depth == 0 { block.kind != "locals" } else { block.kind == "dynamic" };
            if may_repeat && let Some(repetition) = loop_of(block, place) {
                instances.repeat(&repetition);
            }
        }
        for header in loops {
            instances.repeat(&Loop::For(header));
        }
        instances
    }

    /// The shape of `self`, where the blocks have one.
    fn own_object(&self, blocks: &[&Block]) -> Option<Value> {
        let has_self = |block: &&Block| matches!(block.kind.as_str(), "provisioner" | "connection" | "postcondition");
        let Declared::Resource(resource) = self.declared_by(blocks.first()?)? else { return None };
        if !blocks.iter().any(has_self) {
            return None;
        }
        Some(Value::unknown(self.schema_of(resource)?.block.ty().clone()))
    }
}

fn argument<'b>(block: &'b Block, name: &str) -> Option<&'b Attribute> {
    block.body.as_native()?.get(name)
}

/// What the element of a block's `for_each` is called inside it.
pub(crate) fn iterator_name(block: &Block) -> Str {
    if block.kind != "dynamic" {
        return "each".into();
    }
    let chosen = argument(block, "iterator").and_then(|iterator| iterator.expr.as_keyword());
    chosen.unwrap_or_else(|| block.effective_kind().clone())
}

fn loop_of<'b>(block: &'b Block, place: &Place<'_>) -> Option<Loop<'b>> {
    // A loop's own argument lies outside the loop.
    let outside = |name| argument(block, name).filter(|it| place.attribute.is_none_or(|own| own.span != it.span));
    let for_each = outside("for_each").map(|for_each| Loop::Iterator(iterator_name(block), &for_each.expr));
    for_each.or_else(|| Some(Loop::Count(&outside("count")?.expr)))
}

impl<'a> Instances<'a> {
    fn first_of(all: impl Iterator<Item = Instance<'a>>) -> Self {
        let mut list: Vec<_> = all.take(MOST_INSTANCES + 1).collect();
        let is_cut = list.len() > MOST_INSTANCES;
        list.truncate(MOST_INSTANCES);
        Self { list, is_cut }
    }

    /// Samples count only where no instance has a real element.
    fn repeat(&mut self, repetition: &Loop<'_>) {
        let mut inner = Self::first_of(self.list.iter().flat_map(|outer| outer.rounds(repetition)));
        if inner.list.is_empty() {
            inner = Self::first_of(self.list.iter().take(1).map(|outer| outer.sample(repetition)));
        }
        self.is_cut |= inner.is_cut;
        self.list = inner.list;
    }

    pub(crate) fn binds(&self, name: &str) -> bool {
        self.list.first().is_some_and(|instance| instance.names().any(|bound| bound == name))
    }
}

impl<'a> Instance<'a> {
    pub(crate) fn names(&self) -> impl Iterator<Item = &Str> {
        self.bindings.iter().map(|(name, _)| name)
    }

    /// The same instance of the module, outside all loops.
    pub(super) fn top_level(&self) -> Self {
        Self { bindings: Vec::new(), ..self.clone() }
    }

    /// One instance for each known element of the loop.
    fn rounds(&self, repetition: &Loop<'_>) -> Vec<Self> {
        let collection = match repetition {
            Loop::Count(expr) => evaluate(expr, self).ok().and_then(|count| indexes(&count)),
            Loop::Iterator(_, expr) => evaluate(expr, self).ok(),
            Loop::For(header) => evaluate(&header.collection, self).ok(),
        };
        let collection = collection.unwrap_or_default();
        let mut rounds = Vec::new();
        for (position, (key, value)) in for_each_entry(&collection).take(MOST_INSTANCES + 1).enumerate() {
            let key = key.with_marks(collection.marks());
            let open_key = if key.deep_marks().is_empty() { InstanceKey::from_value(&key) } else { None };
            let shown_key = open_key.unwrap_or(InstanceKey::Index(position as i64));
            let mut round = self.with_element(repetition, key, value.clone().with_marks(collection.marks()));
            let name = match repetition {
                Loop::Iterator(name, _) if name != "each" => name.as_str(),
                Loop::For(header) => header.value_variable.as_str(),
                Loop::Count(_) | Loop::Iterator(..) => "",
            };
            round.label = format!("{} {name}{shown_key}", self.label).trim_start().to_owned();
            rounds.push(round);
        }
        rounds
    }

    fn sample(&self, repetition: &Loop<'_>) -> Self {
        let (key, value) = match repetition {
            Loop::Count(_) => (Value::unknown(Type::Number), Value::dynamic()),
            Loop::Iterator(_, expr) => (Value::dynamic(), element_of(&self.shape(expr))),
            Loop::For(header) => (Value::dynamic(), element_of(&self.shape(&header.collection))),
        };
        Self { is_sample: true, ..self.with_element(repetition, key, value) }
    }

    fn with_element(&self, repetition: &Loop<'_>, key: Value, value: Value) -> Self {
        match repetition {
            Loop::Count(_) => self.with("count", Value::object([("index", key)])),
            Loop::Iterator(name, _) => self.with(name, Value::object([("key", key), ("value", value)])),
            Loop::For(header) => {
                self.with_loop_variables(header.key_variable.as_ref(), &header.value_variable, key, value)
            }
        }
    }

    pub(super) fn with_loop_variables(&self, key_name: Option<&Str>, name: &str, key: Value, value: Value) -> Self {
        let mut inner = self.with(name, value);
        inner.bindings.extend(key_name.map(|key_name| (key_name.clone(), key)));
        inner
    }

    fn with(&self, name: &str, value: Value) -> Self {
        let mut inner = self.clone();
        inner.bindings.push((name.into(), value));
        inner
    }
}

/// A collection whose keys are the first indexes of a `count`. Those are in every address, and so are no secret.
fn indexes(count: &Value) -> Option<Value> {
    let count = convert(count, &Type::Number).ok()?.as_number()?.to_usize()?;
    Some(Value::tuple(vec![Value::NULL; count.min(MOST_INSTANCES + 1)]))
}

impl Scope for Instance<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match self.bindings.iter().rfind(|(name, _)| *name == traversal.root) {
            Some((_, value)) => Ok((value.clone(), 0)),
            None => self.module.resolve(traversal),
        }
    }

    fn runtime(&self) -> Option<&Runtime> {
        self.module.runtime()
    }

    fn call_provider_function(
        &self,
        provider: &str,
        name: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, FunctionError> {
        self.module.call_provider_function(provider, name, arguments)
    }
}
