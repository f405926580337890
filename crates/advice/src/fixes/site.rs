//! The place of an error in the text: its argument, and the blocks and loops around that.

use std::sync::Arc;

use oxisol_config::{Config, Module, ModuleId, Repetition};
use oxisol_engine::inspect::{Evaluation, Graph, ResolvedReference};
use oxisol_lang::free_traversals;
use oxisol_model::{BlockSchema, Member, Mode, ResourceName, Schema};
use oxisol_syntax::{
    Attribute, Block, Body, BodySchema, Edit, Expr, ExprKind, FileId, Source, Span, Traversal, parse_file,
    parse_json_file,
};
use oxisol_value::Str;

use super::tree::{sole_argument, visit_arguments, without_content};
use crate::suggestion::{MASK, edited};

/// All configuration files of a module.
pub fn files_of(config: &Config, module: ModuleId) -> Vec<Arc<Source>> {
    config.modules[module].module.file_ids.iter().filter_map(|id| config.sources.get(*id)).collect()
}

/// A file of a module, parsed again: a [`Config`] does not keep blocks whole.
pub(super) struct File<'g> {
    pub graph: Graph<'g>,
    pub source: Arc<Source>,
    pub blocks: Vec<Block>,
    /// Each place in the tree of modules that has this file. There is at least one.
    pub modules: Vec<ModuleId>,
}

impl<'g> File<'g> {
    pub(super) fn read(graph: Graph<'g>, id: FileId) -> Option<Self> {
        let config = graph.config();
        let source = config.sources.get(id)?;
        let has_file = |module: &ModuleId| config.modules[*module].module.file_ids.contains(&id);
        let modules: Vec<ModuleId> = (0..config.modules.len()).filter(has_file).collect();
        if modules.is_empty() {
            return None;
        }
        let blocks = if source.name.ends_with(".json") {
            repeated_json_blocks(&source)
        } else {
            parse_file(&source).0.as_native()?.blocks.clone()
        };
        Some(Self { graph, source, blocks, modules })
    }

    pub(super) fn is_json(&self) -> bool {
        self.source.name.ends_with(".json")
    }

    pub(super) fn config(&self) -> &'g Config {
        self.graph.config()
    }

    pub(super) fn module(&self) -> &'g Module {
        &self.config().modules[self.modules[0]].module
    }

    /// All files of the module.
    pub(super) fn siblings(&self) -> Vec<Arc<Source>> {
        files_of(self.config(), self.modules[0])
    }

    /// What a traversal in this file refers to.
    pub(super) fn resolved(&self, traversal: &Traversal) -> Option<&'g ResolvedReference> {
        self.graph.resolved(self.modules[0], traversal)
    }

    pub(super) fn site(&self, span: Span) -> Option<Site<'_>> {
        // The span of a block in JSON does not cover its body.
        let blocks = self.blocks.iter().filter(|block| self.is_json() || block.span.contains(span));
        blocks.flat_map(|block| self.sites_in(block)).find(|site| site.argument.span.contains(span))
    }

    /// One for each argument of a top-level block, at any depth.
    pub(super) fn sites_in<'f>(&'f self, block: &'f Block) -> Vec<Site<'f>> {
        let mut sites = Vec::new();
        visit_arguments(block, &mut |blocks, argument| {
            sites.push(Site { file: self, blocks: blocks.to_vec(), argument });
        });
        sites
    }
}

/// With only their `for_each`: without a schema, the other properties could be arguments or blocks.
fn repeated_json_blocks(source: &Source) -> Vec<Block> {
    let mut schema = BodySchema::new().block("module", ["name"]);
    for kind in ["resource", "data", "ephemeral"] {
        schema = schema.block(kind, ["type", "name"]);
    }
    let (top_level, ..) = parse_json_file(source).0.partial_content(&schema);
    let blocks = top_level.blocks.into_iter().map(|block| {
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
        if depth == 0 {
            return match content.get("count") {
                Some(argument) => Some(Self { name: "count".into(), argument, depth }),
                None => Some(Self { name: "each".into(), argument: content.get("for_each")?, depth }),
            };
        }
        if block.kind != "dynamic" {
            return None;
        }
        let name = match content.get("iterator") {
            Some(iterator) => iterator.expr.as_keyword()?,
            None => block.effective_kind().clone(),
        };
        Some(Self { name, argument: content.get("for_each")?, depth })
    }

    /// The loops whose names `argument` can use, outermost first.
    pub(super) fn around(blocks: &[&'f Block], argument: &Attribute) -> Vec<Self> {
        let loops = blocks.iter().enumerate().filter_map(|(depth, block)| Self::of(block, depth));
        loops.filter(|around| around.argument.span != argument.span).collect()
    }

    pub(super) fn is_count(&self) -> bool {
        self.argument.name == "count"
    }

    /// `X` of `count = length(X)`.
    pub(super) fn counted(&self) -> Option<&'f Expr> {
        if self.is_count() { sole_argument(&self.argument.expr, &["length"]) } else { None }
    }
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
    pub(super) fn top_block(&self) -> &'f Block {
        self.blocks[0]
    }

    pub(super) fn loops(&self) -> Vec<Loop<'f>> {
        Loop::around(&self.blocks, self.argument)
    }

    /// The references to a loop's name in the top-level block, but for those where an inner loop hides the name.
    pub(super) fn uses(&self, of: &Loop<'f>) -> Vec<Use<'f>> {
        let mut uses = Vec::new();
        visit_arguments(self.top_block(), &mut |blocks, argument| {
            let innermost = Loop::around(blocks, argument).into_iter().rfind(|around| around.name == of.name);
            if innermost.is_none_or(|innermost| innermost.argument.span != of.argument.span) {
                return;
            }
            let is_at_destroy = blocks.get(1).is_some_and(|block| is_destroy_provisioner(block));
            for traversal in free_traversals(&argument.expr) {
                if traversal.root == of.name && !traversal.steps.is_empty() {
                    uses.push(Use { traversal, is_at_destroy });
                }
            }
        });
        uses
    }

    pub(super) fn traversal_at(&self, span: Span) -> Option<&'f Traversal> {
        free_traversals(&self.argument.expr).into_iter().find(|traversal| traversal.span().contains(span))
    }

    pub(super) fn resource_name(&self) -> Option<ResourceName> {
        let block = self.top_block();
        let mode =
            [Mode::Managed, Mode::Data, Mode::Ephemeral].into_iter().find(|mode| block.kind == mode.keyword())?;
        let [type_name, name] = &block.labels[..] else { return None };
        Some(ResourceName { mode, type_name: type_name.text.clone(), name: name.text.clone() })
    }

    /// The label of the top-level block, if it is of this kind.
    pub(super) fn label_of(&self, kind: &str) -> Option<&'f Str> {
        let block = self.top_block();
        if block.kind == kind { Some(&block.labels.first()?.text) } else { None }
    }

    /// Of the top-level block, with what override files set. `None` for a kind that has no instances.
    pub(super) fn repetition(&self) -> Option<&'f Repetition> {
        let module = self.file.module();
        match self.resource_name() {
            Some(name) => Some(&module.resources.get(&name)?.repetition),
            None => Some(&module.calls.get(self.label_of("module")?)?.repetition),
        }
    }

    /// Of the top-level block.
    pub(super) fn schema(&self, evaluation: Option<Evaluation<'_>>) -> Option<Arc<Schema>> {
        if let Some(provider) = self.label_of("provider") {
            return evaluation?.provider_schema(self.file.module().provider_sources.get(provider)?);
        }
        self.file.graph.schema_of(self.file.modules[0], &self.resource_name()?).cloned()
    }

    /// The module that the top-level block calls.
    pub(super) fn callee(&self) -> Option<&'f Module> {
        let modules = &self.file.config().modules;
        let child = modules[self.file.modules[0]].children.get(self.label_of("module")?)?;
        Some(&modules[*child].module)
    }

    /// Edits that put a [`MASK`] over each secret that is written out in the top-level block.
    pub(super) fn masks(&self, evaluation: Evaluation<'_>) -> Vec<Edit> {
        self.masks_by(self.schema(Some(evaluation)).as_deref())
    }

    /// As [`Site::masks`], given the schema of the top-level block.
    pub(super) fn masks_by(&self, schema: Option<&Schema>) -> Vec<Edit> {
        let mut secrets = Vec::new();
        visit_arguments(self.top_block(), &mut |blocks, argument| {
            if self.takes_secret(schema, blocks, &argument.name) {
                secrets.push(&argument.expr);
            }
            argument.expr.walk(&mut |expr| secrets.extend(sole_argument(expr, &["sensitive"])));
        });
        secrets.into_iter().filter(|expr| has_literal(expr)).map(|expr| Edit::new(expr.span, MASK)).collect()
    }

    /// Whether the argument `name` of the innermost of `blocks` is one for a secret.
    fn takes_secret(&self, schema: Option<&Schema>, blocks: &[&Block], name: &str) -> bool {
        let member = schema.and_then(|schema| member(&schema.block, &blocks[1..], name));
        let variable = self.callee().and_then(|module| module.variables.get(name));
        let is_credential = blocks.iter().any(|block| block.kind == "connection")
            && (name.ends_with("password") || name.ends_with("private_key"));
        member.is_some_and(holds_secret) || variable.is_some_and(|variable| variable.is_secret()) || is_credential
    }

    /// The text under `span`, after those of `edits` that lie in it.
    pub(super) fn text<'e>(&self, span: Span, edits: impl IntoIterator<Item = &'e Edit>) -> String {
        edited(&self.file.source, span, edits)
    }

    pub(super) fn is_same_text(&self, one: &Expr, other: &Expr) -> bool {
        self.file.source.slice(one.span) == self.file.source.slice(other.span)
    }
}

fn is_destroy_provisioner(block: &Block) -> bool {
    let when = block.body.as_native().and_then(|content| content.get("when")?.expr.as_keyword());
    block.kind == "provisioner" && when.is_some_and(|when| when == "destroy")
}

fn has_literal(expr: &Expr) -> bool {
    let mut found = false;
    expr.walk(&mut |part| found |= matches!(part.kind, ExprKind::Literal(_)));
    found
}

fn holds_secret(member: &Member) -> bool {
    member.write_only || member.sensitive || member.nested.as_ref().is_some_and(|nested| nested.block.has_sensitive())
}

/// The member `name` of the innermost of `blocks`, which are nested in a body of `schema`.
pub(super) fn member<'s>(mut schema: &'s BlockSchema, blocks: &[&Block], name: &str) -> Option<&'s Member> {
    for block in without_content(blocks) {
        schema = &schema.member(block.effective_kind())?.nested.as_ref()?.block;
    }
    schema.member(name)
}
