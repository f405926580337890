//! Evaluates `count`, `for_each` and `enabled`.

use std::cell::{Cell, RefCell};

use foldhash::HashSet;
use oxisol_config::{ModuleId, Repetition};
use oxisol_syntax::{Code, Diagnostic, Expr, Span};
use oxisol_value::{Marks, Type, Value, View, convert};

use super::{Expansion, ModuleScope, WalkPurpose};
use crate::schedule::Outcome;

/// Of resources and modules together, in one run.
const MOST_INSTANCES: usize = 5_000_000;

#[derive(Default)]
pub(crate) struct Expander {
    instance_count: Cell<usize>,
    /// The expressions that were unknown in some instance of their module, in a walk that may defer.
    unknown: RefCell<HashSet<(ModuleId, Span)>>,
}

/// What differs between the three arguments.
struct MetaArgument {
    name: &'static str,
    code: Code,
    /// The value that gives no instances.
    empty: &'static str,
    read: fn(&Value) -> Result<Expansion, Diagnostic>,
}

const COUNT: MetaArgument = MetaArgument { name: "count", code: Code::InvalidCount, empty: "0", read: count };
const ENABLED: MetaArgument =
    MetaArgument { name: "enabled", code: Code::InvalidEnabled, empty: "false", read: enabled };
const FOR_EACH: MetaArgument =
    MetaArgument { name: "for_each", code: Code::InvalidForEach, empty: "{}", read: for_each };

impl Expander {
    pub(crate) fn expand(&self, repetition: &Repetition, scope: ModuleScope<'_>) -> Outcome<Expansion> {
        self.expand_with(repetition, scope, |expr| Self::evaluate(repetition, expr, scope))
    }

    /// `expr` is the argument of `repetition`.
    pub(super) fn evaluate(repetition: &Repetition, expr: &Expr, scope: ModuleScope<'_>) -> Result<Value, Diagnostic> {
        match repetition {
            Repetition::Enabled(_) => oxisol_lang::evaluate_as_opentofu(expr, &scope),
            _ => scope.evaluate(expr),
        }
    }

    /// For a caller that has its own way to get the argument's value.
    pub(super) fn expand_with(
        &self,
        repetition: &Repetition,
        scope: ModuleScope<'_>,
        evaluate: impl FnOnce(&Expr) -> Result<Value, Diagnostic>,
    ) -> Outcome<Expansion> {
        if scope.overridden_outputs().is_some() {
            return Ok(Expansion::Disabled);
        }
        let (argument, expr) = match repetition {
            Repetition::Single => return Ok(Expansion::Single),
            Repetition::Count(expr) => (COUNT, expr),
            Repetition::Enabled(expr) => (ENABLED, expr),
            Repetition::ForEach(expr) => (FOR_EACH, expr),
        };
        let reporter = &scope.walk.reporter;
        let mut value = reporter.accept(evaluate(expr))?;
        // `explain` marks the secrets that a plan knows only by their text. A plan accepts those as instance keys.
        if scope.walk.purpose == WalkPurpose::Inspect
            && value.marks().is_sensitive()
            && scope.walk.engine.secrets.copied.shown_within(&value)
        {
            // The mark may have had other reasons too, so all that it covered stays hidden by its text.
            scope.walk.engine.secrets.copied.add_marked(&value);
            value = value.without_marks(Marks::SENSITIVE);
        }
        self.instances_from(&value, &argument, expr, scope).or_else(|mut error| {
            if error.summary.is_empty() {
                error.summary = format!("Invalid {} argument", argument.name);
            }
            reporter.fail(error.at(expr.span).code(argument.code))
        })
    }

    pub(crate) fn was_unknown(&self, module: ModuleId, repetition: &Expr) -> bool {
        self.unknown.borrow().contains(&(module, repetition.span))
    }

    fn instances_from(
        &self,
        value: &Value,
        argument: &MetaArgument,
        expr: &Expr,
        scope: ModuleScope<'_>,
    ) -> Result<Expansion, Diagnostic> {
        if value.marks().is_ephemeral() {
            return Err(invalid("The value is ephemeral, but instances must stay the same from one run to the next."));
        }
        if value.is_null() {
            return Err(invalid("The value is null.").hint(format!("for no instances, give {}", argument.empty)));
        }
        let expansion = (argument.read)(value)?;
        if matches!(expansion, Expansion::Unknown) {
            if scope.walk.may_defer {
                self.unknown.borrow_mut().insert((scope.module, expr.span));
            } else if matches!(scope.walk.purpose, WalkPurpose::Plan | WalkPurpose::Refresh | WalkPurpose::Apply) {
                return Err(invalid("The instances depend on values that will not be known until the apply.").hint(
                    "add -allow-deferral to plan or apply, which then leaves them to a later round; \
                     or build the keys from values that are known now, and keep the unknown ones in the elements; \
                     or first apply what they come from, with -target",
                ));
            }
        }
        self.instance_count.set(self.instance_count.get().saturating_add(expansion.len()));
        if self.instance_count.get() > MOST_INSTANCES {
            return Err(invalid(format!("A configuration may have at most {MOST_INSTANCES} instances.")));
        }
        Ok(expansion)
    }
}

/// The caller adds the place, and the usual summary unless there is another.
fn invalid(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("", detail)
}

fn count(value: &Value) -> Result<Expansion, Diagnostic> {
    let number = convert(&value.unmarked(), &Type::Number).map_err(|_| {
        let error = invalid(format!("A whole number is needed, and this is a {}.", value.ty().friendly_name()));
        let error = error.titled("Incorrect value type");
        match value.ty() {
            Type::Bool => error.hint("write CONDITION ? 1 : 0"),
            Type::String => error,
            _ => error.hint("use length(...), or for_each in place of count"),
        }
    })?;
    match number.as_number() {
        None => Ok(Expansion::Unknown),
        Some(number) if number.is_negative() => Err(invalid("The number is negative.")),
        Some(number) if !number.is_integer() => {
            Err(invalid("The number has a fraction.").hint("use ceil(...) or floor(...)"))
        }
        Some(number) => Ok(Expansion::Count(number.to_usize().unwrap_or(usize::MAX))),
    }
}

fn enabled(value: &Value) -> Result<Expansion, Diagnostic> {
    if value.marks().is_sensitive() {
        return Err(invalid("The value is sensitive, and whether the instance exists would reveal it."));
    }
    let flag = convert(value, &Type::Bool)
        .map_err(|_| invalid(format!("A bool is needed, and this is a {}.", value.ty().friendly_name())))?;
    Ok(match flag.as_bool() {
        Some(true) => Expansion::Single,
        Some(false) => Expansion::Disabled,
        None => Expansion::Unknown,
    })
}

/// The hints here are in words. Where the text allows, the advisor replaces them by an expression that fits the data.
fn for_each(value: &Value) -> Result<Expansion, Diagnostic> {
    const INVALID_SET: &str = "Invalid for_each set argument";
    const GIVE_KEYS: &str = "use toset(...) for strings, or a for expression that gives each element a key";
    if value.marks().is_sensitive() {
        return Err(invalid("The value is sensitive, and instance keys are always shown.")
            .hint("if the keys are no secret, reveal them with nonsensitive(...)"));
    }
    let wrong_type =
        || invalid(format!("A map or a set of strings is needed, and this is a {}.", value.ty().friendly_name()));
    match (value.ty(), value.view()) {
        (Type::Dynamic | Type::Map(_) | Type::Object(_) | Type::Set(_), View::Unknown) => Ok(Expansion::Unknown),
        (_, View::Map(_) | View::Object(_) | View::Set([])) => Ok(Expansion::ForEach(value.clone())),
        (_, View::Set(_)) if !value.is_wholly_known() => Ok(Expansion::Unknown),
        (Type::Set(element), View::Set(elements)) if **element == Type::String => {
            if elements.iter().any(Value::is_null) {
                return Err(invalid("The set holds a null.")
                    .titled(INVALID_SET)
                    .hint("leave it out with compact(...)"));
            }
            Ok(Expansion::ForEach(value.clone()))
        }
        (Type::Set(_), _) => Err(wrong_type().titled(INVALID_SET).hint(GIVE_KEYS)),
        (Type::List(_) | Type::Tuple(_), _) => Err(wrong_type().hint(GIVE_KEYS)),
        _ => Err(wrong_type()),
    }
}
