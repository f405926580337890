//! The part of the functions' interface that the evaluator uses. Delete this file when `functions/mod.rs` arrives.

use oxisol_value::Value;

#[derive(Debug, Default)]
pub struct Environment {}

impl Environment {
    pub fn read_template(&self, path: &Value) -> Result<String, FunctionError> {
        std::fs::read_to_string(path.as_str().unwrap_or_default())
            .map_err(|error| FunctionError::at(0, error.to_string()))
    }
}

#[derive(Clone, Debug)]
pub struct FunctionError {
    pub argument: Option<usize>,
    pub message: String,
    pub fatal: bool,
}

impl FunctionError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { argument: None, message: message.into(), fatal: false }
    }

    pub fn at(argument: usize, message: impl Into<String>) -> Self {
        Self { argument: Some(argument), ..Self::new(message) }
    }
}

pub struct Parameter {
    pub name: &'static str,
}

pub enum Function {}

impl Function {
    pub fn name(&self) -> &'static str {
        match *self {}
    }

    pub fn parameter_at(&self, _: usize) -> Option<Parameter> {
        match *self {}
    }

    pub fn call(&self, _: Vec<Value>, _: &Environment) -> Result<Value, FunctionError> {
        match *self {}
    }
}

pub fn all() -> impl Iterator<Item = &'static Function> {
    std::iter::empty()
}

pub fn lookup(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name() == name)
}
