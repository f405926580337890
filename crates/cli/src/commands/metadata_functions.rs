use std::process::ExitCode;

use oxisol_lang::functions::{self, Accepts, Function, Parameter};
use oxisol_value::Type;
use serde_json::{Map, Value, json};

use crate::Result;
use crate::flags::OnlyJson;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    format: OnlyJson,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.format.check()?;
    let mut signatures = Map::new();
    for (name, signature) in functions::all().map(|it| (it.name(), of_function(it))).chain(of_evaluator()) {
        signatures.insert(format!("core::{name}"), signature.clone());
        signatures.insert(name.into(), signature);
    }
    ui.line(json!({ "format_version": "1.0", "function_signatures": signatures }));
    Ok(ExitCode::SUCCESS)
}

fn of_function(function: &Function) -> Value {
    let mut signature =
        json!({ "description": function.description(), "return_type": of_type(function.return_type()) });
    if function.parameters().len() > 0 {
        signature["parameters"] = function.parameters().map(of_parameter).collect();
    }
    if let Some(variadic) = function.variadic() {
        signature["variadic_parameter"] = of_parameter(variadic);
    }
    signature
}

fn of_parameter(Parameter { name, ty, accepts }: Parameter<'_>) -> Value {
    let mut parameter = json!({ "name": name, "type": of_type(ty) });
    if accepts.contains(Accepts::NULL) {
        parameter["is_nullable"] = true.into();
    }
    parameter
}

fn of_type(ty: &Type) -> Value {
    serde_json::from_str(&oxisol_value::json::encode_type(ty)).unwrap_or_default()
}

/// The functions that work on expressions, which the evaluator answers itself.
fn of_evaluator() -> [(&'static str, Value); 5] {
    let any = |name| json!({ "name": name, "type": "dynamic" });
    let text = |name| json!({ "name": name, "type": "string" });
    let signature = |description, returns, parameters: &[Value]| json!({ "description": description, "return_type": returns, "parameters": parameters });
    let nullable = json!({ "name": "value", "type": "dynamic", "is_nullable": true });
    let of_try = json!({
        "description": "The first expression that evaluates without an error.",
        "return_type": "dynamic",
        "variadic_parameter": any("expressions"),
    });
    [
        ("can", signature("Whether an expression evaluates without an error.", "bool", &[any("expression")])),
        ("convert", signature("A value, converted to a type.", "dynamic", &[nullable, any("type")])),
        ("templatefile", signature("A file, rendered as a template.", "dynamic", &[text("path"), any("vars")])),
        ("templatestring", signature("A string, rendered as a template.", "string", &[text("template"), any("vars")])),
        ("try", of_try),
    ]
}
