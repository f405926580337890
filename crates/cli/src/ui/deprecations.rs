//! The filter of `-deprecation`.

use std::path::Path;

use oxisol_syntax::{Code, Diagnostic, Span};

use super::Ui;

/// The modules whose deprecations are warned of.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Deprecations {
    #[value(name = "module:all")]
    All,
    #[value(name = "module:local")]
    Local,
    #[value(name = "module:none")]
    None,
}

impl Ui {
    /// False for a warning that `-deprecation` leaves out.
    pub(crate) fn is_shown(&self, diagnostic: &Diagnostic) -> bool {
        if diagnostic.is_error() || !diagnostic.has_code(Code::Deprecated) {
            return true;
        }
        match self.deprecations {
            Deprecations::All => true,
            Deprecations::Local => {
                // The warning is at the use. Its related place is the declaration, which may be in another module.
                let mut places = diagnostic.related.iter().map(|related| related.span).chain(diagnostic.span);
                !places.any(|place| self.is_in_installed_module(place))
            }
            Deprecations::None => false,
        }
    }

    fn is_in_installed_module(&self, place: Span) -> bool {
        let installed = self.context.resolve(self.context.data_folder().path()).join("modules");
        let source = self.sources.get(place.file);
        source.is_some_and(|source| self.context.resolve(Path::new(source.name.as_str())).starts_with(installed))
    }
}
