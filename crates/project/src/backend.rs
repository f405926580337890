//! From the `backend` block, and what `init` recorded, to a backend.

use oxisol_backend::{Backend, BackendSettings, Encryption, StateFlags};
#[cfg(feature = "remote")]
pub(crate) use oxisol_install::find_host;
use oxisol_lang::{Scope, evaluate};
use oxisol_model::BlockSchema;
use oxisol_syntax::{Body, BodySchema, Diagnostic, Diagnostics, Span};
use oxisol_value::Value;

use crate::{Project, Result};

/// The kind of backend that a `cloud` block stands for.
pub(crate) const CLOUD: &str = "cloud";

impl Project {
    /// The backend that `init` set up, if the configuration still asks for it; the local one if it asks for none.
    pub fn backend(&self, flags: StateFlags) -> Result<Backend> {
        let settings = match (self.backend_block()?, self.data_folder.backend_record()?) {
            (None, None) => BackendSettings::default(),
            (Some(block), Some(record)) if record.matches(&block) => record.settings,
            (Some(block), None) => {
                return Err(self.needs_init(&format!("The {} backend is new here.", block.kind), "init"));
            }
            (Some(block), Some(_)) if block.kind == CLOUD => {
                return Err(self.needs_init("The `cloud` block has changed.", "init"));
            }
            (Some(_), Some(_)) => {
                return Err(self.needs_init("The `backend` block has changed.", "init -migrate-state"));
            }
            (None, Some(record)) => {
                let detail = format!("The state is in the {} backend, whose block is gone.", record.settings.kind);
                return Err(self.needs_init(&detail, "init -migrate-state"));
            }
        };
        Ok(self.open_backend(settings)?.with_state_flags(flags))
    }

    fn needs_init(&self, detail: &str, command: &str) -> Diagnostics {
        let summary = match self.root.module.cloud {
            Some(_) => "HCP Terraform or Terraform Enterprise initialization required: please run \"terraform init\"",
            None => "Backend initialization required, please run \"terraform init\"",
        };
        let error = Diagnostic::error(summary, detail);
        error.at(self.backend_span()).hint(format!("run `oxisol {command}`")).into()
    }

    /// For the state files that flags name, whatever the configured backend.
    pub fn local_backend(&self, flags: StateFlags) -> Result<Backend> {
        Ok(Backend::local(flags, &self.data_folder, &self.encryption()?))
    }

    pub(crate) fn open_backend(&self, settings: BackendSettings) -> Result<Backend> {
        Ok(Backend::new(settings, &self.data_folder, &self.encryption()?)?.with_hosts(find_host))
    }

    /// The span of the `backend` or `cloud` block.
    pub(crate) fn backend_span(&self) -> Option<Span> {
        let module = &self.root.module;
        module.backend.as_ref().map(|block| block.span).or(module.cloud.as_ref().map(|block| block.span))
    }

    /// Refuses a `backend` block of a kind that does not exist, without evaluating the block.
    pub fn check_backend_kind(&self) -> Result<(), Diagnostic> {
        let Some(block) = &self.root.module.backend else { return Ok(()) };
        Backend::check_kind_exists(&block.kind).map_err(|error| error.at(block.kind_span))
    }

    /// The `backend` or `cloud` block as it is written, without `-backend-config`.
    pub(crate) fn backend_block(&self) -> Result<Option<BackendSettings>> {
        let (kind, kind_span, body) = match (&self.root.module.backend, &self.root.module.cloud) {
            (Some(block), _) if block.kind == CLOUD => {
                let error = Diagnostic::error("Unsupported backend type", "There is no backend named \"cloud\".")
                    .at(block.kind_span)
                    .hint("write a `cloud` block in place of the `backend` block");
                return Err(error.into());
            }
            (Some(block), _) => (block.kind.as_str(), block.kind_span, &block.body),
            (None, Some(block)) => (CLOUD, block.span, &block.body),
            (None, None) => return Ok(None),
        };
        let schema = Backend::schema(kind).map_err(|error| error.at(kind_span))?;
        let arguments = backend_arguments(body, &schema, &self.root.scope(self.static_context()))?;
        let settings = BackendSettings::new(kind, &arguments).map_err(|error| error.at(self.backend_span()))?;
        Ok(Some(settings))
    }

    /// The host that a `cloud` block or a `remote` backend names. A mistake in the block is reported when it is used.
    pub(crate) fn server_host(&self) -> Option<String> {
        let module = &self.root.module;
        if module.cloud.is_none() && module.backend.as_ref().is_none_or(|block| block.kind != "remote") {
            return None;
        }
        let settings = self.backend_block().ok()??;
        let written = settings.config.get("hostname").and_then(Value::as_str).filter(|host| !host.is_empty());
        let host = written.or(self.context.non_empty_variable("TF_CLOUD_HOSTNAME"));
        Some(host.unwrap_or("app.terraform.io").into())
    }

    /// How states and plans are encrypted, from the `encryption` block and `TF_ENCRYPTION`.
    pub(crate) fn encryption(&self) -> Result<Encryption> {
        if let Some(encryption) = self.encryption.get() {
            return Ok(encryption.clone());
        }
        let body = self.root.module.encryption.as_ref().map(|block| &block.body);
        let scope = self.root.scope(self.static_context());
        let encryption =
            Encryption::new(&self.context, body, &self.root.sources, &|expression| evaluate(expression, &scope))?;
        Ok(self.encryption.get_or_init(|| encryption).clone())
    }
}

#[cfg(not(feature = "remote"))]
pub(crate) fn find_host(_: &oxisol_context::Context, _: &str) -> Result<oxisol_backend::Host, Diagnostic> {
    Err(Diagnostic::error("Cannot reach the server", "This build of Oxisol lacks the `remote` feature."))
}

/// An object of the arguments that `body` sets.
pub(crate) fn backend_arguments(body: &Body, schema: &BlockSchema, scope: &dyn Scope) -> Result<Value> {
    let mut expected = BodySchema::new();
    for member in schema.members() {
        let name = member.name.clone();
        expected = if member.is_block { expected.block(name, []) } else { expected.optional([name]) };
    }
    let (content, mut diagnostics) = body.content(&expected);
    let mut arguments = Vec::new();
    for attribute in &content.attributes {
        let Some(value) = diagnostics.take(evaluate(&attribute.expr, scope)) else { continue };
        if !value.deep_marks().is_empty() {
            let detail = "A backend's arguments are stored in the clear, in .terraform and in saved plans.";
            let error = Diagnostic::error("Secret in a backend argument", detail).at(attribute.expr.span);
            diagnostics.push(error.hint("give credentials to the backend through its environment variables"));
        }
        arguments.push((attribute.name.clone(), value));
    }
    for block in &content.blocks {
        let Some(nested) = schema.member(&block.kind).and_then(|member| member.nested.as_ref()) else { continue };
        if let Some(value) = diagnostics.take(backend_arguments(&block.body, &nested.block, scope)) {
            arguments.push((block.kind.clone(), value));
        }
    }
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    Ok(Value::object(arguments))
}
