//! Reads test files and mock files. A test names the declarations of the module that each of its runs is for.

use oxisol_config::{ModuleId, is_local, join_path};
use oxisol_syntax::{Attribute, Block, Body, Content};

use super::Role;
use super::reader::{BlockType, Reader, content_of};
use crate::{Name, Symbol};

const BLOCK_TYPES: &[BlockType] = &[
    ("run", &["name"]),
    ("variable", &["name"]),
    ("mock_provider", &["name"]),
    ("variables", &[]),
    ("module", &[]),
    ("plan_options", &[]),
    ("override_resource", &[]),
    ("override_data", &[]),
    ("override_module", &[]),
];

impl Reader<'_, '_> {
    pub(super) fn test_file(&mut self, body: &Body) {
        let content = content_of(body, BLOCK_TYPES);
        let runs = content.blocks_of("run").filter_map(|run| {
            let module = self.module_of_run(&content_of(&run.body, BLOCK_TYPES));
            Some((run.labels.first()?.text.clone(), module))
        });
        self.runs = Some(runs.collect());
        self.test_content(&content);
    }

    /// `None` for a module that only the tests use.
    fn module_of_run(&self, run: &Content) -> Option<ModuleId> {
        let Some(block) = run.blocks_of("module").next() else { return Some(self.module) };
        let content = content_of(&block.body, &[]);
        let source = content.get("source")?.expr.as_string().filter(|source| is_local(source))?;
        self.index.folders.get(&join_path(&self.index.config.modules[self.module].directory, source)).copied()
    }

    fn test_content(&mut self, content: &Content) {
        for Attribute { name, expr, .. } in &content.attributes {
            match name.as_str() {
                "expect_failures" => self.static_references(expr, Role::OwnName),
                _ => self.expression(expr),
            }
        }
        for block in &content.blocks {
            self.test_block(block);
        }
    }

    fn test_block(&mut self, block: &Block) {
        match (block.kind.as_str(), block.labels.first()) {
            ("run", _) => self.run(block),
            ("variables", _) => self.variables(block, Some(self.module)),
            ("variable", Some(label)) => {
                let symbol = Symbol { module: self.module, name: Name::Variable(label.text.clone()) };
                self.note_word(symbol, label.span, Role::Assignment);
                self.nested_block(block);
            }
            ("mock_provider", _) => self.test_content(&content_of(&block.body, BLOCK_TYPES)),
            ("override_resource" | "override_data" | "override_module", _) => self.override_block(block),
            ("plan_options", _) => {
                for option in content_of(&block.body, &[]).attributes {
                    for target in option.expr.as_list().unwrap_or_default() {
                        self.address(target, Role::Target);
                    }
                }
            }
            _ => self.nested_block(block),
        }
    }

    fn run(&mut self, block: &Block) {
        let mut content = content_of(&block.body, BLOCK_TYPES);
        let module = self.module_of_run(&content);
        // The values of a run's variables come from the file's, whichever module the run is for.
        for variables in content.blocks.extract_if(.., |inner| inner.kind == "variables") {
            self.variables(&variables, module);
        }
        if let Some(module) = module {
            let file_module = std::mem::replace(&mut self.module, module);
            self.test_content(&content);
            self.module = file_module;
        }
    }

    fn variables(&mut self, block: &Block, owner: Option<ModuleId>) {
        for Attribute { name, name_span, expr, .. } in block.body.attributes().0 {
            if let Some(module) = owner {
                self.note_word(Symbol { module, name: Name::Variable(name) }, name_span, Role::Assignment);
            }
            self.expression(&expr);
        }
    }

    fn override_block(&mut self, block: &Block) {
        let content = content_of(&block.body, &[]);
        let module = content.get("target").and_then(|target| self.address_of_module(&target.expr, Role::Target));
        for attribute in content.attributes.iter().filter(|attribute| attribute.name != "target") {
            self.expression(&attribute.expr);
        }
        let Some((module, outputs)) = module.zip(content.get("outputs")) else { return };
        for item in outputs.expr.as_map().unwrap_or_default() {
            if let Some(name) = item.key.as_string().cloned().or(item.key.as_keyword()) {
                self.note_word(Symbol { module, name: Name::Output(name) }, item.key.span, Role::Assignment);
            }
        }
    }
}
