//! What one folder declares. Each `span` is the header of its block, which is where errors point.

use std::collections::BTreeMap;
use std::sync::Arc;

use oxisol_lang::TypeConstraint;
use oxisol_model::{ProviderSource, ResourceName, VersionConstraints};
use oxisol_syntax::{Attribute, Body, Code, Diagnostic, Expr, FileId, Span, Traversal};
use oxisol_value::{Marks, Str, Value};

use crate::{
    Import, Moved, PassedProvider, ProviderBlock, ProviderName, Removed, Repetition, RequiredProvider, Resource,
};

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The configuration files, in the order in which they were read. Empty if the folder has none.
    pub files: Vec<Str>,
    /// Their texts, in the same order.
    pub file_ids: Vec<FileId>,
    /// It only stands in for a module that is not installed, and has a variable for each argument of its call.
    pub is_missing: bool,
    pub variables: BTreeMap<Str, Variable>,
    pub locals: BTreeMap<Str, Local>,
    pub outputs: BTreeMap<Str, Output>,
    /// Blocks of every mode, including the data sources inside `check` blocks.
    pub resources: BTreeMap<ResourceName, Resource>,
    pub calls: BTreeMap<Str, ModuleCall>,
    pub provider_blocks: BTreeMap<ProviderName, ProviderBlock>,
    pub required_providers: BTreeMap<Str, RequiredProvider>,
    /// The source behind each local name, whether required or implied.
    pub provider_sources: BTreeMap<Str, ProviderSource>,
    /// By local name.
    pub provider_metas: BTreeMap<Str, Settings>,
    pub checks: BTreeMap<Str, Check>,
    pub moved: Vec<Moved>,
    pub removed: Vec<Removed>,
    pub imports: Vec<Import>,
    pub backend: Option<Backend>,
    pub cloud: Option<Settings>,
    pub encryption: Option<Settings>,
    pub required_versions: Vec<VersionRequirement>,
    /// Only OpenTofu has that block.
    pub has_language_block: bool,
    /// From `compatible_with` in the `language` blocks.
    pub opentofu_versions: Vec<VersionRequirement>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Str,
    pub description: Option<Str>,
    /// `any` where none is declared.
    pub constraint: TypeConstraint,
    pub has_type: bool,
    /// Only in a draft. Without its type's optional attributes a value would look wrong, so it counts as unknown.
    pub has_invalid_type: bool,
    /// Converted to `constraint`, and unmarked.
    pub default: Option<Value>,
    pub default_span: Span,
    pub nullable: bool,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub is_const: bool,
    pub deprecated: Option<Str>,
    pub validations: Vec<Condition>,
    pub span: Span,
}

impl Variable {
    pub fn marks(&self) -> Marks {
        Marks::declared(self.sensitive, self.ephemeral)
    }

    pub fn is_secret(&self) -> bool {
        self.sensitive || self.ephemeral
    }
}

impl Module {
    pub(crate) fn missing(call: &ModuleCall) -> Self {
        let variable = |argument: &Attribute| Variable {
            name: argument.name.clone(),
            description: None,
            constraint: TypeConstraint::default(),
            has_type: false,
            has_invalid_type: false,
            default: None,
            default_span: Span::default(),
            nullable: true,
            sensitive: false,
            ephemeral: false,
            is_const: false,
            deprecated: None,
            validations: Vec::new(),
            span: argument.name_span,
        };
        let variables = call.arguments.iter().map(|(name, argument)| (name.clone(), variable(argument))).collect();
        Self { is_missing: true, variables, ..Self::default() }
    }
}

/// A `validation`, `precondition`, `postcondition` or `assert` block.
#[derive(Clone, Debug)]
pub struct Condition {
    pub condition: Expr,
    pub error_message: Expr,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: Str,
    pub expr: Expr,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: Str,
    pub description: Option<Str>,
    pub expr: Expr,
    pub constraint: Option<TypeConstraint>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub deprecated: Option<Str>,
    pub depends_on: Vec<Arc<Traversal>>,
    pub preconditions: Vec<Condition>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct ModuleCall {
    pub name: Str,
    pub source: Expr,
    pub version: Option<Expr>,
    /// Each names a variable of the child, and every variable with no default is here.
    pub arguments: BTreeMap<Str, Attribute>,
    pub repetition: Repetition,
    pub depends_on: Vec<Arc<Traversal>>,
    pub providers: Vec<PassedProvider>,
    /// Silences the warnings about deprecated things inside the child.
    pub ignore_nested_deprecations: bool,
    pub span: Span,
    pub body_span: Span,
}

impl ModuleCall {
    /// The path from the caller's folder, if the source is a local one that is written out.
    pub fn local_source(&self) -> Option<String> {
        let source = oxisol_lang::evaluate_constant(&self.source).ok()?;
        Some(source.as_str().filter(|source| crate::is_local(source))?.replace('\\', "/"))
    }
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: Str,
    /// The scoped data source, which is in [`Module::resources`].
    pub data: Option<ResourceName>,
    pub asserts: Vec<Condition>,
    pub span: Span,
}

/// A block whose schema another crate knows.
#[derive(Clone, Debug)]
pub struct Settings {
    pub body: Body,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Backend {
    pub kind: Str,
    pub kind_span: Span,
    pub body: Body,
    pub span: Span,
}

/// A version constraint that is known to be well formed.
#[derive(Clone, Debug)]
pub struct VersionRequirement {
    pub text: Str,
    pub span: Span,
}

impl VersionRequirement {
    pub(crate) fn new(text: Str, span: Span) -> Result<Self, Diagnostic> {
        match VersionConstraints::parse(&text) {
            Ok(_) => Ok(Self { text, span }),
            Err(why) => Err(Diagnostic::error("Invalid version constraint", format!("{why}."))
                .code(Code::InvalidVersionConstraint)
                .at(span)),
        }
    }
}
