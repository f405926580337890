//! The variables and the outputs of the new module.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_advice::editing::free_name;
use oxisol_config::{ModuleId, RESERVED_VARIABLES};
use oxisol_model::Mode;
use oxisol_syntax::{Edit, quote};

use super::crossing::Crossing;
use crate::{Index, Name, Occurrence, Symbol};

pub(super) struct Interface<'a> {
    index: &'a Index<'a>,
    /// The module that calls the new one.
    caller: ModuleId,
    variables: Ports,
    outputs: Ports,
}

/// The variables, or the outputs.
#[derive(Default)]
struct Ports {
    /// In the order of their first use.
    all: Vec<Port>,
    /// By the expression that each carries.
    names: HashMap<String, String>,
    taken: HashSet<String>,
}

struct Port {
    name: String,
    expression: String,
    /// What the expression refers to.
    origin: Option<Name>,
}

impl<'a> Interface<'a> {
    /// The caller's variables among `references` come first, so that they keep their names.
    pub(super) fn new<'o>(
        index: &'a Index<'a>,
        caller: ModuleId,
        references: impl Iterator<Item = &'o Occurrence>,
    ) -> Self {
        let taken = RESERVED_VARIABLES.into_iter().map(str::to_owned).collect();
        let mut interface =
            Self { index, caller, variables: Ports { taken, ..Ports::default() }, outputs: Ports::default() };
        for reference in references.filter(|it| matches!(it.symbol.name, Name::Variable(_))) {
            interface.through_variable(reference);
        }
        interface
    }

    /// The edits for a reference in a moved block. One in `depends_on` goes through a variable too: on the `module`
    /// block, it would make all the moved blocks wait, and put off the reading of their data sources.
    pub(super) fn through_variable(&mut self, reference: &Occurrence) -> Vec<Edit> {
        let crossing = Crossing::of(reference, self.index.module(self.caller));
        crossing.edits(format!("var.{}", self.variables.name_of(&crossing)))
    }

    /// The edits for a reference to a moved block.
    pub(super) fn through_output(&mut self, reference: &Occurrence, call: &Name) -> Vec<Edit> {
        let crossing = Crossing::of(reference, self.index.module(self.caller));
        crossing.edits(format!("{call}.{}", self.outputs.name_of(&crossing)))
    }

    /// The expression for the caller's `path.module`.
    pub(super) fn caller_path(&mut self) -> String {
        format!("var.{}", self.variables.add("path.module".to_owned(), None, &["caller_path".to_owned()]))
    }

    /// The lines of the `module` block that set the variables.
    pub(super) fn arguments(&self) -> String {
        self.variables.all.iter().map(|port| format!("{} = {}", port.name, port.expression)).join("\n")
    }

    pub(super) fn variables(&self) -> String {
        let block = |port: &Port| {
            let settings = port.origin.as_ref().map(|origin| self.variable_settings(origin)).unwrap_or_default();
            let body = if settings.is_empty() { String::new() } else { format!("\n{}\n", settings.join("\n")) };
            format!("variable {} {{{body}}}", quote(&port.name))
        };
        self.variables.all.iter().map(block).join("\n\n")
    }

    /// A variable of the caller passes on its description and its type. Its default stays there, and may be a secret.
    fn variable_settings(&self, origin: &Name) -> Vec<String> {
        let mut settings = Vec::new();
        let mut is_ephemeral = is_ephemeral_resource(origin);
        if let Name::Variable(name) = origin
            && let Some(variable) = self.index.module(self.caller).variables.get(name)
        {
            if let Ok(declaration) = self.index.declaration(&Symbol { module: self.caller, name: origin.clone() })
                && let Some(content) = declaration.block.body.as_native()
            {
                for argument in ["description", "type"].into_iter().filter_map(|name| content.get(name)) {
                    settings.push(declaration.source.slice(argument.span).trim_end().to_owned());
                }
            }
            if variable.sensitive {
                settings.push("sensitive = true".to_owned());
            }
            is_ephemeral = variable.ephemeral;
        }
        if is_ephemeral {
            settings.push("ephemeral = true".to_owned());
        }
        settings
    }

    pub(super) fn outputs(&self) -> String {
        let block = |port: &Port| {
            let ephemeral =
                if port.origin.as_ref().is_some_and(is_ephemeral_resource) { "ephemeral = true\n" } else { "" };
            format!("output {} {{\nvalue = {}\n{ephemeral}}}", quote(&port.name), port.expression)
        };
        self.outputs.all.iter().map(block).join("\n\n")
    }
}

fn is_ephemeral_resource(name: &Name) -> bool {
    matches!(name, Name::Resource(resource) if resource.mode == Mode::Ephemeral)
}

impl Ports {
    fn name_of(&mut self, crossing: &Crossing<'_>) -> String {
        self.add(crossing.expression(), Some(crossing.name.clone()), &crossing.wanted_names())
    }

    /// The name of the port for an expression. A new one takes the first of `wanted` that is free.
    fn add(&mut self, expression: String, origin: Option<Name>, wanted: &[String]) -> String {
        if let Some(name) = self.names.get(&expression) {
            return name.clone();
        }
        let stem = wanted.iter().find_or_last(|name| !self.taken.contains(*name)).map_or("", String::as_str);
        let name = free_name(stem, |name| self.taken.contains(name));
        self.taken.insert(name.clone());
        self.names.insert(expression.clone(), name.clone());
        self.all.push(Port { name: name.clone(), expression, origin });
        name
    }
}
