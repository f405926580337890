//! The key that each index becomes.

use std::collections::BTreeSet;

use itertools::Itertools;
use oxisol_config::{ModuleId, ROOT, Subject};
use oxisol_engine::inspect::{Declaration, Expansion, Graph, ModuleScope, NodeId};
use oxisol_lang::free_traversals;
use oxisol_model::{InstanceKey, Mode, ModuleInstance};
use oxisol_syntax::{Diagnostic, quote};
use oxisol_value::{Str, Type, Value, convert};

use super::Counted;
use crate::check::Trial;
use crate::{Index, Name, refusal};

const PLACE_OF_RUN: [Subject; 4] = [Subject::Workspace, Subject::PathModule, Subject::PathRoot, Subject::PathCwd];

pub(super) struct Keys {
    /// For each instance of the block's module, the keys in the order of their indexes.
    pub by_module: Vec<(ModuleInstance, Vec<Str>)>,
    /// The argument is a string itself, and not a number that becomes one as a key.
    pub are_strings: bool,
    /// The variables of the root module that the keys or their number may depend on.
    pub root_variables: BTreeSet<Str>,
    /// They may depend on a variable of their module, on a data source, on the workspace or on a folder.
    may_vary: bool,
}

/// Each index with its key.
pub(super) fn pairs(keys: &[Str]) -> impl Iterator<Item = (InstanceKey, InstanceKey)> {
    (0..).zip(keys).map(|(position, key)| (InstanceKey::Index(position), InstanceKey::Name(key.clone())))
}

impl Keys {
    pub(super) fn evaluate(index: &Index<'_>, counted: &Counted<'_>, trial: &Trial<'_>) -> Result<Self, Diagnostic> {
        let evaluation = trial.run.evaluation();
        let mut keys =
            Self { by_module: Vec::new(), are_strings: true, root_variables: BTreeSet::new(), may_vary: false };
        for module in index.modules_in_folder_of(counted.symbol.module) {
            if !evaluation.is_expanded(module) || evaluation.has_unknown_instances(module) {
                let path = &index.config.modules[module].path;
                return Err(unknown(format!("The instances of {path} are not known")));
            }
            if takes_secret(evaluation.graph(), module, counted) {
                return Err(secret(counted));
            }
            for scope in evaluation.scopes(module) {
                let own = keys.evaluate_in(scope, counted, trial)?;
                keys.by_module.push((scope.address().clone(), own));
            }
            keys.note_sources(evaluation.graph(), module, counted);
        }
        Ok(keys)
    }

    /// Each instance of the block: that of its module, its index and its key.
    pub(super) fn all(&self) -> impl Iterator<Item = (&ModuleInstance, InstanceKey, InstanceKey)> {
        self.by_module.iter().flat_map(|(module, keys)| pairs(keys).map(move |(position, key)| (module, position, key)))
    }

    /// The keys, if they are the same wherever and however the module is used.
    pub(super) fn fixed(&self) -> Option<&[Str]> {
        if self.may_vary { None } else { self.by_module.iter().map(|(_, keys)| &keys[..]).all_equal_value().ok() }
    }

    /// The key of an index, if all instances of the module that have the index agree on it.
    pub(super) fn of_index(&self, index: &Value) -> Option<&Str> {
        let position = index.as_number()?.to_usize()?;
        self.by_module.iter().filter_map(|(_, keys)| keys.get(position)).all_equal_value().ok()
    }

    fn evaluate_in(
        &mut self,
        scope: ModuleScope<'_>,
        counted: &Counted<'_>,
        trial: &Trial<'_>,
    ) -> Result<Vec<Str>, Diagnostic> {
        let Counted { key, key_path, count, symbol, .. } = counted;
        let Some(expansion @ Expansion::Count(_)) = expansion(scope, &symbol.name, trial) else {
            return Err(unknown(format!("The count of {} is not known", symbol.name)).at(count.expr.span));
        };
        let mut keys = Vec::new();
        for position in 0..expansion.len() {
            let value = scope.with_each(&expansion.each(position)).evaluate(key)?;
            if !value.deep_marks().is_empty() || scope.evaluation().secrets().shown_within(&value) {
                return Err(secret(counted));
            }
            if !value.is_known() {
                return Err(unknown(format!("\"{key_path}\" is not known before an apply")).at(key.span));
            }
            let Some(text) = convert(&value, &Type::String).ok().and_then(|text| text.as_string().cloned()) else {
                let reason = format!("\"{key_path}\" is neither a string nor a number for the index {position}.");
                return Err(refusal(reason).at(key.span));
            };
            self.are_strings &= *value.ty() == Type::String;
            keys.push(text);
        }
        if let Some(repeated) = keys.iter().duplicates().next() {
            return Err(refusal(format!("Two instances have {key_path} = {}, and keys must differ.", quote(repeated)))
                .at(key.span)
                .hint("give -key another argument"));
        }
        Ok(keys)
    }

    fn note_sources(&mut self, graph: Graph<'_>, module: ModuleId, counted: &Counted<'_>) {
        let traversals = [&counted.count.expr, counted.key].into_iter().flat_map(free_traversals);
        let direct: Vec<_> = traversals.filter_map(|traversal| graph.resolved(module, traversal)).collect();
        let needed: Vec<NodeId> = graph.with_needs(direct.iter().filter_map(|reference| reference.target));
        let mut references = direct.into_iter().chain(needed.iter().flat_map(|id| graph.references(*id)));
        self.may_vary |= references.any(|reference| PLACE_OF_RUN.contains(&reference.subject));
        for id in needed {
            match graph.declaration(id) {
                Declaration::Variable(variable) => {
                    self.may_vary |= graph.module_of(id) == module;
                    if graph.module_of(id) == ROOT {
                        self.root_variables.insert(variable.name.clone());
                    }
                }
                Declaration::Block(block) => self.may_vary |= block.mode() == Mode::Data,
                _ => {}
            }
        }
    }
}

fn expansion<'t>(scope: ModuleScope<'t>, name: &Name, trial: &'t Trial<'_>) -> Option<&'t Expansion> {
    let evaluation = scope.evaluation();
    if let Name::Resource(resource) = name {
        let id = evaluation.graph().block_named(scope.module(), resource)?;
        return trial.run.expansion(id, scope.module_instance());
    }
    let callee = evaluation.config().modules[scope.module()].children.get(name.word())?;
    evaluation.call_expansion(*callee, scope.module_instance())
}

/// Whether the key's argument is one for a secret, whatever the value that it is given.
fn takes_secret(graph: Graph<'_>, module: ModuleId, counted: &Counted<'_>) -> bool {
    let argument = counted.key_path.split('.').next().unwrap_or_default();
    if let Name::Resource(resource) = &counted.symbol.name {
        let block = graph.block_named(module, resource).and_then(|id| graph.block(id));
        return block.and_then(|block| block.schema.block.member(argument)).is_some_and(|member| {
            member.sensitive || member.write_only || member.nested.as_ref().is_some_and(|it| it.block.has_sensitive())
        });
    }
    let modules = &graph.config().modules;
    let callee = modules[module].children.get(counted.symbol.name.word());
    callee.and_then(|callee| modules[*callee].module.variables.get(argument)).is_some_and(|it| it.is_secret())
}

/// It has no place, since the excerpt could show the secret.
fn secret(counted: &Counted<'_>) -> Diagnostic {
    refusal(format!("\"{}\" is sensitive, and keys are written into files and shown in plans.", counted.key_path))
        .hint("give -key another argument")
}

fn unknown(what: String) -> Diagnostic {
    refusal(format!("{what}, and for_each needs its keys in the first plan."))
        .hint("keys may come from variables that are set, and from data sources that are in the state")
}
