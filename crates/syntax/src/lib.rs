//! Text in, trees out: sources and spans, diagnostics, the native and JSON parsers, and the formatter.
//!
//! Both syntaxes produce one tree, which is immutable and cheap to clone. No tree is deeper than [`MAX_DEPTH`], so code
//! that walks one may recurse. A parser that reports an error returns only the part that it understood: do not look for
//! further mistakes in it. Only [`parse_draft`], which serves editors, gives a tree that is fit for that. Nothing here
//! reads a file.

mod body;
mod code;
mod diagnostic;
mod encoding;
mod expr;
mod fix;
mod format;
mod json;
mod native;
mod object;
mod schema;
mod source;
mod spelling;
mod statics;
mod write;

pub use body::{Attribute, Block, Body, Label};
pub use code::Code;
pub use diagnostic::{Diagnostic, DiagnosticData, DiagnosticValue, Diagnostics, Related, Severity};
pub use expr::{
    Access, Binary, BinaryOperator, Call, Conditional, Expr, ExprKind, For, Index, JsonString, ObjectItem, Splat, Step,
    StepKind, Traversal, UnaryOperator,
};
pub use fix::{Edit, Fix};
pub use format::{format, format_generated};
pub use json::{parse_json_expression, parse_json_file};
pub use native::{
    Cursor, ForHeader, MAX_DEPTH, MAX_NESTING, parse_draft, parse_expression, parse_file, parse_template,
    parse_traversal,
};
pub use object::{ObjectItems, ObjectLayout};
pub use schema::{AttributeSchema, BlockSchema, BodySchema, Content};
pub use source::{FileId, Position, Source, Sources, Span};
pub use spelling::{SuggestionBudget, did_you_mean, listing};
pub use write::{is_identifier, quote, write_value};
