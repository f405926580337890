//! `templatefile` and `templatestring`.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use oxisol_syntax::{
    Call, Code, Diagnostic, Expr, MAX_DEPTH, Source, Sources, Traversal, is_identifier, parse_template,
};
use oxisol_value::{Entries, Marks, Str, Type, Value, convert};

use super::explain::list_names;
use super::{Evaluator, Failure, Outcome, describe};
use crate::functions::FunctionError;
use crate::references::core_name;
use crate::{Runtime, Scope, free_traversals};

/// What one template inside another adds to the depth of evaluation, besides the depth of its own tree.
const DEPTH_OF_A_CALL: usize = 4;

/// Parsed templates, by their text.
#[derive(Default)]
pub(crate) struct TemplateCache(Mutex<HashMap<Str, Arc<Template>>>);

/// The text may be a secret, so it stays out of the sources that diagnostics quote.
struct Template {
    source: Arc<Source>,
    expr: Result<Expr, Diagnostic>,
    depth: usize,
    /// The first use of each variable.
    variables: Vec<Traversal>,
}

impl TemplateCache {
    fn parse(&self, text: &str) -> Arc<Template> {
        let mut templates = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(template) = templates.get(text) {
            return template.clone();
        }
        let source = Sources::new().insert("", text);
        let expr = parse_template(&source);
        let mut seen = foldhash::HashSet::default();
        let mut variables = Vec::new();
        if let Ok(expr) = &expr {
            for traversal in free_traversals(expr) {
                if seen.insert(traversal.root.clone()) {
                    variables.push(traversal.clone());
                }
            }
        }
        let template = Arc::new(Template { depth: expr.as_ref().map_or(0, depth), variables, expr, source });
        templates.insert(template.source.text.clone(), template.clone());
        template
    }
}

fn depth(expr: &Expr) -> usize {
    let mut deepest = 0;
    expr.for_each_child(|child| deepest = deepest.max(depth(child)));
    deepest + 1
}

/// A template sees the variables that it is given, and its caller's functions.
struct TemplateScope<'a> {
    variables: Entries<'a>,
    marks: Marks,
    caller: &'a dyn Scope,
}

impl Scope for TemplateScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let value = self.variables.get(&traversal.root).ok_or_else(|| self.not_given(traversal))?;
        Ok((value.clone().with_marks(self.marks), 0))
    }

    fn runtime(&self) -> Option<&Runtime> {
        self.caller.runtime()
    }

    fn call_provider_function(
        &self,
        provider: &str,
        function: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, FunctionError> {
        self.caller.call_provider_function(provider, function, arguments)
    }
}

impl TemplateScope<'_> {
    fn not_given(&self, traversal: &Traversal) -> Diagnostic {
        let name = &traversal.root;
        let names = self.variables.names();
        let mut error = Diagnostic::error("Invalid function argument", format!("There is no variable \"{name}\"."))
            .code(Code::InvalidFunctionArgument);
        if self.marks.is_empty() && !names.is_empty() {
            error = error.suggest(name, oxisol_value::names_near(names, name).iter().map(Str::as_str));
            error.detail += &format!(" The call gives {}.", list_names(names));
        }
        error
            .at(traversal.root_span)
            .hint(format!("add {name} = ... to the second argument, or write $${{ for a literal ${{"))
    }
}

impl Evaluator<'_> {
    pub(super) fn render(&mut self, call: &Call, expr: &Expr, arguments: Vec<Value>, runtime: &Runtime) -> Outcome {
        let is_file = core_name(&call.name) == "templatefile";
        // Only OpenTofu renders a template inside another. Where Terraform's refusal is caught, it decides the result.
        if self.template_depth > 0 && self.quiet && !runtime.follows_opentofu {
            return Err(Failure::Quiet(Value::dynamic()));
        }
        let (first, variables) = prepare(&arguments).map_err(|error| self.call_failed(call, expr, error))?;
        let marks = first.marks() | variables.deep_marks();
        let Some((text, entries)) = first.as_str().zip(variables.entries()) else {
            let is_typed = !is_file && arguments.iter().all(|argument| !argument.ty().is_dynamic());
            return Ok(
                if is_typed { Value::unknown(Type::String).not_null() } else { Value::dynamic() }.with_marks(marks)
            );
        };
        let template = if is_file {
            runtime.environment.read_template(&runtime.context, &first).map(|text| runtime.templates.parse(&text))
        } else {
            Ok(runtime.templates.parse(text))
        };
        let template = template.map_err(|error| self.call_failed(call, expr, error))?;
        if self.template_depth + template.depth > 2 * MAX_DEPTH {
            let error = Diagnostic::error("Error in function call", "A template keeps rendering itself.");
            return Err(error.at(expr.span).into());
        }
        let outcome = self.hiding(variables.marks(), |this, marks| {
            this.run(&template, &TemplateScope { variables: entries, marks, caller: this.scope }, !is_file)
        });
        match outcome {
            Ok(value) => Ok(value.unmarked_deep().with_marks(marks | value.deep_marks())),
            Err(Failure::Reported(cause)) => {
                let place = if is_file { text } else { "the template" };
                // The path of a sensitive template is secret too.
                let place = if first.marks().is_empty() { Some(place) } else { None };
                // A variable that the call does not give is a mistake of the call, and not of the template.
                let is_of_call = cause.has_code(Code::InvalidFunctionArgument) && self.template_places.is_empty();
                let cause = if is_of_call { cause } else { cause.titled("Error in function call") };
                Err(seen_from_caller(cause, &template.source, place, &mut self.template_places).at(expr.span).into())
            }
            Err(quiet) => Err(quiet),
        }
    }

    fn run(&mut self, template: &Template, scope: &TemplateScope<'_>, as_string: bool) -> Outcome {
        self.template_places.clear();
        let expr = template.expr.as_ref().map_err(|error| self.fail(|| error.clone()))?;
        if let Some(missing) = template.variables.iter().find(|it| scope.variables.get(&it.root).is_none()) {
            return Err(self.fail(|| scope.not_given(missing)));
        }
        let mut inner = Evaluator {
            quiet: self.quiet,
            is_hiding: self.is_hiding,
            iterations: self.iterations + 1,
            template_depth: self.template_depth + template.depth + DEPTH_OF_A_CALL,
            ..Evaluator::new(scope)
        };
        let outcome =
            inner.eval(expr).and_then(|value| if as_string { inner.interpolated(value, expr) } else { Ok(value) });
        self.iterations = inner.iterations;
        self.template_places = inner.template_places;
        outcome
    }
}

/// The path or text as a string, and the variables.
fn prepare(arguments: &[Value]) -> Result<(Value, &Value), FunctionError> {
    let [first, variables] = arguments else {
        return Err(FunctionError::new("it takes 2 arguments, the template and an object of its variables"));
    };
    let wrong =
        |at, wanted, value| FunctionError::at(at, format!("it must be {wanted}, and it is {}", describe(value)));
    let text = convert(first, &Type::String).ok().filter(|text| !text.is_null());
    let text = text.ok_or_else(|| wrong(0, "a string", first))?;
    match variables.entries() {
        Some(entries) if entries.names().iter().all(|name| is_identifier(name)) => Ok((text, variables)),
        Some(_) => {
            Err(FunctionError::at(1, "each name must start with a letter, and go on with letters, digits, _ or -"))
        }
        None if !variables.is_known() => Ok((text, variables)),
        None => Err(wrong(1, "an object or a map", variables)),
    }
}

/// Puts the place in the template into the message. With no `name`, the template is a secret.
fn seen_from_caller(mut cause: Diagnostic, source: &Source, name: Option<&str>, named: &mut Vec<String>) -> Diagnostic {
    let Some(name) = name else {
        return cause.redacted("The template is sensitive, so the details are hidden.").at(None);
    };
    let line = source.line_number(cause.span.unwrap_or_default().start);
    let place = format!("In {name}, line {line}");
    // A template that renders itself would repeat its place hundreds of times.
    if !named.contains(&place) {
        cause.detail = format!("{place}: {}", cause.detail);
        named.push(place);
    }
    cause
}
