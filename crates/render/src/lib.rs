//! Plans, states, diagnostics and progress, as text for people and as JSON for programs.
//!
//! Invariants:
//! - JSON, and the indented lines and totals of a plan, are Terraform's, quirks included. Prose is our own.
//! - Text for people hides sensitive values and copies of them, all through `redactor`. JSON holds exactly what
//!   Terraform's does.
//! - Users' text cannot put a control sequence on the terminal, except through the outputs that are asked for by name.
//! - Output is streamed, and its cost is close to linear in the size of the input.

mod diagnostic;
mod diff;
mod insight;
pub mod json;
pub mod markup;
mod modules;
mod outputs;
mod plan;
mod progress;
mod query;
mod redactor;
mod remote_log;
mod schemaless;
mod schemas;
mod shortfall;
mod state;
mod summary;
mod test;
mod text;
mod tree;

pub use diagnostic::{write_compact_warnings, write_diagnostics};
pub use insight::{write_explanations, write_explanations_json, write_preview, write_preview_json};
pub use outputs::{output_raw, output_text, write_outputs};
use oxisol_syntax::Diagnostic;
pub use plan::{
    Digest, RootStatus, next_step, review, root_markdown, write_markdown, write_overview, write_plan,
    write_roots_markdown, write_roots_summary,
};
pub use progress::{JsonStream, Level, PlainProgress, Timings, Work};
pub use query::write_listings;
pub use remote_log::{write_log_lines, write_log_message};
pub use schemaless::{Schemaless, StateItem};
pub use shortfall::shortfall_text;
pub use state::{write_instance, write_state, write_state_file};
pub use summary::{Summary, Totals};
pub use test::{TestSummary, TestView, write_junit};
pub use tree::Tree;

/// How text for people looks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub color: bool,
    pub show_sensitive: bool,
    pub product: Product,
}

/// What the program calls itself in the lines that tools match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product {
    pub name: &'static str,
    pub command: &'static str,
}

impl Product {
    pub const OXISOL: Product = Product { name: "Oxisol", command: "oxisol" };
    pub const TERRAFORM: Product = Product { name: "Terraform", command: "terraform" };
    pub const OPENTOFU: Product = Product { name: "OpenTofu", command: "tofu" };
}

impl Default for Product {
    fn default() -> Product {
        Product::OXISOL
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Write(#[from] std::io::Error),
    /// A schema is missing, or a stored object does not fit its schema.
    #[error(transparent)]
    Content(#[from] Diagnostic),
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        match error {
            Error::Write(error) => Diagnostic::error("Cannot write the output", error.to_string()),
            Error::Content(diagnostic) => diagnostic,
        }
    }
}

/// How many bytes are gathered before a write.
const CHUNK_SIZE: usize = 64 * 1024;
