//! Calls the functions that providers define.

use oxisol_config::ModuleId;
use oxisol_lang::functions::{FunctionError, Parameter, Signature};
use oxisol_model::{FunctionFailure, ParameterSchema};
use oxisol_syntax::Diagnostic;
use oxisol_value::Value;

use crate::{Engine, providers};

/// Calls `provider::LOCAL::FUNCTION`, as `module` names it. The provider need not be configured.
pub(super) fn call(
    engine: &Engine<'_>,
    module: ModuleId,
    local: &str,
    function: &str,
    arguments: Vec<Value>,
) -> Result<Value, FunctionError> {
    let catalog = engine.host.catalog;
    // An outline does without the providers that are not installed.
    if engine.graph.is_outline
        && let Some(provider) = engine.config.modules[module].function_provider(local)
        && catalog.schema(&provider.address.source).is_err()
    {
        return Ok(Value::dynamic().with_marks(arguments.iter().map(Value::deep_marks).collect()));
    }
    let declared = providers::function_schema(engine.config, catalog, module, local, function);
    let (source, schema) = declared.map_err(no_such_function)?;
    let parameters: Vec<_> = schema.parameters.iter().map(parameter).collect();
    let signature = Signature {
        parameters: &parameters,
        variadic: schema.variadic.as_ref().map(parameter),
        return_type: &schema.returns,
    };
    let has_secret = arguments.iter().any(|argument| !argument.deep_marks().is_empty());
    signature.call(arguments, |arguments| {
        // Starting a provider at each keystroke would take far longer than all the rest.
        if engine.config.is_draft && !source.is_built_in() {
            return Ok(Value::unknown(schema.returns.clone()));
        }
        let provider = engine.providers.any(source).map_err(cannot_start)?;
        provider.call_function(function, &arguments).map_err(|failure| call_failed(&failure, has_secret))
    })
}

fn parameter(schema: &ParameterSchema) -> Parameter<'_> {
    Parameter::of_provider(&schema.name, &schema.ty, schema.allow_null, schema.allow_unknown)
}

fn no_such_function(error: Diagnostic) -> FunctionError {
    let message = format!("{} {}", error.detail, error.hint.as_deref().unwrap_or_default());
    FunctionError::unknown_function(message.trim_end_matches([' ', '.']))
}

/// `try` and `can` must not catch this, or a broken provider would silently change the plan.
fn cannot_start(error: Diagnostic) -> FunctionError {
    let mut error = FunctionError::new(error.to_string());
    error.fatal = true;
    error
}

fn call_failed(failure: &FunctionFailure, has_secret: bool) -> FunctionError {
    let message = if has_secret {
        "the provider's reason is hidden, since an argument is sensitive"
    } else {
        failure.message.trim_end_matches('.')
    };
    match failure.argument {
        Some(argument) => FunctionError::at(argument, message),
        None => FunctionError::new(message),
    }
}
