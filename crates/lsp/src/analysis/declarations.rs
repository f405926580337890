//! What a name in the text stands for.

use std::sync::Arc;

use oxisol_config::{Local, ModuleCall, ModuleNode, Output, Reference, Resource, Subject, Variable};
use oxisol_model::{Mode, ResourceName};
use oxisol_syntax::{Access, Block, Expr, ExprKind, Span, Step, Traversal};

use super::{File, Place};
use crate::paths::FileKind;

#[derive(Clone, Copy)]
pub(crate) enum Declared<'a> {
    Variable(&'a Variable),
    Local(&'a Local),
    Output(&'a Output),
    Call(&'a ModuleCall),
    Resource(&'a Resource),
}

impl Declared<'_> {
    pub(crate) fn span(self) -> Span {
        match self {
            Self::Variable(variable) => variable.span,
            Self::Local(local) => local.span,
            Self::Output(output) => output.span,
            Self::Call(call) => call.span,
            Self::Resource(resource) => resource.span,
        }
    }
}

impl<'a> File<'a> {
    /// The module that a `module` block leads to, if it is loaded.
    pub(crate) fn callee(&self, call: &str) -> Option<&'a ModuleNode> {
        let callee = &self.analysis.config().modules[*self.node()?.children.get(call)?];
        if callee.module.is_missing { None } else { Some(callee) }
    }

    /// What a top-level block declares.
    pub(crate) fn declared_by(&self, block: &Block) -> Option<Declared<'a>> {
        let module = &self.node()?.module;
        match (block.kind.as_str(), &block.labels[..]) {
            ("variable", [name]) => module.variables.get(&name.text).map(Declared::Variable),
            ("output", [name]) => module.outputs.get(&name.text).map(Declared::Output),
            ("module", [name]) => module.calls.get(&name.text).map(Declared::Call),
            (keyword, [type_name, name]) => {
                let name = ResourceName {
                    mode: Mode::of_keyword(keyword)?,
                    type_name: type_name.text.clone(),
                    name: name.text.clone(),
                };
                module.resources.get(&name).map(Declared::Resource)
            }
            _ => None,
        }
    }

    /// What the name of the argument at `place` declares or sets.
    pub(crate) fn declared_by_argument(&self, place: &Place<'_>) -> Option<Declared<'a>> {
        let name = &place.attribute?.name;
        let module = &self.node()?.module;
        match &place.blocks[..] {
            [] if self.kind == FileKind::Variables => module.variables.get(name).map(Declared::Variable),
            [block] if block.kind == "locals" => module.locals.get(name).map(Declared::Local),
            [block] if block.kind == "module" => {
                self.callee(&block.labels.first()?.text)?.module.variables.get(name).map(Declared::Variable)
            }
            _ => None,
        }
    }

    /// What a reference leads to or into. The caller must know that it does not start with a loop's variable.
    pub(crate) fn referred_to(&self, expr: &Expr) -> Option<Declared<'a>> {
        let module = &self.node()?.module;
        match &expr.kind {
            ExprKind::Traversal(traversal) => match Reference::parse(traversal).ok()?.subject {
                Subject::Variable(name) => module.variables.get(&name).map(Declared::Variable),
                Subject::Local(name) => module.locals.get(&name).map(Declared::Local),
                Subject::Resource { name, .. } => module.resources.get(&name).map(Declared::Resource),
                Subject::Module { call, output: Some(output), .. } => self.output_of(&call, &output),
                Subject::Module { call, .. } => module.calls.get(&call).map(Declared::Call),
                _ => None,
            },
            ExprKind::Index(index) => self.referred_to(&index.collection),
            ExprKind::Access(access) => self.after_steps(&access.source, &access.steps),
            ExprKind::Splat(splat) => match &splat.each.kind {
                ExprKind::Access(access) => self.after_steps(&splat.source, &access.steps),
                _ => self.referred_to(&splat.source),
            },
            _ => None,
        }
    }

    fn after_steps(&self, source: &Expr, steps: &[Step]) -> Option<Declared<'a>> {
        match (self.referred_to(source)?, steps.first().and_then(Step::as_attribute)) {
            (Declared::Call(call), Some(output)) => self.output_of(&call.name, output),
            (other, _) => Some(other),
        }
    }

    fn output_of(&self, call: &str, output: &str) -> Option<Declared<'a>> {
        self.callee(call)?.module.outputs.get(output).map(Declared::Output)
    }
}

impl Place<'_> {
    /// The expressions around the place, the outermost first.
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        let holds = |expr: &&Expr| expr.span.start <= self.offset && self.offset < expr.span.end;
        let mut around = Vec::new();
        let mut next = self.attribute.map(|attribute| &attribute.expr).filter(holds);
        while let Some(expr) = next.take() {
            around.push(expr);
            match &expr.kind {
                // The steps after a splat have no value by themselves.
                ExprKind::Splat(splat) => next = Some(&splat.source).filter(holds),
                _ => expr.for_each_child(|child| next = next.or(Some(child).filter(holds))),
            }
        }
        around
    }

    /// The innermost expression, without the steps after the place: on `b` in `local.a.b.c`, it is `local.a.b`.
    ///
    /// `is_bound` tells the variables of loops, which need no step to have a value.
    pub(crate) fn target(&self, is_bound: impl Fn(&str) -> bool) -> Option<Expr> {
        let expr = self.expressions().pop()?;
        let reached = |steps: &[Step]| steps.partition_point(|step| step.span.start <= self.offset);
        Some(match &expr.kind {
            ExprKind::Traversal(traversal) => {
                let cut = |count| Traversal { steps: traversal.steps[..count].to_vec(), ..Traversal::clone(traversal) };
                let mut longer = (reached(&traversal.steps)..=traversal.steps.len()).map(cut);
                let shortest = longer.find(|it| is_bound(&it.root) || Reference::parse(it).is_ok())?;
                Expr::new(ExprKind::Traversal(Arc::new(shortest.clone())), shortest.span())
            }
            ExprKind::Access(access) => {
                let steps = access.steps[..reached(&access.steps)].to_vec();
                let span = expr.span.to(steps.last()?.span);
                Expr::new(ExprKind::Access(Arc::new(Access { source: access.source.clone(), steps })), span)
            }
            _ => expr.clone(),
        })
    }
}
