//! Functions that build one list or tuple from others.

use std::sync::LazyLock;

use foldhash::HashSet;
use oxisol_value::{Marks, Type, Value, View, unify};

use super::error::{FunctionError, Result, check_elements};
use super::function::{ANY, Call, Function, LIST, STRINGS, StaticType, any, list_of_strings, number, typed};
use super::signature::convert_argument;

pub(super) const LIST_OR_TUPLE: &str = "a list or tuple";
pub(super) const SEQUENCE: &str = "a list, set or tuple";

static LISTS: StaticType = LazyLock::new(|| Type::list(LIST.clone()));

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        "chunklist",
        "Cuts a list into lists of a given size.",
        &[typed("list", &LIST).or_marked(), number("size").or_marked()],
        &LISTS,
        chunklist,
    )
    .inferring(|call| Ok(Type::list(call[0].ty().clone()))),
    Function::new(
        "compact",
        "A list without its empty strings and nulls.",
        &[typed("list", &STRINGS)],
        &STRINGS,
        compact,
    ),
    Function::new("concat", "The elements of lists, one after another.", &[], &ANY, concat)
        .with_rest(any("seqs").or_marked())
        .inferring(concat_type),
    Function::new(
        "distinct",
        "A list with only the first of equal elements.",
        &[typed("list", &LIST)],
        &LIST,
        distinct,
    )
    .inferring(|call| Ok(call[0].ty().clone())),
    Function::new("flatten", "The elements of nested lists, in one list.", &[any("list").or_marked()], &ANY, flatten),
    Function::new("reverse", "The elements of a list, backwards.", &[any("list").or_marked()], &ANY, reverse)
        .inferring(reverse_type),
    Function::new(
        "slice",
        "The elements from one index up to another.",
        &[any("list").or_marked(), number("start_index"), number("end_index")],
        &ANY,
        slice,
    )
    .inferring(slice_type),
    Function::new(
        "sort",
        "Strings in the order of their code points.",
        &[typed("list", &STRINGS).or_unknown()],
        &STRINGS,
        sort,
    ),
];

/// Whether the type is a list, set or tuple. A known tuple is not made to work out its type.
pub(super) fn is_sequence(value: &Value) -> bool {
    value.elements().is_some() || value.is_empty() && value.ty().is_sequence()
}

/// The elements of a sequence whose length is known, which that of a set is not if unknowns may turn out equal.
pub(super) fn known_elements(value: &Value) -> Option<&[Value]> {
    match value.view() {
        View::Set(elements) if elements.len() > 1 && !value.is_wholly_known() => None,
        _ => value.elements(),
    }
}

pub(super) fn element_type(collection: &Type) -> Type {
    collection.element().cloned().unwrap_or_default()
}

/// The type of the `elements` of several collections that were each converted to `collection`. Its open parts may have
/// been filled in differently for each, and then there is none.
pub(super) fn joined_element_type(collection: &Type, elements: &[Value]) -> Option<Type> {
    if !collection.has_dynamic() {
        return Some(element_type(collection));
    }
    let mut types = elements.iter().filter(|element| !element.is_untyped()).map(Value::ty);
    let Some(first) = types.next() else { return Some(element_type(collection)) };
    if types.all(|ty| ty == first) { Some(first.clone()) } else { None }
}

/// The error for an argument that is not a list or tuple.
pub(super) fn not_indexable(call: &Call, position: usize) -> FunctionError {
    match call[position].ty() {
        Type::Set(_) => FunctionError::at(position, "a set has no order; convert it with tolist() first"),
        _ => call.must_be(position, LIST_OR_TUPLE),
    }
}

/// The elements of an argument that must be a list or tuple.
pub(super) fn indexable<'a>(call: &'a Call, position: usize) -> Result<&'a [Value]> {
    match call[position].view() {
        View::List(elements) | View::Tuple(elements) => Ok(elements),
        _ => Err(not_indexable(call, position)),
    }
}

/// A tuple if `original` is one, and otherwise a list, with the outer marks of `original`.
fn sequence_like(original: &Value, elements: Vec<Value>) -> Value {
    let sequence = match original.view() {
        View::Tuple(_) => Value::tuple(elements),
        _ => Value::list(element_type(original.ty()), elements),
    };
    sequence.with_marks(original.marks())
}

fn chunklist(call: &Call) -> Result {
    let list = call[0].unmarked();
    let size = Some(call.count(1)?).filter(|&size| size > 0).unwrap_or(usize::MAX);
    let chunks = list.children().chunks(size).map(|chunk| sequence_like(&list, chunk.to_vec()));
    Ok(Value::list(list.ty().clone(), chunks.collect()).with_marks(call[0].marks() | call[1].marks()))
}

fn compact(call: &Call) -> Result {
    if !call.is_wholly_known() {
        return Ok(Value::unknown(STRINGS.clone()));
    }
    let kept = call[0].children().iter().filter(|element| element.as_str().is_some_and(|text| !text.is_empty()));
    Ok(list_of_strings(kept.cloned()))
}

/// The type that the arguments share, if they are all lists and have one.
fn common_list_type(call: &Call) -> Option<Type> {
    let is_list = |value: &Value| !matches!(value.view(), View::Tuple(_)) && matches!(value.ty(), Type::List(_));
    if !call.iter().all(is_list) {
        return None;
    }
    unify(call.iter().map(Value::ty))
}

fn concat_type(call: &Call) -> Result<Type> {
    if let Some(ty) = common_list_type(call) {
        return Ok(ty);
    }
    let mut types = Vec::new();
    for (position, argument) in call.iter().enumerate() {
        match argument.ty() {
            Type::Tuple(elements) => types.extend(elements.iter().cloned()),
            Type::List(_) if !argument.is_known() => return Ok(Type::Dynamic),
            Type::List(element) => types.extend(vec![(**element).clone(); argument.len()]),
            _ => return Err(not_indexable(call, position)),
        }
    }
    Ok(Type::tuple(types))
}

fn concat(call: &Call) -> Result {
    if call.is_empty() {
        return Err(FunctionError::new("it needs at least one list"));
    }
    let length = call.iter().map(Value::len).sum();
    check_elements(length)?;
    let list_type = common_list_type(call);
    let mut elements = Vec::with_capacity(length);
    for (position, argument) in call.iter().enumerate() {
        match &list_type {
            Some(ty) => elements.extend_from_slice(convert_argument(position, argument, ty)?.children()),
            None => elements.extend_from_slice(indexable(call, position)?),
        }
    }
    let result = match list_type {
        Some(ty) => {
            let mixed = || FunctionError::new("the lists' elements must convert to one type");
            Value::list(joined_element_type(&ty, &elements).ok_or_else(mixed)?, elements)
        }
        None => Value::tuple(elements),
    };
    Ok(result.with_marks(call.iter().map(Value::marks).collect()))
}

fn distinct(call: &Call) -> Result {
    if !call.is_wholly_known() {
        return Ok(Value::unknown(call[0].ty().clone()));
    }
    let mut seen = HashSet::default();
    Ok(sequence_like(&call[0], call[0].children().iter().filter(|element| seen.insert(*element)).cloned().collect()))
}

#[derive(Default)]
struct Flattener {
    elements: Vec<Value>,
    marks: Marks,
    visited: usize,
    has_unknown_length: bool,
}

impl Flattener {
    fn add(&mut self, sequence: &Value) -> Result<()> {
        self.marks |= sequence.marks();
        let Some(elements) = known_elements(sequence) else {
            self.has_unknown_length = true;
            return Ok(());
        };
        self.visited += elements.len();
        check_elements(self.visited)?;
        for element in elements {
            // Terraform takes a marked unknown of no type for a single element.
            let may_be_sequence = !element.is_known() && element.is_untyped() && element.marks().is_empty();
            if may_be_sequence || !element.is_null() && is_sequence(element) {
                self.add(element)?;
            } else {
                self.elements.push(element.clone());
            }
        }
        Ok(())
    }
}

fn flatten(call: &Call) -> Result {
    let mut flat = Flattener::default();
    if is_sequence(&call[0]) {
        flat.add(&call[0])?;
    } else if call[0].entries().is_some() && !call[0].is_wholly_known() {
        // Terraform checks the argument's type only once all of it is known.
        flat.add(&Value::tuple(call[0].children().to_vec()).with_marks(call[0].marks()))?;
    } else {
        return Err(call.must_be(0, SEQUENCE));
    }
    Ok(if flat.has_unknown_length { Value::dynamic() } else { Value::tuple(flat.elements) }.with_marks(flat.marks))
}

fn reverse_type(call: &Call) -> Result<Type> {
    match call[0].ty() {
        Type::Tuple(elements) => Ok(Type::tuple(elements.iter().rev().cloned())),
        Type::List(element) | Type::Set(element) => Ok(Type::List(element.clone())),
        _ => Err(call.must_be(0, SEQUENCE)),
    }
}

fn reverse(call: &Call) -> Result {
    let elements = call[0].elements().ok_or_else(|| call.must_be(0, SEQUENCE))?;
    Ok(sequence_like(&call[0], elements.iter().rev().cloned().collect()))
}

/// Checks whichever bounds are known, and gives them if both are.
fn slice_bounds(call: &Call, length: Option<usize>) -> Result<Option<(usize, usize)>> {
    let bound = |position: usize| {
        if !call[position].is_known() {
            return Ok(None);
        }
        let bound = call.count(position)?;
        if let Some(length) = length
            && bound > length
        {
            let past_end = FunctionError::at(position, "it is past the end of the list");
            return Err(past_end.or_revealing(format!("{bound} is past the end of a list of length {length}")));
        }
        Ok(Some(bound))
    };
    match bound(1)?.zip(bound(2)?) {
        Some((start, end)) if start > end => Err(FunctionError::at(1, "the start is after the end")),
        bounds => Ok(bounds),
    }
}

fn slice_type(call: &Call) -> Result<Type> {
    match call[0].ty() {
        Type::Tuple(types) => Ok(slice_bounds(call, Some(types.len()))?
            .map_or(Type::Dynamic, |(start, end)| Type::tuple(types[start..end].iter().cloned()))),
        list @ Type::List(_) => slice_bounds(call, call[0].elements().map(<[Value]>::len)).map(|_| list.clone()),
        _ => Err(not_indexable(call, 0)),
    }
}

fn slice(call: &Call) -> Result {
    let elements = indexable(call, 0)?;
    let (start, end) = slice_bounds(call, Some(elements.len()))?.unwrap_or_default();
    Ok(sequence_like(&call[0], elements[start..end].to_vec()))
}

fn sort(call: &Call) -> Result {
    if !call.is_wholly_known() {
        let range = call[0].range();
        return Ok(Value::unknown(STRINGS.clone()).with_length_range(range.min_length, range.max_length));
    }
    let mut strings = call.strings(0)?;
    strings.sort();
    Ok(list_of_strings(strings))
}
