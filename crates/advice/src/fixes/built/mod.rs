//! References whose last name is built from a string, such as `data.x."rg_${var.stage}".id`, and the table that
//! takes their place.

mod declarations;
mod reference;
mod trial;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use oxisol_engine::inspect::Evaluation;
use oxisol_syntax::{Code, Diagnostic, Edit, Fix, Source, Sources, Span, is_identifier, quote};

use self::declarations::Declarations;
use self::reference::BuiltReference;
use self::trial::Verdict;
use super::names::free_name;
use crate::suggestion::{addition, attach, first_of, laid_out};

const MOST_NAMED: usize = 20;

const WHY: &str = "References are static: they decide the order in which everything is evaluated, before any value \
                   is known. So a name in one cannot be built from a string.";

/// Explains such references in one module, whose files need not parse.
pub(super) struct BuiltReferences<'s> {
    files: Vec<Arc<Source>>,
    sources: &'s Sources,
    declarations: OnceCell<Declarations>,
}

impl<'s> BuiltReferences<'s> {
    pub(super) fn new(files: Vec<Arc<Source>>, sources: &'s Sources) -> Self {
        Self { files, sources, declarations: OnceCell::new() }
    }

    /// If there is such a reference at `span`, gives the `errors` about it their real reason and a fix.
    pub(super) fn explain(&self, span: Span, errors: &mut [&mut Diagnostic], evaluation: Option<Evaluation<'_>>) {
        let Some(source) = self.files.iter().find(|source| source.id == span.file) else { return };
        let Some(built) = BuiltReference::at(source, span) else { return };
        let fix = if built.names_blocks() { self.tried_table(&built) } else { in_brackets(&built) };
        for error in errors {
            if built.names_blocks() {
                error.code = Some(Code::BuiltReference);
                error.summary = "Reference built from a string".to_owned();
                error.detail = WHY.to_owned();
            }
            attach(&fix, error, self.sources, evaluation);
        }
    }

    fn declarations(&self) -> &Declarations {
        self.declarations.get_or_init(|| Declarations::read(&self.files))
    }

    /// The table, unless its key would miss.
    fn tried_table(&self, built: &BuiltReference<'_>) -> Fix {
        let declarations = self.declarations();
        let owner = built.owner;
        // A table that listed what refers to the table would make a cycle.
        let dependents = declarations.dependents_of(built.span);
        let others = declarations.addresses().filter(|address| !dependents.contains(address));
        let names: BTreeSet<_> = others.filter_map(|address| address.strip_prefix(owner)?.strip_prefix('.')).collect();

        let table = self.table(built, &names);
        let Verdict::Misses { example, mended, rests_on_default } = trial::judge(built, &names, declarations) else {
            return table;
        };
        let given = if rests_on_default { "with the variables' defaults, " } else { "" };
        let miss = format!("{given}the name gives {owner}.{example}, which is not declared.");
        match mended {
            Some(name) => {
                let mended = BuiltReference { name, ..*built };
                let title = format!("{miss} {} fits: look that up in a table.", mended.name_expression());
                Fix::guess(title, self.table(&mended, &names).edits)
            }
            None if rests_on_default && !table.edits.is_empty() => {
                Fix::guess(format!("{miss} If a run gives one of these names, look it up in a table."), table.edits)
            }
            None if names.is_empty() => table,
            None => {
                let known = first_of(names.iter(), MOST_NAMED, ", ");
                Fix::guess(format!("{miss} Correct the name first. These exist: {known}."), Vec::new())
            }
        }
    }

    /// Adds a local value that lists those of the owner's `names` which could be meant, and looks the one up in it.
    fn table(&self, built: &BuiltReference<'_>, names: &BTreeSet<&str>) -> Fix {
        let owner = built.owner;
        let (prefix, key, suffix) = built.prefix_key_and_suffix();
        let mut rows = String::new();
        for name in names.iter().filter(|name| built.could_give(name)) {
            if let Some(row_key) = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix)) {
                rows += &format!("{} = {owner}.{name}\n", object_key(row_key));
            }
        }
        if rows.is_empty() {
            let title = format!(
                "nothing in this module has such a name. List what you mean in a table, \
                 locals {{ table = {{ KEY = {owner}.NAME }} }}, and write local.table[{key}]"
            );
            return Fix::new(title, Vec::new());
        }

        let words = [owner.rsplit('.').next().unwrap_or(owner), prefix, suffix];
        let words = words.iter().map(|word| word.trim_matches(['_', '-'])).filter(|word| !word.is_empty());
        let wanted = format!("{}_by_name", words.collect::<Vec<_>>().join("_"));
        let local = free_name(&wanted, |name| self.declarations().has(&format!("local.{name}")));
        let table = laid_out(&format!("locals {{\n{local} = {{\n{rows}}}\n}}"), 0);
        let edits = vec![
            addition(&table, &self.files, built.span.file, self.sources),
            Edit::new(built.span, format!("local.{local}[{key}]{}", built.steps)),
        ];
        Fix::new("list all that the name can stand for in a table, and look the one up in it.", edits)
    }
}

/// The owner is a value, whose attributes can be picked by any string.
fn in_brackets(built: &BuiltReference<'_>) -> Fix {
    let indexed = format!("{}[{}]{}", built.owner, built.name_expression(), built.steps);
    Fix::new("a computed key goes in brackets.", vec![Edit::new(built.span, indexed)])
}

fn object_key(key: &str) -> String {
    if is_identifier(key) && !matches!(key, "for" | "null" | "true" | "false") { key.to_owned() } else { quote(key) }
}
