//! Which types convert to which, judged without a value.

use crate::{ConvertError, Step, Type, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// Only conversions that succeed for every value.
    Safe,
    /// Also those that depend on the value, such as string to number.
    Unsafe,
}

/// Whether some values of type `given` convert to `wanted`.
pub fn can_convert(given: &Type, wanted: &Type) -> bool {
    Mode::Unsafe.converts(given, wanted)
}

impl Mode {
    pub(super) fn converts(self, given: &Type, wanted: &Type) -> bool {
        let is_unsafe = self == Mode::Unsafe;
        match (given, wanted) {
            _ if given == wanted => true,
            (_, Type::Dynamic) | (Type::Number | Type::Bool, Type::String) => true,
            (Type::Dynamic, _) | (Type::String, Type::Number | Type::Bool) => is_unsafe,
            (Type::List(from), Type::Set(to)) => is_unsafe && self.converts(from, to),
            (Type::List(from) | Type::Set(from), Type::List(to))
            | (Type::Set(from), Type::Set(to))
            | (Type::Map(from), Type::Map(to)) => self.converts(from, to),
            (Type::Tuple(_), Type::List(to) | Type::Set(to)) | (Type::Object(_), Type::Map(to)) => {
                let all_convert = |to: &Type| given.distinct_children().iter().all(|from| self.converts(from, to));
                match **to {
                    // A common type that was found in two steps need not be reachable in one.
                    Type::Dynamic => element_target(given, self).is_some_and(|common| all_convert(&common)),
                    _ => all_convert(to),
                }
            }
            (Type::Tuple(from), Type::Tuple(to)) => {
                from.len() == to.len() && from.iter().zip(to.iter()).all(|(from, to)| self.converts(from, to))
            }
            (Type::Object(from), Type::Object(to)) => to.iter().enumerate().all(|(position, (name, ty))| {
                from.get(name).map_or(to.is_optional_at(position), |from| self.converts(from, ty))
            }),
            (Type::Map(from), Type::Object(to)) => {
                let fits = |(position, ty)| to.is_optional_at(position) || self.converts(from, ty);
                is_unsafe && to.types().iter().enumerate().all(fits)
            }
            _ => false,
        }
    }
}

/// The element type that a container takes when it becomes a collection of any type.
pub(super) fn element_target(given: &Type, mode: Mode) -> Option<Type> {
    let children = given.distinct_children();
    if children.is_empty() {
        return Some(Type::Dynamic);
    }
    let is_tuple = matches!(given, Type::Tuple(_));
    mode.unify(children).filter(|common| !is_tuple || !common.is_dynamic() || children.iter().all(Type::is_dynamic))
}

/// `wanted`, with its open parts filled in from `given` where that is possible.
pub(super) fn resolve(given: &Type, wanted: &Type) -> Type {
    match (given, wanted) {
        (_, Type::Dynamic) => given.clone(),
        _ if given.is_dynamic() || !wanted.has_dynamic() => wanted.clone(),
        (_, Type::List(element) | Type::Set(element) | Type::Map(element)) => {
            wanted.with_element(resolve(&Mode::Unsafe.unify(given.distinct_children()).unwrap_or_default(), element))
        }
        (_, Type::Object(object)) => wanted.with_children(
            object.iter().map(|(name, ty)| resolve(given.element().or(given.attribute(name)).unwrap_or(ty), ty)),
        ),
        _ if given.has_shape_of(wanted) => {
            wanted.with_children(given.children().iter().zip(wanted.children()).map(|(from, to)| resolve(from, to)))
        }
        _ => wanted.clone(),
    }
}

/// Each way in which `given` fails [`Type::conforms_to`].
pub fn conformance_errors(given: &Type, wanted: &Type) -> Vec<ConvertError> {
    let inside = |step: Step, given, wanted| {
        conformance_errors(given, wanted).into_iter().map(move |error| error.within(step.clone()))
    };
    match (given, wanted) {
        _ if given.conforms_to(wanted) => Vec::new(),
        (Type::Object(from), Type::Object(to)) => {
            let extra = from.names().iter().filter(|name| to.get(name).is_none());
            let mut errors: Vec<_> = extra.map(|name| ConvertError::unexpected_attribute(name)).collect();
            for (name, ty) in to.iter() {
                match from.get(name) {
                    Some(from) => errors.extend(inside(Step::Attribute(name.clone()), from, ty)),
                    None => errors.push(ConvertError::missing_attribute(name)),
                }
            }
            errors
        }
        (Type::Tuple(from), Type::Tuple(to)) if from.len() != to.len() => {
            vec![ConvertError::tuple_length(to.len(), from.len())]
        }
        _ if given.has_shape_of(wanted) => {
            let key = |position: usize| if given.is_collection() { Value::dynamic() } else { position.into() };
            let pairs = given.children().iter().zip(wanted.children()).enumerate();
            pairs.flat_map(|(position, (from, to))| inside(Step::Index(key(position)), from, to)).collect()
        }
        _ => vec![ConvertError::expected(wanted, &given.friendly_name())],
    }
}
