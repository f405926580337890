//! The place of an error in the text: its argument, and the blocks and loops around that.

use std::sync::Arc;

use oxisol_config::fix::{Edit, edited, is_within, visit_arguments};
use oxisol_config::{Config, Module, ModuleId, Repetition};
use oxisol_lang::free_traversals;
use oxisol_model::{BlockSchema, Member, Mode, ResourceName, Schema};
use oxisol_syntax::{
    Attribute, Block, Body, BodySchema, Expr, ExprKind, FileId, Source, Span, Traversal, parse_file, parse_json_file,
};
use oxisol_value::Str;

use crate::walk::Walk;

/// A file of a module, parsed again: a [`Config`] does not keep blocks whole.
pub(super) struct File<'c> {
    pub config: &'c Config,
    pub source: Arc<Source>,
    pub blocks: Vec<Block>,
    /// Each place in the tree that has this file. There is at least one.
    pub modules: Vec<ModuleId>,
}

impl<'c> File<'c> {
    pub(super) fn read(config: &'c Config, id: FileId) -> Option<Self> {
        let source = config.sources.get(id)?;
        let modules = (0..config.modules.len()).filter(|id| config.modules[*id].module.files.contains(&source.name));
        let modules = Some(modules.collect::<Vec<_>>()).filter(|modules| !modules.is_empty())?;
        let blocks = match source.name.ends_with(".json") {
            true => repeated_json_blocks(&source),
            false => parse_file(&source).0.as_native()?.blocks.clone(),
        };
        Some(Self { config, source, blocks, modules })
    }

    pub(super) fn is_json(&self) -> bool {
        self.source.name.ends_with(".json")
    }

    pub(super) fn module(&self) -> &'c Module {
        &self.config.modules[self.modules[0]].module
    }

    /// All files of the module.
    pub(super) fn siblings(&self) -> Vec<Arc<Source>> {
        self.config.sources.files().into_iter().filter(|source| self.module().files.contains(&source.name)).collect()
    }

    pub(super) fn site(&self, span: Span) -> Option<Site<'_>> {
        let blocks = self.blocks.iter().filter(|block| self.is_json() || is_within(span, block.span));
        blocks.flat_map(|block| self.sites_in(block)).find(|site| is_within(span, site.argument.span))
    }

    /// One for each argument of a top-level block, at any depth.
    pub(super) fn sites_in<'f>(&'f self, block: &'f Block) -> impl Iterator<Item = Site<'f>> {
        let mut sites = Vec::new();
        visit_arguments(block, &mut |blocks, argument| {
            sites.push(Site { file: self, blocks: blocks.to_vec(), argument })
        });
        sites.into_iter()
    }
}

/// With only their `for_each`: without a schema, the other properties could be arguments or blocks.
fn repeated_json_blocks(source: &Source) -> Vec<Block> {
    let kinds = BodySchema::new().block("module", ["name"]);
    let kinds = ["resource", "data", "ephemeral"].iter().fold(kinds, |kinds, it| kinds.block(*it, ["type", "name"]));
    let blocks = parse_json_file(source).0.partial_content(&kinds).0.blocks.into_iter().map(|block| {
        let (content, ..) = block.body.partial_content(&BodySchema::new().optional(["for_each"]));
        Block { body: Body::new(content.attributes, Vec::new(), block.body.span), ..block }
    });
    blocks.collect()
}

/// `count`, `for_each` or a `dynamic` block.
#[derive(Clone)]
pub(super) struct Loop<'f> {
    /// `count`, `each` or the iterator.
    pub name: Str,
    pub argument: &'f Attribute,
    /// Of the block that it repeats, among those around a site.
    pub depth: usize,
}

impl<'f> Loop<'f> {
    pub(super) fn of(block: &'f Block, depth: usize) -> Option<Self> {
        let content = block.body.as_native()?;
        let name = match content.get("iterator") {
            _ if depth == 0 && content.get("count").is_some() => {
                return Some(Self { name: "count".into(), argument: content.get("count")?, depth });
            }
            _ if depth == 0 => "each".into(),
            _ if block.kind != "dynamic" => return None,
            Some(iterator) => iterator.expr.as_keyword()?,
            None => block.effective_kind().clone(),
        };
        Some(Self { name, argument: content.get("for_each")?, depth })
    }

    /// Those whose names `argument` can use, outermost first.
    fn around(blocks: &[&'f Block], argument: &Attribute) -> Vec<Self> {
        let loops = blocks.iter().enumerate().filter_map(|(depth, block)| Self::of(block, depth));
        loops.filter(|it| it.argument.span != argument.span).collect()
    }

    pub(super) fn is_count(&self) -> bool {
        self.argument.name == "count"
    }

    /// `X` of `count = length(X)`.
    pub(super) fn counted(&self) -> Option<&'f Expr> {
        sole_argument(&self.argument.expr, &["length"]).filter(|_| self.is_count())
    }
}

/// The argument of a call of one of `functions`.
pub(super) fn sole_argument<'e>(expr: &'e Expr, functions: &[&str]) -> Option<&'e Expr> {
    match &expr.kind {
        ExprKind::Call(call) if functions.contains(&call.name.as_str()) && !call.expand_last => {
            call.arguments.first().filter(|_| call.arguments.len() == 1)
        }
        _ => None,
    }
}

/// The root of a traversal, and its first `steps`.
pub(super) fn head(traversal: &Traversal, steps: usize) -> Span {
    traversal.steps.iter().take(steps).fold(traversal.root_span, |span, step| span.to(step.span))
}

pub(super) fn step_name(traversal: &Traversal, position: usize) -> Option<&str> {
    traversal.steps.get(position)?.as_attribute().map(Str::as_str)
}

/// A reference to the name of a loop.
pub(super) struct Use<'f> {
    pub traversal: &'f Traversal,
    /// It is in a provisioner that runs at a destroy, which can see nothing but the instance's key.
    pub is_at_destroy: bool,
}

pub(super) struct Site<'f> {
    pub file: &'f File<'f>,
    /// Outermost first, with `dynamic` and `content` blocks as they are written.
    pub blocks: Vec<&'f Block>,
    pub argument: &'f Attribute,
}

impl<'f> Site<'f> {
    pub(super) fn loops(&self) -> Vec<Loop<'f>> {
        Loop::around(&self.blocks, self.argument)
    }

    pub(super) fn uses(&self, of: &Loop<'f>) -> Vec<Use<'f>> {
        let mut uses = Vec::new();
        visit_arguments(self.blocks[0], &mut |blocks, argument| {
            let innermost = Loop::around(blocks, argument).into_iter().rfind(|it| it.name == of.name);
            if innermost.is_some_and(|it| it.argument.span == of.argument.span) {
                let when = blocks.get(1).filter(|it| it.kind == "provisioner").and_then(|it| it.body.as_native());
                let when = when.and_then(|content| content.get("when")?.expr.as_keyword());
                let is_at_destroy = when.is_some_and(|when| when == "destroy");
                let traversals =
                    free_traversals(&argument.expr).into_iter().filter(|it| it.root == of.name && !it.steps.is_empty());
                uses.extend(traversals.map(|traversal| Use { traversal, is_at_destroy }));
            }
        });
        uses
    }

    pub(super) fn traversal_at(&self, span: Span) -> Option<&'f Traversal> {
        free_traversals(&self.argument.expr).into_iter().find(|traversal| is_within(span, traversal.span()))
    }

    pub(super) fn resource_name(&self) -> Option<ResourceName> {
        let block = self.blocks[0];
        let mode = [Mode::Managed, Mode::Data, Mode::Ephemeral].into_iter().find(|it| block.kind == it.keyword())?;
        let [type_name, name] = &block.labels[..] else { return None };
        Some(ResourceName { mode, type_name: type_name.text.clone(), name: name.text.clone() })
    }

    /// Of the outermost block, with what override files set. `None` for a kind that has no instances.
    pub(super) fn repetition(&self) -> Option<&'f Repetition> {
        let (module, block) = (self.file.module(), self.blocks[0]);
        match self.resource_name() {
            Some(name) => Some(&module.resources.get(&name)?.repetition),
            None if block.kind == "module" => Some(&module.calls.get(&block.labels.first()?.text)?.repetition),
            None => None,
        }
    }

    /// Of the outermost block.
    pub(super) fn schema(&self, walk: &Walk<'_>) -> Option<Arc<Schema>> {
        let block = self.blocks[0];
        if block.kind == "provider" {
            let source = self.file.module().provider_sources.get(&block.labels.first()?.text)?;
            return Some(walk.engine.host.catalog.schema(source).ok()?.provider());
        }
        let id = walk.graph.symbols[self.file.modules[0]].blocks.get(&self.resource_name()?)?;
        Some(walk.graph.block(*id)?.schema.clone())
    }

    /// Edits that hide the secrets which are written out in the outermost block. They do not parse, so they cannot be
    /// pasted by mistake.
    pub(super) fn masks(&self, walk: &Walk<'_>) -> Vec<Edit> {
        let (schema, mut masks) = (self.schema(walk), Vec::new());
        let callee = self.callee();
        visit_arguments(self.blocks[0], &mut |blocks, argument| {
            let member = schema.as_ref().and_then(|it| member(&it.block, &blocks[1..], &argument.name));
            let variable = callee.and_then(|module| module.variables.get(&argument.name));
            let is_secret = member.is_some_and(|it| it.write_only || is_sensitive(it))
                || variable.is_some_and(|it| it.is_secret())
                || blocks.iter().any(|block| block.kind == "connection")
                    && ["password", "private_key"].iter().any(|word| argument.name.ends_with(word));
            let mut mask = |expr: &Expr| {
                let mut has_literal = false;
                expr.walk(&mut |part| has_literal |= matches!(part.kind, ExprKind::Literal(_)));
                masks.extend(has_literal.then(|| Edit::new(expr.span, "(sensitive value)")));
            };
            if is_secret {
                mask(&argument.expr);
            }
            argument.expr.walk(&mut |expr| sole_argument(expr, &["sensitive"]).into_iter().for_each(&mut mask));
        });
        masks
    }

    /// The module that the outermost block calls.
    pub(super) fn callee(&self) -> Option<&'f Module> {
        let (config, block) = (self.file.config, self.blocks[0]);
        let name = &block.labels.first().filter(|_| block.kind == "module")?.text;
        Some(&config.modules[*config.modules[self.file.modules[0]].children.get(name)?].module)
    }

    pub(super) fn text<'e>(&self, span: Span, edits: impl IntoIterator<Item = &'e Edit>) -> String {
        edited(&self.file.source, span, edits)
    }

    pub(super) fn is_same_text(&self, one: &Expr, other: &Expr) -> bool {
        self.file.source.slice(one.span) == self.file.source.slice(other.span)
    }
}

fn is_sensitive(member: &Member) -> bool {
    member.sensitive || member.nested.as_ref().is_some_and(|nested| nested.block.has_sensitive())
}

/// The member `name` of the innermost of `blocks`, which are nested in a body of `schema`.
pub(super) fn member<'s>(mut schema: &'s BlockSchema, blocks: &[&Block], name: &str) -> Option<&'s Member> {
    for block in without_content(blocks) {
        schema = &schema.member(block.effective_kind())?.nested.as_ref()?.block;
    }
    schema.member(name)
}

/// Leaves out the `content` of each `dynamic` block, which the schema does not know.
pub(super) fn without_content<'b>(blocks: &[&'b Block]) -> impl Iterator<Item = &'b Block> {
    (0..blocks.len()).filter(|at| *at == 0 || blocks[at - 1].kind != "dynamic").map(|at| blocks[at])
}
