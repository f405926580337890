//! `terraform` blocks.

use oxisol_syntax::{Block, BodySchema, Content, Diagnostic, Expr};

use super::common::constant_string;
use super::{Decoder, schema};
use crate::{Backend, FileRole, Module, Settings, VersionRequirement, shape};

impl Decoder<'_> {
    pub(super) fn settings(&mut self, block: &Block, role: FileRole, module: &mut Module) {
        let schema = schema!(
            BodySchema::new()
                .optional(["required_version", "experiments", "language"])
                .block("required_providers", [])
                .block("provider_meta", ["provider"])
                .block("backend", ["type"])
                .block("cloud", [])
                .block("encryption", [])
        );
        let content = self.content(&block.body, schema);
        let is_override = role == FileRole::Override;
        self.keyword(&content, "language", &[("TF2021", ())]);
        if let Some(experiments) = content.get("experiments") {
            let error = Diagnostic::error(
                "Module uses experimental features",
                "Only alpha releases of Terraform have experiments.",
            );
            self.report(error.at(experiments.name_span).hint("remove this argument"));
        }
        if let Some(argument) = content.get("required_version")
            && let Some(required) = self.version_requirement(&argument.expr)
        {
            // An override file's constraints replace those of all files before it.
            module.required_versions.retain(|earlier| !is_override || earlier.span.file == required.span.file);
            module.required_versions.push(required);
        }
        for block in content.blocks_of("required_providers") {
            self.required_providers(block, is_override, module);
        }
        for block in content.blocks_of("provider_meta") {
            self.provider_meta(block, is_override, module);
        }
        for block in content.blocks_of("encryption") {
            match &mut module.encryption {
                Some(base) if is_override => base.body = base.body.merge(&block.body),
                Some(first) => self.duplicate(
                    "Duplicate encryption configuration",
                    "an encryption block",
                    first.span,
                    block.header_span,
                ),
                None => module.encryption = Some(block.into()),
            }
        }
        self.state_storage(&content, is_override, module);
    }

    /// A module has one `backend` or `cloud` block at most, and an override file may replace either by the other.
    fn state_storage(&mut self, content: &Content, is_override: bool, module: &mut Module) {
        for block in content.blocks.iter().filter(|block| block.kind == "backend" || block.kind == "cloud") {
            let backend = module.backend.take().map(|backend| backend.span);
            let cloud = module.cloud.take().map(|cloud| cloud.span);
            let first = backend.or(cloud).filter(|first| !is_override || first.file == block.header_span.file);
            let Settings { body, span } = block.into();
            let summary = match (backend.is_some(), block.kind.as_str()) {
                (true, "backend") => "Duplicate 'backend' configuration block",
                (false, "cloud") => "Duplicate HCP Terraform configurations",
                _ => "Conflicting 'cloud' and 'backend' configuration blocks are present",
            };
            match (backend, first) {
                // Terraform blames the backend of such a pair, whichever comes first.
                (Some(backend), Some(_)) if block.kind == "cloud" => {
                    self.duplicate(summary, "a cloud block", span, backend)
                }
                (_, Some(first)) => self.duplicate(summary, "a backend or cloud block", first, span),
                _ => {}
            }
            match block.labels.first() {
                Some(kind) => {
                    module.backend = Some(Backend { kind: kind.text.clone(), kind_span: kind.span, body, span })
                }
                None => module.cloud = Some(Settings { body, span }),
            }
        }
    }

    fn required_providers(&mut self, block: &Block, is_override: bool, module: &mut Module) {
        if !is_override && let Some(first) = module.required_providers.values().next() {
            self.duplicate(
                "Duplicate required providers configuration",
                "a required_providers block",
                first.span,
                block.header_span,
            );
            return;
        }
        for entry in self.diagnostics.absorb(block.body.attributes()) {
            if let Some(required) = self.required_provider(&entry) {
                module.required_providers.insert(entry.name, required);
            }
        }
    }

    fn provider_meta(&mut self, block: &Block, is_override: bool, module: &mut Module) {
        let Some(local) = self.local_name(&block.labels[0].text, block.header_span) else { return };
        for attribute in self.diagnostics.absorb(block.body.attributes()) {
            self.diagnostics.extend(shape::constant(&attribute.expr).err());
        }
        let earlier = module.provider_metas.insert(local, block.into());
        if !is_override && let Some(first) = earlier {
            self.duplicate("Duplicate provider_meta block", "a provider_meta block", first.span, block.header_span);
        }
    }

    pub(crate) fn version_requirement(&mut self, expr: &Expr) -> Option<VersionRequirement> {
        if shape::constant(expr).is_ok_and(|value| value.is_null()) {
            return None;
        }
        let text = self.diagnostics.take(constant_string(expr))?;
        self.diagnostics.take(VersionRequirement::new(text, expr.span))
    }
}
