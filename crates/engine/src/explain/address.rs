//! What `explain` can be asked about.

use std::fmt;

use oxisol_config::{Reference, Subject};
use oxisol_model::{ModuleInstance, Target};
use oxisol_syntax::{Code, Diagnostic, Span, is_identifier};

use crate::Engine;
use crate::graph::NodeId;

pub enum Address {
    /// A variable, a local value or an output.
    Named(ModuleInstance, Subject),
    Other(Target),
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let module = |text: Option<&str>| match text.map(Target::parse) {
            None => Some(ModuleInstance::default()),
            Some(Ok(Target::Module(module))) => Some(module),
            Some(_) => None,
        };
        let named = || {
            let (rest, name) = text.rsplit_once('.').filter(|(_, name)| is_identifier(name))?;
            let (prefix, word) = rest.rsplit_once('.').map_or((None, rest), |(prefix, word)| (Some(prefix), word));
            Some(match (word, module(prefix)) {
                ("var", Some(module)) => Self::Named(module, Subject::Variable(name.into())),
                ("local", Some(module)) => Self::Named(module, Subject::Local(name.into())),
                ("output", Some(module)) => Self::Named(module, Subject::Output(name.into())),
                _ => Self::Named(module(Some(rest))?, Subject::Output(name.into())),
            })
        };
        named().map_or_else(|| Target::parse(text).map(Self::Other), Ok).map_err(|_| {
            let detail = format!("`{text}` is not a whole variable, local value, output, resource or module.");
            Diagnostic::error("Invalid address", detail).hint(
                "addresses look like var.size, local.names, output.url, aws_subnet.a[0] or module.net[\"eu\"].var.cidr; \
                 in a shell, put single quotes around them",
            )
        })
    }

    /// Such a variable rests on no resource.
    pub fn is_root_variable(&self) -> bool {
        matches!(self, Self::Named(module, Subject::Variable(_)) if module.is_root())
    }

    pub(super) fn module(&self) -> &ModuleInstance {
        match self {
            Self::Named(module, _) => module,
            Self::Other(target) => target.module(),
        }
    }

    pub(super) fn node(&self, engine: &Engine<'_>) -> Result<NodeId, Diagnostic> {
        let graph = &engine.graph;
        let (instance, subject) = match self {
            Self::Named(module, subject) => (module, subject),
            Self::Other(target) => {
                let call = graph.symbols[engine.check_declared(target)?].call;
                return Ok(target.resource().and_then(|it| graph.block_of(it)).unwrap_or(call));
            }
        };
        let module = engine.check_declared(&Target::Module(instance.clone()))?;
        let (symbols, declared) = (&graph.symbols[module], &engine.config.modules[module].module);
        let found = match subject {
            Subject::Variable(name) => symbols.variables.get(&**name),
            Subject::Local(name) => symbols.locals.get(&**name),
            Subject::Output(name) => symbols.outputs.get(&**name),
            _ => None,
        };
        found.copied().ok_or_else(|| {
            let reference = Reference { subject: subject.clone(), steps: 0, span: Span::default() };
            let missing = Diagnostic::error("Module not installed", format!("{} is not installed.", instance.path()))
                .code(Code::ModuleNotInstalled);
            let undeclared = declared.check_reference(&reference).err().filter(|_| !declared.is_missing);
            undeclared.map_or(missing.hint("run `oxisol get`"), |error| error.at(None))
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(module, subject) if module.is_root() => subject.fmt(f),
            Self::Named(module, subject) => write!(f, "{module}.{subject}"),
            Self::Other(target) => target.fmt(f),
        }
    }
}
