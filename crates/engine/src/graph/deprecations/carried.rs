//! Where deprecated values lie within the value of an expression, worked out from its text alone.
//!
//! Terraform marks such a value and follows it through evaluation. Marks would cost every run, for the sake of a
//! warning, so this follows the shape of each expression instead. Where that cannot tell, as with a computed attribute
//! name, the value counts as free of them: a missing warning does less harm than a wrong one.

use std::rc::Rc;

use oxisol_syntax::{Call, Expr, ExprKind, For, Span, Step, StepKind, Traversal};
use oxisol_value::{Str, Type, Value, convert};

use crate::graph::NodeId;

/// Values that are built from each other could double the list at each step, so it is cut.
const MOST_CARRIED: usize = 100;
const DEEPEST_PLACE: usize = 12;

/// Something that its author has deprecated.
pub(super) struct Origin {
    /// Such as `aws_vpc.main.id` or `module.network.name`.
    pub name: String,
    pub message: Str,
    /// Where an output is declared.
    pub declared: Option<Span>,
}

/// One step from a value to a part of it.
#[derive(Clone, PartialEq)]
pub(super) enum Part {
    /// An attribute of a resource, or an output of a module. Only its name leads to it: people loop over a resource's
    /// attributes precisely to leave the deprecated ones out.
    Member(Str),
    /// An element of a collection, with its key if that is written out.
    Element(Option<Str>),
}

/// One deprecated value within another value.
#[derive(Clone)]
pub(super) struct Carried {
    pub origin: Rc<Origin>,
    /// The way to it, with the outermost step last. It is empty if the whole value is deprecated.
    pub place: Vec<Part>,
    /// Blocks and module calls without whose instances the value does not exist.
    pub needs: Vec<NodeId>,
    pub mention: Mention,
    /// The item of an object or a tuple that holds it, in the expression at hand.
    pub item: Option<Span>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mention {
    /// An expression has picked out this very value.
    Named,
    /// It only comes along with its resource or module.
    Unnamed,
    /// It has come along unnamed through an output of a child module.
    Exported,
}

/// The deprecated values within one value.
#[derive(Clone, Default)]
pub(super) struct Deprecations(pub Vec<Carried>);

impl Deprecations {
    /// Of a value that has this one as a part.
    pub(super) fn inside(mut self, part: &Part) -> Deprecations {
        self.0.retain(|carried| carried.place.len() < DEEPEST_PLACE);
        for carried in &mut self.0 {
            carried.place.push(part.clone());
        }
        self
    }

    /// Of the part with this key, or of any element for `None`.
    pub(super) fn part(&self, key: Option<&str>) -> Deprecations {
        let leads_there = |carried: &&Carried| match (carried.place.last(), key) {
            (None | Some(Part::Element(None)), _) | (Some(Part::Element(_)), None) => true,
            (Some(Part::Member(name) | Part::Element(Some(name))), Some(key)) => name == key,
            (Some(Part::Member(_)), None) => false,
        };
        let mut within: Vec<_> = self.0.iter().filter(leads_there).cloned().collect();
        for carried in &mut within {
            carried.place.pop();
            if carried.place.is_empty() {
                carried.mention = Mention::Named;
            }
        }
        Deprecations(within)
    }

    pub(super) fn after(mut self, steps: &[Step]) -> Deprecations {
        for step in steps {
            self = match &step.kind {
                StepKind::Attribute(name) => self.part(Some(name)),
                StepKind::Index(key) => self.part(key_text(key).as_deref()),
            };
        }
        self
    }

    pub(super) fn needing(mut self, node: NodeId) -> Deprecations {
        for carried in &mut self.0 {
            if !carried.needs.contains(&node) {
                carried.needs.push(node);
            }
        }
        self
    }

    pub(super) fn leaving_its_expression(mut self) -> Deprecations {
        for carried in &mut self.0 {
            carried.item = None;
        }
        self
    }

    pub(super) fn add(&mut self, other: Deprecations) {
        self.0.extend(other.0.into_iter().take(MOST_CARRIED.saturating_sub(self.0.len())));
    }

    /// Of a value that is computed from the parts of this one that `is_used` accepts.
    fn derived(mut self, is_used: impl Fn(&Carried) -> bool) -> Deprecations {
        self.0.retain(is_used);
        for carried in &mut self.0 {
            carried.place.clear();
        }
        self
    }

    fn of_whole(self) -> Deprecations {
        self.derived(|carried| carried.place.is_empty())
    }

    fn in_item(mut self, item: &Expr, key: Option<Str>) -> Deprecations {
        for carried in &mut self.0 {
            carried.item.get_or_insert(item.span);
        }
        self.inside(&Part::Element(key))
    }
}

fn key_text(key: &Value) -> Option<Str> {
    convert(key, &Type::String).ok()?.as_string().cloned()
}

fn written_key(key: &Expr) -> Option<Str> {
    match &key.kind {
        ExprKind::Literal(value) => key_text(value),
        ExprKind::BareKey(name) => Some(name.root.clone()),
        _ => key.as_string().cloned(),
    }
}

/// Follows deprecated values through the expressions of one node.
pub(super) struct Tracer<'a> {
    /// For a traversal that starts with none of `names`.
    pub of_reference: &'a dyn Fn(&Traversal) -> Deprecations,
    /// The variables of loops, `each` and the iterators of `dynamic` blocks, with the innermost last.
    pub names: Vec<(Str, Deprecations)>,
}

/// Stands for the element in a splat. No variable can have this name.
const SPLAT_ITEM: &str = "*";

impl Tracer<'_> {
    pub(super) fn trace(&mut self, expr: &Expr) -> Deprecations {
        let mut found = Deprecations::default();
        match &expr.kind {
            ExprKind::Traversal(traversal) => {
                return match self.named(&traversal.root) {
                    Some(named) => named.after(&traversal.steps),
                    None => (self.of_reference)(traversal),
                };
            }
            ExprKind::Access(access) => return self.trace(&access.source).after(&access.steps),
            ExprKind::Index(index) => {
                found = self.trace(&index.collection).part(written_key(&index.key).as_deref());
                found.add(self.trace(&index.key).of_whole());
            }
            ExprKind::Splat(splat) => {
                let element = self.trace(&splat.source).part(None);
                self.names.push((SPLAT_ITEM.into(), element));
                found = self.trace(&splat.each).inside(&Part::Element(None));
                self.names.pop();
            }
            ExprKind::SplatItem => return self.named(SPLAT_ITEM).unwrap_or_default(),
            ExprKind::Tuple(items) => {
                for item in items.iter() {
                    found.add(self.trace(item).in_item(item, None));
                }
            }
            ExprKind::Object(items) => {
                for item in items.iter() {
                    found.add(self.trace(&item.key).of_whole());
                    found.add(self.trace(&item.value).in_item(&item.value, written_key(&item.key)));
                }
            }
            ExprKind::Call(call) => return self.call(call),
            ExprKind::For(comprehension) => return self.comprehension(comprehension),
            ExprKind::TemplateFor(comprehension) => return self.comprehension(comprehension).derived(|_| true),
            ExprKind::Conditional(conditional) => {
                found = self.trace(&conditional.condition).of_whole();
                found.add(self.trace(&conditional.if_true));
                found.add(self.trace(&conditional.if_false));
            }
            ExprKind::Parentheses(_) | ExprKind::Interpolation(_) | ExprKind::JsonString(_) => {
                expr.for_each_child(|child| found.add(self.trace(child)));
            }
            _ => expr.for_each_child(|child| found.add(self.trace(child).of_whole())),
        }
        found
    }

    /// Gives `name` the attribute `value`, which is an element of `collection`.
    pub(super) fn bind_iterator(&mut self, name: &str, collection: &Deprecations) {
        let element = collection.part(None).leaving_its_expression();
        self.names.push((name.into(), element.inside(&Part::Member("value".into()))));
    }

    fn named(&self, name: &str) -> Option<Deprecations> {
        self.names.iter().rev().find(|(bound, _)| bound == name).map(|(_, found)| found.clone())
    }

    fn comprehension(&mut self, comprehension: &For) -> Deprecations {
        let collection = self.trace(&comprehension.collection);
        let outer = self.names.len();
        self.names.extend(comprehension.key_variable.clone().map(|name| (name, Deprecations::default())));
        self.names.push((comprehension.value_variable.clone(), collection.part(None)));
        let mut found = self.trace(&comprehension.value).inside(&Part::Element(None));
        if comprehension.group {
            found = found.inside(&Part::Element(None));
        }
        for deciding in comprehension.key.iter().chain(&comprehension.condition) {
            found.add(self.trace(deciding).of_whole());
        }
        self.names.truncate(outer);
        found
    }

    fn call(&mut self, call: &Call) -> Deprecations {
        let mut found = Deprecations::default();
        for (position, argument) in call.arguments.iter().enumerate() {
            let given = self.trace(argument);
            found.add(match (call.name.as_str(), position) {
                ("try" | "coalesce" | "coalescelist" | "concat" | "merge" | "tolist" | "tomap" | "slice", _) => given,
                ("values" | "flatten", _) => given.part(None).inside(&Part::Element(None)),
                ("one" | "element", 0) => given.part(None),
                ("lookup", 0) => given.part(call.arguments.get(1).and_then(written_key).as_deref()),
                ("length" | "keys" | "can", _) => given.of_whole(),
                ("jsonencode" | "yamlencode", _) => given.derived(|_| true),
                _ => given.derived(|carried| carried.mention == Mention::Named),
            });
        }
        found
    }
}
