//! Matches a body to a schema.

use std::cell::OnceCell;

use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_syntax::{
    Attribute, AttributeSchema, Block, Body, BodySchema, Code, Diagnostic, Diagnostics, Expr, Span, listing,
};
use oxisol_value::{Str, Type};

use super::{Argument, Blocks, BoundBody, Dynamic, Form, NestedBlock, Setting};

const DYNAMIC: &str = "dynamic";

impl BoundBody {
    /// Reports what is wrong with the body whatever its expressions give. The rest is left to evaluation: a read-only
    /// argument may be set to null, and `dynamic` blocks decide how many blocks there are, and whether their content counts.
    pub fn bind(body: &Body, schema: &BlockSchema) -> Result<BoundBody, Diagnostics> {
        let (bound, diagnostics) = Self::bind_partly(body, schema);
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(bound) }
    }

    /// As [`BoundBody::bind`], but beside errors it gives the parts that fit.
    pub fn bind_partly(body: &Body, schema: &BlockSchema) -> (BoundBody, Diagnostics) {
        let mut binder = Binder { root: schema, is_legacy: OnceCell::new(), diagnostics: Diagnostics::new() };
        let bound = binder.body(body, schema);
        (bound, binder.diagnostics)
    }
}

struct Binder<'a> {
    root: &'a BlockSchema,
    is_legacy: OnceCell<bool>,
    diagnostics: Diagnostics,
}

impl Binder<'_> {
    /// Whether the legacy SDK could have declared the schema. Some schemas are huge, so this is only asked when needed.
    fn is_legacy(&self) -> bool {
        fn check(schema: &BlockSchema) -> bool {
            schema.members().iter().all(|member| match &member.nested {
                Some(nested) => member.is_block && nested.nesting != Nesting::Map && check(&nested.block),
                None => true,
            })
        }
        *self.is_legacy.get_or_init(|| check(self.root))
    }

    fn body(&mut self, body: &Body, schema: &BlockSchema) -> BoundBody {
        let syntax = self.syntax_schema(body, schema);
        let (content, mut errors) = body.content(&syntax);
        for error in errors.iter_mut() {
            if error.has_code(Code::UnsupportedArgument) && error.hint.is_none() {
                let settable =
                    schema.members().iter().filter(|member| member.is_block || member.required || member.optional);
                error.hint = listing("arguments", settable.map(|member| member.name.as_str()));
            }
        }
        self.diagnostics.extend(errors);
        for block in content.blocks_of(DYNAMIC) {
            if syntax.blocks.iter().all(|known| known.kind != *block.effective_kind()) {
                self.diagnostics.push(not_a_block_type(block, schema));
            }
        }
        let mut settings = Vec::with_capacity(content.attributes.len());
        for (position, member) in schema.members().iter().enumerate() {
            let form = match content.get(&member.name) {
                Some(attribute) => Some(Form::Argument(argument(attribute, member))),
                None if syntax.blocks.iter().any(|known| known.kind == member.name) => {
                    let blocks = content.blocks.iter().filter(|block| *block.effective_kind() == member.name);
                    self.blocks(&blocks.collect::<Vec<_>>(), member, body.span).map(Form::Blocks)
                }
                None => None,
            };
            settings.extend(form.map(|form| Setting { name: member.name.clone(), form, position }));
        }
        BoundBody { empty: schema.empty_value(), ty: schema.ty().clone(), settings }
    }

    fn syntax_schema(&self, body: &Body, schema: &BlockSchema) -> BodySchema {
        let mut syntax = BodySchema::new().block(DYNAMIC, ["type"]);
        for member in schema.members() {
            if member.is_block || is_written_as_blocks(member, body) && self.is_legacy() {
                syntax = syntax.block(member.name.clone(), labels_of(member));
            } else {
                syntax.attributes.push(AttributeSchema { name: member.name.clone(), required: member.required });
            }
        }
        syntax
    }

    fn blocks(&mut self, written: &[&Block], member: &Member, parent_span: Span) -> Option<Blocks> {
        let implied;
        let nested = match &member.nested {
            Some(nested) => &**nested,
            None => {
                implied = implied_blocks(&member.ty)?;
                &implied
            }
        };
        let items: Vec<_> = written.iter().filter_map(|block| self.nested_block(block, nested)).collect();
        let (min_items, max_items) = match nested.nesting {
            Nesting::Single | Nesting::Group => (usize::from(nested.min_items == 1), 1),
            Nesting::List | Nesting::Set => (nested.min_items, nested.max_items),
            Nesting::Map => (0, 0),
        };
        let blocks = Blocks {
            nesting: nested.nesting,
            is_attribute: !member.is_block,
            items,
            ty: member.ty.clone(),
            empty: member.empty_value(),
            min_items,
            max_items,
            parent_span,
        };
        // With a `dynamic` block among them, only evaluation can count the blocks.
        if written.iter().all(|block| block.kind != DYNAMIC) {
            let excess = written.get(max_items).map(|block| block.header_span);
            self.diagnostics.take(blocks.check_count(&member.name, written.len(), excess));
        }
        if blocks.items.is_empty() { None } else { Some(blocks) }
    }

    fn nested_block(&mut self, block: &Block, nested: &Nested) -> Option<NestedBlock> {
        if block.kind != DYNAMIC {
            return Some(NestedBlock {
                body: self.body(&block.body, &nested.block),
                syntax: block.clone(),
                dynamic: None,
            });
        }
        self.dynamic_block(block, nested)
    }

    fn dynamic_block(&mut self, block: &Block, nested: &Nested) -> Option<NestedBlock> {
        let mut syntax = BodySchema::new().required("for_each").optional(["iterator"]).block("content", []);
        if nested.nesting == Nesting::Map {
            syntax = syntax.required("labels");
        }
        let (content, mut diagnostics) = block.body.content(&syntax);
        if diagnostics.has_errors() {
            // The usual mistake is to leave out `content`, and each argument then looks wrong.
            if content.blocks.is_empty() && content.get("for_each").is_some() {
                diagnostics.truncate(1);
                diagnostics[0]
                    .hint
                    .get_or_insert_with(|| "put the block's own arguments inside content { ... }".into());
            }
            self.diagnostics.extend(diagnostics);
            return None;
        }
        let invalid = |summary: &str, detail: &str| Diagnostic::error(summary, detail).code(Code::InvalidDynamicBlock);
        let template =
            self.diagnostics.take(match &content.blocks[..] {
                [only] => Ok(only),
                [] => Err(invalid("Missing dynamic content block", "A dynamic block needs a content block.")
                    .at(block.body.span)),
                [_, second, ..] => {
                    Err(invalid("Extraneous dynamic content block", "A dynamic block has only one content block.")
                        .at(second.header_span))
                }
            })?;
        let iterator = match content.get("iterator") {
            Some(attribute) => self.diagnostics.take(iterator_name(&attribute.expr))?,
            None => block.effective_kind().clone(),
        };
        let label = content.get("labels").map(|labels| match labels.expr.as_list() {
            Some([only]) => Ok(only.clone()),
            _ => Err(invalid("Invalid dynamic block label", "labels must list one key here, in brackets.")
                .at(labels.expr.span)),
        });
        let label = self.diagnostics.take(label.transpose())?;
        // Terraform's support for the legacy syntax hides the marks of blocks.
        let marks_blocks = !self.is_legacy();
        let for_each = content.get("for_each")?.expr.clone();
        // The mistakes in the content are set aside until a block is made from it.
        let outside = self.diagnostics.len();
        let body = self.body(&template.body, &nested.block);
        let mistakes = self.diagnostics.split_off(outside).into_iter().collect();
        let dynamic = Some(Dynamic { for_each, iterator, label, marks_blocks, mistakes });
        Some(NestedBlock { body, syntax: block.clone(), dynamic })
    }
}

/// The labels that the blocks of a member take: a key if they form a map, and otherwise none.
pub(crate) fn labels_of(member: &Member) -> Option<&'static str> {
    match &member.nested {
        Some(nested) if nested.nesting == Nesting::Map => Some("key"),
        _ => None,
    }
}

fn iterator_name(expr: &Expr) -> Result<Str, Diagnostic> {
    expr.as_keyword().ok_or_else(|| {
        Diagnostic::error("Invalid dynamic iterator name", "An iterator's name is one word, with no quotes or dots.")
            .code(Code::InvalidDynamicBlock)
            .at(expr.span)
    })
}

fn argument(attribute: &Attribute, member: &Member) -> Argument {
    let is_read_only = member.computed && !member.optional && !member.required;
    Argument { attribute: attribute.clone(), constraint: constraint(member), is_read_only }
}

/// The type of an attribute, in which the members of nested attributes that need not be set are optional.
fn constraint(member: &Member) -> Type {
    let Some(nested) = &member.nested else { return member.ty.clone() };
    let members = nested.block.members().iter();
    let object = Type::object_with_optional(members.map(|inner| (&inner.name, constraint(inner), !inner.required)));
    match nested.nesting {
        Nesting::Single | Nesting::Group => object,
        Nesting::List => Type::list(object),
        Nesting::Set => Type::set(object),
        Nesting::Map => Type::map(object),
    }
}

/// Whether the body has blocks, and no argument, for an attribute that is a list or a set of objects.
fn is_written_as_blocks(member: &Member, body: &Body) -> bool {
    if !matches!(&member.ty, Type::List(element) | Type::Set(element) if element.as_object().is_some()) {
        return false;
    }
    let probe = BodySchema::new().optional([&member.name]).block(&member.name, []).block(DYNAMIC, ["type"]);
    let (content, ..) = body.partial_content(&probe);
    content.attributes.is_empty() && content.blocks.iter().any(|block| *block.effective_kind() == member.name)
}

/// The blocks that stand for a list or a set of objects. Every argument is optional.
fn implied_blocks(ty: &Type) -> Option<Nested> {
    let members = ty.element()?.as_object()?.iter().map(|(name, ty)| Member::attribute(name, ty.clone()).optional());
    let nesting = if matches!(ty, Type::Set(_)) { Nesting::Set } else { Nesting::List };
    Some(Nested { nesting, block: BlockSchema::new(members.collect()), min_items: 0, max_items: 0 })
}

fn not_a_block_type(dynamic: &Block, schema: &BlockSchema) -> Diagnostic {
    let name = dynamic.effective_kind();
    let error = Diagnostic::error("Unsupported block type", format!("There is no block type \"{name}\" here."))
        .code(Code::UnsupportedBlock)
        .at(dynamic.labels.first().map(|label| label.span));
    match schema.member(name) {
        Some(_) => error.hint(format!("\"{name}\" is an argument: write {name} = [for item in ... : {{ ... }}]")),
        None => error.suggest(name, schema.members().iter().map(|member| member.name.as_str())),
    }
}
