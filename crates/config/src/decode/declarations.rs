//! The top-level blocks of all files, with duplicates refused and override files merged in.

use std::collections::{BTreeMap, HashMap};

use oxisol_syntax::{Block, Body, BodySchema, Diagnostic};
use oxisol_value::Str;

use super::common::{constant_string, schema};
use super::{Decoder, File};
use crate::{FileRole, Local};

#[derive(Default)]
pub(super) struct Declarations {
    pub(super) blocks: Vec<Declaration>,
    pub(super) locals: BTreeMap<Str, Local>,
    /// The `terraform` blocks.
    pub(super) settings: Vec<(Block, FileRole)>,
    pub(super) languages: Vec<Block>,
    /// Into `blocks`, by the type and the labels.
    positions: HashMap<[Str; 3], usize>,
}

pub(super) struct Declaration {
    pub(super) block: Block,
    /// Unlike other nested blocks, a resource's `lifecycle` is overridden argument by argument.
    pub(super) lifecycle_overrides: Vec<Block>,
    /// What the body was before each override.
    pub(super) superseded: Vec<Body>,
}

impl Declaration {
    fn new(block: Block) -> Self {
        Self { block, lifecycle_overrides: Vec::new(), superseded: Vec::new() }
    }
}

fn shared_blocks() -> BodySchema {
    BodySchema::new().block("variable", ["name"]).block("locals", []).block("provider", ["name"])
}

fn file_schema(role: FileRole) -> &'static BodySchema {
    if role == FileRole::Query {
        return schema!(shared_blocks().block("list", ["type", "name"]));
    }
    schema!(
        shared_blocks()
            .block("terraform", [])
            .block("language", [])
            .block("output", ["name"])
            .block("module", ["name"])
            .block("resource", ["type", "name"])
            .block("data", ["type", "name"])
            .block("ephemeral", ["type", "name"])
            .block("action", ["type", "name"])
            .block("check", ["name"])
            .block("moved", [])
            .block("removed", [])
            .block("import", [])
    )
}

/// What no two blocks may share: the type and two labels. A provider's alias counts as its second label.
fn identity(block: &Block) -> [Str; 3] {
    let label = |position: usize| block.labels.get(position).map(|label| label.text.clone()).unwrap_or_default();
    if block.kind != "provider" {
        return [block.kind.clone(), label(0), label(1)];
    }
    let (content, ..) = block.body.partial_content(schema!(BodySchema::new().optional(["alias"])));
    let alias = content.get("alias").and_then(|alias| constant_string(&alias.expr).ok());
    [block.kind.clone(), label(0), alias.unwrap_or_default()]
}

fn describe([kind, first, second]: &[Str; 3]) -> String {
    match (kind.as_str(), second.is_empty()) {
        (_, true) => format!("{kind} \"{first}\""),
        ("provider", false) => format!("{kind} \"{first}\" with the alias \"{second}\""),
        (_, false) => format!("{kind} \"{first}\" \"{second}\""),
    }
}

fn duplicate_summary([kind, first, _]: &[Str; 3]) -> String {
    match kind.as_str() {
        "variable" => "Duplicate variable declaration".into(),
        "output" => "Duplicate output definition".into(),
        "module" => "Duplicate module call".into(),
        "provider" => "Duplicate provider configuration".into(),
        _ => format!("Duplicate {kind} \"{first}\" configuration"),
    }
}

fn missing_base_summary(kind: &str) -> &'static str {
    match kind {
        "variable" => "Missing base variable declaration to override",
        "output" => "Missing base output definition to override",
        "module" => "Missing module call to override",
        "provider" => "Missing base provider configuration for override",
        "data" => "Missing data resource to override",
        _ => "Missing resource to override",
    }
}

impl Decoder<'_> {
    pub(super) fn declare(&mut self, file: &File, all: &mut Declarations) {
        let (content, mut problems) = file.body.content(file_schema(file.role));
        for problem in problems.iter_mut() {
            match problem.span.map(|span| self.sources.text(span)).as_deref() {
                Some("list") => problem.hint = Some("list blocks belong in a .tfquery.hcl file".into()),
                Some("symbols") => {
                    problem.hint = Some("Oxisol does not have OpenTofu's experimental symbol libraries".into());
                }
                Some("required_providers" | "backend" | "cloud" | "required_version") => {
                    problem.hint = Some("put it inside a terraform { ... } block".into());
                }
                _ => {}
            }
        }
        self.diagnostics.extend(problems);
        let is_override = file.role == FileRole::Override;
        for block in content.blocks {
            match block.kind.as_str() {
                "terraform" => all.settings.push((block, file.role)),
                "locals" => self.declare_locals(&block, is_override, all),
                "check" | "language" | "moved" | "removed" | "import" if is_override => self.refuse_override(&block),
                "language" => all.languages.push(block),
                "moved" | "removed" | "import" => all.blocks.push(Declaration::new(block)),
                _ => self.declare_named(block, is_override, all),
            }
        }
    }

    fn declare_named(&mut self, block: Block, is_override: bool, all: &mut Declarations) {
        let identity = identity(&block);
        // A default provider configuration exists even where no block declares it.
        let is_implied = block.kind == "provider" && identity[2].is_empty();
        match all.positions.get(&identity).map(|position| &mut all.blocks[*position]) {
            Some(base) if is_override => self.merge(base, &block),
            Some(first) => {
                let what = format!("a block {}", describe(&identity));
                self.duplicate(&duplicate_summary(&identity), &what, first.block.header_span, block.header_span);
            }
            None if is_override && !is_implied => {
                let detail =
                    format!("No other file declares {}, so there is nothing to override.", describe(&identity));
                self.error(block.header_span, missing_base_summary(&block.kind), detail);
            }
            None => {
                all.positions.insert(identity, all.blocks.len());
                all.blocks.push(Declaration::new(block));
            }
        }
    }

    fn declare_locals(&mut self, block: &Block, is_override: bool, all: &mut Declarations) {
        for attribute in self.diagnostics.absorb(block.body.attributes()) {
            let name = attribute.name;
            let span = attribute.span;
            self.check_name("Invalid local value name", "local value", &name, attribute.name_span);
            match all.locals.get(&name) {
                Some(first) if !is_override => self.duplicate(
                    "Duplicate local value definition",
                    &format!("a local value \"{name}\""),
                    first.span,
                    span,
                ),
                None if is_override => {
                    let detail = format!("No other file defines local.{name}, so there is nothing to override.");
                    self.error(span, "Missing base local value definition to override", detail);
                }
                _ => {
                    all.locals.insert(name.clone(), Local { name, expr: attribute.expr, span });
                }
            }
        }
    }

    fn merge(&mut self, base: &mut Declaration, newer: &Block) {
        // These parts are not replaced as others are.
        let special = match newer.kind.as_str() {
            "variable" => schema!(BodySchema::new().block("validation", [])),
            "output" => schema!(BodySchema::new().optional(["depends_on"]).block("precondition", [])),
            "module" => schema!(BodySchema::new().optional(["depends_on"])),
            "resource" | "data" | "ephemeral" => {
                schema!(BodySchema::new().optional(["depends_on"]).block("lifecycle", []))
            }
            _ => schema!(BodySchema::new()),
        };
        let (content, rest) = self.partial_content(&newer.body, special);
        if let Some(first) = self.depends_on(&content).first() {
            self.error(first.span(), "Unsupported override", "An override file cannot set depends_on.");
        }
        for block in content.blocks {
            if block.kind == "lifecycle" {
                base.lifecycle_overrides.push(block);
            } else {
                self.refuse_override(&block);
            }
        }
        let merged = base.block.body.merge(&rest);
        base.superseded.push(std::mem::replace(&mut base.block.body, merged));
    }

    pub(super) fn refuse_override(&mut self, block: &Block) {
        let detail = format!("An override file cannot hold {} blocks.", block.kind);
        let summary = match block.kind.as_str() {
            kind @ ("moved" | "removed" | "import") => format!("Cannot override '{kind}' blocks"),
            kind => format!("Can't override {kind} blocks"),
        };
        let error = Diagnostic::error(summary, detail).hint("move the block to an ordinary file");
        self.report(error.at(block.header_span));
    }
}
