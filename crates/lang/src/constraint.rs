//! Type constraints, as `variable` blocks and `convert` write them.

use std::borrow::Cow;

use oxisol_syntax::{Call, Diagnostic, Expr, ExprKind, ObjectItem, Span};
use oxisol_value::{ConvertError, Str, Type, Value, View, convert, unify};

use crate::evaluate_constant;

/// A type, and the defaults of its optional attributes. The default is `any`.
#[derive(Clone, Debug, Default)]
pub struct TypeConstraint {
    ty: Type,
    defaults: Option<Defaults>,
}

/// Follows the shape of the type, as far down as there are defaults.
#[derive(Clone, Debug)]
enum Defaults {
    Collection(Box<Defaults>),
    Tuple(Vec<Option<Defaults>>),
    Object(Vec<AttributeDefaults>),
}

#[derive(Clone, Debug)]
struct AttributeDefaults {
    name: Str,
    /// With `inner` already applied.
    value: Option<Value>,
    inner: Option<Defaults>,
}

impl From<Type> for TypeConstraint {
    fn from(ty: Type) -> Self {
        TypeConstraint { ty, defaults: None }
    }
}

impl TypeConstraint {
    /// Reads a `type` argument of either syntax. As the whole of it, `list` and `map` mean those of `any`.
    pub fn parse(expr: &Expr) -> Result<TypeConstraint, Diagnostic> {
        let expr = expr.native_reading()?;
        match keyword(&expr) {
            Some("list") => Ok(Type::list(Type::Dynamic).into()),
            Some("map") => Ok(Type::map(Type::Dynamic).into()),
            _ => TypeConstraint::parse_strictly(&expr),
        }
    }

    /// The type, with its optional attributes.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Fills in defaults, then converts. Whatever already fits is shared with `value`.
    pub fn apply(&self, value: &Value) -> Result<Value, ConvertError> {
        convert(&with_defaults(self.defaults.as_ref(), value), &self.ty)
    }

    pub(crate) fn parse_strictly(expr: &Expr) -> Result<TypeConstraint, Diagnostic> {
        let error = match (&expr.kind, keyword(expr)) {
            (ExprKind::Call(call), _) => return constructed(call, expr.span),
            (_, Some("string")) => return Ok(Type::String.into()),
            (_, Some("number")) => return Ok(Type::Number.into()),
            (_, Some("bool")) => return Ok(Type::Bool.into()),
            (_, Some("any")) => return Ok(Type::Dynamic.into()),
            (_, Some(name @ ("list" | "set" | "map" | "object" | "tuple"))) => {
                invalid(format!("The type {name} needs an argument."), expr.span).hint(example(name))
            }
            (_, Some(name)) => unknown_type(name, expr.span),
            _ => match expr.as_string().map(Str::as_str) {
                Some(name @ ("list" | "map")) => quoted(expr.span).hint(example(name)),
                Some(name) => quoted(expr.span).hint(format!("write {name}")),
                None => invalid("This must be a type, such as string or list(number).", expr.span),
            },
        };
        Err(error)
    }
}

fn keyword(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Traversal(name) | ExprKind::BareKey(name) if name.steps.is_empty() => Some(&name.root),
        _ => None,
    }
}

fn invalid(detail: impl Into<String>, span: Span) -> Diagnostic {
    Diagnostic::error("Invalid type specification", detail).at(span)
}

fn quoted(span: Span) -> Diagnostic {
    Diagnostic::error("Invalid quoted type constraints", "A type is not quoted.").at(span)
}

fn unknown_type(name: &str, span: Span) -> Diagnostic {
    let error = invalid(format!("There is no type \"{name}\"."), span);
    match name {
        "int" | "integer" | "float" => error.hint("write number"),
        "boolean" => error.hint("write bool"),
        "str" => error.hint("write string"),
        _ => error.suggest(name, ["string", "number", "bool", "any", "list", "set", "map", "object", "tuple"]),
    }
}

fn example(constructor: &str) -> String {
    match constructor {
        "object" => "for example, object({ name = string })".to_owned(),
        "tuple" => "for example, tuple([string, number])".to_owned(),
        "string" | "number" | "bool" | "any" => format!("write {constructor}, with no parentheses"),
        _ => format!("for example, {constructor}(string)"),
    }
}

fn constructed(call: &Call, span: Span) -> Result<TypeConstraint, Diagnostic> {
    let name = call.name.as_str();
    let misused = || invalid(format!("This is not how the type {name} is written."), span).hint(example(name));
    let collection = |wrap: fn(Type) -> Type, element| {
        let TypeConstraint { ty, defaults } = TypeConstraint::parse_strictly(element)?;
        Ok(TypeConstraint { ty: wrap(ty), defaults: defaults.map(|inner| Defaults::Collection(Box::new(inner))) })
    };
    match (name, &call.arguments[..]) {
        ("list", [element]) => collection(Type::list, element),
        ("set", [element]) => collection(Type::set, element),
        ("map", [element]) => collection(Type::map, element),
        ("object", [attributes]) => object(attributes.as_map().ok_or_else(misused)?),
        ("tuple", [elements]) => {
            let elements = elements.as_list().ok_or_else(misused)?.iter().map(TypeConstraint::parse_strictly);
            let elements = elements.map(|element| element.map(|element| (element.ty, element.defaults)));
            let (types, defaults): (Vec<_>, Vec<_>) = elements.collect::<Result<_, _>>()?;
            let defaults = if defaults.iter().any(Option::is_some) { Some(Defaults::Tuple(defaults)) } else { None };
            Ok(TypeConstraint { ty: Type::tuple(types), defaults })
        }
        ("optional", _) => Err(invalid("Only an attribute of an object type can be optional.", call.name_span)),
        ("list" | "set" | "map" | "object" | "tuple" | "string" | "number" | "bool" | "any", _) => Err(misused()),
        _ => Err(unknown_type(name, call.name_span)),
    }
}

fn object(items: &[ObjectItem]) -> Result<TypeConstraint, Diagnostic> {
    let mut attributes = Vec::new();
    let mut defaults = Vec::new();
    let mut seen = foldhash::HashSet::default();
    for item in items {
        let unnamed = || invalid("The name of an attribute must be a bare word here, with no quotes.", item.key.span);
        let name = item.key.as_keyword().ok_or_else(unnamed)?;
        if !seen.insert(name.clone()) {
            return Err(invalid(format!("The attribute \"{name}\" is declared twice."), item.key.span));
        }
        let (ty, is_optional, default) = match &item.value.kind {
            ExprKind::Call(call) if call.name == "optional" => match &call.arguments[..] {
                [ty] => (ty, true, None),
                [ty, default] => (ty, true, Some(default)),
                _ => return Err(invalid("optional takes a type and, if wanted, a default.", item.value.span)),
            },
            _ => (&item.value, false, None),
        };
        let TypeConstraint { ty, defaults: inner } = TypeConstraint::parse_strictly(ty)?;
        let value = default.map(|default| default_value(&name, default, &ty)).transpose()?;
        let value = value.map(|value| with_defaults(inner.as_ref(), &value).into_owned());
        if value.is_some() || inner.is_some() {
            defaults.push(AttributeDefaults { name: name.clone(), value, inner });
        }
        attributes.push((name, ty, is_optional));
    }
    let defaults = if defaults.is_empty() { None } else { Some(Defaults::Object(defaults)) };
    Ok(TypeConstraint { ty: Type::object_with_optional(attributes), defaults })
}

fn default_value(name: &str, expr: &Expr, ty: &Type) -> Result<Value, Diagnostic> {
    convert(&evaluate_constant(expr)?, ty).map_err(|error| {
        let detail = format!("The default of \"{name}\" does not fit its type: {error}.");
        Diagnostic::error("Invalid default value for optional attribute", detail).at(expr.span)
    })
}

/// Borrowed if nothing changes. A value of the wrong shape is left for the conversion to refuse.
fn with_defaults<'a>(defaults: Option<&Defaults>, value: &'a Value) -> Cow<'a, Value> {
    let changed = match defaults {
        Some(Defaults::Collection(inner)) => in_children(value, |_| Some(inner)),
        Some(Defaults::Tuple(inner)) => in_children(value, |position| inner.get(position)?.as_ref()),
        Some(Defaults::Object(attributes)) => in_attributes(value, attributes),
        None => None,
    };
    changed.map_or(Cow::Borrowed(value), |changed| Cow::Owned(changed.with_marks(value.marks())))
}

fn in_children<'a>(value: &Value, defaults: impl Fn(usize) -> Option<&'a Defaults>) -> Option<Value> {
    let mut changed = None;
    for (position, child) in value.children().iter().enumerate() {
        if let Cow::Owned(child) = with_defaults(defaults(position), child) {
            changed.get_or_insert_with(|| value.children().to_vec())[position] = child;
        }
    }
    let rebuilt = match value.entries() {
        Some(entries) => Value::object_from_names(entries.names().clone(), changed?),
        None => Value::tuple(changed?),
    };
    Some(of_same_kind(rebuilt, value))
}

fn in_attributes(value: &Value, attributes: &[AttributeDefaults]) -> Option<Value> {
    let entries = value.entries()?;
    let mut changes = Vec::new();
    for AttributeDefaults { name, value: default, inner } in attributes {
        let new = match (entries.get(name), default) {
            (None, Some(default)) => default.clone(),
            (Some(given), Some(default)) if given.is_null() && given != default => default.clone(),
            // Whatever it turns out to be, the default will replace a null.
            (Some(given), Some(default)) if !given.is_known() && !default.is_null() => given.clone().not_null(),
            (Some(given), _) => match with_defaults(inner.as_ref(), given) {
                Cow::Owned(new) => new,
                Cow::Borrowed(_) => continue,
            },
            (None, None) => continue,
        };
        changes.push((name.clone(), new));
    }
    if changes.is_empty() {
        return None;
    }
    // The last of a repeated name wins.
    let kept = entries.iter().map(|(name, value)| (name.clone(), value.clone()));
    Some(of_same_kind(Value::object(kept.chain(changes)), value))
}

/// Makes a tuple or an object a collection again, if `original` was one and the elements still have a common type.
fn of_same_kind(rebuilt: Value, original: &Value) -> Value {
    let wrap = match original.view() {
        View::List(_) => Type::list,
        View::Set(_) => Type::set,
        View::Map(_) => Type::map,
        _ => return rebuilt,
    };
    let element = unify(rebuilt.children().iter().map(Value::ty));
    element.and_then(|element| convert(&rebuilt, &wrap(element)).ok()).unwrap_or(rebuilt)
}
