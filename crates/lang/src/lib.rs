//! Expression evaluation, type constraints and the built-in functions.
//!
//! One synchronous evaluator serves every command; a phase differs only in its [`Scope`]. Unknowns, marks and the
//! unification of types follow HCL. An evaluation gives a value or one error, which never shows a marked value. Only
//! the functions that are about files read any.

mod console;
mod constraint;
mod eval;
pub mod functions;
mod references;
mod scope;
mod tfvars;

pub use console::{evaluate_for_console, format_value};
pub use constraint::TypeConstraint;
pub use eval::{
    describe, evaluate, evaluate_as_opentofu, evaluate_constant, evaluate_part, evaluate_shape, for_each_entry, key_of,
    with_failed_elements, with_values,
};
pub use functions::Environment;
pub use references::{Usage, free_traversals, visit_usages};
pub use scope::{Binding, ConstantScope, Need, OTHER_ATTRIBUTES, Runtime, Scope};
pub use tfvars::{decode_tfvars, encode_expr, encode_tfvars};
