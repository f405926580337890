//! The root module's outputs, for people and for shells.

use std::io::{self, Write};

use oxisol_model::{OutputState, ProviderCatalog, State, UnreadStates};
use oxisol_syntax::Diagnostic;
use oxisol_value::View;

use crate::Style;
use crate::redactor::Redactor;
use crate::text::Text;

/// One `name = value` for each output, as `output` prints them and an apply ends with.
///
/// `catalog` serves only to find copies of secrets. It may fail, and is not asked unless the state has sensitive values.
pub fn write_outputs(
    out: &mut dyn Write,
    state: &State,
    catalog: &dyn ProviderCatalog,
    style: Style,
) -> io::Result<()> {
    if state.outputs.is_empty() {
        return Ok(());
    }
    // Another state is read only if one of these outputs may have come from it.
    let mut redactor = Redactor::of_state(state, catalog, UnreadStates::Distrust, style);
    if state.outputs.values().any(|output| !output.sensitive && redactor.secrets().shown_within(&output.value)) {
        redactor = Redactor::of_state(state, catalog, UnreadStates::Read, style);
    }
    let mut text = Text::new(&redactor);
    for (name, output) in &state.outputs {
        text.untrusted(name);
        text.push(" = ");
        if !style.show_sensitive && (output.sensitive || redactor.secrets().shown_within(&output.value)) {
            text.push("<sensitive>\n");
        } else {
            for line in output_text(output).split_terminator('\n') {
                text.untrusted_line(line);
            }
        }
    }
    text.flush(out)
}

/// What `output NAME` prints, with its line ending. Naming an output reveals it.
pub fn output_text(output: &OutputState) -> String {
    oxisol_lang::format_value(&output.value) + "\n"
}

/// What `output -raw NAME` prints.
pub fn output_raw(name: &str, output: &OutputState) -> Result<String, Diagnostic> {
    let kind = match output.value.view() {
        View::String(text) => return Ok(text.to_string()),
        View::Number(number) => return Ok(number.to_string()),
        View::Bool(flag) => return Ok(flag.to_string()),
        View::Null => "null".to_owned(),
        _ => format!("of type {}", output.value.ty().friendly_name()),
    };
    let detail = format!("-raw prints only strings, numbers and bools, and the output {name:?} is {kind}.");
    Err(Diagnostic::error("Unsupported value for raw output", detail).hint(format!("run `oxisol output -json {name}`")))
}
