//! Moves blocks into a new module.
//!
//! A reference that leaves the moved blocks becomes a variable, and one that enters them becomes an output. The blocks
//! keep their text otherwise.

mod crossing;
mod interface;
mod paths;
mod providers;
mod references;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_advice::editing::{laid_out, with_line_endings_of_file};
use oxisol_config::{FileRole, ModuleId, ROOT, join_path};
use oxisol_model::Mode;
use oxisol_project::ProjectContext;
use oxisol_syntax::{Diagnostic, Edit, Fix, Span, quote};
use oxisol_value::Str;

use self::interface::Interface;
use self::providers::Providers;
use crate::check::Relocation;
use crate::index::Declaration;
use crate::layout::{Style, removals};
use crate::rename::check_free;
use crate::request::{Original, Proposal};
use crate::{Index, Name, Symbol, moved, refusal};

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
    Ok(Proposal { fix: Fix::new(title, extraction.edits()?), relocation, warnings: extraction.early_reads() })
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

        let newline = self.blocks.values().next().map_or("\n", |(_, first)| first.source.newline());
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
