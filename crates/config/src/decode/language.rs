//! What a module asks of the program that runs it: `required_version`, and OpenTofu's `language` blocks.

use std::ops::RangeInclusive;

use oxisol_model::{OPENTOFU_VERSION, TERRAFORM_VERSION, Version, VersionConstraints};
use oxisol_syntax::{Block, BodySchema, Diagnostic, Diagnostics, Expr, Sources};
use oxisol_value::Str;

use super::{Decoder, schema};
use crate::{Module, VersionRequirement, files};

/// The minor versions whose releases meet `required_version`: from OpenTofu 1.11 to Terraform 1.17. A project that pins
/// one of them keeps working when Oxisol moves on, so only the end of the range may move.
const MINOR_VERSIONS: RangeInclusive<u64> = 11..=17;
/// Those that meet `compatible_with`, which OpenTofu has had since 1.12.
const OPENTOFU_MINOR_VERSIONS: RangeInclusive<u64> = 12..=13;
/// A patch release adds no feature, so Oxisol stands for all of them.
const PATCH_VERSIONS: RangeInclusive<u64> = 0..=99;

fn is_met(required: &VersionRequirement, minor_versions: RangeInclusive<u64>) -> bool {
    let Ok(constraints) = VersionConstraints::parse(&required.text) else { return false };
    let release = |minor, patch| Version { numbers: [1, minor, patch], prerelease: Str::new(), build: Str::new() };
    minor_versions.rev().any(|minor| PATCH_VERSIONS.into_iter().any(|patch| constraints.allows(&release(minor, patch))))
}

pub(super) fn unmet_versions(module: &Module, sources: &Sources) -> Diagnostics {
    let mut errors = Diagnostics::new();
    for required in &module.opentofu_versions {
        if !is_met(required, OPENTOFU_MINOR_VERSIONS) {
            let detail = format!(
                "This module needs OpenTofu \"{}\". Here Oxisol stands for every release from 1.{} to 1.{}.",
                required.text,
                OPENTOFU_MINOR_VERSIONS.start(),
                OPENTOFU_MINOR_VERSIONS.end(),
            );
            errors.push(Diagnostic::error("Incompatible module", detail).at(required.span));
        }
    }
    for required in &module.required_versions {
        // In a module that names its OpenTofu versions, a constraint in a `.tf` file is meant for Terraform alone.
        let is_in_tofu_file = sources.get(required.span.file).is_some_and(|file| files::is_opentofu(&file.name));
        let applies = module.opentofu_versions.is_empty() || is_in_tofu_file;
        if applies && !is_met(required, MINOR_VERSIONS) {
            let detail = format!(
                "This module needs version \"{}\". Oxisol is compatible with Terraform {TERRAFORM_VERSION} and OpenTofu \
                 {OPENTOFU_VERSION}, and stands for every release from 1.{} to 1.{}.",
                required.text,
                MINOR_VERSIONS.start(),
                MINOR_VERSIONS.end(),
            );
            errors.push(Diagnostic::error("Unsupported Terraform Core version", detail).at(required.span));
        }
    }
    errors
}

impl Decoder<'_> {
    pub(super) fn language(&mut self, block: &Block, module: &mut Module) {
        let schema = schema!(BodySchema::new().optional(["edition", "experiments"]).block("compatible_with", []));
        let content = self.content(&block.body, schema);
        module.has_language_block = true;
        self.keyword(&content, "edition", &[("tofu2024", ())]);
        for experiment in self.list(&content, "experiments") {
            self.refuse_experiment(&experiment);
        }
        for programs in content.blocks_of("compatible_with") {
            // Whatever else the block holds is for other programs.
            let (own, _) = self.partial_content(&programs.body, schema!(BodySchema::new().optional(["opentofu"])));
            if let Some(argument) = own.get("opentofu") {
                module.opentofu_versions.extend(self.version_requirement(&argument.expr));
            }
        }
    }

    fn refuse_experiment(&mut self, experiment: &Expr) {
        let detail = match experiment.as_keyword() {
            Some(name) => format!("Oxisol does not have OpenTofu's experiment {name}, or any other."),
            None => "Oxisol has none of OpenTofu's experiments.".to_owned(),
        };
        self.report(Diagnostic::error("Unsupported experiment", detail).at(experiment.span));
    }
}
