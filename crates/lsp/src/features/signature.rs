//! The functions that a module can call, and the help while their arguments are typed.

use itertools::Itertools;
use lsp_types::{
    Documentation, ParameterInformation, ParameterLabel, SignatureHelp, SignatureHelpParams, SignatureInformation,
};
use oxisol_lang::functions::{Description, descriptions};
use oxisol_model::{FunctionSchema, ProviderCatalog};
use oxisol_value::Type;

use crate::analysis::File;

pub(crate) struct Signature {
    /// With its namespaces, if it needs any.
    pub name: String,
    pub summary: String,
    /// Each as `name: type`. The last may start with `...`.
    parameters: Vec<String>,
    is_variadic: bool,
    returns: Type,
}

impl Signature {
    fn of_built_in(function: Description) -> Self {
        let fixed = function.parameters.iter().map(|it| format!("{}: {}", it.name, it.ty));
        let variadic = function.variadic.map(|it| format!("...{}: {}", it.name, it.ty));
        Self {
            name: function.name.into(),
            summary: function.summary.into(),
            is_variadic: variadic.is_some(),
            parameters: fixed.chain(variadic).collect(),
            returns: function.return_type.clone(),
        }
    }

    fn of_provider(name: String, function: &FunctionSchema) -> Self {
        let fixed = function.parameters.iter().map(|it| format!("{}: {}", it.name, it.ty));
        let variadic = function.variadic.as_ref().map(|it| format!("...{}: {}", it.name, it.ty));
        let summary = if function.summary.is_empty() { &function.documentation.description } else { &function.summary };
        Self {
            name,
            summary: summary.to_string(),
            is_variadic: variadic.is_some(),
            parameters: fixed.chain(variadic).collect(),
            returns: function.returns.clone(),
        }
    }

    /// The built-in ones, and those of the providers that the file's module requires.
    pub(crate) fn all(file: &File<'_>) -> Vec<Self> {
        let mut all: Vec<Self> = descriptions().map(Self::of_built_in).collect();
        for (local, required) in file.node().iter().flat_map(|node| &node.module.required_providers) {
            let Ok(schema) = file.analysis.providers.catalog.schema(&required.source) else { continue };
            for name in schema.function_names() {
                let Some(function) = schema.function(&name) else { continue };
                all.push(Self::of_provider(format!("provider::{local}::{name}"), &function));
            }
        }
        all
    }

    pub(crate) fn find(file: &File<'_>, name: &str) -> Option<Self> {
        let name = name.strip_prefix("core::").unwrap_or(name);
        Self::all(file).into_iter().find(|signature| signature.name == name)
    }

    pub(crate) fn label(&self) -> String {
        format!("{}({}): {}", self.name, self.parameters.iter().join(", "), self.returns)
    }
}

pub(crate) fn help(file: &File<'_>, params: SignatureHelpParams) -> Option<SignatureHelp> {
    let offset = file.offset(params.text_document_position_params.position);
    let (name, position) = file.cursor(file.place(offset)?.attribute?, offset)?.call?;
    let signature = Signature::find(file, &name)?;
    let active = if signature.is_variadic { position.min(signature.parameters.len() - 1) } else { position };
    let parameter =
        |text: &String| ParameterInformation { label: ParameterLabel::Simple(text.clone()), documentation: None };
    let information = SignatureInformation {
        label: signature.label(),
        parameters: Some(signature.parameters.iter().map(parameter).collect()),
        documentation: Some(Documentation::String(signature.summary)),
        active_parameter: None,
    };
    Some(SignatureHelp {
        signatures: vec![information],
        active_signature: Some(0),
        active_parameter: Some(active as u32),
    })
}
