//! `moved`, `removed` and `import` blocks.

use std::collections::HashMap;

use oxisol_model::{InstanceKey, Mode, ModulePath, Target};
use oxisol_syntax::{Block, BodySchema, Content, Diagnostic, Expr, Span};

use super::{Decoder, schema};
use crate::shape::{self, Chain};
use crate::{Import, ImportBy, ImportTarget, Module, Moved, Removed, When};

impl Decoder<'_> {
    pub(crate) fn target(&mut self, expr: &Expr) -> Option<Target> {
        let traversal = self.traversal(expr)?;
        self.diagnostics.take(Target::from_traversal(&traversal))
    }

    fn target_argument(&mut self, content: &Content, name: &str) -> Option<(Target, Span)> {
        let expr = &content.get(name)?.expr;
        Some((self.target(expr)?, expr.span))
    }

    pub(super) fn moved(&mut self, block: &Block) -> Option<Moved> {
        let content = self.content(&block.body, schema!(BodySchema::new().required("from").required("to")));
        // Both are read first, so that the mistakes of both are reported.
        let from = self.target_argument(&content, "from");
        let to = self.target_argument(&content, "to");
        let (from, _) = from?;
        let (to, _) = to?;
        let mode = |target: &Target| target.resource().map(|resource| resource.name.mode);
        let detail = match (mode(&from), mode(&to)) {
            (None, None) | (Some(Mode::Managed), Some(Mode::Managed)) | (Some(Mode::Data), Some(Mode::Data)) => {
                return Some(Moved { from, to, span: block.header_span });
            }
            (Some(_), Some(_)) => "both must be managed resources, or both data sources",
            _ => "both must be resources, or both modules",
        };
        self.error(block.header_span, "Invalid \"moved\" addresses", format!("{from} cannot move to {to}: {detail}."));
        None
    }

    pub(super) fn removed(&mut self, block: &Block) -> Option<Removed> {
        let schema = schema!(
            BodySchema::new()
                .required("from")
                .block("lifecycle", [])
                .block("connection", [])
                .block("provisioner", ["type"])
        );
        let content = self.content(&block.body, schema);
        let lifecycle = self.content_of_single(&content, "lifecycle", schema!(BodySchema::new().optional(["destroy"])));
        let destroy = self.flag(&lifecycle, "destroy");
        let (provisioners, connection) = self.provisioners(&content);
        let (from, from_span) = self.target_argument(&content, "from")?;
        if matches!(from, Target::Instance(_)) || from.module().0.iter().any(|step| step.key != InstanceKey::None) {
            let part = if matches!(from, Target::Instance(_)) { "Resource" } else { "Module" };
            let summary = format!("{part} instance keys not allowed");
            let error = Diagnostic::error(summary, format!("{from} has a key, but only whole blocks can be removed."));
            self.report(
                error.at(from_span).hint("to remove one instance, first give it its own name with a moved block"),
            );
        }
        let resource = from.resource().map(|resource| resource.name.clone());
        if resource.as_ref().is_some_and(|name| name.mode != Mode::Managed) {
            let error = Diagnostic::error(
                "Data source address not allowed",
                format!("{from} is never destroyed, so it needs no removed block."),
            );
            self.report(error.at(from_span).hint("delete this block"));
        }
        for provisioner in &provisioners {
            if resource.is_none() {
                self.error(
                    provisioner.span,
                    "Invalid provisioner block",
                    "The removal of a module cannot have provisioners.",
                );
            } else if provisioner.when != When::Destroy {
                let error = Diagnostic::error("Invalid provisioner block", "Only destroy provisioners can run here.");
                self.report(error.at(provisioner.span).hint("add when = destroy"));
            }
        }
        Some(Removed {
            module: from.module().path(),
            resource,
            destroy,
            provisioners,
            connection,
            span: block.header_span,
        })
    }

    pub(super) fn import(&mut self, block: &Block) -> Option<Import> {
        let schema = schema!(BodySchema::new().required("to").optional(["id", "identity", "for_each", "provider"]));
        let content = self.content(&block.body, schema);
        let span = block.header_span;
        let expr = |name: &str| content.get(name).map(|attribute| attribute.expr.clone());
        let key = match (expr("id"), expr("identity")) {
            (Some(id), None) => ImportBy::Id(id),
            (None, Some(identity)) => ImportBy::Identity(identity),
            _ => {
                self.error(span, "Invalid import block", "An import needs exactly one of \"id\" and \"identity\".");
                return None;
            }
        };
        let to = self.import_target(&expr("to")?)?;
        let provider = self.provider_argument(&content, &to.instance.name.type_name, span);
        Some(Import { to, key, for_each: expr("for_each"), provider, span })
    }

    fn import_target(&mut self, expr: &Expr) -> Option<ImportTarget> {
        if let Some(mut chain) = Chain::read(expr) {
            let calls = chain.take_calls();
            if let Some((instance, rest)) = chain.into_instance()
                && rest.is_empty()
                && instance.name.mode == Mode::Managed
            {
                return Some(ImportTarget { calls, instance, span: expr.span });
            }
        }
        let detail = "\"to\" must be the address of a managed resource instance, in which only keys are computed.";
        self.error(expr.span, "Invalid import address", detail);
        None
    }

    pub(super) fn check_imports(&mut self, module: &Module) {
        let mut seen = HashMap::new();
        for import in &module.imports {
            if names_provider_in_vain(import, module) {
                let detail = "An import names a provider only for a resource whose configuration is to be generated.";
                let error = Diagnostic::error("Invalid import provider argument", detail).at(import.provider.span);
                self.report(error.hint("set the provider on the resource, or in its module's call"));
            }
            // Imports with computed keys are compared by the plan, once the keys are known.
            let to = &import.to;
            if import.for_each.is_none()
                && let Some(keys) = constant_keys(to)
                && let Some(first) = seen.insert((to.block(&ModulePath::default()), keys), import.span)
            {
                let target = self.sources.text(to.span);
                let summary = format!("Duplicate import configuration for \"{target}\"");
                self.duplicate(&summary, &format!("an import to {target}"), first, to.span);
            }
        }
    }
}

/// A declared resource decides its provider itself. An import may only repeat what the resource says.
fn names_provider_in_vain(import: &Import, module: &Module) -> bool {
    if import.provider.is_implied {
        return false;
    }
    if !import.to.calls.is_empty() {
        return true;
    }
    let declared = module.resources.get(&import.to.instance.name);
    declared.is_some_and(|resource| resource.provider.is_implied || resource.provider.name != import.provider.name)
}

/// The key of each module call on the way, and of the instance. `None` if one is computed.
fn constant_keys(target: &ImportTarget) -> Option<Vec<InstanceKey>> {
    let keys = target.calls.iter().map(|(_, key)| key).chain([&target.instance.key]);
    keys.map(|key| match key {
        None => Some(InstanceKey::None),
        Some(key) => InstanceKey::from_value(&shape::constant(key).ok()?),
    })
    .collect()
}
