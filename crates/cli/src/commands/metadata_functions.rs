use std::process::ExitCode;

use oxisol_lang::functions::{self, Accepts, Description, Parameter};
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
    for function in functions::descriptions() {
        let signature = of_function(&function);
        signatures.insert(format!("core::{}", function.name), signature.clone());
        signatures.insert(function.name.into(), signature);
    }
    ui.line(json!({ "format_version": "1.0", "function_signatures": signatures }));
    Ok(ExitCode::SUCCESS)
}

fn of_function(function: &Description) -> Value {
    let mut signature = json!({ "description": function.summary, "return_type": of_type(function.return_type) });
    if !function.parameters.is_empty() {
        signature["parameters"] = function.parameters.iter().copied().map(of_parameter).collect();
    }
    if let Some(variadic) = function.variadic {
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
