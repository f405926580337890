//! Evaluates all that a run takes from its file, so that it can then be carried out on any thread.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use oxisol_config::test_file::{Command, MockProvider, Override, Run, TestFile};
use oxisol_config::{BoundBody, Config, ProviderBlock, ProviderName, Reference, Subject};
use oxisol_lang::Binding;
use oxisol_model::{Dialect, InstanceKey, ModulePath, ProviderAddress, ProviderCatalog, ProviderSource};
use oxisol_syntax::{Diagnostic, Diagnostics, Expr, Span};
use oxisol_value::{Str, Value};

use super::LoadedTest;
use super::scope::{FileScope, RunScope};
use super::stand_ins::{Answer, Overrides, StandIns, Supplied};
use crate::walk::Inputs;

pub(super) struct Job<'a> {
    pub run: &'a Run,
    pub config: &'a Config,
    /// It is in a `.tofutest` file.
    pub is_opentofu: bool,
    pub inputs: Inputs,
    pub stand_ins: Arc<StandIns>,
    /// What the assertions read from the file, and not from the module.
    pub file_values: HashMap<Subject, Result<Value, Diagnostic>>,
}

pub(super) struct Preparer<'p, 'a> {
    pub test: &'p LoadedTest<'a>,
    pub scope: &'p FileScope<'p>,
    pub catalog: &'p dyn ProviderCatalog,
    pub diagnostics: &'p mut Diagnostics,
}

/// The references in a run's assertions.
pub(super) fn asserted(run: &Run) -> impl Iterator<Item = Reference> {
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
        bodies.extend(body.as_native().into_iter().flat_map(|content| &content.blocks).map(|block| &block.body));
    }
    subjects
}

impl<'a> Preparer<'_, 'a> {
    /// `None` beside an error.
    pub(super) fn job(&mut self, position: usize) -> Option<Job<'a>> {
        let (file, config) = (self.test.file, self.test.run_configs[position]);
        let (run, declared) = (&file.runs[position], &config.root().module.variables);
        self.diagnostics.extend(super::check_overrides(&run.overrides, &[config]));

        let mut inputs = Inputs::new();
        for (name, attribute) in &run.variables {
            inputs.extend(self.diagnostics.take(self.scope.input(attribute)).map(|input| (name.clone(), input)));
        }
        for (name, variable) in declared.iter().filter(|(name, _)| !run.variables.contains_key(*name)) {
            match self.diagnostics.take(self.scope.variable(name, Some(variable))) {
                Some(Some(input)) => drop(inputs.insert(name.clone(), input)),
                Some(None) if variable.default.is_none() => {
                    let detail = format!("The variable has no default, and run \"{}\" does not set it.", run.name);
                    let error = Diagnostic::error(format!("No value for var.{name}"), detail).at(variable.span);
                    self.diagnostics
                        .push(error.hint(format!("add variables {{ {name} = ... }} to the run or its file")));
                }
                _ => {}
            }
        }
        let file_values = self.file_values(run, config, &inputs);
        let is_read = |subject| file_values.contains_key(&subject) || read_by_providers(file).contains(&subject);
        let is_unused = |name: &Str| !declared.contains_key(name) && !is_read(Subject::Variable(name.clone()));
        for (name, attribute) in run.variables.iter().filter(|(name, _)| is_unused(name)) {
            let detail = format!("The module of run \"{}\" has no variable \"{name}\".", run.name);
            let warning = Diagnostic::warning("Value for undeclared variable", detail).at(attribute.name_span);
            self.diagnostics.push(warning.suggest(name, declared.keys().map(Str::as_str)));
        }

        let stand_ins = StandIns {
            providers: self.providers(run, config, &inputs),
            overrides: self.overrides(file.overrides.iter().chain(&run.overrides), config),
            is_opentofu: file.is_opentofu || self.test.config.dialect == Dialect::OpenTofu,
            seed: position as u64,
        };
        inputs.retain(|name, _| declared.contains_key(name));
        let job =
            Job { run, config, is_opentofu: file.is_opentofu, inputs, stand_ins: Arc::new(stand_ins), file_values };
        (!self.diagnostics.has_errors()).then_some(job)
    }

    fn file_values(&self, run: &Run, config: &Config, inputs: &Inputs) -> HashMap<Subject, Result<Value, Diagnostic>> {
        let value = |reference: Reference| {
            let value = match &reference.subject {
                Subject::Variable(name) if config.root().module.variables.contains_key(name) => return None,
                Subject::Variable(name) if let Some(input) = inputs.get(name) => Ok(input.value.clone()),
                Subject::Variable(_) | Subject::Run(_) => self.scope.value(&reference, inputs),
                _ => return None,
            };
            Some((reference.subject, value))
        };
        asserted(run).filter_map(value).collect()
    }

    fn providers(&mut self, run: &Run, config: &Config, inputs: &Inputs) -> HashMap<ProviderAddress, Supplied> {
        let file = self.test.file;
        let names: Vec<(&ProviderName, &ProviderName)> = match &run.providers[..] {
            [] => file.providers.keys().chain(file.mock_providers.keys()).map(|name| (name, name)).collect(),
            listed => listed.iter().map(|passed| (&passed.child, &passed.parent.name)).collect(),
        };
        let used: HashSet<_> = config.modules.iter().flat_map(|node| node.module.provider_sources.values()).collect();
        let mut providers = HashMap::default();
        for (inside, given) in names {
            // The root may leave a provider to its children, and a mock must not miss it for that.
            let mut modules = config.modules.iter().chain([self.test.config.root()]).map(|node| &node.module);
            let named = modules.find_map(|module| module.provider_sources.get(&inside.local).cloned());
            let source = named.or_else(|| config.root().module.source_of(&inside.local));
            let Some(source) = source.and_then(|source| used.get(&source).copied()) else { continue };
            let supplied = match (file.mock_providers.get(given), file.providers.get(given)) {
                (Some(mock), _) => self.mock(mock, config),
                (_, Some(block)) => Supplied::Real(self.provider_configs(block, source, inputs)),
                (None, None) => continue,
            };
            let (module, alias) = (ModulePath::default(), inside.alias.clone());
            providers.insert(ProviderAddress { module, source: source.clone(), alias }, supplied);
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
        let config = |(position, value): (usize, &Value)| {
            let name = names.map(|names| &names[position]).or(value.as_string()).ok_or_else(|| {
                Diagnostic::error("Invalid for_each argument", "A map or a set of strings is needed.").at(for_each.span)
            })?;
            let each = Value::object([("key", name.clone().into()), ("value", value.clone())]);
            Ok((
                InstanceKey::Name(name.clone()),
                body.evaluate(&Binding { parent: &scope, name: "each", value: each })?,
            ))
        };
        collection.children().iter().enumerate().map(config).collect()
    }

    fn mock(&mut self, mock: &MockProvider, config: &Config) -> Supplied {
        let types = mock.types.iter().filter_map(|(name, mocked)| {
            Some((name.clone(), self.answer(mocked.defaults.as_ref(), mocked.during, mocked.span)?))
        });
        Supplied::Mock { types: types.collect(), overrides: self.overrides(&mock.overrides, config) }
    }

    /// A later one replaces an earlier one with the same target.
    fn overrides<'o>(&mut self, overrides: impl IntoIterator<Item = &'o Override>, config: &Config) -> Overrides {
        // The others may read runs that are still to come.
        let relevant = overrides.into_iter().filter(|it| super::is_declared(&it.target, config));
        relevant
            .filter_map(|it| Some((it.target.clone(), self.answer(it.values.as_ref(), it.during, it.span)?)))
            .collect()
    }

    fn answer(&mut self, expr: Option<&Expr>, during: Command, span: Span) -> Option<Arc<Answer>> {
        let evaluate = |expr: &Expr| match self.scope.known(expr)? {
            values if values.is_null() => Ok(Value::empty_object()),
            values if values.entries().is_some() => Ok(values),
            other => {
                let detail = format!("An object is needed, and this is {}.", oxisol_lang::describe(&other));
                Err(Diagnostic::error("Invalid mocked values", detail).at(expr.span))
            }
        };
        let values = self.diagnostics.take(expr.map_or_else(|| Ok(Value::empty_object()), evaluate))?;
        let location = self.test.config.sources.location(span);
        Some(Arc::new(Answer { values, is_early: during == Command::Plan, location }))
    }
}
