//! What the first steps of a traversal refer to.

use std::collections::BTreeMap;
use std::fmt;

use oxisol_model::{InstanceKey, Mode, ResourceName};
use oxisol_syntax::{Code, Diagnostic, Span, StepKind, SuggestionBudget, Traversal, did_you_mean};
use oxisol_value::Str;

use crate::Module;

#[derive(Clone, Debug)]
pub struct Reference {
    pub subject: Subject,
    /// How many of the traversal's steps name the subject. The others look into its value.
    pub steps: usize,
    pub span: Span,
}

/// A `key` is only what was written: on a block that is not repeated, `["id"]` reads an attribute.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Variable(Str),
    Local(Str),
    Module {
        call: Str,
        key: InstanceKey,
        output: Option<Str>,
    },
    Resource {
        name: ResourceName,
        key: InstanceKey,
    },
    CountIndex,
    EachKey,
    EachValue,
    SelfObject,
    PathModule,
    PathRoot,
    PathCwd,
    Workspace,
    Applying,
    /// Only in tests.
    Run(Str),
    /// Only in tests.
    Output(Str),
    /// Only in tests.
    Check(Str),
}

const ROOTS: [&str; 9] = ["var", "local", "module", "data", "each", "count", "path", "self", "terraform"];

impl Reference {
    pub fn parse(traversal: &Traversal) -> Result<Self, Diagnostic> {
        let mut reader = Reader { traversal, steps: 0 };
        let subject = reader.subject()?;
        Ok(reader.finish(subject))
    }

    /// Also reads `run.x`, `output.x` and `check.x`, which elsewhere are resources.
    pub fn parse_in_test(traversal: &Traversal) -> Result<Self, Diagnostic> {
        let subject = match traversal.root.as_str() {
            "run" => Subject::Run,
            "output" => Subject::Output,
            "check" => Subject::Check,
            _ => return Self::parse(traversal),
        };
        let mut reader = Reader { traversal, steps: 0 };
        let name = reader.name("NAME")?;
        Ok(reader.finish(subject(name)))
    }
}

struct Reader<'a> {
    traversal: &'a Traversal,
    steps: usize,
}

impl Reader<'_> {
    fn finish(self, subject: Subject) -> Reference {
        let root = self.traversal.root_span;
        let span = self.traversal.steps[..self.steps].last().map_or(root, |step| root.to(step.span));
        Reference { subject, steps: self.steps, span }
    }

    fn subject(&mut self) -> Result<Subject, Diagnostic> {
        let root = &self.traversal.root;
        let mode = match root.as_str() {
            "var" => return self.name("NAME").map(Subject::Variable),
            "local" => return self.name("NAME").map(Subject::Local),
            "self" => return Ok(Subject::SelfObject),
            "count" => return self.one_of(&[("index", Subject::CountIndex)]),
            "each" => return self.one_of(&[("key", Subject::EachKey), ("value", Subject::EachValue)]),
            "path" => {
                return self.one_of(&[
                    ("module", Subject::PathModule),
                    ("root", Subject::PathRoot),
                    ("cwd", Subject::PathCwd),
                ]);
            }
            "terraform" | "tofu" => {
                return self.one_of(&[("workspace", Subject::Workspace), ("applying", Subject::Applying)]);
            }
            "module" => {
                let call = self.name("NAME")?;
                let key = self.key()?;
                return Ok(Subject::Module { call, key, output: self.attribute() });
            }
            "template" | "lazy" | "arg" => {
                return Err(Diagnostic::error("Reserved symbol name", format!("The name \"{root}\" is reserved."))
                    .at(self.traversal.span())
                    .hint(format!("for a resource of this type, write resource.{}", self.traversal)));
            }
            "resource" => Mode::Managed,
            "data" => Mode::Data,
            "ephemeral" => Mode::Ephemeral,
            "action" => Mode::Action,
            "list" => Mode::List,
            _ => {
                let name = self.name("NAME").map_err(|error| self.lone_word(error))?;
                let name = ResourceName { mode: Mode::Managed, type_name: root.clone(), name };
                return Ok(Subject::Resource { name, key: self.key()? });
            }
        };
        let name = ResourceName { mode, type_name: self.name("TYPE.NAME")?, name: self.name("NAME")? };
        Ok(Subject::Resource { name, key: self.key()? })
    }

    fn attribute(&mut self) -> Option<Str> {
        let name = self.traversal.steps.get(self.steps)?.as_attribute()?;
        self.steps += 1;
        Some(name.clone())
    }

    fn name(&mut self, expected: &str) -> Result<Str, Diagnostic> {
        self.attribute().ok_or_else(|| self.incomplete(expected))
    }

    #[cold]
    fn incomplete(&self, expected: &str) -> Diagnostic {
        let read: String = self.traversal.steps[..self.steps].iter().map(ToString::to_string).collect();
        let read = format!("{}{read}", self.traversal.root);
        let detail = format!("\"{read}\" is not a value by itself: a reference has the form {read}.{expected}.");
        let error =
            Diagnostic::error("Invalid reference", detail).code(Code::InvalidReference).at(self.traversal.span());
        match self.traversal.steps.get(self.steps).map(|step| &step.kind) {
            Some(StepKind::Index(key)) if let Some(name) = key.as_str() => error.hint(format!("write {read}.{name}")),
            _ => error,
        }
    }

    #[cold]
    fn lone_word(&self, error: Diagnostic) -> Diagnostic {
        let word = &self.traversal.root;
        match word.split_once(['_', '-']) {
            _ if error.hint.is_some() => error,
            Some((root, name)) if ROOTS.contains(&root) => error.hint(format!("write {root}.{name}, with a dot")),
            _ => error.hint(format!("for text, write \"{word}\" in quotes; for a variable, write var.{word}")),
        }
    }

    fn one_of(&mut self, choices: &[(&str, Subject)]) -> Result<Subject, Diagnostic> {
        let name = self.name(choices[0].0)?;
        if let Some((_, subject)) = choices.iter().find(|(choice, _)| name == *choice) {
            return Ok(subject.clone());
        }
        let root = &self.traversal.root;
        let known: Vec<String> = choices.iter().map(|(choice, _)| format!("{root}.{choice}")).collect();
        let detail = format!("There is no {root}.{name}, only {}.", known.join(" and "));
        let error = Diagnostic::error(format!("Invalid \"{root}\" attribute"), detail)
            .at(self.traversal.span())
            .suggest(&name, choices.iter().map(|(choice, _)| *choice));
        Err(if root == "each" {
            error.hint(format!("for a field of the element, write each.value.{name}"))
        } else {
            error
        })
    }

    fn key(&mut self) -> Result<InstanceKey, Diagnostic> {
        let Some(step) = self.traversal.steps.get(self.steps) else { return Ok(InstanceKey::None) };
        let StepKind::Index(key) = &step.kind else { return Ok(InstanceKey::None) };
        self.steps += 1;
        InstanceKey::from_value(key).ok_or_else(|| {
            Diagnostic::error("Invalid index key", "An instance key is a string or a whole number.").at(step.span)
        })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(formatter, "var.{name}"),
            Self::Local(name) => write!(formatter, "local.{name}"),
            Self::Module { call, key, output: None } => write!(formatter, "module.{call}{key}"),
            Self::Module { call, key, output: Some(output) } => write!(formatter, "module.{call}{key}.{output}"),
            Self::Resource { name, key } => write!(formatter, "{name}{key}"),
            Self::CountIndex => formatter.write_str("count.index"),
            Self::EachKey => formatter.write_str("each.key"),
            Self::EachValue => formatter.write_str("each.value"),
            Self::SelfObject => formatter.write_str("self"),
            Self::PathModule => formatter.write_str("path.module"),
            Self::PathRoot => formatter.write_str("path.root"),
            Self::PathCwd => formatter.write_str("path.cwd"),
            Self::Workspace => formatter.write_str("terraform.workspace"),
            Self::Applying => formatter.write_str("terraform.applying"),
            Self::Run(name) => write!(formatter, "run.{name}"),
            Self::Output(name) => write!(formatter, "output.{name}"),
            Self::Check(name) => write!(formatter, "check.{name}"),
        }
    }
}

impl Module {
    /// Whether this module declares what `reference` names. Outputs of calls, `run`, `count`, `each` and `self` depend
    /// on more than the module, and pass.
    pub fn check_reference(&self, reference: &Reference) -> Result<(), Diagnostic> {
        self.check_reference_within(reference, &SuggestionBudget::default())
    }

    /// As [`Module::check_reference`], for one of many references, which share a budget.
    pub fn check_reference_within(&self, reference: &Reference, budget: &SuggestionBudget) -> Result<(), Diagnostic> {
        let error = match &reference.subject {
            Subject::Variable(name) if !self.variables.contains_key(name) => {
                let hint = if self.locals.contains_key(name) {
                    format!("write local.{name}")
                } else {
                    format!("to declare it, add variable \"{name}\" {{}}")
                };
                undeclared("input variable", name, &self.variables, budget).code(Code::UndeclaredVariable).hint(hint)
            }
            Subject::Local(name) if !self.locals.contains_key(name) => {
                let error = undeclared("local value", name, &self.locals, budget).code(Code::UndeclaredLocal);
                if self.variables.contains_key(name) { error.hint(format!("write var.{name}")) } else { error }
            }
            Subject::Module { call, .. } if !self.calls.contains_key(call) => {
                undeclared("module", call, &self.calls, budget).code(Code::UndeclaredModule)
            }
            Subject::Output(name) if !self.outputs.contains_key(name) => {
                undeclared("output value", name, &self.outputs, budget).code(Code::UndeclaredOutput)
            }
            Subject::Check(name) if !self.checks.contains_key(name) => {
                undeclared("check", name, &self.checks, budget).code(Code::UndeclaredCheck)
            }
            Subject::Resource { name, .. } if !self.resources.contains_key(name) => {
                self.undeclared_resource(name, budget)
            }
            _ => return Ok(()),
        };
        Err(error.at(reference.span))
    }

    fn undeclared_resource(&self, name: &ResourceName, budget: &SuggestionBudget) -> Diagnostic {
        let detail =
            format!("This module has no block {} \"{}\" \"{}\".", name.mode.keyword(), name.type_name, name.name);
        let summary = match name.mode {
            Mode::Action => "action_trigger actions references non-existent action",
            _ => "Reference to undeclared resource",
        };
        let error = Diagnostic::error(summary, detail).code(Code::UndeclaredResource);

        // The usual mistake is to leave out `data.`.
        let modes = [Mode::Managed, Mode::Data, Mode::Ephemeral, Mode::Action, Mode::List];
        let with_same_labels = modes.into_iter().map(|mode| ResourceName { mode, ..name.clone() });
        if let Some(other) = with_same_labels.filter(|other| self.resources.contains_key(other)).min() {
            return error.hint(format!("write {other}"));
        }
        // Any unknown first word reads as a resource type, also a misspelt `var` or `local`.
        if name.mode == Mode::Managed {
            let root = if name.type_name == "variable" { Some("var") } else { did_you_mean(&name.type_name, ROOTS) };
            if let Some(root) = root {
                return error.hint(format!("write {root}.{}", name.name));
            }
        }
        if !budget.spend(self.resources.len()) {
            return error;
        }
        let known: Vec<String> = self.resources.keys().map(ToString::to_string).collect();
        error.suggest(&name.to_string(), known.iter().map(String::as_str))
    }
}

fn undeclared<T>(what: &str, name: &str, declared: &BTreeMap<Str, T>, budget: &SuggestionBudget) -> Diagnostic {
    let detail = format!("This module declares no {what} named \"{name}\".");
    let error = Diagnostic::error(format!("Reference to undeclared {what}"), detail);
    if budget.spend(declared.len()) { error.suggest(name, declared.keys().map(Str::as_str)) } else { error }
}
