//! `-recursive`, and the flags that go with it.

use std::num::NonZeroUsize;

use clap::Args;
use oxisol_syntax::Diagnostic;

#[derive(Args)]
pub(crate) struct Recursion {
    /// Work on every root module under this folder, as `oxisol roots` lists them.
    #[arg(long)]
    recursive: bool,
    /// With -recursive: only the roots that a change since this git commit can affect, and those that read them.
    #[arg(long, value_name = "REF")]
    pub(crate) changed: Option<String>,
    /// With -recursive: how many root modules are worked on at once.
    #[arg(long, value_name = "N", default_value = "8")]
    pub(crate) parallel_roots: NonZeroUsize,
}

impl Recursion {
    /// `single` are the flags that concern one root module, each with whether it is given.
    pub(crate) fn is_asked(&self, single: &[(&str, bool)]) -> Result<bool, Diagnostic> {
        if !self.recursive {
            if self.changed.is_some() {
                return Err(
                    Diagnostic::error("Invalid flag", "-changed chooses among root modules.").hint("add -recursive")
                );
            }
            return Ok(false);
        }
        if let Some((name, _)) = single.iter().find(|(_, is_given)| *is_given) {
            let error = Diagnostic::error("Conflicting flags", format!("{name} cannot be used with -recursive."));
            return Err(error.hint("use it in one root module's folder"));
        }
        Ok(true)
    }
}
