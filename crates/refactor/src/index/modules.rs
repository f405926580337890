//! Reads the blocks of a configuration file.

use oxisol_config::RESERVED_VARIABLES;
use oxisol_model::{Mode, ResourceName};
use oxisol_syntax::{Attribute, Block, Body, Content};

use super::Role;
use super::reader::{BlockType, Reader, content_of};
use crate::{Name, Symbol};

const TYPE_AND_NAME: &[&str] = &["type", "name"];

const TOP_LEVEL: &[BlockType] = &[
    ("resource", TYPE_AND_NAME),
    ("data", TYPE_AND_NAME),
    ("ephemeral", TYPE_AND_NAME),
    ("action", TYPE_AND_NAME),
    ("list", TYPE_AND_NAME),
    ("module", &["name"]),
    ("variable", &["name"]),
    ("output", &["name"]),
    ("provider", &["name"]),
    ("check", &["name"]),
    ("locals", &[]),
    ("moved", &[]),
    ("removed", &[]),
    ("import", &[]),
    ("terraform", &[]),
];

impl Reader<'_, '_> {
    pub(super) fn module_file(&mut self, body: &Body) {
        let blocks = content_of(body, TOP_LEVEL).blocks;
        for block in &blocks {
            self.top_level_block(block);
        }
        self.index.blocks.insert(self.source.id, blocks);
    }

    fn top_level_block(&mut self, block: &Block) {
        if let Some((name, label)) = declared_name(block).zip(block.labels.last()) {
            self.note_word(Symbol { module: self.module, name }, label.span, Role::Declaration);
        }
        let block_types: &[BlockType] = match block.kind.as_str() {
            "locals" => &[],
            "check" => &[("data", TYPE_AND_NAME)],
            _ => &[("lifecycle", &[])],
        };
        let content = content_of(&block.body, block_types);
        for attribute in &content.attributes {
            self.top_level_argument(block, attribute);
        }
        for inner in &content.blocks {
            match (block.kind.as_str(), inner.kind.as_str()) {
                ("check", "data") => self.top_level_block(inner),
                (_, "lifecycle") => self.lifecycle(inner),
                _ => self.nested_block(inner),
            }
        }
    }

    fn top_level_argument(&mut self, block: &Block, Attribute { name, name_span, expr, .. }: &Attribute) {
        match (block.kind.as_str(), name.as_str()) {
            ("locals", _) => {
                let symbol = Symbol { module: self.module, name: Name::Local(name.clone()) };
                self.note_word(symbol, *name_span, Role::Declaration);
                self.expression(expr);
            }
            // In JSON these are plain strings, whatever they look like.
            ("variable", "default" | "description" | "type") | ("output", "description") => {}
            ("moved", _) => self.address(expr, Role::Moved),
            ("removed", "from") => self.address(expr, Role::Removed),
            ("import", "to") => self.address(expr, Role::Target),
            (_, "depends_on") => self.static_references(expr, Role::DependsOn),
            ("module", argument) if !RESERVED_VARIABLES.contains(&argument) => {
                if let Some(module) = block.labels.first().and_then(|call| self.index.callee(self.module, &call.text)) {
                    self.note_word(Symbol { module, name: Name::Variable(name.clone()) }, *name_span, Role::Assignment);
                }
                self.expression(expr);
            }
            _ => self.expression(expr),
        }
    }

    fn lifecycle(&mut self, block: &Block) {
        let content = content_of(&block.body, &[("action_trigger", &[])]);
        for Attribute { name, expr, .. } in &content.attributes {
            match name.as_str() {
                // These are the resource's own attributes, which only look like references.
                "ignore_changes" => {}
                "replace_triggered_by" | "actions" => self.static_references(expr, Role::OwnName),
                _ => self.expression(expr),
            }
        }
        for inner in &content.blocks {
            self.lifecycle(inner);
        }
    }

    pub(super) fn nested_block(&mut self, block: &Block) {
        let Content { attributes, blocks } = content_of(&block.body, &[]);
        let (outside, inside): (Vec<_>, Vec<_>) = attributes.iter().partition(|it| it.name == "for_each");
        for attribute in outside {
            self.expression(&attribute.expr);
        }

        let outer_loops = self.loop_variables.len();
        if block.kind == "dynamic" {
            let iterator = inside.iter().find(|it| it.name == "iterator").and_then(|it| it.expr.as_keyword());
            self.loop_variables.push((iterator.unwrap_or_else(|| block.effective_kind().clone()), None));
        }
        for attribute in inside {
            self.expression(&attribute.expr);
        }
        for inner in &blocks {
            self.nested_block(inner);
        }
        self.loop_variables.truncate(outer_loops);
    }
}

fn declared_name(block: &Block) -> Option<Name> {
    match (block.kind.as_str(), &block.labels[..]) {
        ("module", [name]) => Some(Name::Call(name.text.clone())),
        ("variable", [name]) => Some(Name::Variable(name.text.clone())),
        ("output", [name]) => Some(Name::Output(name.text.clone())),
        (keyword, [type_name, name]) => {
            let mode = Mode::of_keyword(keyword)?;
            Some(Name::Resource(ResourceName { mode, type_name: type_name.text.clone(), name: name.text.clone() }))
        }
        _ => None,
    }
}
