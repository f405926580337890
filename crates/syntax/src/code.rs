//! The kinds of diagnostic that programs tell apart.

use std::fmt;

/// Declares [`Code`] from one list, so that no variant can lack a name.
macro_rules! codes {
    ($($(#[$documentation:meta])* $variant:ident = $name:literal,)*) => {
        /// The kind of a diagnostic. Code that treats one kind differently looks at this, and never at the summary,
        /// which is written for people and may be reworded.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Code {
            $($(#[$documentation])* $variant,)*
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant,)*];

            /// The name that editors show and that settings refer to. A name never changes once it is released.
            pub fn name(self) -> &'static str {
                match self {
                    $(Code::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    // The text of a file.
    /// The file is not UTF-8.
    InvalidEncoding = "invalid-encoding",
    /// The text is not well formed in the native syntax or in JSON.
    InvalidSyntax = "invalid-syntax",
    /// A name in a reference is built from a string, as in `aws_vpc."net_${var.stage}"`.
    BuiltReference = "built-reference",

    // Blocks and arguments.
    DuplicateArgument = "duplicate-argument",
    DuplicateBlock = "duplicate-block",
    /// Two variables, resources or the like have the same name.
    DuplicateDeclaration = "duplicate-declaration",
    /// An object has the same key twice.
    DuplicateKey = "duplicate-key",
    MissingArgument = "missing-argument",
    MissingBlock = "missing-block",
    TooManyBlocks = "too-many-blocks",
    UnsupportedArgument = "unsupported-argument",
    UnsupportedBlock = "unsupported-block",
    /// Only the provider may set the argument.
    ReadOnlyArgument = "read-only-argument",
    InvalidDynamicBlock = "invalid-dynamic-block",
    /// Something still works, but its author has announced its end.
    Deprecated = "deprecated",

    // References.
    /// The reference is incomplete, or names something that has no value.
    InvalidReference = "invalid-reference",
    UndeclaredVariable = "undeclared-variable",
    UndeclaredLocal = "undeclared-local",
    UndeclaredModule = "undeclared-module",
    UndeclaredOutput = "undeclared-output",
    UndeclaredCheck = "undeclared-check",
    UndeclaredResource = "undeclared-resource",
    CountIndexWithoutCount = "count-index-without-count",
    EachWithoutForEach = "each-without-for-each",
    /// An attribute is asked of a resource with `count` or `for_each`, and not of one of its instances.
    MissingInstanceKey = "missing-instance-key",
    UnexpectedInstanceKey = "unexpected-instance-key",
    /// A value that is needed before the plan refers to something that only a plan knows.
    NotConstant = "not-constant",
    Cycle = "cycle",

    // Values.
    UnsupportedAttribute = "unsupported-attribute",
    InvalidIndex = "invalid-index",
    UnknownFunction = "unknown-function",
    InvalidFunctionArgument = "invalid-function-argument",
    /// An argument that takes one value is given a list or a set.
    SeveralValuesForOne = "several-values-for-one",
    WrongArgumentType = "wrong-argument-type",
    InvalidCount = "invalid-count",
    InvalidForEach = "invalid-for-each",
    InvalidEnabled = "invalid-enabled",
    /// The value does not fit the variable's `type`, `nullable` or `ephemeral`.
    InvalidVariableValue = "invalid-variable-value",
    /// The value fails one of the variable's `validation` blocks.
    FailedValidation = "failed-validation",
    /// An object has an attribute that its type drops, whose name is close to that of an optional one.
    MisspeltAttribute = "misspelt-attribute",
    /// A variable has no default, and nothing sets it.
    MissingVariableValue = "missing-variable-value",
    ValueForUndeclaredVariable = "value-for-undeclared-variable",

    // Modules and providers.
    InvalidModuleSource = "invalid-module-source",
    /// `init` would install the module.
    ModuleNotInstalled = "module-not-installed",
    /// The lock file has no entry for the provider.
    ProviderNotLocked = "provider-not-locked",
    /// The package that the lock file names is missing or damaged.
    ProviderNotInstalled = "provider-not-installed",
    InvalidVersionConstraint = "invalid-version-constraint",
    MissingProviderConfiguration = "missing-provider-configuration",

    // Runs.
    /// A plan destroys an object and creates the same one at another address.
    MissedMove = "missed-move",
    /// A plan destroys an object and creates another of its type, which may be meant as the same one.
    PossibleMove = "possible-move",
    /// An address after `-target` or `-exclude` names nothing.
    UnmatchedTarget = "unmatched-target",
    /// A precondition, a postcondition or an assertion of a `check` block is false.
    FailedCondition = "failed-condition",
    /// A provider refused to create an object, because it exists.
    AlreadyExists = "already-exists",
    /// A state was fetched, but cannot be decoded.
    UnreadableState = "unreadable-state",
    Interrupted = "interrupted",
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
