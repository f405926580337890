//! `module` blocks.

use oxisol_syntax::{Block, BodySchema, Content};

use super::{Decoder, schema};
use crate::{ModuleCall, PassedProvider, shape};

impl Decoder<'_> {
    pub(super) fn call(&mut self, block: &Block) -> Option<ModuleCall> {
        let schema = schema!(
            BodySchema::new()
                .required("source")
                .optional(["version", "count", "for_each", "depends_on", "providers", "ignore_nested_deprecations"])
                .block("lifecycle", [])
                .block("locals", [])
                .block("provider", ["name"])
                .block("_", [])
        );
        let (content, rest) = self.partial_content(&block.body, schema);
        self.refuse_reserved(block, &content, &[], &["locals", "provider"]);
        let lifecycle = self.content_of_single(&content, "lifecycle", schema!(BodySchema::new().optional(["enabled"])));
        let arguments = self.unescape(&content, rest).attributes();
        Some(ModuleCall {
            name: self.label(block, 0),
            version: content.get("version").map(|version| version.expr.clone()),
            arguments: self
                .diagnostics
                .absorb(arguments)
                .into_iter()
                .map(|argument| (argument.name.clone(), argument))
                .collect(),
            repetition: self.repetition(&content, lifecycle.get("enabled")),
            depends_on: self.depends_on(&content),
            providers: self.passed_providers(&content),
            ignore_nested_deprecations: self.flag(&content, "ignore_nested_deprecations").unwrap_or(false),
            span: block.header_span,
            body_span: block.body.span,
            source: content.get("source")?.expr.clone(),
        })
    }

    pub(crate) fn passed_providers(&mut self, content: &Content) -> Vec<PassedProvider> {
        let items = content.get("providers").and_then(|providers| self.diagnostics.take(shape::map(&providers.expr)));
        let mut all: Vec<PassedProvider> = Vec::new();
        for item in items.unwrap_or_default() {
            // Both sides are read first, so that the mistakes of both are reported.
            let child = self.provider_reference(&item.key);
            let parent = self.provider_reference(&item.value);
            let Some((child, parent)) = child.zip(parent) else { continue };
            if child.key.is_some() {
                self.error(
                    child.span,
                    "Invalid provider configuration reference",
                    "The name on the left cannot have a key.",
                );
            } else if let Some(first) = all.iter().find(|other| other.child == child.name) {
                self.duplicate(
                    "Duplicate provider address",
                    &format!("an entry for {}", child.name),
                    first.child_span,
                    child.span,
                );
            } else {
                all.push(PassedProvider { child: child.name, child_span: child.span, parent });
            }
        }
        all
    }
}
