//! The top level of a test file, and its `run` blocks.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use oxisol_model::{InstanceAddress, Mode};
use oxisol_syntax::{Attribute, Block, Body, BodySchema, Content, Diagnostic, Expr};
use oxisol_value::Str;

use super::mocks::{COMMANDS, with_overrides};
use super::{Command, PlanOptions, Run, RunModule, TestFile};
use crate::decode::{Decoder, schema};
use crate::{Files, Reference, Subject};

impl Decoder<'_> {
    pub(super) fn test_file(&mut self, body: &Body, files: &dyn Files) -> TestFile {
        let schema = schema!(
            with_overrides()
                .block("override_module", [])
                .block("test", [])
                .block("variables", [])
                .block("variable", ["name"])
                .block("provider", ["name"])
                .block("mock_provider", ["name"])
                .block("run", ["name"])
        );
        let content = self.content(body, schema);
        let parallel = self.single(&content, "test").and_then(|block| self.is_parallel(block));
        let variables = self.variable_values(&content);
        let overrides = self.overrides(&content, Command::Apply);
        let mut file = TestFile { variables, overrides, ..TestFile::default() };
        let mut declared = HashMap::new();
        for block in &content.blocks {
            let name = match block.kind.as_str() {
                "variable" => {
                    let variable = self.variable(block, &[]);
                    file.declared_variables.insert(variable.name.clone(), variable);
                    format!("a variable \"{}\"", block.labels[0].text)
                }
                "run" => {
                    file.runs.push(self.run(block, parallel.unwrap_or(false)));
                    format!("a run \"{}\"", block.labels[0].text)
                }
                "provider" if let Some(provider) = self.provider(block) => {
                    let name = format!("a provider {}", provider.name);
                    file.providers.insert(provider.name.clone(), provider);
                    name
                }
                "mock_provider" if let Some(mock) = self.mock_provider(block, files) => {
                    let name = format!("a provider {}", mock.name);
                    file.mock_providers.insert(mock.name.clone(), Arc::new(mock));
                    name
                }
                _ => continue,
            };
            if let Some(first) = declared.insert(name.clone(), block.header_span) {
                let summary = match block.kind.as_str() {
                    "variable" => "Duplicate variable declaration",
                    "run" => "Duplicate \"run\" block names",
                    _ => "Duplicate provider block",
                };
                self.duplicate(summary, &name, first, block.header_span);
            }
        }
        for given in file.runs.iter().flat_map(|run| &run.providers).map(|passed| &passed.parent) {
            if !file.providers.contains_key(&given.name) && !file.mock_providers.contains_key(&given.name) {
                self.error(
                    given.span,
                    format!("Missing provider definition for {}", given.name),
                    format!("This file does not declare {}.", given.name),
                );
            }
        }
        file
    }

    /// Decodes the `test` block.
    fn is_parallel(&mut self, block: &Block) -> Option<bool> {
        let body = self.without_experiments(&block.body);
        let content = self.content(&body, schema!(BodySchema::new().optional(["parallel"])));
        self.flag(&content, "parallel")
    }

    /// Refuses by name what only Terraform's alpha releases have, and gives the rest of the body.
    fn without_experiments(&mut self, body: &Body) -> Body {
        let schema = schema!(BodySchema::new().optional(["skip_cleanup"]).block("backend", ["type"]));
        let (experiments, rest) = self.partial_content(body, schema);
        if let Some(argument) = experiments.get("skip_cleanup") {
            let detail =
                "Oxisol does not have Terraform's experimental skip_cleanup. It always destroys what a test made.";
            self.error(argument.name_span, "Unsupported experiment", detail);
        }
        for block in &experiments.blocks {
            let detail =
                "Oxisol does not have Terraform's experimental backend block in tests. A test's state is in memory.";
            self.error(block.header_span, "Unsupported experiment", detail);
        }
        rest
    }

    fn variable_values(&mut self, content: &Content) -> BTreeMap<Str, Attribute> {
        let Some(block) = self.single(content, "variables") else { return BTreeMap::new() };
        let attributes = self.diagnostics.absorb(block.body.attributes());
        attributes.into_iter().map(|attribute| (attribute.name.clone(), attribute)).collect()
    }

    fn run(&mut self, block: &Block, parallel: bool) -> Run {
        let schema = schema!(
            with_overrides()
                .block("override_module", [])
                .optional(["command", "providers", "expect_failures", "state_key", "parallel"])
                .block("plan_options", [])
                .block("variables", [])
                .block("module", [])
                .block("assert", [])
        );
        let body = self.without_experiments(&block.body);
        let content = self.content(&body, schema);
        let failures = self.list(&content, "expect_failures");
        Run {
            name: self.label(block, 0),
            command: self.keyword(&content, "command", &COMMANDS).unwrap_or(Command::Apply),
            options: self.plan_options(&content),
            variables: self.variable_values(&content),
            providers: self.passed_providers(&content),
            module: self.single(&content, "module").and_then(|module| self.run_module(module)),
            asserts: self.conditions(&content, "assert"),
            expect_failures: failures.iter().filter_map(|expr| self.expected_failure(expr)).collect(),
            overrides: self.overrides(&content, Command::Apply),
            state_key: self.string(&content, "state_key"),
            parallel: self.flag(&content, "parallel").unwrap_or(parallel),
            span: block.header_span,
        }
    }

    fn plan_options(&mut self, run: &Content) -> PlanOptions {
        let schema = schema!(BodySchema::new().optional(["mode", "refresh", "replace", "target"]));
        let block = self.single(run, "plan_options");
        let content = block.map(|block| self.content(&block.body, schema)).unwrap_or_default();
        let options = PlanOptions {
            refresh_only: self.keyword(&content, "mode", &[("normal", false), ("refresh-only", true)]).unwrap_or(false),
            refresh: self.flag(&content, "refresh").unwrap_or(true),
            replace: self.list(&content, "replace").iter().filter_map(|expr| self.replaced(expr)).collect(),
            targets: self.list(&content, "target").iter().filter_map(|expr| self.target(expr)).collect(),
        };
        if options.refresh_only && !options.refresh {
            let error =
                Diagnostic::error("Incompatible plan options", "A refresh-only plan cannot have refresh = false.");
            self.report(error.at(block.map(|block| block.header_span)));
        }
        options
    }

    fn replaced(&mut self, expr: &Expr) -> Option<InstanceAddress> {
        let instance = self.target(expr)?.into_instance().filter(|instance| instance.mode() == Mode::Managed);
        if instance.is_none() {
            self.error(expr.span, "Invalid address", "Only an instance of a managed resource can be replaced.");
        }
        instance
    }

    fn run_module(&mut self, block: &Block) -> Option<RunModule> {
        let content = self.content(&block.body, schema!(BodySchema::new().required("source").optional(["version"])));
        let version = content.get("version").and_then(|version| self.version_requirement(&version.expr));
        Some(RunModule { source: self.string(&content, "source")?, version, span: block.header_span })
    }

    fn expected_failure(&mut self, expr: &Expr) -> Option<Reference> {
        let traversal = self.traversal(expr)?;
        let reference = self.diagnostics.take(Reference::parse_in_test(&traversal))?;
        let subject = &reference.subject;
        if !matches!(subject, Subject::Variable(_) | Subject::Output(_) | Subject::Check(_) | Subject::Resource { .. })
        {
            let detail =
                format!("{subject} has no conditions. Only variables, outputs, checks and resources can fail.");
            self.error(expr.span, "Invalid `expect_failures` reference", detail);
        }
        Some(reference)
    }
}
