//! From the `backend` block, and what `init` recorded, to a backend.

use std::path::Path;

use oxisol_backend::{Backend, BackendSettings, Encryption, SavedPlan, StateFlags};
use oxisol_config::RootModule;
use oxisol_lang::{Scope, evaluate};
use oxisol_model::BlockSchema;
use oxisol_syntax::{Body, BodySchema, Diagnostic, Span};
use oxisol_value::Value;

use super::{Project, disk};
use crate::Result;
use crate::flags::Variables;
use crate::ui::Ui;

/// The kind of backend that a `cloud` block stands for.
pub(crate) const CLOUD: &str = "cloud";

impl Project {
    /// The backend that `init` set up, if the configuration still asks for it; the local one if it asks for none.
    pub(crate) fn backend(&self, flags: StateFlags) -> Result<Backend> {
        let needs_init = |detail: String, flag: &str| {
            let error = Diagnostic::error("The backend is not initialised", detail);
            let error = error.at(self.backend_span());
            Err(error.hint(format!("run `oxisol init{flag}`")).into())
        };
        let settings = match (self.backend_block()?, self.data_folder.backend_record()?) {
            (None, None) => BackendSettings::default(),
            (Some(block), Some(record)) if record.matches(&block) => record.settings,
            (Some(block), None) => return needs_init(format!("The {} backend is new here.", block.kind), ""),
            (Some(block), Some(_)) if block.kind == CLOUD => {
                return needs_init("The `cloud` block has changed.".into(), "");
            }
            (Some(_), Some(_)) => return needs_init("The `backend` block has changed.".into(), " -migrate-state"),
            (None, Some(record)) => {
                let detail = format!("The state is in the {} backend, whose block is gone.", record.settings.kind);
                return needs_init(detail, " -migrate-state");
            }
        };
        Ok(self.open_backend(settings)?.with_state_flags(flags))
    }

    pub(crate) fn open_backend(&self, settings: BackendSettings) -> Result<Backend> {
        Ok(Backend::new(settings, &self.data_folder, &self.encryption()?)?.with_hosts(crate::cloud::find_host))
    }

    /// Of the `backend` or `cloud` block.
    pub(crate) fn backend_span(&self) -> Option<Span> {
        let module = &self.root.module;
        module.backend.as_ref().map(|block| block.span).or(module.cloud.as_ref().map(|block| block.span))
    }

    /// The `backend` or `cloud` block as it is written, without `-backend-config`.
    pub(crate) fn backend_block(&self) -> Result<Option<BackendSettings>> {
        let (kind, kind_span, body) = match (&self.root.module.backend, &self.root.module.cloud) {
            (Some(block), _) if block.kind == CLOUD => {
                let error = Diagnostic::error("Unknown backend", "There is no backend named \"cloud\".");
                return Err(error
                    .at(block.kind_span)
                    .hint("write a `cloud` block in place of the `backend` block")
                    .into());
            }
            (Some(block), _) => (block.kind.as_str(), block.kind_span, &block.body),
            (None, Some(block)) => (CLOUD, block.span, &block.body),
            (None, None) => return Ok(None),
        };
        let schema = Backend::schema(kind).map_err(|error| error.at(kind_span))?;
        let arguments = backend_arguments(body, &schema, &self.root.scope(self.context()))?;
        Ok(Some(BackendSettings::new(kind, &arguments).map_err(|error| error.at(self.backend_span()))?))
    }

    /// Kept, so that each key is made once.
    pub(crate) fn encryption(&self) -> Result<Encryption> {
        if let Some(encryption) = self.encryption.get() {
            return Ok(encryption.clone());
        }
        let (block, scope) = (self.root.module.encryption.as_ref(), self.root.scope(self.context()));
        let made = Encryption::configure(block.map(|it| &it.body), &self.root.sources, &|expr| evaluate(expr, &scope))?;
        Ok(self.encryption.get_or_init(|| made).clone())
    }

    /// What opens the saved plan at `path`. The plan's own configuration is inside it, so the folder's gives the key.
    /// It also says whether a plan that is not encrypted will do, which the plan itself cannot be trusted to say.
    pub(crate) fn plan_encryption(ui: &Ui, path: &Path, variables: &Variables) -> Result<Encryption> {
        if SavedPlan::is_encrypted(path) {
            return Self::load_for_state(ui, variables)?.encryption();
        }
        // A plan is applied as it was made, even if the folder's files no longer load.
        let (root, _) = RootModule::load(&disk(), ui.sources.clone(), ".");
        let block = root.as_ref().and_then(|root| root.module.encryption.as_ref());
        if Encryption::may_cover_plans(block.map(|block| &block.body)) {
            return Self::load_for_state(ui, variables)?.encryption();
        }
        Ok(Encryption::default())
    }

    pub(crate) fn read_plan(ui: &Ui, path: &Path, variables: &Variables) -> Result<SavedPlan> {
        Ok(SavedPlan::read(path, &Self::plan_encryption(ui, path, variables)?)?)
    }

    /// For a saved plan's project, which lacks the ephemeral variables that a passphrase may come from.
    pub(crate) fn take_encryption_from_folder(&self, ui: &Ui, variables: &Variables) -> Result<()> {
        if self.root.module.encryption.is_some() {
            let _ = self.encryption.set(Self::load_for_state(ui, variables)?.encryption()?);
        }
        Ok(())
    }
}

/// An object of the arguments that `body` sets.
pub(crate) fn backend_arguments(body: &Body, schema: &BlockSchema, scope: &dyn Scope) -> Result<Value> {
    let expected = schema.members().iter().fold(BodySchema::new(), |expected, member| match member.is_block {
        true => expected.block(member.name.clone(), []),
        false => expected.optional([member.name.clone()]),
    });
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
        let value = diagnostics.take(backend_arguments(&block.body, &nested.block, scope));
        arguments.extend(value.map(|value| (block.kind.clone(), value)));
    }
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(Value::object(arguments)) }
}
