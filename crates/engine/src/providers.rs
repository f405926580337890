//! The provider processes of an engine, and the look-ups in their schemas.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use oxisol_config::{BoundBody, Config, ModuleId};
use oxisol_lang::ConstantScope;
use oxisol_model::{FunctionSchema, Mode, Problem, Provider, ProviderCatalog, ProviderSource, ResourceName, Schema};
use oxisol_syntax::{Body, Diagnostic, Diagnostics, Sources, Span};
use oxisol_value::{Path, Str, Value};

/// Starts as few processes as it can: the one that validated is the first to be configured.
pub(crate) struct Providers<'a> {
    catalog: &'a dyn ProviderCatalog,
    /// The newest process of each provider.
    started: RefCell<HashMap<ProviderSource, Started>>,
    /// The configurations in which each process found nothing wrong.
    accepted: RefCell<Vec<(Weak<dyn Provider>, Value)>>,
}

struct Started {
    provider: Arc<dyn Provider>,
    is_configured: bool,
}

impl<'a> Providers<'a> {
    pub(crate) fn new(catalog: &'a dyn ProviderCatalog) -> Self {
        Self { catalog, started: RefCell::default(), accepted: RefCell::default() }
    }

    /// An instance for the calls that need no configuration.
    pub(crate) fn any(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        let mut started = self.started.borrow_mut();
        if let Some(known) = started.get(source) {
            return Ok(known.provider.clone());
        }
        let provider = self.catalog.start(source)?;
        started.insert(source.clone(), Started { provider: provider.clone(), is_configured: false });
        Ok(provider)
    }

    /// Validating and then planning would ask one process the same thing twice, and the AWS provider takes a tenth
    /// of a second to answer.
    pub(crate) async fn validate_config(&self, provider: &Arc<dyn Provider>, config: &Value) -> Vec<Problem> {
        let process = Arc::downgrade(provider);
        if self.accepted.borrow().iter().any(|(asked, known)| asked.ptr_eq(&process) && known == config) {
            return Vec::new();
        }
        let problems = provider.validate_config(config).await;
        if problems.is_empty() {
            self.accepted.borrow_mut().push((process, config.clone()));
        }
        problems
    }

    /// An instance that only the caller will configure. An apply never reuses its plan's, which may have cached reads.
    pub(crate) fn unconfigured(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        let mut started = self.started.borrow_mut();
        let provider = match started.get(source) {
            Some(known) if !known.is_configured => known.provider.clone(),
            _ => self.catalog.start(source)?,
        };
        started.insert(source.clone(), Started { provider: provider.clone(), is_configured: true });
        Ok(provider)
    }
}

/// A block that was given to a provider, as the user wrote it.
pub(crate) struct WrittenBlock<'b> {
    pub bound: &'b BoundBody,
    pub body: &'b Body,
    pub header: Span,
}

impl WrittenBlock<'_> {
    /// Puts a provider's diagnostic about the argument at `path` on the line where Terraform puts it. If the argument
    /// is written on another line, as inside a `dynamic` block, the detail names that line.
    pub(crate) fn locate(&self, mut diagnostic: Diagnostic, path: Option<&Path>, sources: &Sources) -> Diagnostic {
        let whole = if self.body.as_native().is_some() { self.header } else { self.body.brace_span() };
        let Some(path) = path else { return diagnostic.at(whole) };
        let span = self.bound.static_span_of(path).unwrap_or(whole);
        if let Some(exact) = self.bound.span_of(path).map(|exact| sources.location(exact))
            && exact != sources.location(span)
        {
            let detail = format!("{}\n\nIt is about what is written at {exact}.", diagnostic.detail);
            diagnostic.detail = detail.trim_start().to_owned();
        }
        diagnostic.at(span)
    }
}

pub(crate) fn resource_schema(
    catalog: &dyn ProviderCatalog,
    source: &ProviderSource,
    name: &ResourceName,
    span: Option<Span>,
) -> Result<Arc<Schema>, Diagnostic> {
    let schemas = catalog.schema(source)?;
    let ResourceName { mode, type_name, .. } = name;
    schemas.resource(*mode, type_name).ok_or_else(|| {
        let detail = format!("The provider {} has no {} type \"{type_name}\".", source.short(), mode.keyword());
        let names = schemas.type_names(*mode);
        let summary = match mode {
            Mode::Managed => "Invalid resource type",
            Mode::Data => "Invalid data source",
            Mode::Ephemeral => "Invalid ephemeral resource",
            Mode::Action => "Invalid action type",
            Mode::List => "Invalid list resource",
        };
        let error = Diagnostic::error(summary, detail).at(span);
        let modes = [Mode::Managed, Mode::Data, Mode::Ephemeral, Mode::Action];
        match modes.into_iter().find(|other| schemas.resource(*other, type_name).is_some()) {
            Some(other) => error.hint(format!("it exists as {} \"{type_name}\"", other.keyword())),
            None => error.suggest(type_name, names.iter().map(Str::as_str)),
        }
    })
}

/// The value of a module's `provider_meta` block for a provider.
pub(crate) fn meta(
    config: &Config,
    module: ModuleId,
    source: &ProviderSource,
    catalog: &dyn ProviderCatalog,
) -> Result<Option<Value>, Diagnostics> {
    let module = &config.modules[module].module;
    let mut metas = module.provider_metas.iter();
    let Some((_, block)) = metas.find(|(local, _)| module.provider_sources.get(*local) == Some(source)) else {
        return Ok(None);
    };
    let schema = catalog.schema(source)?.provider_meta().ok_or_else(|| {
        let summary = format!("Provider {source} doesn't support provider_meta");
        Diagnostic::error(summary, format!("The provider {} takes none.", source.short())).at(block.span)
    })?;
    BoundBody::bind(&block.body, &schema.block)?.evaluate(&ConstantScope::WITHOUT_FUNCTIONS).map(Some)
}

/// What `provider::LOCAL::FUNCTION` is in a module.
pub(crate) fn function_schema<'c>(
    config: &'c Config,
    catalog: &dyn ProviderCatalog,
    module: ModuleId,
    local: &str,
    function: &str,
) -> Result<(&'c ProviderSource, Arc<FunctionSchema>), Diagnostic> {
    let refuse = |detail: String| Diagnostic::error("Unknown provider function", detail);
    let Some(resolved) = config.modules[module].function_provider(local) else {
        return Err(refuse(format!("This module does not require a provider named \"{local}\"."))
            .hint(format!("add {local} = {{ source = \"...\" }} to its required_providers block")));
    };
    let source = &resolved.address.source;
    let schemas = catalog.schema(source)?;
    let schema = schemas.function(function).ok_or_else(|| {
        refuse(format!("The provider {} has no function \"{function}\".", source.short()))
            .suggest(function, schemas.function_names().iter().map(Str::as_str))
    })?;
    Ok((source, schema))
}
