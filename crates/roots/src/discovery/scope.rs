//! Evaluates what needs no provider and no state. Everything else is unknown, and so is every mistake.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use oxisol_config::inputs::Inputs;
use oxisol_config::{Module, ModuleCall, Reference, Repetition, Subject};
use oxisol_lang::{Runtime, Scope, evaluate, for_each_entry};
use oxisol_syntax::{Diagnostic, Expr, Traversal};
use oxisol_value::{Str, Value};

/// How many local values and variables may wait for each other at once.
const LONGEST_CHAIN: usize = 200;
/// For one root. Past it, each loop is taken to have one unknown element.
const MOST_ELEMENTS: usize = 20_000;

/// What all modules of one root share.
pub(super) struct RootValues {
    runtime: Runtime,
    inputs: Inputs,
    pub(super) workspace: String,
    folder: String,
    chain: Cell<usize>,
    elements: Cell<usize>,
}

/// One instance of a module.
pub(super) struct ModuleScope<'a> {
    root: &'a RootValues,
    module: &'a Module,
    /// The value of `path.module`.
    directory: String,
    /// The call, and the scope of its arguments.
    caller: Option<(&'a ModuleCall, &'a dyn Scope)>,
    known: RefCell<HashMap<Subject, Value>>,
}

/// A scope with the names that one round of a loop adds.
pub(super) struct Round<'a> {
    outer: &'a dyn Scope,
    names: Vec<(Str, Value)>,
}

pub(super) fn value_of(expr: &Expr, scope: &dyn Scope) -> Value {
    evaluate(expr, scope).unwrap_or_else(|_| Value::dynamic())
}

pub(super) fn text_of(expr: &Expr, scope: &dyn Scope) -> Option<String> {
    value_of(expr, scope).unmarked_deep().as_str().map(Into::into)
}

impl RootValues {
    pub(super) fn new(runtime: Runtime, inputs: Inputs, workspace: String, folder: String) -> Self {
        Self { runtime, inputs, workspace, folder, chain: Cell::new(0), elements: Cell::new(0) }
    }

    pub(super) fn scope<'a>(&'a self, module: &'a Module) -> ModuleScope<'a> {
        ModuleScope { root: self, module, directory: ".".into(), caller: None, known: RefCell::default() }
    }

    /// `outer` is the scope of the call's arguments.
    pub(super) fn called_scope<'a>(
        &'a self,
        module: &'a Module,
        directory: String,
        call: &'a ModuleCall,
        outer: &'a dyn Scope,
    ) -> ModuleScope<'a> {
        ModuleScope { directory, caller: Some((call, outer)), ..self.scope(module) }
    }

    /// Whether the root has more loops and module instances than are worth following.
    pub(super) fn is_exhausted(&self) -> bool {
        self.elements.get() > MOST_ELEMENTS
    }

    /// The keys and values of a collection, or one unknown pair for a collection that is not known.
    pub(super) fn elements(&self, collection: &Expr, scope: &dyn Scope) -> Vec<(Value, Value)> {
        let collection = value_of(collection, scope).unmarked_deep();
        self.elements.set(self.elements.get() + collection.children().len());
        if !collection.is_known() || self.is_exhausted() {
            return vec![(Value::dynamic(), Value::dynamic())];
        }
        for_each_entry(&collection).map(|(key, value)| (key, value.clone())).collect()
    }

    /// A scope for each instance of a block.
    pub(super) fn instances<'a>(&self, repetition: &Repetition, outer: &'a dyn Scope) -> Vec<Round<'a>> {
        self.elements.set(self.elements.get() + 1);
        match repetition {
            Repetition::Single => vec![Round::new(outer, Vec::new())],
            Repetition::Enabled(enabled) if value_of(enabled, outer).as_bool() == Some(false) => Vec::new(),
            Repetition::Enabled(_) => vec![Round::new(outer, Vec::new())],
            Repetition::ForEach(collection) => self.iterations("each", collection, outer),
            Repetition::Count(count) => {
                let round = |index: Value| Round::new(outer, vec![("count".into(), Value::object([("index", index)]))]);
                let count = value_of(count, outer).as_number().and_then(|count| count.to_string().parse::<u32>().ok());
                self.elements.set(self.elements.get() + count.unwrap_or(0) as usize);
                match count {
                    Some(count) if !self.is_exhausted() => (0..count as usize).map(|it| round(it.into())).collect(),
                    _ => vec![round(Value::dynamic())],
                }
            }
        }
    }

    /// A scope for each element, in which `name` has its `key` and its `value`.
    pub(super) fn iterations<'a>(&self, name: &str, collection: &Expr, outer: &'a dyn Scope) -> Vec<Round<'a>> {
        let round =
            |(key, value)| Round::new(outer, vec![(name.into(), Value::object([("key", key), ("value", value)]))]);
        self.elements(collection, outer).into_iter().map(round).collect()
    }
}

impl ModuleScope<'_> {
    fn once(&self, subject: &Subject, compute: impl FnOnce() -> Option<Value>) -> Value {
        if let Some(known) = self.known.borrow().get(subject) {
            return known.clone();
        }
        let chain = &self.root.chain;
        if chain.get() >= LONGEST_CHAIN {
            return Value::dynamic();
        }
        // A value that depends on itself finds this.
        self.known.borrow_mut().insert(subject.clone(), Value::dynamic());
        chain.set(chain.get() + 1);
        let value = compute().unwrap_or_else(Value::dynamic);
        chain.set(chain.get() - 1);
        self.known.borrow_mut().insert(subject.clone(), value.clone());
        value
    }

    fn variable(&self, name: &Str) -> Option<Value> {
        let variable = self.module.variables.get(name)?;
        let given = match self.caller {
            Some((call, outer)) => call.arguments.get(name).map(|argument| value_of(&argument.expr, outer)),
            None => self.root.inputs.values.get(name).map(|input| input.value.clone()),
        };
        let given = given.filter(|value| variable.nullable || !value.is_null());
        variable.constraint.apply(&given.or_else(|| variable.default.clone())?).ok()
    }
}

impl Scope for ModuleScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let Ok(Reference { subject, steps, .. }) = Reference::parse(traversal) else {
            return Ok((Value::dynamic(), traversal.steps.len()));
        };
        let value = match &subject {
            Subject::Variable(name) => self.once(&subject, || self.variable(name)),
            Subject::Local(name) => self.once(&subject, || Some(value_of(&self.module.locals.get(name)?.expr, self))),
            Subject::PathModule => self.directory.as_str().into(),
            Subject::PathRoot => ".".into(),
            Subject::PathCwd => self.root.folder.as_str().into(),
            Subject::Workspace => self.root.workspace.as_str().into(),
            _ => Value::dynamic(),
        };
        Ok((value, steps))
    }

    fn runtime(&self) -> Option<&Runtime> {
        Some(&self.root.runtime)
    }
}

impl<'a> Round<'a> {
    pub(super) fn new(outer: &'a dyn Scope, names: Vec<(Str, Value)>) -> Self {
        Self { outer, names }
    }
}

impl Scope for Round<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match self.names.iter().find(|(name, _)| *name == traversal.root) {
            Some((_, value)) => Ok((value.clone(), 0)),
            None => self.outer.resolve(traversal),
        }
    }

    fn runtime(&self) -> Option<&Runtime> {
        self.outer.runtime()
    }
}
