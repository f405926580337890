//! Rewrites the references and the addresses that cross the new module's boundary.

use itertools::Itertools;
use oxisol_advice::editing::visit_arguments;
use oxisol_config::{is_local, join_path};
use oxisol_lang::free_traversals;
use oxisol_model::Mode;
use oxisol_syntax::{Diagnostic, Diagnostics, Edit, Span, quote};

use super::interface::Interface;
use super::{Extraction, paths};
use crate::index::Declaration;
use crate::{Name, Occurrence, Role, Symbol, refusal};

impl Extraction<'_> {
    fn is_inside(&self, span: Span) -> bool {
        let last_before = self.blocks.range(..=Span { end: u32::MAX, ..span }).next_back();
        last_before.is_some_and(|(lines, _)| lines.contains(span))
    }

    /// Whether an occurrence in a moved block refers to something that stays behind.
    fn leads_out(&self, Occurrence { symbol, role, .. }: &Occurrence) -> bool {
        matches!(role, Role::Value | Role::DependsOn | Role::OwnName)
            && symbol.module == self.module
            && !self.symbols.contains(symbol)
            && symbol.name.declaration_in(self.index.module(self.module)).is_some()
    }

    pub(super) fn references_out(&self) -> impl Iterator<Item = &Occurrence> {
        self.blocks.keys().flat_map(|lines| self.index.within(*lines)).filter(|it| self.leads_out(it))
    }

    pub(super) fn edits_inside(
        &self,
        symbol: &Symbol,
        declaration: &Declaration<'_>,
        interface: &mut Interface<'_>,
    ) -> Result<Vec<Edit>, Diagnostic> {
        let mut edits = Vec::new();
        for occurrence in self.index.within(declaration.lines).iter().filter(|it| self.leads_out(it)) {
            if occurrence.role == Role::OwnName {
                return Err(cannot_cross(occurrence));
            }
            edits.extend(interface.through_variable(occurrence));
        }
        // In the new module, this would be another folder.
        visit_arguments(declaration.block, &mut |_, argument| {
            for traversal in free_traversals(&argument.expr) {
                if traversal.to_string() == "path.module" {
                    edits.push(Edit::new(traversal.span(), interface.caller_path()));
                }
            }
        });

        if let Name::Call(name) = &symbol.name
            && let Some(call) = self.index.module(self.module).calls.get(name)
            && let Some(source) = call.source.as_string().filter(|source| is_local(source))
        {
            let callee = join_path(&self.index.config.modules[self.module].directory, &source.replace('\\', "/"));
            edits.push(Edit::new(call.source.span, quote(&paths::module_source(self.context, &self.folder, &callee))));
        }
        Ok(edits)
    }

    pub(super) fn edits_outside(&self, interface: &mut Interface<'_>) -> Result<Vec<Edit>, Diagnostic> {
        self.check_imports()?;
        let call = &self.call;
        let occurrences = self.symbols.iter().flat_map(|symbol| self.index.occurrences(symbol));
        let mut edits: Vec<Edit> = Vec::new();
        for occurrence in occurrences.filter(|it| !self.is_inside(it.span)).sorted_by_key(|it| it.span) {
            match occurrence.role {
                Role::Value => edits.extend(interface.through_output(occurrence, call)),
                Role::DependsOn => edits.push(self.dependency_on_call(occurrence, edits.last())),
                Role::Target | Role::Removed => {
                    edits.push(Edit::new(occurrence.spelling(), format!("{call}.{}", occurrence.symbol.name)));
                }
                Role::OwnName => return Err(cannot_cross(occurrence)),
                Role::Declaration | Role::Assignment | Role::Moved => {}
            }
        }
        Ok(edits)
    }

    /// Neighbours in one `depends_on` that both become the module are written once.
    fn dependency_on_call(&self, occurrence: &Occurrence, previous: Option<&Edit>) -> Edit {
        let span = occurrence.spelling_with_step();
        let call = self.call.to_string();
        if let Some(previous) =
            previous.filter(|it| it.span.file == span.file && (it.text == call || it.text.is_empty()))
            && self.index.config.sources.text(Span { start: previous.span.end, end: span.start, ..span }).trim() == ","
        {
            return Edit::new(Span { start: previous.span.end, ..span }, "");
        }
        Edit::new(span, call)
    }

    /// A data source waits for the changes of a resource that it names. Through a variable or an output, it waits only
    /// for a value that is unknown, and an argument of the resource is not.
    pub(super) fn early_reads(&self) -> Diagnostics {
        let resources = &self.index.module(self.module).resources;
        let mut warnings = Diagnostics::new();
        for reader in resources.values().filter(|it| it.name.mode == Mode::Data && it.depends_on.is_empty()) {
            let symbol = Symbol { module: self.module, name: Name::Resource(reader.name.clone()) };
            let Ok(declaration) = self.index.declaration(&symbol) else { continue };
            for reference in self.index.within(declaration.lines) {
                if let Name::Resource(name) = &reference.symbol.name
                    && name.mode == Mode::Managed
                    && self.symbols.contains(&reference.symbol) != self.symbols.contains(&symbol)
                    && let Some(step) = reference.instance_attribute.as_ref().or(reference.next_step.as_ref())
                    && let Some(arguments) = resources.get(name).and_then(|resource| resource.body.as_native())
                    && step.as_attribute().is_some_and(|attribute| arguments.get(attribute).is_some())
                {
                    let detail = format!("{} no longer waits until {name} is created or changed.", reader.name);
                    let warning =
                        Diagnostic::warning("A data source may be read earlier", detail).at(reference.spelling());
                    warnings.push(warning.hint("if it must wait, give it depends_on"));
                }
            }
        }
        warnings
    }

    fn check_imports(&self) -> Result<(), Diagnostic> {
        for import in self.index.module(self.module).imports.iter().filter(|import| !import.provider.is_implied) {
            if self.index.within(import.to.span).iter().any(|it| self.symbols.contains(&it.symbol)) {
                return Err(refusal("An import into a module cannot name a provider.")
                    .at(import.provider.span)
                    .hint("remove this argument; the import uses the provider of its resource"));
            }
        }
        Ok(())
    }
}

fn cannot_cross(occurrence: &Occurrence) -> Diagnostic {
    refusal(format!("This must name {} within its own module.", occurrence.symbol.name))
        .at(occurrence.spelling())
        .hint("extract both blocks or neither")
}
