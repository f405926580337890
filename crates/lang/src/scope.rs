//! What an expression can see.

use std::sync::Arc;

use oxisol_context::Context;
use oxisol_syntax::{Diagnostic, Sources, Traversal};
use oxisol_value::Value;

use crate::eval::{Memo, TemplateCache};
use crate::functions::{Environment, FunctionError};

/// An unknown attribute of this name stands for any that its object lacks. A preview gives one to each object whose
/// schema it does not have.
pub const OTHER_ATTRIBUTES: &str = "(other attributes)";

#[inline]
pub(crate) fn attribute<'v>(object: &'v Value, name: &str) -> Option<&'v Value> {
    object.get(name).or_else(|| object.get(OTHER_ATTRIBUTES).filter(|other| !other.is_known()))
}

/// Answers an expression's references and provider function calls.
pub trait Scope {
    /// The value of the traversal's root and first steps, and how many steps that took. The evaluator applies the rest.
    ///
    /// An error ends the evaluation, even inside `try` or an untaken branch. So leave a step that `try` may catch,
    /// such as a missing instance key, to the evaluator.
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic>;

    /// `None` where no function may be called.
    fn runtime(&self) -> Option<&Runtime>;

    /// Calls `provider::PROVIDER::FUNCTION`. [`crate::functions::Signature::call`] prepares the arguments, which come as
    /// they were evaluated. The evaluator places an error, and `try` catches it unless it is `fatal`.
    fn call_provider_function(&self, _provider: &str, _function: &str, _: Vec<Value>) -> Result<Value, FunctionError> {
        Err(FunctionError::new("a provider's functions are not available here"))
    }

    /// Whether only parts of the value exist so far. `resolve` then gives its shape, in which those parts are unknown.
    /// Asked only under [`Runtime::has_unfinished_values`].
    fn is_unfinished(&self, _: &Traversal) -> bool {
        false
    }

    /// As `resolve`, for an unfinished value of which only the part at `keys` is wanted. They count as further steps.
    fn resolve_part(&self, traversal: &Traversal, _keys: &[Value], _: Need) -> Result<(Value, usize), Diagnostic> {
        self.resolve(traversal)
    }
}

/// How much a result rests on a reference to an unfinished value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Only on its keys and types, as in a branch that is not taken.
    Shape,
    /// An unknown condition or key decides.
    Possible,
    Certain,
}

/// What functions need. One serves every scope of a phase.
pub struct Runtime {
    /// Where relative paths start, and where `~` leads.
    pub(crate) context: Context,
    pub environment: Environment,
    pub sources: Arc<Sources>,
    pub follows_opentofu: bool,
    pub has_unfinished_values: bool,
    pub(crate) templates: TemplateCache,
    pub(crate) memo: Memo,
}

impl Runtime {
    pub fn new(context: &Context, environment: Environment, sources: Arc<Sources>) -> Runtime {
        Runtime {
            context: context.clone(),
            environment,
            sources,
            follows_opentofu: false,
            has_unfinished_values: false,
            templates: TemplateCache::default(),
            memo: Memo::default(),
        }
    }

    /// For trying an expression out where there is no project. No relative path leads to a file.
    pub fn without_folder() -> Runtime {
        Runtime::new(&Context::new("/dev/null"), Environment::for_validate(), Arc::default())
    }
}

/// A scope with no references.
#[derive(Clone, Copy)]
pub struct ConstantScope<'a>(Option<&'a Runtime>);

impl<'a> ConstantScope<'a> {
    pub const WITHOUT_FUNCTIONS: ConstantScope<'static> = ConstantScope(None);

    pub fn with_functions(runtime: &'a Runtime) -> Self {
        ConstantScope(Some(runtime))
    }
}

impl Scope for ConstantScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let detail = format!("Only a constant can be written here, and {traversal} is a reference.");
        let error = Diagnostic::error("Variables not allowed", detail).at(traversal.span());
        Err(if traversal.steps.is_empty() { error.hint(format!("for text, write \"{traversal}\"")) } else { error })
    }

    fn runtime(&self) -> Option<&Runtime> {
        self.0
    }
}

/// One more name on top of a scope, which it shadows. Bindings nest, and allocate nothing.
pub struct Binding<'a> {
    pub parent: &'a dyn Scope,
    pub name: &'a str,
    pub value: Value,
}

impl Scope for Binding<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        if traversal.root == self.name { Ok((self.value.clone(), 0)) } else { self.parent.resolve(traversal) }
    }

    fn runtime(&self) -> Option<&Runtime> {
        self.parent.runtime()
    }

    fn call_provider_function(
        &self,
        provider: &str,
        function: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, FunctionError> {
        self.parent.call_provider_function(provider, function, arguments)
    }

    fn is_unfinished(&self, traversal: &Traversal) -> bool {
        traversal.root != self.name && self.parent.is_unfinished(traversal)
    }

    fn resolve_part(&self, traversal: &Traversal, keys: &[Value], need: Need) -> Result<(Value, usize), Diagnostic> {
        self.parent.resolve_part(traversal, keys, need)
    }
}
