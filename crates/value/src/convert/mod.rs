//! Conversion of values to type constraints.

mod cache;
mod rules;
mod unify;

pub use cache::ConversionCache;
pub use rules::{can_convert, conformance_errors};
pub use unify::unify;

use std::borrow::Cow;

use crate::entries::names_near;
use crate::types::same_names;
use crate::value::{Container, ContainerKind};
use crate::{ConvertError, Entries, Marks, Number, NumberError, ObjectType, Refinements, Step, Str, Type, Value, View};
use rules::{Mode, element_target, resolve};

/// A borrowed result is the input, unchanged.
type Converted<'a> = Result<Cow<'a, Value>, ConvertError>;

/// Converts `value` to fit `wanted`, keeping its marks. Parts that already fit are shared, not copied.
pub fn convert(value: &Value, wanted: &Type) -> Result<Value, ConvertError> {
    Converter { cache: None }.part(value, wanted, Marks::NONE).map(Cow::into_owned)
}

struct Converter<'c> {
    cache: Option<&'c mut ConversionCache>,
}

impl Converter<'_> {
    /// `hidden` holds the marks of the parents: errors must not show the keys of a marked value.
    fn part<'a>(&mut self, value: &'a Value, wanted: &Type, hidden: Marks) -> Converted<'a> {
        let Some(cache) = &mut self.cache else { return self.part_afresh(value, wanted, hidden) };
        if !ConversionCache::suits(value) {
            return self.part_afresh(value, wanted, hidden);
        }
        if let Some(known) = cache.recall(value, wanted) {
            return Ok(known);
        }
        let converted = self.part_afresh(value, wanted, hidden)?;
        if let Some(cache) = &mut self.cache {
            let changed = match &converted {
                Cow::Borrowed(_) => None,
                Cow::Owned(changed) => Some(changed.clone()),
            };
            cache.keep(value, wanted, changed);
        }
        Ok(converted)
    }

    fn part_afresh<'a>(&mut self, value: &'a Value, wanted: &Type, hidden: Marks) -> Converted<'a> {
        let container = value.as_container();
        let ty = container.map_or_else(|| Some(value.ty()), |container| container.ty.get());
        if wanted.is_dynamic() || ty == Some(wanted) {
            return Ok(Cow::Borrowed(value));
        }
        let hidden = hidden | value.marks();
        let converted = match (container, value.view(), wanted) {
            (_, View::Null | View::Unknown, _) => Some(convert_absent(value, wanted)?),
            (None, ..) => Some(convert_primitive(value, wanted)?),
            (
                Some(container),
                View::List(_) | View::Set(_) | View::Tuple(_),
                Type::List(element) | Type::Set(element),
            )
            | (Some(container), View::Map(_) | View::Object(_), Type::Map(element)) => {
                self.make_collection(value, container, wanted, element, hidden)?
            }
            (Some(container), View::Tuple(elements), Type::Tuple(types)) => {
                if elements.len() != types.len() {
                    return Err(ConvertError::tuple_length(types.len(), elements.len()));
                }
                let converted = self.children(container, types.iter(), hidden)?;
                converted.map(|values| Value::assemble(wanted, None, values)).transpose()?
            }
            (Some(container), View::Map(entries) | View::Object(entries), Type::Object(object)) => {
                self.make_object(value, container, entries, wanted, object, hidden)?
            }
            _ => return Err(mismatch(value, wanted)),
        };
        Ok(converted.map_or(Cow::Borrowed(value), |converted| Cow::Owned(converted.with_marks(value.marks()))))
    }

    /// The converted children, or `None` if they all fit already.
    fn children<'a>(
        &mut self,
        container: &Container,
        types: impl Iterator<Item = &'a Type>,
        hidden: Marks,
    ) -> Result<Option<Vec<Value>>, ConvertError> {
        let mut changed: Option<Vec<Value>> = None;
        for (position, (child, ty)) in container.values.iter().zip(types).enumerate() {
            let converted = self.part(child, ty, hidden).map_err(|error| {
                error.within(match container.step(position) {
                    Step::Attribute(name) if !hidden.is_empty() => Step::Index(Value::from(name).with_marks(hidden)),
                    Step::Index(key) if matches!(container.kind, ContainerKind::Map | ContainerKind::Set) => {
                        Step::Index(key.with_marks(hidden))
                    }
                    step => step,
                })
            })?;
            if let Cow::Owned(converted) = converted {
                changed.get_or_insert_with(|| container.values.to_vec())[position] = converted;
            }
        }
        Ok(changed)
    }

    fn make_collection(
        &mut self,
        value: &Value,
        container: &Container,
        wanted: &Type,
        element: &Type,
        hidden: Marks,
    ) -> Result<Option<Value>, ConvertError> {
        let is_structural = matches!(container.kind, ContainerKind::Tuple | ContainerKind::Object);
        let mut target = Cow::Borrowed(wanted);
        if element.is_dynamic() {
            let common =
                element_target(value.ty(), Mode::Unsafe).ok_or_else(|| ConvertError::mixed_elements(wanted))?;
            target = Cow::Owned(wanted.with_element(common));
        }
        if !is_structural {
            if *value.ty() == target.without_optional() {
                return Ok(None);
            }
            // Unknown elements may turn out equal, so such a set has no known length.
            let has_unknown_length =
                container.kind == ContainerKind::Set && value.len() > 1 && !value.is_wholly_known();
            if has_unknown_length && matches!(wanted, Type::List(_)) {
                return convert_absent(&Value::unknown(value.ty().clone()), &target).map(Some);
            }
        }
        let element = target.element().unwrap_or(element);
        let converted = self.children(container, std::iter::repeat(element), hidden)?;
        // The elements of an empty collection prove nothing, so its type must convert too.
        if !is_structural && !can_convert(value.ty(), wanted) {
            return Err(mismatch(value, wanted));
        }
        let mut values = converted.unwrap_or_else(|| container.values.to_vec());
        // Open parts of the element type may have been filled in differently for each element.
        let reconciles = match wanted {
            Type::List(_) => is_structural,
            Type::Map(_) => element.is_collection() || element.as_object().is_some(),
            _ => false,
        };
        if reconciles && element.has_dynamic() && !values.is_empty() {
            let mode = if is_structural { Mode::Unsafe } else { Mode::Safe };
            let common =
                mode.unify(values.iter().map(Value::ty)).ok_or_else(|| ConvertError::mixed_elements(wanted))?;
            for value in &mut values {
                *value = convert(value, &common).map_err(|_| ConvertError::mixed_elements(wanted))?;
            }
        }
        Value::assemble(&target.without_optional(), container.names.clone(), values).map(Some)
    }

    fn make_object(
        &mut self,
        value: &Value,
        container: &Container,
        entries: Entries,
        wanted: &Type,
        object: &ObjectType,
        hidden: Marks,
    ) -> Result<Option<Value>, ConvertError> {
        let mut is_unchanged = container.kind == ContainerKind::Object && same_names(entries.names(), object.names());
        let mut values = Vec::with_capacity(object.len());
        let mut given = entries.iter().peekable();
        for (position, (name, ty)) in object.iter().enumerate() {
            // Both lists are sorted by name. Attributes that the type lacks are dropped.
            while given.next_if(|(key, _)| *key < name).is_some() {}
            values.push(match given.next_if(|(key, _)| *key == name) {
                Some((_, child)) => {
                    let converted =
                        self.part(child, ty, hidden).map_err(|error| error.within(Step::Attribute(name.clone())))?;
                    is_unchanged &= matches!(converted, Cow::Borrowed(_));
                    converted.into_owned()
                }
                None if object.is_optional_at(position) => Value::null(ty.clone()),
                None => {
                    return Err(missing_attribute(name, if hidden.is_empty() { entries.names() } else { &[] }, object));
                }
            });
        }
        if container.kind == ContainerKind::Map && !can_convert(value.ty(), wanted) {
            return Err(mismatch(value, wanted));
        }
        if !is_unchanged {
            return Value::assemble(wanted, Some(object.names().clone()), values).map(Some);
        }
        if !wanted.has_dynamic() {
            // Sharing the constraint's type makes the next check a pointer comparison.
            container.ty.get_or_init(|| wanted.without_optional());
        }
        Ok(None)
    }
}

fn mismatch(value: &Value, wanted: &Type) -> ConvertError {
    let found = value.ty().friendly_name();
    let is_nested = value.ty().has_shape_of(wanted);
    if is_nested {
        return ConvertError::new(format!("expected {wanted}, and this {found} cannot convert to that"));
    }
    ConvertError::expected(wanted, &found)
}

fn convert_primitive(value: &Value, wanted: &Type) -> Result<Value, ConvertError> {
    match (value.view(), wanted) {
        (View::Number(number), Type::String) => Ok(number.to_string().into()),
        (View::Bool(true), Type::String) => Ok(arcstr::literal!("true").into()),
        (View::Bool(false), Type::String) => Ok(arcstr::literal!("false").into()),
        (View::String(text), Type::Number) => Number::parse(text).map(Value::from).map_err(|error| match error {
            NumberError::Syntax => ConvertError::expected(wanted, "a string that is not a decimal number"),
            _ => ConvertError::of_number(error),
        }),
        (View::String(text), Type::Bool) => match text.as_str() {
            "true" | "1" => Ok(true.into()),
            "false" | "0" => Ok(false.into()),
            _ => Err(ConvertError::expected(wanted, r#"a string other than "true" or "false" in lower case"#)),
        },
        _ => Err(mismatch(value, wanted)),
    }
}

/// Nulls and unknowns convert by their types alone.
fn convert_absent(value: &Value, wanted: &Type) -> Result<Value, ConvertError> {
    let given = value.ty();
    if !can_convert(given, wanted) {
        return Err(mismatch(value, wanted));
    }
    let ty = resolve(given, wanted);
    let Some(known) = value.refinements() else { return Ok(Value::null(ty)) };
    if *given == wanted.without_optional() {
        return Ok(value.clone());
    }
    let (mut min_length, max_length) = match given {
        Type::Tuple(_) | Type::Object(_) => (given.children().len(), Some(given.children().len())),
        _ => (known.min_length, known.max_length),
    };
    if matches!(ty, Type::Set(_)) {
        min_length = min_length.min(1);
    }
    Ok(Value::unknown(ty).refine(Refinements { not_null: known.not_null, min_length, max_length, ..Refinements::NONE }))
}

fn missing_attribute(name: &str, given: &[Str], object: &ObjectType) -> ConvertError {
    let mut error = ConvertError::missing_attribute(name);
    let is_misspelling = |key: &&Str| object.get(key).is_none() && strsim::damerau_levenshtein(key, name) <= 2;
    if let Some(key) = names_near(given, name).iter().filter(|key| key.len() > 2).find(is_misspelling) {
        error.message.push_str(&format!("; did you mean it where you wrote {key:?}?"));
    }
    error
}
