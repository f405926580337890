//! What `explain` can be asked about.

use std::fmt;

use oxisol_config::{Reference, Subject};
use oxisol_engine::inspect::{Graph, NodeId};
use oxisol_model::{ModuleInstance, Target};
use oxisol_syntax::{Diagnostic, Span, is_identifier};

use crate::outline::{declaring_module, not_installed};

pub enum Address {
    /// A variable, a local value or an output.
    Named(ModuleInstance, Subject),
    /// A module, a resource or an instance.
    Other(Target),
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        if let Some(named) = Self::parse_named(text) {
            return Ok(named);
        }
        Target::parse(text).map(Self::Other).map_err(|_| {
            let detail = format!("`{text}` is not a whole variable, local value, output, resource or module.");
            Diagnostic::error("Invalid address", detail).hint(
                "addresses look like var.size, local.names, output.url, aws_subnet.a[0] or module.net[\"eu\"].var.cidr; \
                 in a shell, put single quotes around them",
            )
        })
    }

    /// `var.NAME`, `local.NAME` or `output.NAME`, perhaps after a module's address; or `module.CALL.NAME` for an output.
    fn parse_named(text: &str) -> Option<Self> {
        let (rest, name) = text.rsplit_once('.').filter(|(_, name)| is_identifier(name))?;
        let (module, keyword) = match rest.rsplit_once('.') {
            Some((prefix, keyword)) => (parse_module(prefix), keyword),
            None => (Some(ModuleInstance::default()), rest),
        };
        Some(match (module, keyword) {
            (Some(module), "var") => Self::Named(module, Subject::Variable(name.into())),
            (Some(module), "local") => Self::Named(module, Subject::Local(name.into())),
            (Some(module), "output") => Self::Named(module, Subject::Output(name.into())),
            _ => Self::Named(parse_module(rest)?, Subject::Output(name.into())),
        })
    }

    /// Such a variable depends on no resource, so no state is needed to explain it.
    pub fn is_root_variable(&self) -> bool {
        matches!(self, Self::Named(module, Subject::Variable(_)) if module.is_root())
    }

    pub(super) fn module(&self) -> &ModuleInstance {
        match self {
            Self::Named(module, _) => module,
            Self::Other(target) => target.module(),
        }
    }

    /// For a module, its start.
    pub(super) fn node(&self, graph: Graph<'_>) -> Result<NodeId, Diagnostic> {
        match self {
            Self::Named(module, subject) => named_node(graph, module, subject),
            Self::Other(target) => {
                let module = declaring_module(graph, target)?;
                let block = target.resource().and_then(|resource| graph.block_of(resource));
                Ok(block.unwrap_or(graph.module_start(module)))
            }
        }
    }
}

fn parse_module(text: &str) -> Option<ModuleInstance> {
    match Target::parse(text) {
        Ok(Target::Module(module)) => Some(module),
        _ => None,
    }
}

fn named_node(graph: Graph<'_>, instance: &ModuleInstance, subject: &Subject) -> Result<NodeId, Diagnostic> {
    let module = declaring_module(graph, &Target::Module(instance.clone()))?;
    let found = match subject {
        Subject::Variable(name) => graph.variable(module, name),
        Subject::Local(name) => graph.local(module, name),
        Subject::Output(name) => graph.output(module, name),
        _ => None,
    };
    if let Some(id) = found {
        return Ok(id);
    }
    let declared = &graph.config().modules[module].module;
    if !declared.is_missing {
        declared.check_reference(&Reference { subject: subject.clone(), steps: 0, span: Span::default() })?;
    }
    Err(not_installed(format!("{} is not installed.", instance.path())))
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(module, subject) if module.is_root() => subject.fmt(formatter),
            Self::Named(module, subject) => write!(formatter, "{module}.{subject}"),
            Self::Other(target) => target.fmt(formatter),
        }
    }
}
