//! Function calls, and the functions that take expressions and not values.

use oxisol_syntax::{Call, Code, Diagnostic, Expr, Span};
use oxisol_value::{Type, Value};

use super::{Evaluator, Failed, Failure, Outcome, describe, within_limits};
use crate::functions::Fault;
use crate::functions::{self, FunctionError};
use crate::references::{core_name, provider_function};
use crate::{Runtime, TypeConstraint};

const SPECIAL: [&str; 5] = ["can", "convert", "templatefile", "templatestring", "try"];

/// Terraform reports these functions' refusals as errors of the call, and not of an argument. They are then on the first
/// line of the call, and editors and CI annotations follow it.
#[rustfmt::skip]
const REFUSED_AT_THE_CALL: &[&str] = &[
    "base64decode", "chunklist", "cidrhost", "cidrnetmask", "cidrsubnet", "coalescelist", "contains", "csvdecode",
    "element", "filebase64sha256", "filebase64sha512", "fileexists", "filemd5", "fileset", "filesha1", "filesha256",
    "filesha512", "flatten", "format", "index", "jsondecode", "length", "lookup", "matchkeys", "merge", "replace",
    "sort", "timeadd", "transpose", "uuidv5", "values", "yamldecode", "zipmap",
];

impl<'a> Evaluator<'a> {
    pub(super) fn call(&mut self, call: &'a Call, expr: &Expr) -> Outcome {
        let outcome = match self.scope.runtime() {
            Some(runtime) => self.dispatch(call, expr, runtime),
            None => Err(self.fail(|| {
                let detail = format!("Only a constant can be written here, and {} is a function.", call.name);
                Diagnostic::error("Function calls not allowed", detail).at(expr.span)
            })),
        };
        Ok(within_limits(outcome.map_err(|failure| failure.standing_in(Type::Dynamic))?, expr.span)?)
    }

    fn dispatch(&mut self, call: &'a Call, expr: &Expr, runtime: &'a Runtime) -> Outcome {
        let name = core_name(&call.name);
        match (name, &call.arguments[..]) {
            ("try", [_, ..]) if !call.expand_last => return self.first_success(&call.arguments, expr.span),
            ("can", [argument]) if !call.expand_last => return self.can(argument),
            ("convert", [value, ty]) if !call.expand_last => return self.convert(call, expr, value, ty),
            ("lookup", [map, rest @ ..]) if !call.expand_last => {
                if let Some(found) = self.large_merge(map).and_then(|merge| self.lookup_in(merge, rest)) {
                    return Ok(found);
                }
            }
            _ => {}
        }
        let builtin = functions::lookup(name);
        let of_provider = provider_function(&call.name);
        if builtin.is_none() && of_provider.is_none() && !SPECIAL.contains(&name) {
            return Err(self.fail(|| unknown_function(call)));
        }
        let Some(arguments) = self.arguments(call)? else { return Ok(Value::dynamic()) };
        let result = match (builtin, of_provider, name, &arguments[..]) {
            (Some(function), ..) => function.call(arguments, runtime),
            (_, Some((provider, function)), ..) => self.scope.call_provider_function(provider, function, arguments),
            (.., "templatefile" | "templatestring", _) => return self.render(call, expr, arguments, runtime),
            (.., "try", [first, ..]) => Ok(tried(first.clone())),
            (.., "can", [only]) => Ok(could(only)),
            (.., "try", _) => Err(FunctionError::new("it takes at least 1 argument")),
            (.., "can", []) => Err(FunctionError::new("it takes 1 argument").because(Fault::TooFewArguments)),
            (.., "can", _) => Err(FunctionError::new("it takes 1 argument").because(Fault::TooManyArguments)),
            _ => Err(FunctionError::new("it takes 2 arguments, a value and a type")),
        };
        result.map_err(|error| self.call_failed(call, expr, error))
    }

    /// `None` if their number is unknown.
    fn arguments(&mut self, call: &'a Call) -> Outcome<Option<Vec<Value>>> {
        let mut arguments = Vec::with_capacity(call.arguments.len());
        let mut failed = Failed::default();
        for argument in &call.arguments {
            arguments.push(failed.absorb(self.eval(argument))?);
        }
        failed.finish(Value::NULL)?;
        let Some((last, expr)) = arguments.pop_if(|_| call.expand_last).zip(call.arguments.last()) else {
            return Ok(Some(arguments));
        };
        if let Some(elements) = last.elements() {
            arguments.extend(elements.iter().map(|element| element.clone().with_marks(last.marks())));
            return Ok(Some(arguments));
        }
        if !last.is_known() && (last.is_untyped() || last.ty().is_sequence()) {
            return Ok(None);
        }
        let detail = || format!("What comes before ... must be a list, set or tuple, and this is {}.", describe(&last));
        Err(self.fail_in(expr, || Diagnostic::error("Invalid expanding argument value", detail())))
    }

    #[cold]
    pub(super) fn call_failed(&self, call: &Call, expr: &Expr, error: FunctionError) -> Failure {
        let diagnostic = || {
            let name = &call.name;
            let message = error.message.trim_end_matches('.');
            let summary = summary_of(name, &error);
            let Some(position) = error.argument else {
                let error = Diagnostic::error(summary, format!("The call of {name} fails: {message}."));
                return self.with_values(error.at(expr.span), expr);
            };
            let argument = call.arguments.get(position).or(call.arguments.last()).unwrap_or(expr);
            let parameter = functions::lookup(core_name(name)).and_then(|function| function.parameter_at(position));
            let parameter = parameter.map(|parameter| format!(" ({})", parameter.name)).unwrap_or_default();
            let detail = format!("{name} cannot take argument {}{parameter}: {message}.", position + 1);
            let opening = call.name_span.to(Span { end: argument.span.start, ..argument.span });
            let is_on_later_line = self.scope.runtime().is_some_and(|it| it.sources.text(opening).contains('\n'));
            let from_call = is_on_later_line && is_refused_at_the_call(name, &error);
            let span = if from_call { call.name_span.to(argument.span) } else { argument.span };
            self.with_values(Diagnostic::error(summary, detail).code(Code::InvalidFunctionArgument).at(span), argument)
        };
        if error.fatal { diagnostic().into() } else { self.fail(diagnostic) }
    }

    fn first_success(&mut self, arguments: &'a [Expr], span: Span) -> Outcome {
        for argument in arguments {
            match self.quietly(argument) {
                Err(Failure::Quiet(_)) => {}
                outcome => return outcome.map(tried),
            }
        }
        let mut error = Diagnostic::error("Error in function call", "Each of them fails:").at(span);
        if self.quiet {
            return Err(self.fail(|| error));
        }
        for argument in arguments {
            let Err(failure) = self.eval(argument) else { continue };
            let cause = failure.into_diagnostic(argument.span);
            error.detail += &format!("\n- {cause}");
            error = self.with_values(error, argument);
        }
        Err(error.hint("end the arguments with a default that cannot fail").into())
    }

    fn can(&mut self, argument: &'a Expr) -> Outcome {
        match self.quietly(argument) {
            Err(Failure::Quiet(_)) => Ok(false.into()),
            outcome => Ok(could(&outcome?)),
        }
    }

    fn convert(&mut self, call: &Call, expr: &Expr, value: &'a Expr, ty: &Expr) -> Outcome {
        let constraint = TypeConstraint::parse_strictly(ty).map_err(|error| self.fail(|| error))?;
        let value = self.eval(value)?;
        let converted = constraint.apply(&value);
        let converted =
            converted.map_err(|error| self.call_failed(call, expr, FunctionError::at(0, error.to_string())))?;
        Ok(converted.unmarked_deep().with_marks(value.deep_marks()))
    }
}

/// What is unknown might still fail, and then another argument of `try` would give the result.
fn tried(value: Value) -> Value {
    if value.is_wholly_known() { value } else { Value::dynamic() }
}

fn could(value: &Value) -> Value {
    if value.is_wholly_known() { true.into() } else { Value::unknown(Type::Bool) }
}

fn is_refused_at_the_call(name: &str, error: &FunctionError) -> bool {
    error.fault == Fault::Other && REFUSED_AT_THE_CALL.contains(&core_name(name))
}

fn summary_of(name: &str, error: &FunctionError) -> &'static str {
    match error.fault {
        Fault::TooFewArguments => "Not enough function arguments",
        Fault::TooManyArguments => "Too many function arguments",
        Fault::UnknownFunction => "Unknown provider function",
        _ if error.argument.is_none() || is_refused_at_the_call(name, error) => "Error in function call",
        _ => "Invalid function argument",
    }
}

fn unknown_function(call: &Call) -> Diagnostic {
    let name = core_name(&call.name);
    let summary = if call.name.contains("::") { "Unknown provider function" } else { "Call to unknown function" };
    let error =
        Diagnostic::error(summary, format!("There is no function \"{}\".", call.name)).code(Code::UnknownFunction);
    let error = match name {
        "type" => error.hint("type(...) works only as a whole line of the console"),
        // Terraform keeps these two functions, only to say that they are gone.
        "list" => error.titled("Error in function call").hint("write tolist([...])"),
        "map" => error.titled("Error in function call").hint("write tomap({ ... })"),
        _ if name.starts_with("symbols::") => {
            error.hint("Oxisol does not have OpenTofu's experimental symbol libraries")
        }
        _ if name.contains("::") => error.hint("a provider's function is named provider::PROVIDER::FUNCTION"),
        _ => error.suggest(name, functions::all().map(|function| function.name()).chain(SPECIAL)),
    };
    error.at(call.name_span)
}
