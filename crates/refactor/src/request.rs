//! Takes a refactoring from what the user asked for to edited files that have passed the check.

use oxisol_config::inputs::{Origin, VariableFlag};
use oxisol_config::{ModuleId, ROOT};
use oxisol_engine::inspect::destinations;
use oxisol_engine::{Engine, Parallelism};
use oxisol_model::{Silent, State};
use oxisol_project::{Loaded, Project, ProjectContext, Result};
use oxisol_syntax::{Diagnostic, Diagnostics, Fix};

use crate::check::{self, Relocation, States};
use crate::{EditedFiles, Index, Name, Symbol, extract, for_each, refusal};

/// Addresses are as the user typed them, from the root module and without instance keys.
pub enum Request<'a> {
    /// `new` is an address, or only its last word.
    Rename { old: &'a str, new: &'a str },
    /// `key` is an argument of the block, or a path into one, such as `tags.Name`.
    ForEach { address: &'a str, key: &'a str },
    /// `call` is the address of the new `module` block.
    Extract { folder: &'a str, call: &'a str, addresses: &'a [String] },
}

pub struct Refactored {
    pub title: String,
    pub edited_files: EditedFiles,
    /// About what lies outside the project's files, and so was neither edited nor checked.
    pub warnings: Diagnostics,
    /// A downloaded module has a new address, under which it is not installed yet.
    pub needs_init: bool,
}

/// The project before the refactoring.
pub(crate) struct Original<'a> {
    pub loaded: &'a Loaded,
    pub engine: &'a Engine<'a>,
    pub index: Index<'a>,
    pub states: States,
}

impl Original<'_> {
    /// See [`Index::other_callers`].
    pub(crate) fn other_callers(&self, module: ModuleId) -> Option<String> {
        self.index.other_callers(self.loaded.project.context.files(), module)
    }
}

/// A refactoring that is not checked yet.
pub(crate) struct Proposal {
    pub fix: Fix,
    pub relocation: Relocation,
    pub warnings: Diagnostics,
}

/// Works out a refactoring and checks it. It reads the state, but configures no provider and writes nothing.
pub fn refactor(context: &ProjectContext, variables: &[VariableFlag], request: &Request<'_>) -> Result<Refactored> {
    let refactored = edit_and_check(context, variables, request);
    // Loading repeats the configuration's own warnings, which `validate` is there to show.
    context.take_warnings();
    refactored
}

fn edit_and_check(context: &ProjectContext, variables: &[VariableFlag], request: &Request<'_>) -> Result<Refactored> {
    let project = Project::load(context, variables)?;
    project.require_files()?;
    context.check(project.undeclared_variables())?;
    let loaded = project.load_all()?;
    let engine = loaded.engine(&Silent, Parallelism::default())?;
    // A mistake in the `moved` blocks that are there must not be taken for the edit's.
    destinations(&loaded.config, &State::default(), std::iter::empty())?;
    let variable_files = variables.iter().filter_map(|flag| match flag {
        VariableFlag::File(path) => Some(path.as_str()),
        VariableFlag::Value(_) | VariableFlag::Expression(..) => None,
    });
    let index = Index::new(&loaded.config, context, &variable_files.collect::<Vec<_>>());
    let original = Original { loaded: &loaded, engine: &engine, index, states: States::read(&loaded) };

    let Proposal { fix, relocation, mut warnings } = match *request {
        Request::Rename { old, new } => propose_rename(&original, old, new)?,
        Request::ForEach { address, key } => for_each::propose(&original, address, key)?,
        Request::Extract { folder, call, addresses } => extract::propose(&original, folder, call, addresses)?,
    };
    let mut edited_files = EditedFiles::new(context);
    edited_files.edit(&fix.edits)?;
    let edited = check::check(&original, &edited_files, &relocation, variables)?;
    warnings.extend(unread_state(&original.states));
    let needs_init = edited.snapshot.modules != loaded.config.snapshot.modules;
    Ok(Refactored { title: fix.title, edited_files, warnings, needs_init })
}

fn unread_state(states: &States) -> Option<Diagnostic> {
    let cause = states.errors.iter().find(|diagnostic| diagnostic.is_error())?;
    Some(Diagnostic::warning("A state was not read", format!("The edit was checked without it. {cause}")))
}

fn propose_rename(original: &Original<'_>, old: &str, new: &str) -> Result<Proposal, Diagnostic> {
    let index = &original.index;
    let symbol = index.parse(old)?;
    let renamed = if new.contains('.') {
        index.parse(new)?
    } else {
        Symbol { module: symbol.module, name: symbol.name.with_word(new.into()) }
    };
    if renamed.module != symbol.module || renamed.name != symbol.name.with_word(renamed.name.word().clone()) {
        return Err(refusal(format!("{old} and {new} differ in more than their last word."))
            .hint("a rename keeps the module and the type; to move a block into a module, use `refactor extract`"));
    }
    let fix = crate::rename(index, &symbol, renamed.name.word())?;
    check_environment(original, &symbol, &renamed)?;

    let mut relocation = Relocation::default();
    relocation.rename(index, &symbol, std::slice::from_ref(&renamed.name));
    let warnings = outside_users(original, &symbol).into_iter().collect();
    Ok(Proposal { fix, relocation, warnings })
}

/// A value in the environment under the old name would be ignored without a word, and the default used in its place.
fn check_environment(original: &Original<'_>, old: &Symbol, new: &Symbol) -> Result<(), Diagnostic> {
    let is_set = |symbol: &Symbol| {
        let assignments = original.loaded.project.assignments.0.get(symbol.name.word());
        assignments.into_iter().flatten().any(|assignment| assignment.origin == Origin::Environment)
    };
    if old.module != ROOT || !matches!(old.name, Name::Variable(_)) || !is_set(old) || is_set(new) {
        return Ok(());
    }
    Err(refusal(format!("TF_VAR_{} sets {}, and would no longer do so.", old.name.word(), old.name))
        .hint(format!("first set TF_VAR_{} to the same value, wherever the other is set", new.name.word())))
}

/// Variables and outputs have users that the project's files do not show.
fn outside_users(original: &Original<'_>, Symbol { module, name }: &Symbol) -> Option<Diagnostic> {
    let word = name.word();
    let detail = match name {
        Name::Variable(_) if *module == ROOT => format!(
            "Also rename it wherever TF_VAR_{word}, -var, a workspace variable or a file elsewhere sets it. A value \
             under the old name is ignored, and the default is used."
        ),
        Name::Output(_) if *module == ROOT => {
            format!("Other states and scripts may read the output \"{word}\", which the next apply removes.")
        }
        Name::Variable(_) | Name::Output(_) => {
            format!("{} Only the uses of {name} in this one were renamed.", original.other_callers(*module)?)
        }
        _ => return None,
    };
    Some(Diagnostic::warning("The old name may be used elsewhere", detail))
}
