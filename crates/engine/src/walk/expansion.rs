//! `count`, `for_each` and `enabled`: from their values to instances, and from the instances' values to the block's.

use oxisol_config::{ModuleId, Repetition};
use oxisol_model::InstanceKey;
use oxisol_syntax::{Code, Diagnostic, Expr};
use oxisol_value::{Type, Value, View, convert};

use super::{Phase, Place, Walk};
use crate::schedule::Outcome;

/// Of resources and modules together, in one run.
const MOST_INSTANCES: usize = 5_000_000;

/// The instances of one block in one instance of its module.
#[derive(Clone)]
pub enum Expansion {
    Single,
    Disabled,
    Count(usize),
    /// A map, an object or a set of strings, with no marks of its own.
    ForEach(Value),
    Unknown,
}

/// What `count` and `each` give inside one instance.
#[derive(Clone, Default)]
pub struct Each {
    /// Also `count.index`.
    pub key: Value,
    pub value: Value,
}

impl Each {
    pub(crate) const NONE: Self = Self { key: Value::NULL, value: Value::NULL };

    /// For any instance, where they are not known.
    pub fn unknown(repetition: &Repetition) -> Self {
        let ty = if matches!(repetition, Repetition::Count(_)) { Type::Number } else { Type::String };
        Self { key: Value::unknown(ty), value: Value::dynamic() }
    }

    /// For an instance that the configuration may no longer have.
    pub(crate) fn of_key(key: &InstanceKey) -> Self {
        Self { key: key.to_value().unwrap_or_default(), value: Value::NULL }
    }
}

impl Expansion {
    /// Unknown instances count as none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Single => 1,
            Self::Disabled | Self::Unknown => 0,
            Self::Count(count) => *count,
            Self::ForEach(collection) => collection.children().len(),
        }
    }

    /// Keys rise with their position.
    pub fn key(&self, position: usize) -> InstanceKey {
        match self {
            Self::Count(_) => InstanceKey::Index(position as i64),
            Self::ForEach(collection) => match collection.entries() {
                Some(entries) => InstanceKey::Name(entries.names()[position].clone()),
                None => InstanceKey::from_value(&collection.children()[position]).unwrap_or_default(),
            },
            _ => InstanceKey::None,
        }
    }

    pub fn each(&self, position: usize) -> Each {
        let mut each = Each::of_key(&self.key(position));
        if let Self::ForEach(collection) = self {
            each.value = collection.children()[position].clone();
        }
        each
    }

    pub fn position(&self, key: &InstanceKey) -> Option<usize> {
        match (self, key) {
            (Self::Single, InstanceKey::None) => Some(0),
            (Self::Count(count), InstanceKey::Index(index)) => usize::try_from(*index).ok().filter(|at| at < count),
            (Self::ForEach(collection), InstanceKey::Name(name)) => match collection.entries() {
                Some(entries) => entries.position(name),
                None => collection.children().binary_search_by(|element| element.as_string().cmp(&Some(name))).ok(),
            },
            _ => None,
        }
    }

    /// The value of the whole block, from those of its instances in order.
    pub(crate) fn gather(&self, mut values: Vec<Value>) -> Value {
        match self {
            Self::Single => values.pop().unwrap_or_else(Value::dynamic),
            Self::Disabled => Value::NULL,
            Self::Unknown => Value::dynamic(),
            Self::Count(_) => Value::tuple(values),
            Self::ForEach(collection) => match collection.entries() {
                Some(entries) => Value::object_from_names(entries.names().clone(), values),
                None => {
                    let names = collection.children().iter().filter_map(Value::as_string).cloned();
                    Value::object_from_names(names.collect(), values)
                }
            },
        }
    }
}

impl Walk<'_> {
    pub(crate) fn expand(&self, repetition: &Repetition, place: Place<'_>) -> Outcome<Expansion> {
        self.expand_with(repetition, place, |expr| place.evaluate(expr))
    }

    pub(crate) fn was_unknown(&self, module: ModuleId, repetition: &Expr) -> bool {
        self.unknown_repetitions.borrow().contains(&(module, repetition.span))
    }

    pub(super) fn expand_with(
        &self,
        repetition: &Repetition,
        place: Place<'_>,
        evaluate: impl FnOnce(&Expr) -> Result<Value, Diagnostic>,
    ) -> Outcome<Expansion> {
        let (keyword, code, expr, read): (_, _, _, fn(&Value) -> _) = match repetition {
            _ if place.overridden_outputs().is_some() => return Ok(Expansion::Disabled),
            Repetition::Single => return Ok(Expansion::Single),
            Repetition::Count(expr) => ("count", Code::InvalidCount, expr, count),
            Repetition::Enabled(expr) => ("enabled", Code::InvalidEnabled, expr, enabled),
            Repetition::ForEach(expr) => ("for_each", Code::InvalidForEach, expr, for_each),
        };
        let value = self.accept(evaluate(expr))?;
        let refuse = |error: Diagnostic| {
            let mut error = error.at(expr.span).code(code);
            error.summary = format!("Invalid {keyword} argument");
            self.fail(error)
        };
        if value.marks().is_ephemeral() {
            return refuse(invalid(
                "The value is ephemeral, but instances must stay the same from one run to the next.",
            ));
        }
        if value.is_null() {
            let empty = if keyword == "for_each" {
                "{}"
            } else if keyword == "count" {
                "0"
            } else {
                "false"
            };
            return refuse(invalid("The value is null.").hint(format!("for no instances, give {empty}")));
        }
        let expansion = read(&value).or_else(refuse)?;
        let is_unknown = matches!(expansion, Expansion::Unknown);
        if is_unknown && self.may_defer {
            self.unknown_repetitions.borrow_mut().insert((place.module, expr.span));
        } else if is_unknown && matches!(self.phase, Phase::Plan | Phase::Refresh | Phase::Apply) {
            return refuse(invalid("The instances depend on values that will not be known until the apply.").hint(
                "add -allow-deferral to plan or apply, which then leaves them to a later round; \
                 or build the keys from values that are known now, and keep the unknown ones in the elements; \
                 or first apply what they come from, with -target",
            ));
        }
        self.instance_count.set(self.instance_count.get().saturating_add(expansion.len()));
        if self.instance_count.get() > MOST_INSTANCES {
            return refuse(invalid(format!("A configuration may have at most {MOST_INSTANCES} instances.")));
        }
        Ok(expansion)
    }
}

fn invalid(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("", detail)
}

fn count(value: &Value) -> Result<Expansion, Diagnostic> {
    let number = convert(&value.unmarked(), &Type::Number).map_err(|_| {
        let error = invalid(format!("A whole number is needed, and this is a {}.", value.ty().friendly_name()));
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
    Ok(flag.as_bool().map_or(Expansion::Unknown, |on| if on { Expansion::Single } else { Expansion::Disabled }))
}

/// The hints here are in words. Where the text allows, `fixes` replaces them by an expression that fits the data.
fn for_each(value: &Value) -> Result<Expansion, Diagnostic> {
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
            match elements.iter().any(Value::is_null) {
                true => Err(invalid("The set holds a null.").hint("leave it out with compact(...)")),
                false => Ok(Expansion::ForEach(value.clone())),
            }
        }
        (Type::List(_) | Type::Tuple(_) | Type::Set(_), _) => {
            Err(wrong_type().hint("use toset(...) for strings, or a for expression that gives each element a key"))
        }
        _ => Err(wrong_type()),
    }
}
