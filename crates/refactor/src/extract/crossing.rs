//! How much of a reference crosses the new module's boundary, as one variable or one output.
//!
//! As little as possible does: a whole object makes a vague interface, and has attributes that are deprecated. But what
//! crosses is always evaluated, so it cannot be one instance. That may not exist, as in `try(aws_vpc.main[0].id, null)`.

use oxisol_config::{Module, Repetition};
use oxisol_syntax::{Edit, Expr, ExprKind, Span, Step};

use crate::{Name, Occurrence, Role};

pub(super) struct Crossing<'o> {
    pub name: &'o Name,
    part: Part<'o>,
    /// What the variable or the output takes the place of.
    replaced: Span,
    /// The attribute after an instance key, once that is taken on the other side.
    removed: Option<Span>,
}

#[derive(Clone, Copy)]
enum Part<'o> {
    Whole,
    Attribute(&'o str),
    /// An attribute of each instance of a block with `count`.
    List(&'o str),
    /// The same, with `for_each`.
    Map(&'o str),
}

impl<'o> Crossing<'o> {
    /// `module` declares what the reference names.
    pub(super) fn of(reference: &'o Occurrence, module: &Module) -> Self {
        let name = &reference.symbol.name;
        let whole = Self { name, part: Part::Whole, replaced: reference.spelling(), removed: None };
        if reference.role == Role::DependsOn {
            return Self { replaced: reference.spelling_with_step(), ..whole };
        }
        let attribute = |step: &'o Option<Step>| Some((step.as_ref()?.as_attribute()?.as_str(), step.as_ref()?.span));
        let splat = match &reference.context {
            Some(Expr { kind: ExprKind::Splat(_), span }) => Some(*span),
            _ => None,
        };
        match (name.repetition_in(module), attribute(&reference.next_step), attribute(&reference.instance_attribute)) {
            (Some(Repetition::Single), Some((attribute, _)), _) => {
                Self { part: Part::Attribute(attribute), replaced: reference.spelling_with_step(), ..whole }
            }
            (Some(Repetition::Count(_)), _, Some((attribute, step))) => match splat {
                Some(splat) if splat.end == step.end => Self { part: Part::List(attribute), replaced: splat, ..whole },
                _ => Self { part: Part::List(attribute), removed: Some(step), ..whole },
            },
            (Some(Repetition::ForEach(_)), _, Some((attribute, step))) if splat.is_none() => {
                Self { part: Part::Map(attribute), removed: Some(step), ..whole }
            }
            _ => whole,
        }
    }

    /// The edits that make the reference go through `port`.
    pub(super) fn edits(&self, port: String) -> Vec<Edit> {
        let mut edits = vec![Edit::new(self.replaced, port)];
        edits.extend(self.removed.map(|step| Edit::new(step, "")));
        edits
    }

    /// The value of the variable or the output.
    pub(super) fn expression(&self) -> String {
        let name = self.name;
        match self.part {
            Part::Whole => name.to_string(),
            Part::Attribute(attribute) => format!("{name}.{attribute}"),
            Part::List(attribute) => format!("{name}[*].{attribute}"),
            Part::Map(attribute) => format!("{{ for key, instance in {name} : key => instance.{attribute} }}"),
        }
    }

    /// Such as `logs_arn` for `aws_s3_bucket.logs.arn`, and `vpc_ids` for `aws_vpc.main[*].id`.
    pub(super) fn wanted_names(&self) -> [String; 2] {
        let ending = match self.part {
            Part::Whole => String::new(),
            Part::List(attribute) | Part::Map(attribute) if !attribute.ends_with(['s', 'x', 'y']) => {
                format!("_{attribute}s")
            }
            Part::Attribute(attribute) | Part::List(attribute) | Part::Map(attribute) => format!("_{attribute}"),
        };
        self.name.stems().map(|stem| stem + &ending)
    }
}
