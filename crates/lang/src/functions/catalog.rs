//! What editors are told about the built-in functions.

use oxisol_value::Type;

use super::function::{ANY, BOOL, STRING, StaticType};
use super::{Accepts, Parameter, all};

pub struct Description {
    pub name: &'static str,
    pub summary: &'static str,
    pub parameters: Vec<Parameter<'static>>,
    pub variadic: Option<Parameter<'static>>,
    pub return_type: &'static Type,
}

/// Every function, also those that the evaluator answers itself, in no particular order.
pub fn descriptions() -> impl Iterator<Item = Description> {
    let in_tables = all().map(|function| Description {
        name: function.name(),
        summary: function.description(),
        parameters: function.parameters().collect(),
        variadic: function.variadic(),
        return_type: function.return_type(),
    });
    in_tables.chain(of_evaluator())
}

/// The functions that work on expressions.
fn of_evaluator() -> [Description; 5] {
    let any = |name| Parameter { name, ty: &ANY, accepts: Accepts::PLAIN };
    let text = |name| Parameter { name, ty: &STRING, accepts: Accepts::PLAIN };
    let nullable = Parameter { accepts: Accepts::NULL, ..any("value") };
    let function = |name, summary, returns: &'static StaticType, parameters| Description {
        name,
        summary,
        parameters,
        variadic: None,
        return_type: returns,
    };
    let try_summary = "The first expression that evaluates without an error.";
    [
        function("can", "Whether an expression evaluates without an error.", &BOOL, vec![any("expression")]),
        function("convert", "A value, converted to a type.", &ANY, vec![nullable, any("type")]),
        function("templatefile", "A file, rendered as a template.", &ANY, vec![text("path"), any("vars")]),
        function("templatestring", "A string, rendered as a template.", &STRING, vec![text("template"), any("vars")]),
        Description { variadic: Some(any("expressions")), ..function("try", try_summary, &ANY, Vec::new()) },
    ]
}
