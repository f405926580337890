//! Evaluates all that a run takes from its file, so that it can then be carried out on any thread.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use oxisol_config::test_file::{Command, MockProvider, Override, Run, TestFile};
use oxisol_config::{BoundBody, Config, ProviderBlock, ProviderName, Reference, Subject};
use oxisol_lang::Binding;
use oxisol_model::{Dialect, InstanceKey, ModulePath, ProviderAddress, ProviderCatalog, ProviderSource};
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Expr, Span};
use oxisol_value::{Str, Value};

use super::LoadedTest;
use super::scope::{FileScope, RunScope};
use super::substitutes::{MockValues, Overrides, Substitutes, TestProvider};
use crate::walk::Inputs;

pub(super) struct Job<'a> {
    pub run: &'a Run,
    pub config: &'a Config,
    pub is_in_tofutest_file: bool,
    pub inputs: Inputs,
    pub substitutes: Arc<Substitutes>,
    pub file_values: FileValues,
}

/// What a run's assertions read from the file, and not from the module. An error counts only if it is read.
type FileValues = HashMap<Subject, Result<Value, Diagnostic>>;

pub(super) struct JobBuilder<'p, 'a> {
    pub test: &'p LoadedTest<'a>,
    pub scope: &'p FileScope<'p>,
    pub catalog: &'p dyn ProviderCatalog,
    pub diagnostics: &'p mut Diagnostics,
}

pub(super) fn read_by_assertions(run: &Run) -> impl Iterator<Item = Reference> {
    run.asserts.iter().flat_map(|it| [&it.condition, &it.error_message]).flat_map(references)
}

pub(super) fn references(expr: &Expr) -> impl Iterator<Item = Reference> {
    oxisol_lang::free_traversals(expr).into_iter().filter_map(|traversal| Reference::parse_in_test(traversal).ok())
}

/// What the file's `provider` blocks refer to.
pub(super) fn read_by_providers(file: &TestFile) -> HashSet<Subject> {
    let mut bodies: Vec<_> = file.providers.values().map(|block| &block.body).collect();
    let mut subjects = HashSet::default();
    while let Some(body) = bodies.pop() {
        let attributes = body.as_native().map_or_else(|| body.attributes().0, |content| content.attributes.clone());
        subjects.extend(attributes.iter().flat_map(|attribute| references(&attribute.expr)).map(|it| it.subject));
        if let Some(content) = body.as_native() {
            bodies.extend(content.blocks.iter().map(|block| &block.body));
        }
    }
    subjects
}

impl<'a> JobBuilder<'_, 'a> {
    /// Gives no job if it has reported an error.
    pub(super) fn build(&mut self, position: usize) -> Option<Job<'a>> {
        let file = self.test.file;
        let run = &file.runs[position];
        let config = self.test.run_configs[position];
        self.diagnostics.extend(super::check_overrides(&run.overrides, &[config]));

        let mut inputs = self.inputs(run, config);
        let file_values = self.file_values(run, config, &inputs);
        self.warn_of_unused_variables(run, config, &file_values);
        let substitutes = Arc::new(Substitutes {
            providers: self.providers(run, config, &inputs),
            overrides: self.overrides(file.overrides.iter().chain(&run.overrides), config),
            is_opentofu: file.is_opentofu || self.test.config.dialect == Dialect::OpenTofu,
            seed: position as u64,
        });
        if self.diagnostics.has_errors() {
            return None;
        }
        inputs.retain(|name, _| config.root().module.variables.contains_key(name));
        Some(Job { run, config, is_in_tofutest_file: file.is_opentofu, inputs, substitutes, file_values })
    }

    /// The run's own variables, and what the file or the command line gives for the module's other ones.
    fn inputs(&mut self, run: &Run, config: &Config) -> Inputs {
        let mut inputs = Inputs::new();
        for (name, attribute) in &run.variables {
            if let Some(input) = self.diagnostics.take(self.scope.input(attribute)) {
                inputs.insert(name.clone(), input);
            }
        }
        for (name, variable) in &config.root().module.variables {
            if run.variables.contains_key(name) {
                continue;
            }
            match self.scope.variable(name, Some(variable)) {
                Ok(Some(input)) => {
                    inputs.insert(name.clone(), input);
                }
                Ok(None) if variable.default.is_some() => {}
                Ok(None) => {
                    let detail = format!("var.{name} has no default, and run \"{}\" does not set it.", run.name);
                    let error = Diagnostic::error("No value for required variable", detail)
                        .code(Code::MissingVariableValue)
                        .at(variable.span)
                        .hint(format!("add variables {{ {name} = ... }} to the run or its file"));
                    self.diagnostics.push(error);
                }
                Err(error) => self.diagnostics.push(error),
            }
        }
        inputs
    }

    fn file_values(&self, run: &Run, config: &Config, inputs: &Inputs) -> FileValues {
        let mut values = FileValues::default();
        for reference in read_by_assertions(run) {
            let value = match &reference.subject {
                Subject::Variable(name) if config.root().module.variables.contains_key(name) => continue,
                Subject::Variable(name) if let Some(input) = inputs.get(name) => Ok(input.value.clone()),
                Subject::Variable(_) | Subject::Run(_) => self.scope.value(&reference, inputs),
                _ => continue,
            };
            values.insert(reference.subject, value);
        }
        values
    }

    /// A run's variable is of use to the module, to an assertion or to a `provider` block of the file.
    fn warn_of_unused_variables(&mut self, run: &Run, config: &Config, file_values: &FileValues) {
        let declared = &config.root().module.variables;
        for (name, attribute) in &run.variables {
            let subject = Subject::Variable(name.clone());
            if declared.contains_key(name)
                || file_values.contains_key(&subject)
                || read_by_providers(self.test.file).contains(&subject)
            {
                continue;
            }
            let detail = format!("The module of run \"{}\" has no variable \"{name}\".", run.name);
            let warning = Diagnostic::warning("Value for undeclared variable", detail)
                .code(Code::ValueForUndeclaredVariable)
                .at(attribute.name_span);
            self.diagnostics.push(warning.suggest(name, declared.keys().map(Str::as_str)));
        }
    }

    fn providers(&mut self, run: &Run, config: &Config, inputs: &Inputs) -> HashMap<ProviderAddress, TestProvider> {
        let file = self.test.file;
        // A run with no `providers` argument gets all the file's providers, each under its own name.
        let names: Vec<(&ProviderName, &ProviderName)> = match &run.providers[..] {
            [] => file.providers.keys().chain(file.mock_providers.keys()).map(|name| (name, name)).collect(),
            listed => listed.iter().map(|passed| (&passed.child, &passed.parent.name)).collect(),
        };
        let used: HashSet<_> = config.modules.iter().flat_map(|node| node.module.provider_sources.values()).collect();
        let mut providers = HashMap::default();
        for (in_module, in_file) in names {
            // The root may leave a provider to its children, and a mock must not miss it for that.
            let mut modules = config.modules.iter().chain([self.test.config.root()]).map(|node| &node.module);
            let required = modules.find_map(|module| module.provider_sources.get(&in_module.local).cloned());
            let Some(source) = required.or_else(|| config.root().module.source_of(&in_module.local)) else { continue };
            if !used.contains(&source) {
                continue;
            }
            let provider = match (file.mock_providers.get(in_file), file.providers.get(in_file)) {
                (Some(mock), _) => self.mock(mock, config),
                (_, Some(block)) => TestProvider::Real(self.provider_configs(block, &source, inputs)),
                (None, None) => continue,
            };
            let address = ProviderAddress { module: ModulePath::default(), source, alias: in_module.alias.clone() };
            providers.insert(address, provider);
        }
        providers
    }

    fn provider_configs(
        &self,
        block: &ProviderBlock,
        source: &ProviderSource,
        variables: &Inputs,
    ) -> Result<HashMap<InstanceKey, Value>, Diagnostics> {
        let body = BoundBody::bind(&block.body, &self.catalog.schema(source)?.provider().block)?;
        let scope = RunScope { file: self.scope, variables };
        let Some(for_each) = &block.for_each else {
            return Ok([(InstanceKey::None, body.evaluate(&scope)?)].into_iter().collect());
        };
        let collection = oxisol_lang::evaluate(for_each, &scope)?;
        let names = collection.entries().map(|entries| entries.names());
        let mut configs = HashMap::default();
        for (position, value) in collection.children().iter().enumerate() {
            let name = names.map(|names| &names[position]).or(value.as_string()).ok_or_else(|| {
                Diagnostic::error("Invalid for_each argument", "A map or a set of strings is needed.")
                    .code(Code::InvalidForEach)
                    .at(for_each.span)
            })?;
            let each = Value::object([("key", name.clone().into()), ("value", value.clone())]);
            let config = body.evaluate(&Binding { parent: &scope, name: "each", value: each })?;
            configs.insert(InstanceKey::Name(name.clone()), config);
        }
        Ok(configs)
    }

    fn mock(&mut self, mock: &MockProvider, config: &Config) -> TestProvider {
        let mut types = HashMap::default();
        for (name, block) in &mock.types {
            if let Some(defaults) = self.mock_values(block.defaults.as_ref(), block.during, block.span) {
                types.insert(name.clone(), defaults);
            }
        }
        TestProvider::Mock { types, overrides: self.overrides(&mock.overrides, config) }
    }

    /// A later block replaces an earlier one with the same target.
    fn overrides<'o>(&mut self, blocks: impl IntoIterator<Item = &'o Override>, config: &Config) -> Overrides {
        let mut overrides = Overrides::default();
        for block in blocks {
            // A block for another run's module is not evaluated, since it may read runs that are still to come.
            if super::is_declared(&block.target, config)
                && let Some(values) = self.mock_values(block.values.as_ref(), block.during, block.span)
            {
                overrides.by_target.insert(block.target.clone(), values);
                if block.has_wildcard {
                    overrides.wildcards.push(block.target.clone());
                }
            }
        }
        overrides
    }

    fn mock_values(&mut self, expr: Option<&Expr>, during: Command, span: Span) -> Option<Arc<MockValues>> {
        let values = match expr {
            Some(expr) => self.diagnostics.take(self.object(expr))?,
            None => Value::empty_object(),
        };
        let location = self.test.config.sources.location(span);
        Some(Arc::new(MockValues { values, is_known_in_plan: during == Command::Plan, location }))
    }

    fn object(&self, expr: &Expr) -> Result<Value, Diagnostic> {
        let value = self.scope.known(expr)?;
        if value.is_null() {
            return Ok(Value::empty_object());
        }
        if value.entries().is_none() {
            let detail = format!("An object is needed, and this is {}.", oxisol_lang::describe(&value));
            return Err(Diagnostic::error("Invalid outputs attribute", detail).at(expr.span));
        }
        Ok(value)
    }
}
