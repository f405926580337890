//! `removed` blocks: what happens to the objects of a block that was taken out of the configuration.

use oxisol_config::{Config, ModuleId, ROOT, Removed};
use oxisol_model::BlockAddress;
use oxisol_syntax::{Diagnostic, Diagnostics};

/// The `removed` block that covers a block, with the module that it is written in. The most specific one wins.
pub(crate) fn removed_block<'c>(config: &'c Config, block: &BlockAddress) -> Option<(ModuleId, &'c Removed)> {
    let calls = &block.module.0;
    let mut candidates = Vec::new();
    // Any module around the block may have one, with an address that is relative to that module.
    for depth in 0..=calls.len() {
        let Some(module) = config.descend(ROOT, &calls[..depth]) else {
            break;
        };
        let relative = &calls[depth..];
        for removed in &config.modules[module].module.removed {
            let covers = match &removed.resource {
                Some(name) => *name == block.resource && *relative == *removed.module.0,
                None => relative.starts_with(&removed.module.0),
            };
            if covers {
                let specificity = (removed.resource.is_some(), depth + removed.module.0.len());
                candidates.push((specificity, module, removed));
            }
        }
    }
    let (_, module, removed) = candidates.into_iter().max_by_key(|(specificity, ..)| *specificity)?;
    Some((module, removed))
}

/// An error for each `removed` block whose subject is still declared.
pub(super) fn check_subjects_are_gone(config: &Config) -> Diagnostics {
    let mut errors = Diagnostics::new();
    for (id, node) in config.modules.iter().enumerate() {
        for removed in &node.module.removed {
            let Some(module) = config.descend(id, removed.module.0.iter()) else {
                continue;
            };
            let declared = match &removed.resource {
                Some(name) => config.modules[module].module.resources.get(name).map(|resource| resource.span),
                None => config.call(module).map(|call| call.span),
            };
            if let Some(declared) = declared {
                let place = config.sources.location(removed.span);
                let detail = format!("The removed block at {place} takes the place of this one.");
                let kind = if removed.resource.is_some() { "resource" } else { "module" };
                let error = Diagnostic::error(format!("Removed {kind} still exists"), detail);
                errors.push(
                    error.at(declared).related(removed.span, "the removed block").hint("delete one of the two blocks"),
                );
            }
        }
    }
    errors
}
