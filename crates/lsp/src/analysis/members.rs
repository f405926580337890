//! What may be written in a block: the language's own words, a provider's arguments, or a module's inputs.

use std::sync::Arc;

use oxisol_config::{Module, Resource, Variable};
use oxisol_model::{BlockSchema, Schema};
use oxisol_syntax::Block;
use oxisol_value::{Str, Type};

use super::{Declared, File, language};
use crate::paths::FileKind;

/// An argument, or a type of block.
pub(crate) struct Member {
    pub name: Str,
    pub form: Form,
    pub description: Str,
    pub is_required: bool,
    pub is_secret: bool,
    pub is_deprecated: bool,
}

pub(crate) enum Form {
    Argument(Type),
    /// With the names of its labels.
    Block(&'static [&'static str]),
}

impl Member {
    fn of_variable(variable: &Variable) -> Self {
        Self {
            name: variable.name.clone(),
            form: Form::Argument(variable.constraint.ty().clone()),
            description: variable.description.clone().unwrap_or_default(),
            is_required: variable.default.is_none(),
            is_secret: variable.is_secret(),
            is_deprecated: variable.deprecated.is_some(),
        }
    }

    fn of_schema(member: &oxisol_model::Member) -> Self {
        let block = member.nested_block();
        // An argument's value holds its nested attributes, whereas a block's arguments are members of their own.
        let inner = member.nested.as_ref().map(|nested| &nested.block);
        let holds_secret =
            block.is_none() && inner.is_some_and(|inner| inner.has_sensitive() || inner.has_write_only());
        Self {
            name: member.name.clone(),
            form: if member.is_block { Form::Block(&[]) } else { Form::Argument(member.ty.clone()) },
            description: member.documentation.description.clone(),
            is_required: member.required || block.is_some_and(|block| block.min_items > 0),
            is_secret: member.sensitive || member.write_only || holds_secret,
            is_deprecated: member.documentation.deprecated,
        }
    }
}

impl File<'_> {
    /// The members of the innermost of `blocks`, or of the file itself.
    pub(crate) fn members(&self, blocks: &[&Block]) -> Vec<Member> {
        match self.kind {
            FileKind::Configuration => {}
            FileKind::Variables if blocks.is_empty() => return inputs_of(self.node().map(|node| &*node.module)),
            FileKind::Variables | FileKind::Other => return Vec::new(),
        }
        if let Some(mut members) = self.nested_members(blocks) {
            if members.iter().any(|member| matches!(member.form, Form::Block(_))) {
                members.push(language::dynamic_block());
            }
            if is_declaration(blocks) {
                members.extend(language::members(blocks));
            }
            return members;
        }
        let mut members = language::members(blocks);
        if let [call] = blocks
            && call.kind == "module"
        {
            let callee = call.labels.first().and_then(|name| self.callee(&name.text));
            members.extend(inputs_of(callee.map(|callee| &*callee.module)));
        }
        members
    }

    /// `None` unless a provider's schema describes the innermost of `blocks`.
    fn nested_members(&self, blocks: &[&Block]) -> Option<Vec<Member>> {
        let (schema, inner) = self.provider_schema(blocks)?;
        let mut current: &BlockSchema = &schema.block;
        let mut rest = inner.iter();
        while let Some(block) = rest.next() {
            // A `dynamic` block has words of its own, and only its `content` has the provider's.
            if block.kind == "dynamic" && rest.next()?.kind != "content" {
                return None;
            }
            current = &current.member(block.effective_kind())?.nested.as_ref()?.block;
        }
        let settable = current.members().iter().filter(|member| member.is_block || member.required || member.optional);
        Some(settable.map(Member::of_schema).collect())
    }

    /// The schema that one of the outer `blocks` has, and the blocks inside that one.
    fn provider_schema<'b, 'f>(&self, blocks: &'b [&'f Block]) -> Option<(Arc<Schema>, &'b [&'f Block])> {
        let (first, inner) = blocks.split_first()?;
        match (first.kind.as_str(), self.declared_by(first)) {
            ("check", _) => self.provider_schema(inner),
            ("provider", _) => {
                let source = self.node()?.module.source_of(&first.labels.first()?.text)?;
                Some((self.analysis.outline.evaluation().provider_schema(&source)?, inner))
            }
            ("action", Some(Declared::Resource(action))) => {
                let (config, inner) = inner.split_first()?;
                if config.kind == "config" { Some((self.schema_of(action)?, inner)) } else { None }
            }
            (_, Some(Declared::Resource(resource))) => Some((self.schema_of(resource)?, inner)),
            _ => None,
        }
    }

    /// `None` if the provider is not installed, or has no such type.
    pub(crate) fn schema_of(&self, resource: &Resource) -> Option<Arc<Schema>> {
        let graph = self.analysis.outline.graph;
        let block = graph.block(graph.block_named(*self.modules.first()?, &resource.name)?)?;
        if block.is_guessed { None } else { Some(block.schema.clone()) }
    }
}

/// Whether the innermost block is a whole resource or provider, which also takes arguments such as `count`.
fn is_declaration(blocks: &[&Block]) -> bool {
    matches!(blocks, [_]) || matches!(blocks, [outer, _] if outer.kind == "check")
}

fn inputs_of(module: Option<&Module>) -> Vec<Member> {
    module.iter().flat_map(|module| module.variables.values()).map(Member::of_variable).collect()
}
