//! The things that a module declares under a name.

use std::fmt;

use oxisol_config::{Module, ModuleId, Repetition};
use oxisol_model::{Mode, ResourceName};
use oxisol_syntax::Span;
use oxisol_value::Str;

/// A name within one module. It prints as an address, such as `var.size`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    /// Of any mode, so also a data source.
    Resource(ResourceName),
    Call(Str),
    Variable(Str),
    Local(Str),
    Output(Str),
}

/// A name in the folder of a module. Modules that share a folder share their symbols: see [`crate::Index::symbol`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    pub module: ModuleId,
    pub name: Name,
}

impl Name {
    /// The word that a rename changes.
    pub fn word(&self) -> &Str {
        match self {
            Self::Resource(resource) => &resource.name,
            Self::Call(word) | Self::Variable(word) | Self::Local(word) | Self::Output(word) => word,
        }
    }

    /// A name of the same kind, and for a resource of the same type.
    #[must_use]
    pub fn with_word(&self, word: Str) -> Self {
        match self {
            Self::Resource(resource) => Self::Resource(ResourceName { name: word, ..resource.clone() }),
            Self::Call(_) => Self::Call(word),
            Self::Variable(_) => Self::Variable(word),
            Self::Local(_) => Self::Local(word),
            Self::Output(_) => Self::Output(word),
        }
    }

    /// Where `module` declares this name, if it does.
    pub fn declaration_in(&self, module: &Module) -> Option<Span> {
        match self {
            Self::Resource(name) => module.resources.get(name).map(|resource| resource.span),
            Self::Call(name) => module.calls.get(name).map(|call| call.span),
            Self::Variable(name) => module.variables.get(name).map(|variable| variable.span),
            Self::Local(name) => module.locals.get(name).map(|local| local.span),
            Self::Output(name) => module.outputs.get(name).map(|output| output.span),
        }
    }

    /// `None` for a kind that has no instances.
    pub(crate) fn repetition_in<'m>(&self, module: &'m Module) -> Option<&'m Repetition> {
        match self {
            Self::Resource(name) => module.resources.get(name).map(|resource| &resource.repetition),
            Self::Call(name) => module.calls.get(name).map(|call| &call.repetition),
            Self::Variable(_) | Self::Local(_) | Self::Output(_) => None,
        }
    }

    /// How the name of something made for this may start, the better first: `logs` or `s3_bucket_logs` for
    /// `aws_s3_bucket.logs`, and `vpc` or `vpc_main` for `aws_vpc.main`.
    pub(crate) fn stems(&self) -> [String; 2] {
        let word = self.word().as_str();
        let kind = match self {
            Self::Resource(resource) => {
                resource.type_name.split_once('_').map_or(&*resource.type_name, |(_, kind)| kind)
            }
            Self::Call(_) => "module",
            Self::Variable(_) | Self::Local(_) | Self::Output(_) => "caller",
        };
        let needs_type = matches!(self, Self::Resource(_)) && matches!(word, "this" | "main" | "default" | "current");
        [if needs_type { kind } else { word }.to_owned(), format!("{kind}_{word}")]
    }

    /// Whether a state may hold objects under this name, which are destroyed unless a `moved` block takes them along.
    pub(crate) fn holds_objects(&self) -> bool {
        match self {
            Self::Resource(resource) => resource.mode == Mode::Managed,
            Self::Call(_) => true,
            Self::Variable(_) | Self::Local(_) | Self::Output(_) => false,
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(name) => name.fmt(formatter),
            Self::Call(name) => write!(formatter, "module.{name}"),
            Self::Variable(name) => write!(formatter, "var.{name}"),
            Self::Local(name) => write!(formatter, "local.{name}"),
            Self::Output(name) => write!(formatter, "output.{name}"),
        }
    }
}
