//! From the bodies of a folder's files to a [`Module`].

mod call;
mod common;
mod declarations;
mod language;
mod lifecycle;
mod provider;
mod refactoring;
mod resource;
mod settings;
mod values;

use std::collections::btree_map::Entry;

use oxisol_syntax::{Body, Code, Diagnostic, Diagnostics, FileId, Sources, Span};

pub(crate) use common::schema;
use declarations::Declarations;
pub use values::RESERVED_VARIABLES;

use crate::{FileRole, Module, Resource};

/// A parsed configuration file.
pub(crate) struct File {
    pub(crate) id: FileId,
    pub(crate) body: Body,
    pub(crate) role: FileRole,
}

/// Each method reports what is wrong and goes on, so that one run shows all the independent mistakes.
pub(crate) struct Decoder<'a> {
    pub(crate) sources: &'a Sources,
    pub(crate) diagnostics: Diagnostics,
}

/// `files` are ordered by role, and then by name.
pub(crate) fn module(files: &[File], sources: &Sources) -> (Module, Diagnostics) {
    decode(files, sources, true)
}

/// Goes on after a version constraint that is not met.
pub(crate) fn module_of_any_version(files: &[File], sources: &Sources) -> (Module, Diagnostics) {
    decode(files, sources, false)
}

fn decode(files: &[File], sources: &Sources, stops_at_versions: bool) -> (Module, Diagnostics) {
    let mut decoder = Decoder { sources, diagnostics: Diagnostics::new() };
    let mut declarations = Declarations::default();
    for file in files {
        decoder.declare(file, &mut declarations);
    }
    let mut module = Module { locals: declarations.locals, ..Module::default() };
    for (block, role) in &declarations.settings {
        decoder.settings(block, *role, &mut module);
    }
    for block in &declarations.languages {
        decoder.language(block, &mut module);
    }
    // What a newer release would accept is no mistake of its own.
    let unmet = language::unmet_versions(&module, sources);
    if stops_at_versions && !unmet.is_empty() {
        return (module, unmet);
    }
    decoder.diagnostics.extend(unmet);
    for declaration in &declarations.blocks {
        decoder.block(declaration, &mut module);
    }
    decoder.check_imports(&module);
    decoder.name_providers(&mut module);
    (module, decoder.diagnostics)
}

impl Decoder<'_> {
    fn block(&mut self, declaration: &declarations::Declaration, module: &mut Module) {
        let block = &declaration.block;
        match block.kind.as_str() {
            "variable" => {
                let variable = self.variable(block, &declaration.superseded);
                module.variables.insert(variable.name.clone(), variable);
            }
            "output" => {
                if let Some(output) = self.output(block) {
                    module.outputs.insert(output.name.clone(), output);
                }
            }
            "module" => {
                if let Some(call) = self.call(block) {
                    module.calls.insert(call.name.clone(), call);
                }
            }
            "provider" => {
                if let Some(provider) = self.provider(block) {
                    module.provider_blocks.insert(provider.name.clone(), provider);
                }
            }
            "moved" => module.moved.extend(self.moved(block)),
            "removed" => module.removed.extend(self.removed(block)),
            "import" => module.imports.extend(self.import(block)),
            "check" => {
                let (check, data) = self.check(block);
                module.checks.insert(check.name.clone(), check);
                if let Some(data) = data {
                    self.add_resource(data, module);
                }
            }
            _ => {
                let resource = self.resource(block, &declaration.lifecycle_overrides);
                self.add_resource(resource, module);
            }
        }
    }

    /// Only the data source of a `check` block can still collide here.
    fn add_resource(&mut self, resource: Resource, module: &mut Module) {
        match module.resources.entry(resource.name.clone()) {
            Entry::Occupied(first) => {
                let summary = format!("Duplicate data \"{}\" configuration", resource.name.type_name);
                self.duplicate(&summary, &resource.name.to_string(), first.get().span, resource.span);
            }
            Entry::Vacant(place) => {
                place.insert(resource);
            }
        }
    }

    pub(crate) fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    pub(crate) fn error(&mut self, span: Span, summary: impl Into<String>, detail: impl Into<String>) {
        self.report(Diagnostic::error(summary, detail).at(span));
    }

    pub(crate) fn duplicate(&mut self, summary: &str, what: &str, first: Span, second: Span) {
        let detail = format!("There is already {what} at {}.", self.sources.location(first));
        self.report(
            Diagnostic::error(summary, detail)
                .code(Code::DuplicateDeclaration)
                .at(second)
                .related(first, "also declared here")
                .hint("remove or rename one of the two"),
        );
    }
}
