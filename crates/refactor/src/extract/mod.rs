//! Moves blocks into a new module.
//!
//! A reference that leaves the moved blocks becomes a variable, and one that enters them becomes an output. The blocks
//! keep their text otherwise.

mod crossing;
mod interface;
mod paths;
mod providers;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_advice::editing::{laid_out, visit_arguments, with_line_endings_of_file};
use oxisol_config::{FileRole, ModuleId, ROOT, is_local, join_path};
use oxisol_lang::free_traversals;
use oxisol_model::Mode;
use oxisol_project::ProjectContext;
use oxisol_syntax::{Diagnostic, Diagnostics, Edit, Fix, Span, quote};
use oxisol_value::Str;

use self::interface::Interface;
use self::providers::Providers;
use crate::check::Relocation;
use crate::index::Declaration;
use crate::layout::{Style, removals};
use crate::rename::check_free;
use crate::request::{Original, Proposal};
use crate::{Index, Name, Occurrence, Role, Symbol, moved, refusal};

struct Extraction<'a> {
    index: &'a Index<'a>,
    context: &'a ProjectContext,
    /// The module that the blocks leave.
    module: ModuleId,
    /// The name of the new `module` block.
    call: Name,
    folder: Str,
    /// By their lines, so in the order of the text. There is at least one.
    blocks: BTreeMap<Span, (Symbol, Declaration<'a>)>,
    symbols: HashSet<Symbol>,
}

pub(crate) fn propose(
    original: &Original<'_>,
    folder: &str,
    call: &str,
    addresses: &[String],
) -> Result<Proposal, Diagnostic> {
    let extraction = Extraction::new(original, folder, call, addresses)?;
    let mut relocation = Relocation::default();
    for symbol in &extraction.symbols {
        relocation.rename(extraction.index, symbol, &[extraction.call.clone(), symbol.name.clone()]);
    }
    let title = match addresses {
        [only] => format!("Move {only} into {call}"),
        _ => format!("Move {} blocks into {call}", extraction.blocks.len()),
    };
    Ok(Proposal { fix: Fix::new(title, extraction.edits()?), relocation, warnings: Diagnostics::new() })
}

impl<'a> Extraction<'a> {
    fn new(original: &'a Original<'a>, folder: &str, call: &str, addresses: &[String]) -> Result<Self, Diagnostic> {
        let index = &original.index;
        let symbols: Vec<Symbol> = addresses.iter().map(|address| index.parse(address)).try_collect()?;
        let Ok(module) = symbols.iter().map(|symbol| symbol.module).all_equal_value() else {
            return Err(refusal("The blocks to extract must all be in one module."));
        };
        let mut blocks = BTreeMap::new();
        for symbol in &symbols {
            let can_move = match &symbol.name {
                Name::Resource(resource) => resource.mode != Mode::List,
                Name::Call(_) => true,
                Name::Variable(_) | Name::Local(_) | Name::Output(_) => false,
            };
            if !can_move {
                return Err(refusal(format!("{} is not a resource, a data source or a module call.", symbol.name))
                    .hint("leave it out; the new module gets a variable for each value that it needs"));
            }
            let declaration = index.declaration(symbol)?;
            blocks.insert(declaration.lines, (symbol.clone(), declaration));
        }

        // The address may leave out the module that the blocks are in.
        let given = index.parse(call)?;
        let new_call = Symbol { module, name: given.name };
        if !matches!(new_call.name, Name::Call(_)) || ![ROOT, module].contains(&given.module) {
            return Err(refusal(format!("`{call}` is not the address of a module call beside the blocks."))
                .hint("write `oxisol refactor extract -to=FOLDER module.NAME ADDRESS...`"));
        }
        check_free(index, &new_call, None)?;

        let context = &original.loaded.project.context;
        let folder = paths::relative(context, ".", folder);
        if context.files().list(&folder).unwrap_or_default().iter().any(|name| FileRole::of(name).is_some()) {
            return Err(refusal(format!("{folder} already holds a module.")).hint("give -to a new or an empty folder"));
        }
        Ok(Self { index, context, module, call: new_call.name, folder, blocks, symbols: symbols.into_iter().collect() })
    }

    fn edits(&self) -> Result<Vec<Edit>, Diagnostic> {
        let mut interface = Interface::new(self.index, self.module, self.references_out());
        let providers = Providers::of(self)?;
        let mut styles = HashMap::default();
        let mut texts = Vec::new();
        for (symbol, declaration) in self.blocks.values() {
            let Declaration { source, lines, .. } = declaration;
            let text = source.edited(*lines, &self.edits_inside(symbol, declaration, &mut interface)?);
            texts.push(styles.entry(source.id).or_insert_with(|| Style::of(source)).lay_out(text));
        }
        let mut edits = self.edits_outside(&mut interface)?;

        let source =
            paths::module_source(self.context, &self.index.config.modules[self.module].directory, &self.folder);
        let sections = [format!("source = {}", quote(&source)), providers.argument(), interface.arguments()];
        let body = sections.iter().filter(|section| !section.is_empty()).join("\n\n");
        let call = format!("module {} {{\n{body}\n}}", quote(self.call.word()));
        edits.extend(self.replace_blocks(&laid_out(&call, 0)));
        edits.extend(self.moved_blocks());

        let newline = self.blocks.values().next().map_or("\n", |(_, first)| Style::of(&first.source).newline);
        let blocks = texts.iter().map(|text| text.trim_end_matches(['\r', '\n'])).join(&newline.repeat(2));
        edits.push(self.new_file("main.tf", blocks + newline));
        let generated = [
            ("variables.tf", interface.variables()),
            ("outputs.tf", interface.outputs()),
            ("versions.tf", providers.block()),
        ];
        for (name, text) in generated.into_iter().filter(|(_, text)| !text.is_empty()) {
            edits.push(self.new_file(name, format!("{}\n", laid_out(&text, 0)).replace('\n', newline)));
        }
        Ok(edits)
    }

    fn new_file(&self, name: &str, text: String) -> Edit {
        Edit::new(self.index.config.sources.insert(join_path(&self.folder, name), "").whole(), text)
    }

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

    fn references_out(&self) -> impl Iterator<Item = &Occurrence> {
        self.blocks.keys().flat_map(|lines| self.index.within(*lines)).filter(|it| self.leads_out(it))
    }

    fn edits_inside(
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

    fn edits_outside(&self, interface: &mut Interface<'_>) -> Result<Vec<Edit>, Diagnostic> {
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

    /// The call takes the place of the first block, and the others are removed.
    fn replace_blocks(&self, call: &str) -> Vec<Edit> {
        let sources = &self.index.config.sources;
        let mut places = self.blocks.keys().copied();
        let first = places.next().map(|lines| Edit::new(lines, format!("{call}\n")));
        let mut edits: Vec<Edit> = first.iter().map(|edit| with_line_endings_of_file(edit, sources)).collect();
        for (file, lines) in &places.chunk_by(|lines| lines.file) {
            if let Some(source) = sources.get(file) {
                edits.extend(removals(&source, lines));
            }
        }
        edits
    }

    fn moved_blocks(&self) -> Option<Edit> {
        let names = self.blocks.values().map(|(symbol, _)| &symbol.name).filter(|name| name.holds_objects());
        let moves: Vec<_> = names.map(|name| (name, format!("{}.{name}", self.call))).collect();
        let beside = self.blocks.keys().next()?.file;
        if moves.is_empty() { None } else { Some(moved::blocks(self.index.config, self.module, beside, moves)) }
    }
}

fn cannot_cross(occurrence: &Occurrence) -> Diagnostic {
    refusal(format!("This must name {} within its own module.", occurrence.symbol.name))
        .at(occurrence.spelling())
        .hint("extract both blocks or neither")
}
