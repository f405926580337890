//! One place in a value before and after a change.

use itertools::Itertools;
use oxisol_value::{Path, Step, Value};

use super::align::same;
use super::{Diff, Edit, Shape};

#[derive(Clone, Copy, Default)]
pub(super) struct Side<'a> {
    /// Known, and not null.
    pub(super) value: Option<&'a Value>,
    /// A null here is an element that is null, and not the lack of one.
    pub(super) is_explicit: bool,
    pub(super) is_sensitive: bool,
    is_unknown: bool,
    /// Marks further down count. They do not beneath another mark.
    reads_marks: bool,
}

impl<'a> Side<'a> {
    fn new(value: Option<&'a Value>, reads_marks: bool) -> Self {
        let is_sensitive = reads_marks && value.is_some_and(|value| value.marks().is_sensitive());
        Self {
            value: value.filter(|value| value.is_known() && !value.is_null()),
            is_explicit: value.is_some(),
            is_sensitive,
            is_unknown: value.is_some_and(|value| !value.is_known()),
            reads_marks: reads_marks && !is_sensitive,
        }
    }

    pub(super) fn is_absent(self) -> bool {
        self.value.is_none() && !self.is_explicit
    }

    pub(super) fn elements(self) -> &'a [Value] {
        self.value.and_then(Value::elements).unwrap_or_default()
    }

    fn entry(self, name: &str) -> Self {
        Self::new(self.value.and_then(|value| value.get(name)), self.reads_marks)
    }

    fn element(self, index: Option<usize>) -> Self {
        Self::new(index.and_then(|index| self.elements().get(index)), self.reads_marks)
    }

    fn names(self) -> impl Iterator<Item = &'a str> {
        self.value.and_then(Value::entries).into_iter().flatten().map(|(name, _)| name.as_str())
    }
}

/// What is left of some paths from here on.
type Paths<'a> = Vec<&'a [Step]>;

#[derive(Clone, Default)]
pub(super) struct Pair<'a> {
    pub(super) before: Side<'a>,
    pub(super) after: Side<'a>,
    /// Empty strings are not taken for nulls, as they are for providers that may be on the legacy SDK. Terraform
    /// passes this on only from a block to its attributes and to the entries of maps and objects.
    pub(super) keeps_empty_strings: bool,
    /// This object becomes unknown, so its attributes are shown as becoming unknown rather than as removed.
    pub(super) has_unknown_attributes: bool,
    replace_paths: Paths<'a>,
    /// `None` where everything is relevant.
    relevant_paths: Option<Paths<'a>>,
}

impl<'a> Pair<'a> {
    pub(super) fn new(before: &'a Value, after: &'a Value, reads_marks: bool) -> Self {
        let side = |value| Side { is_explicit: false, ..Side::new(Some(value), reads_marks) };
        Self { before: side(before), after: side(after), ..Self::default() }
    }

    pub(super) fn with_paths(self, replace: &'a [Path], relevant: Option<&[&'a Path]>) -> Self {
        let relevant_paths = relevant.and_then(|paths| narrowing(paths.iter().map(|path| path.steps()).collect()));
        Self { replace_paths: replace.iter().map(Path::steps).collect(), relevant_paths, ..self }
    }

    pub(super) fn is_unknown(&self) -> bool {
        self.after.is_unknown
    }

    pub(super) fn is_null(&self) -> bool {
        self.before.value.is_none() && self.after.value.is_none()
    }

    pub(super) fn forces_replacement(&self) -> bool {
        self.replace_paths.iter().any(|path| path.is_empty())
    }

    pub(super) fn diff(&self, edit: Edit, shape: Shape<'a>) -> Diff<'a> {
        Diff { edit, forces_replacement: self.forces_replacement(), shape }
    }

    pub(super) fn scalar(&self) -> Diff<'a> {
        let before = self.before.value;
        let after = self.after.value;
        let edit = match (self.before.is_absent(), self.after.is_absent()) {
            (true, false) => Edit::Add,
            (false, true) => Edit::Remove,
            _ if before.zip(after).map_or(self.is_null(), |(before, after)| same(before, after)) => Edit::Keep,
            _ => Edit::Change,
        };
        self.diff(edit, Shape::Scalar { before, after })
    }

    /// The edit of a container whose parts have these edits.
    pub(super) fn edit_with(&self, parts: impl IntoIterator<Item = Edit>) -> Edit {
        let own = match (self.before.value, self.after.value) {
            (None, Some(_)) => Edit::Add,
            (Some(_), None) => Edit::Remove,
            _ => Edit::Keep,
        };
        parts.into_iter().fold(own, Edit::including)
    }

    /// The keys of either side, sorted.
    pub(super) fn names(&self) -> impl Iterator<Item = &'a str> {
        self.before.names().merge(self.after.names()).dedup()
    }

    pub(super) fn entry(&self, name: &str) -> Self {
        let mut child = self.child(self.before.entry(name), self.after.entry(name), |step| step.name() == Some(name));
        child.keeps_empty_strings = self.keeps_empty_strings;
        child.limited_to_relevant()
    }

    /// An attribute of an object type, where null means absent.
    pub(super) fn attribute(&self, name: &str) -> Self {
        let mut child = self.nested_block(name);
        child.after.is_unknown |= self.has_unknown_attributes && !child.is_irrelevant();
        child
    }

    pub(super) fn nested_block(&self, name: &str) -> Self {
        let mut child = self.entry(name);
        child.before.is_explicit = false;
        child.after.is_explicit = false;
        child
    }

    /// The elements at one position.
    pub(super) fn position(&self, index: usize) -> Self {
        self.elements_at(Some(index), Some(index)).limited_to_relevant()
    }

    /// Elements that were matched by their values. Positions shift, so all count as relevant.
    pub(super) fn matched(&self, (before, after): (Option<usize>, Option<usize>)) -> Self {
        Self { relevant_paths: None, ..self.elements_at(before, after) }
    }

    fn elements_at(&self, before: Option<usize>, after: Option<usize>) -> Self {
        let is_here = |step: &Step| match step {
            Step::Index(key) => key.as_number().and_then(|number| number.to_usize()) == before.or(after),
            Step::Attribute(_) => false,
        };
        self.child(self.before.element(before), self.after.element(after), is_here)
    }

    fn child(&self, before: Side<'a>, after: Side<'a>, is_here: impl Fn(&Step) -> bool) -> Self {
        let descend = |paths: &Paths<'a>| -> Paths<'a> {
            let split = paths.iter().filter_map(|path| path.split_first());
            split.filter(|(step, _)| is_here(step)).map(|(_, rest)| rest).collect()
        };
        Self {
            before,
            after,
            replace_paths: descend(&self.replace_paths),
            relevant_paths: self.relevant_paths.as_ref().and_then(|paths| narrowing(descend(paths))),
            ..Self::default()
        }
    }

    fn is_irrelevant(&self) -> bool {
        self.relevant_paths.as_ref().is_some_and(Vec::is_empty)
    }

    fn limited_to_relevant(self) -> Self {
        if self.is_irrelevant() { Self { after: self.before, keeps_empty_strings: false, ..self } } else { self }
    }

    pub(super) fn removal(&self) -> Self {
        Self { after: Side::default(), keeps_empty_strings: false, ..self.clone() }
    }

    pub(super) fn addition(&self) -> Self {
        Self { before: Side::default(), keeps_empty_strings: false, ..self.clone() }
    }

    /// The same values, with no marks at any depth.
    pub(super) fn revealed(&self) -> Self {
        let open = |side| Side { is_sensitive: false, reads_marks: false, ..side };
        Self { before: open(self.before), after: open(self.after), keeps_empty_strings: false, ..self.clone() }
    }
}

/// A path that ends here makes everything beneath it relevant.
fn narrowing(paths: Paths<'_>) -> Option<Paths<'_>> {
    if paths.iter().any(|path| path.is_empty()) { None } else { Some(paths) }
}
