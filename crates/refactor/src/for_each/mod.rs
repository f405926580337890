//! Turns `count` into `for_each`, keyed by one of the block's arguments.
//!
//! The new expressions are equivalent to the old ones for any values of the variables. The `moved` blocks are not: each
//! pairs an index with a key as they are today. So [`states`] makes sure that those pairs hold for every state.

mod block;
mod keys;
mod references;
mod states;

use oxisol_config::{ROOT, Repetition};
use oxisol_model::{InstanceKey, ModuleInstance};
use oxisol_project::Result;
use oxisol_syntax::{Attribute, Diagnostic, Diagnostics, Edit, Expr, Fix};

use self::block::Rewrite;
use self::keys::Keys;
use crate::check::{Moment, Place, Relocation, Trial};
use crate::index::Declaration;
use crate::request::{Original, Proposal};
use crate::{Index, Symbol, moved, refusal};

/// A resource or a module call with `count`.
struct Counted<'a> {
    symbol: Symbol,
    declaration: Declaration<'a>,
    count: &'a Attribute,
    /// As the user named it.
    key_path: &'a str,
    /// The expression that gives each instance its key.
    key: &'a Expr,
}

pub(crate) fn propose(original: &Original<'_>, address: &str, key_path: &str) -> Result<Proposal> {
    let Original { loaded, engine, index, states } = original;
    let stored = &states.current;
    let counted = Counted::find(index, address, key_path)?;
    // `for_each` must be known in the first plan of a new state too.
    let trial = Trial::new(engine, loaded.project.inputs.values.clone(), Moment::FirstPlan, stored);
    trial.evaluate();
    loaded.project.context.check(trial.run.take_diagnostics())?;
    trial.run.evaluation().note_secrets_of_state(&stored.state);
    let keys = Keys::evaluate(index, &counted, &trial)?;
    if keys.all().next().is_none() {
        return Err(refusal(format!("{address} has no instance with these variables, so there is no key to move to."))
            .at(counted.count.span)
            .hint("give the variables of a state that has instances, with -var or -var-file")
            .into());
    }

    let rewrite = Rewrite::new(index, &counted, &keys, trial.run.evaluation());
    let references = references::edits(index, &counted.symbol, &keys, rewrite.ordered_keys())?;
    let mut edits = rewrite.edits(references.use_ordered_keys);
    edits.extend(references.edits);

    let mut relocation = Relocation::default();
    for (module, position, key) in keys.all() {
        relocation.rekey(Place::new(module, counted.symbol.name.clone(), position), key);
    }
    let mut warnings = Diagnostics::new();
    if counted.symbol.name.holds_objects() {
        edits.push(moved_blocks(original, &counted, &keys)?);
        states::check_workspaces(original, &counted, &keys, &trial)?;
        states::check_variable_files(original, &counted, &keys)?;
        warnings.extend(states::warning(&keys));
    }
    let fix = Fix::new(format!("Key the instances of {address} by {key_path}"), edits);
    Ok(Proposal { fix, relocation, warnings })
}

impl<'a> Counted<'a> {
    fn find(index: &'a Index<'_>, address: &str, key_path: &'a str) -> Result<Self, Diagnostic> {
        let symbol = index.parse(address)?;
        index.check_editable(&symbol)?;
        let module = index.module(symbol.module);
        let no_count = || refusal(format!("{address} has no count.")).at(symbol.name.declaration_in(module));
        if !matches!(symbol.name.repetition_in(module), Some(Repetition::Count(_))) {
            return Err(no_count());
        }

        let declaration = index.declaration(&symbol)?;
        let block = declaration.block;
        let content = block.body.as_native().ok_or_else(no_count)?;
        let count = content.get("count").ok_or_else(no_count)?;
        let arguments = || content.attributes.iter().filter(|argument| argument.name != "count");
        let mut words = key_path.split('.');
        let argument = words.next().and_then(|name| arguments().find(|argument| argument.name == name));
        let Some(key) = argument.and_then(|argument| words.try_fold(&argument.expr, item_of)) else {
            return Err(refusal(format!("{address} does not set \"{key_path}\"."))
                .at(block.header_span)
                .suggest(key_path, arguments().map(|argument| argument.name.as_str()))
                .hint("give -key an argument whose value differs for each instance, such as a name"));
        };
        if declaration.source.slice(key.span).starts_with("<<") {
            return Err(refusal(format!("\"{key_path}\" is a heredoc, which makes no key.")).at(key.span));
        }
        Ok(Self { symbol, declaration, count, key_path, key })
    }
}

/// The value of `name` in `{ name = value }`.
fn item_of<'e>(object: &'e Expr, name: &str) -> Option<&'e Expr> {
    let has_name = |key: &Expr| key.as_string().cloned().or(key.as_keyword()).is_some_and(|key| key == name);
    object.as_map()?.iter().rfind(|item| has_name(&item.key)).map(|item| &item.value)
}

/// Keys that a module fixes by itself hold for all its callers, so their blocks go into the module. Any others go into
/// the root module, with the address of each module instance.
fn moved_blocks(original: &Original<'_>, counted: &Counted<'_>, keys: &Keys) -> Result<Edit, Diagnostic> {
    let index = &original.index;
    let Symbol { module, name } = &counted.symbol;
    let beside = counted.declaration.source.id;
    let addresses = |instance: &ModuleInstance, position: InstanceKey, key: InstanceKey| {
        (Place::new(instance, name.clone(), position), Place::new(instance, name.clone(), key))
    };
    if let Some(fixed) = keys.fixed() {
        let moves = keys::pairs(fixed).map(|(position, key)| addresses(&ModuleInstance::default(), position, key));
        return Ok(moved::blocks(index.config, *module, beside, moves));
    }
    if let Some(callers) = original.other_callers(*module) {
        return Err(refusal(format!(
            "{callers} The keys depend on the caller, and one without moved blocks of its own would destroy its \
             instances of {name}."
        )));
    }
    let moves = keys.all().map(|(instance, position, key)| addresses(instance, position, key));
    Ok(moved::blocks(index.config, ROOT, beside, moves))
}
