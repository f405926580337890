//! Every place where the project's own files name a declaration.
//!
//! The engine's graph also records references, but it needs schemas, and it does not see variable files, test files or
//! what an override file hides. So the index parses the files again, and goes by their syntax alone.

mod addresses;
mod callers;
mod companions;
mod expressions;
mod lookup;
mod modules;
mod reader;
mod test_files;

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use oxisol_config::{Config, Module, ModuleId, is_variable_file, join_path};
use oxisol_project::ProjectContext;
use oxisol_syntax::{Block, Diagnostic, Expr, FileId, Source, Span, Step};
use oxisol_value::Str;

pub(crate) use self::lookup::Declaration;
use crate::{Name, Symbol, TEST_FOLDER, refusal};

pub struct Index<'c> {
    pub(crate) config: &'c Config,
    /// For each folder, the first module that is read from it.
    folders: HashMap<&'c Str, ModuleId>,
    /// Sorted by place. A name that nothing declares has its occurrences too.
    occurrences: Vec<Occurrence>,
    /// Positions in `occurrences`.
    by_symbol: HashMap<Symbol, Vec<usize>>,
    /// The top-level blocks of each configuration file, in order.
    blocks: HashMap<FileId, Vec<Block>>,
    /// For a module, a place that takes all its outputs as one value, and so depends on their names.
    whole_uses: HashMap<ModuleId, Span>,
    /// The folders below the project's that hold configurations of their own, such as `examples/complete`.
    nested_roots: BTreeSet<Str>,
    /// The files that have a syntax error.
    unparsed: Vec<Arc<Source>>,
}

#[derive(Clone, Debug)]
pub struct Occurrence {
    pub symbol: Symbol,
    /// Only the [`Name::word`], without quotes.
    pub span: Span,
    pub role: Role,
    /// Where a reference or an address starts to spell the name: at `data` in `module.m.data.a.b`.
    pub(crate) start: u32,
    /// The attribute or the literal key that follows the name.
    pub(crate) next_step: Option<Step>,
    /// If no step follows, the expression around the name.
    pub(crate) context: Option<Expr>,
    /// In a reference, the attribute after an instance key or a splat: `.id` in `aws_subnet.a[*].id`.
    pub(crate) instance_attribute: Option<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A block's label, or the name of a local value. An override file declares a name again.
    Declaration,
    /// The name of an argument that sets a variable, or that stands in for an output in a test.
    Assignment,
    /// A reference in an expression.
    Value,
    DependsOn,
    /// In `replace_triggered_by`, `actions` or `expect_failures`, which take only a name of their own module.
    OwnName,
    /// The target of an `import` block, or a target in a test.
    Target,
    /// In the `from` of a `removed` block.
    Removed,
    /// In a `moved` block.
    Moved,
}

impl Occurrence {
    fn new(symbol: Symbol, span: Span, role: Role) -> Self {
        Self { symbol, span, role, start: span.start, next_step: None, context: None, instance_attribute: None }
    }

    /// The whole name as a reference spells it, such as `aws_vpc.main`.
    pub(crate) fn spelling(&self) -> Span {
        Span { start: self.start, ..self.span }
    }

    /// As [`Self::spelling`], with the attribute or the literal key that follows.
    pub(crate) fn spelling_with_step(&self) -> Span {
        self.spelling().to(self.next_step.as_ref().map_or(self.span, |step| step.span))
    }
}

impl<'c> Index<'c> {
    /// Reads the project's own modules, with the variable files and test files in and below their folders.
    /// `variable_files` names further ones for the root module, as `-var-file` does.
    pub fn new(config: &'c Config, context: &ProjectContext, variable_files: &[&str]) -> Self {
        let mut index = Self {
            config,
            folders: HashMap::default(),
            occurrences: Vec::new(),
            by_symbol: HashMap::default(),
            blocks: HashMap::default(),
            whole_uses: HashMap::default(),
            nested_roots: BTreeSet::new(),
            unparsed: Vec::new(),
        };
        for (id, node) in config.modules.iter().enumerate().filter(|(_, node)| !node.module.is_missing) {
            index.folders.entry(&node.directory).or_insert(id);
        }
        for module in 0..config.modules.len() {
            if index.canonical(module) == module && index.is_editable(module) {
                companions::read_folder(&mut index, context, module, variable_files);
            }
        }

        index.occurrences.sort_by_key(|occurrence| occurrence.span);
        for (position, occurrence) in index.occurrences.iter().enumerate() {
            index.by_symbol.entry(occurrence.symbol.clone()).or_default().push(position);
        }
        index
    }

    /// The symbol that `name` is in a module.
    pub fn symbol(&self, module: ModuleId, name: Name) -> Symbol {
        Symbol { module: self.canonical(module), name }
    }

    /// The name that a cursor at this byte is in or just after. `file` is as [`Source::name`] gives it.
    pub fn at(&self, file: &str, offset: u32) -> Option<&Occurrence> {
        let is_in_file = |span: Span| self.config.sources.get(span.file).is_some_and(|source| source.name == file);
        self.occurrences.iter().find(|it| it.start <= offset && offset <= it.span.end && is_in_file(it.span))
    }

    /// In the order of the text, the declarations included. Installed modules have none in their own files.
    pub fn occurrences(&self, symbol: &Symbol) -> impl Iterator<Item = &Occurrence> + use<'_> {
        self.by_symbol.get(symbol).into_iter().flatten().map(|position| &self.occurrences[*position])
    }

    pub(crate) fn within(&self, span: Span) -> &[Occurrence] {
        let first = self.occurrences.partition_point(|it| (it.span.file, it.span.start) < (span.file, span.start));
        let rest = &self.occurrences[first..];
        &rest[..rest.partition_point(|occurrence| span.contains(occurrence.span))]
    }

    /// The paths of the variable files that set a variable, but for those of the tests.
    pub(crate) fn variable_files_with(&self, variable: &Symbol) -> Vec<Str> {
        let sources = self.occurrences(variable).filter_map(|it| self.config.sources.get(it.span.file));
        let paths = sources.map(|source| source.name.clone());
        paths.filter(|path| is_variable_file(path) && join_path(path, "..") != TEST_FOLDER).collect()
    }

    /// Each place in the tree of modules that is read from the same folder as `module`.
    pub(crate) fn modules_in_folder_of(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        (0..self.config.modules.len()).filter(move |other| self.canonical(*other) == self.canonical(module))
    }

    pub(crate) fn module(&self, id: ModuleId) -> &'c Module {
        &self.config.modules[id].module
    }

    fn canonical(&self, module: ModuleId) -> ModuleId {
        self.folders.get(&self.config.modules[module].directory).copied().unwrap_or(module)
    }

    fn is_editable(&self, module: ModuleId) -> bool {
        self.config.is_own(module) && !self.module(module).is_missing
    }

    /// The module that a `module` block in `caller` leads to.
    pub(crate) fn callee(&self, caller: ModuleId, call: &str) -> Option<ModuleId> {
        self.config.modules[caller].children.get(call).map(|child| self.canonical(*child))
    }

    /// A place that takes all the outputs of a module as one value.
    pub(crate) fn whole_use(&self, module: ModuleId) -> Option<Span> {
        self.whole_uses.get(&module).copied()
    }

    /// Refuses a symbol that is not declared in the project's own files, or that an edit could miss somewhere.
    pub(crate) fn check_editable(&self, symbol: &Symbol) -> Result<(), Diagnostic> {
        let Symbol { module, name } = symbol;
        if !self.is_editable(*module) {
            let path = &self.config.modules[*module].path;
            return Err(refusal(format!("{name} belongs to {path}, whose files are downloaded."))
                .hint("make the change in the module's own repository"));
        }
        if name.declaration_in(self.module(*module)).is_none() {
            return Err(self.undeclared(*module, name));
        }
        if let Some(file) = self.unparsed.iter().find(|file| file.text.contains(name.word().as_str())) {
            return Err(refusal(format!("{} may use {name}, and has a syntax error.", file.name)));
        }
        for occurrence in self.occurrences(symbol) {
            let Some(source) = self.config.sources.get(occurrence.span.file) else { continue };
            if !source.is_utf8() {
                return Err(refusal(format!("{} uses {name}, and is not valid UTF-8.", source.name))
                    .hint("save the file as UTF-8"));
            }
            // Inside a JSON string with escapes, the parser gives every part the span of the whole string.
            if source.slice(occurrence.span) != name.word() {
                return Err(refusal(format!("{name} is used in a string with escapes, which cannot be edited."))
                    .at(occurrence.span)
                    .hint("write the expression without backslashes, or in a .tf file"));
            }
        }
        Ok(())
    }
}
