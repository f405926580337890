//! A built-in function, and the vocabulary in which the families declare theirs.

use std::ops::Deref;
use std::sync::LazyLock;

use oxisol_context::Context;
use oxisol_value::{Number, Str, Type, Value};

use super::environment::Environment;
use super::error::{FunctionError, Result};
use super::signature::{Accepts, Parameter, Readiness, are_unmarked, prepare};
use crate::Runtime;

pub(super) type StaticType = LazyLock<Type>;

pub(super) static ANY: StaticType = LazyLock::new(|| Type::Dynamic);
pub(super) static BOOL: StaticType = LazyLock::new(|| Type::Bool);
pub(super) static NUMBER: StaticType = LazyLock::new(|| Type::Number);
pub(super) static STRING: StaticType = LazyLock::new(|| Type::String);
pub(super) static LIST: StaticType = LazyLock::new(|| Type::list(Type::Dynamic));
pub(super) static MAP: StaticType = LazyLock::new(|| Type::map(Type::Dynamic));
pub(super) static SET: StaticType = LazyLock::new(|| Type::set(Type::Dynamic));
pub(super) static STRINGS: StaticType = LazyLock::new(|| Type::list(Type::String));

/// A parameter in a static table.
#[derive(Clone, Copy)]
pub(super) struct Declared {
    name: &'static str,
    ty: &'static StaticType,
    accepts: Accepts,
}

pub(super) const fn typed(name: &'static str, ty: &'static StaticType) -> Declared {
    Declared { name, ty, accepts: Accepts::PLAIN }
}

pub(super) const fn any(name: &'static str) -> Declared {
    typed(name, &ANY)
}

pub(super) const fn number(name: &'static str) -> Declared {
    typed(name, &NUMBER)
}

pub(super) const fn string(name: &'static str) -> Declared {
    typed(name, &STRING)
}

impl Declared {
    const fn accepting(self, accepts: Accepts) -> Self {
        Self { accepts: self.accepts.and(accepts), ..self }
    }

    pub(super) const fn or_null(self) -> Self {
        self.accepting(Accepts::NULL.and(Accepts::UNTYPED))
    }

    pub(super) const fn or_unknown(self) -> Self {
        self.accepting(Accepts::UNKNOWN)
    }

    pub(super) const fn or_untyped(self) -> Self {
        self.accepting(Accepts::UNTYPED)
    }

    pub(super) const fn or_marked(self) -> Self {
        self.accepting(Accepts::MARKED)
    }

    fn parameter(&self) -> Parameter<'static> {
        Parameter { name: self.name, ty: self.ty, accepts: self.accepts }
    }
}

/// The prepared arguments of a call: there is one for each parameter, of its type.
pub(super) struct Call<'a> {
    pub(super) name: &'static str,
    pub(super) environment: &'a Environment,
    pub(super) context: &'a Context,
    pub(super) follows_opentofu: bool,
    arguments: &'a [Value],
}

impl Deref for Call<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.arguments
    }
}

impl Call<'_> {
    pub(super) fn text(&self, position: usize) -> &str {
        self[position].as_str().unwrap_or_default()
    }

    pub(super) fn number(&self, position: usize) -> &Number {
        static ZERO: Number = Number::ZERO;
        self[position].as_number().unwrap_or(&ZERO)
    }

    pub(super) fn integer(&self, position: usize) -> Result<i64> {
        let wrong = || FunctionError::at(position, "it must be a whole number that fits in 64 bits");
        self.number(position).to_i64().ok_or_else(wrong)
    }

    pub(super) fn count(&self, position: usize) -> Result<usize> {
        self.integer(position)?.try_into().map_err(|_| FunctionError::at(position, "it must not be negative"))
    }

    /// The elements of a wholly known list of strings.
    pub(super) fn strings(&self, position: usize) -> Result<Vec<&Str>> {
        let null = |index| FunctionError::at(position, format!("element {index} is null; compact() removes nulls"));
        let elements = self[position].children().iter().enumerate();
        elements.map(|(index, element)| element.as_string().ok_or_else(|| null(index))).collect()
    }

    pub(super) fn is_wholly_known(&self) -> bool {
        self.iter().all(Value::is_wholly_known)
    }

    /// The error for an argument of the wrong type.
    pub(super) fn must_be(&self, position: usize, wanted: &str) -> FunctionError {
        let found = &self[position];
        let found = if found.is_null() { "null".into() } else { found.ty().friendly_name() };
        FunctionError::at(position, format!("it must be {wanted}, not {found}"))
    }
}

pub(super) fn list_of_strings<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    Value::list(Type::String, items.into_iter().map(Into::into).collect())
}

pub struct Function {
    name: &'static str,
    description: &'static str,
    parameters: &'static [Declared],
    variadic: Option<Declared>,
    return_type: &'static StaticType,
    infer: Option<fn(&Call) -> Result<Type>>,
    never_null: bool,
    run: fn(&Call) -> Result,
}

impl Function {
    pub(super) const fn new(
        name: &'static str,
        description: &'static str,
        parameters: &'static [Declared],
        return_type: &'static StaticType,
        run: fn(&Call) -> Result,
    ) -> Self {
        Self { name, description, parameters, variadic: None, return_type, infer: None, never_null: true, run }
    }

    pub(super) const fn with_rest(self, variadic: Declared) -> Self {
        Self { variadic: Some(variadic), ..self }
    }

    /// Works out the type of the result when an unknown argument keeps the function from running.
    pub(super) const fn inferring(self, infer: fn(&Call) -> Result<Type>) -> Self {
        Self { infer: Some(infer), ..self }
    }

    /// Makes no promise that an unknown result is not null. Conditions and counts can tell, so this follows Terraform
    /// even where the result never is null.
    pub(super) const fn maybe_null(self) -> Self {
        Self { never_null: false, ..self }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn description(&self) -> &'static str {
        self.description
    }

    pub fn parameters(&self) -> impl ExactSizeIterator<Item = Parameter<'static>> + Clone + use<> {
        self.parameters.iter().map(Declared::parameter)
    }

    pub fn variadic(&self) -> Option<Parameter<'static>> {
        self.variadic.as_ref().map(Declared::parameter)
    }

    /// The parameter that takes the argument at `position`.
    pub(crate) fn parameter_at(&self, position: usize) -> Option<Parameter<'static>> {
        self.parameters.get(position).or(self.variadic.as_ref()).map(Declared::parameter)
    }

    /// The type of the result, as far as it does not depend on the arguments.
    pub fn return_type(&self) -> &'static Type {
        self.return_type
    }

    pub fn call(&self, mut arguments: Vec<Value>, runtime: &Runtime) -> Result {
        let unmarked = are_unmarked(&arguments);
        self.prepare_and_run(&mut arguments, runtime).map_err(|error| error.settle(unmarked))
    }

    fn prepare_and_run(&self, arguments: &mut [Value], runtime: &Runtime) -> Result {
        let (readiness, marks) = prepare(self.parameters(), self.variadic(), arguments)?;
        let call = Call {
            name: self.name,
            environment: &runtime.environment,
            context: &runtime.context,
            follows_opentofu: runtime.follows_opentofu,
            arguments,
        };
        let result = match (readiness, self.infer) {
            (Readiness::Ready, _) => (self.run)(&call)?,
            (Readiness::Unknown, Some(infer)) => Value::unknown(infer(&call)?),
            (Readiness::Unknown, None) => Value::unknown(self.return_type().clone()),
            (Readiness::Untyped, _) => Value::dynamic(),
        };
        Ok(if self.never_null && !result.is_known() { result.not_null() } else { result }.with_marks(marks))
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}
