//! `mock_provider` and `override_*` blocks, and mock files.

use std::collections::BTreeMap;

use oxisol_model::{Mode, Target};
use oxisol_syntax::{Block, BodySchema, Content, Diagnostic, Span};

use super::{Command, MockProvider, MockType, Override};
use crate::decode::{Decoder, schema};
use crate::files::{self, Files};
use crate::shape;

pub(super) const COMMANDS: [(&str, Command); 2] = [("plan", Command::Plan), ("apply", Command::Apply)];

pub(super) fn with_overrides() -> BodySchema {
    BodySchema::new().block("override_resource", []).block("override_data", [])
}

fn mock_data() -> BodySchema {
    with_overrides().block("mock_resource", ["type"]).block("mock_data", ["type"]).block("mock_ephemeral", ["type"])
}

impl Decoder<'_> {
    pub(super) fn mock_provider(&mut self, block: &Block, files: &dyn Files) -> Option<MockProvider> {
        let schema = schema!(mock_data().optional(["alias", "source", "override_during", "for_each"]));
        let content = self.content(&block.body, schema);
        let mut mock = MockProvider {
            name: self.provider_name(block, &content)?,
            for_each: content.get("for_each").map(|for_each| for_each.expr.clone()),
            during: self.during(&content, Command::Apply),
            types: BTreeMap::new(),
            overrides: Vec::new(),
            span: block.header_span,
        };
        self.add_mocks(&content, &mut mock);
        if let Some(directory) = self.string(&content, "source") {
            // What the block itself says wins.
            let shared = self.mock_files(files, &directory, block.header_span);
            self.add_mocks(&shared, &mut mock);
        }
        Some(mock)
    }

    /// The blocks of all the mock files in a folder.
    fn mock_files(&mut self, files: &dyn Files, directory: &str, span: Span) -> Content {
        let unreadable =
            |error| Diagnostic::error("Failed to read mock data directory", format!("{directory}: {error}.")).at(span);
        let names = self.diagnostics.take(files.list(directory).map_err(unreadable)).unwrap_or_default();
        let mut all = Content::default();
        let extensions = [(".tfmock.hcl", ".tofumock.hcl"), (".tfmock.json", ".tofumock.json")];
        for files::Selected { name, .. } in files::select(&names, &extensions) {
            if let Some((_, body)) =
                files::parse(files, self.sources, &files::join(directory, name), &mut self.diagnostics)
            {
                all.blocks.extend(self.content(&body, schema!(mock_data())).blocks);
            }
        }
        all
    }

    /// Adds what `mock` does not have yet.
    fn add_mocks(&mut self, content: &Content, mock: &mut MockProvider) {
        let mut types: BTreeMap<_, MockType> = BTreeMap::new();
        let kinds = [("mock_resource", Mode::Managed), ("mock_data", Mode::Data), ("mock_ephemeral", Mode::Ephemeral)];
        for (kind, mode) in kinds {
            for block in content.blocks_of(kind) {
                let content =
                    self.content(&block.body, schema!(BodySchema::new().optional(["defaults", "override_during"])));
                let defaults = content.get("defaults").map(|defaults| defaults.expr.clone());
                let mocked = MockType { defaults, during: self.during(&content, mock.during), span: block.header_span };
                let type_name = &block.labels[0].text;
                if let Some(first) = types.insert((mode, type_name.clone()), mocked) {
                    self.duplicate(
                        &format!("Duplicate {kind} block"),
                        &format!("a block {kind} \"{type_name}\""),
                        first.span,
                        block.header_span,
                    );
                }
            }
        }
        // Of two entries for one type, `append` keeps the one that the mock had already.
        types.append(&mut mock.types);
        mock.types = types;
        let mut overrides = self.overrides(content, mock.during);
        overrides.retain(|new| mock.overrides.iter().all(|old| old.target != new.target));
        mock.overrides.extend(overrides);
    }

    fn during(&mut self, content: &Content, default: Command) -> Command {
        self.keyword(content, "override_during", &COMMANDS).unwrap_or(default)
    }

    pub(super) fn overrides(&mut self, content: &Content, during: Command) -> Vec<Override> {
        let mut all: Vec<Override> = Vec::new();
        for block in content.blocks.iter().filter(|block| block.kind.starts_with("override_")) {
            let Some(new) = self.override_block(block, during) else { continue };
            match all.iter().find(|other| other.target == new.target) {
                Some(first) => self.duplicate(
                    &format!("Duplicate {} block", block.kind),
                    &format!("an override of {}", new.target),
                    first.span,
                    new.span,
                ),
                None => all.push(new),
            }
        }
        all
    }

    fn override_block(&mut self, block: &Block, during: Command) -> Option<Override> {
        let (mode, argument, what) = match block.kind.as_str() {
            "override_resource" => (Some(Mode::Managed), "values", "a managed resource"),
            "override_data" => (Some(Mode::Data), "values", "a data source"),
            _ => (None, "outputs", "a module"),
        };
        let content =
            self.content(&block.body, &BodySchema::new().required("target").optional([argument, "override_during"]));
        let expr = &content.get("target")?.expr;
        let without_wildcards = shape::without_wildcards(expr);
        let target = match &without_wildcards {
            Some(traversal) => self.diagnostics.take(Target::from_traversal(traversal))?,
            None => self.target(expr)?,
        };
        if target.resource().map(|resource| resource.name.mode) != mode {
            self.error(
                expr.span,
                "Invalid override target",
                format!("{} needs {what}, and {target} is not one.", block.kind),
            );
        }
        let values = content.get(argument).map(|values| values.expr.clone());
        Some(Override {
            target,
            has_wildcard: without_wildcards.is_some(),
            values,
            during: self.during(&content, during),
            target_span: expr.span,
            span: block.header_span,
        })
    }
}
