//! Finding one type that several types all convert to.

use std::cmp::Ordering;

use super::rules::Mode;
use crate::Type;
use crate::types::without_repeats;

/// The type that all of `types` convert to, as a conditional's branches or a list's elements need.
pub fn unify<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
    Mode::Unsafe.unify(types)
}

impl Mode {
    pub(super) fn unify<'a>(self, types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
        self.unify_distinct(&without_repeats(types))
    }

    fn unify_distinct(self, types: &[&Type]) -> Option<Type> {
        if types.len() < 2 {
            return types.first().copied().cloned();
        }
        let concrete: Vec<&Type> = types.iter().copied().filter(|ty| !ty.is_dynamic()).collect();
        let first = *concrete.first()?;
        let same_kind = concrete.iter().all(|ty| std::mem::discriminant(*ty) == std::mem::discriminant(first));
        if same_kind && !first.is_primitive() {
            // An open type may become any shape, so nothing is certain about the result.
            return if concrete.len() < types.len() { Some(Type::Dynamic) } else { self.unify_same_kind(types) };
        }
        let is_keyed = |ty: &&Type| matches!(ty, Type::Map(_) | Type::Object(_));
        let is_ordered = |ty: &&Type| matches!(ty, Type::List(_) | Type::Tuple(_));
        if (concrete.iter().all(is_keyed) || concrete.iter().all(is_ordered))
            && let Some(collection) = self.unify_with_collections(types)
        {
            return Some(collection);
        }
        // Otherwise an open type among them would be taken for the answer, though no value could have it.
        if types.iter().any(|ty| matches!(ty, Type::Object(_))) && types.iter().any(|ty| matches!(ty, Type::Tuple(_))) {
            return None;
        }
        self.most_general(types)
    }

    fn accepts_all(self, candidate: &Type, types: &[&Type]) -> bool {
        types.iter().all(|ty| self.converts(ty, candidate))
    }

    fn unify_same_kind(self, types: &[&Type]) -> Option<Type> {
        let first = *types.first()?;
        // Types of one shape keep it, and each position or attribute is unified by itself.
        if types.iter().all(|ty| ty.has_shape_of(first)) {
            let column = |position| self.unify(types.iter().map(|ty| &ty.children()[position]));
            let children = (0..first.children().len()).map(column).collect::<Option<Vec<_>>>()?;
            let candidate = first.with_children(children.into_iter());
            if self.accepts_all(&candidate, types) {
                return Some(candidate);
            }
        }
        self.to_one_collection(types)
    }

    /// Tuples as one list, or objects as one map.
    fn to_one_collection(self, types: &[&Type]) -> Option<Type> {
        let collection = match types.first()? {
            Type::Tuple(_) => Type::list,
            Type::Object(_) => Type::map,
            _ => return None,
        };
        let element = self.unify(types.iter().flat_map(|ty| ty.distinct_children()))?;
        let candidate = collection(element);
        if self.accepts_all(&candidate, types) { Some(candidate) } else { None }
    }

    /// Tuples among lists, or objects among maps.
    fn unify_with_collections(self, types: &[&Type]) -> Option<Type> {
        let is_structural = |ty: &&Type| matches!(ty, Type::Tuple(_) | Type::Object(_));
        let merged = self.to_one_collection(&types.iter().copied().filter(is_structural).collect::<Vec<_>>())?;
        self.unify(types.iter().map(|ty| if is_structural(ty) { &merged } else { ty })).filter(Type::is_collection)
    }

    /// The most general of the types themselves that accepts all the others.
    fn most_general(self, types: &[&Type]) -> Option<Type> {
        let mut best: Option<&Type> = None;
        for candidate in types {
            if best.is_none_or(|best| generality(candidate, best).is_gt()) && self.accepts_all(candidate, types) {
                best = Some(candidate);
            }
        }
        best.cloned()
    }
}

/// `Greater` if `left` is the better result of a unification; `Equal` also when neither is.
fn generality(left: &Type, right: &Type) -> Ordering {
    if left.has_shape_of(right) {
        let mut has_better_part = false;
        let mut has_worse_part = false;
        for (left, right) in left.children().iter().zip(right.children()) {
            let order = generality(left, right);
            has_better_part |= order.is_gt();
            has_worse_part |= order.is_lt();
        }
        return has_better_part.cmp(&has_worse_part);
    }
    let outranks = |left: &Type, right: &Type| {
        matches!(
            (left, right),
            (_, Type::Dynamic)
                | (Type::String, Type::Number | Type::Bool)
                | (Type::List(_), Type::Tuple(_) | Type::Set(_))
                | (Type::Tuple(_), Type::Set(_))
                | (Type::Map(_), Type::Object(_))
        )
    };
    outranks(left, right).cmp(&outranks(right, left))
}
