//! The arguments and blocks that the language itself defines, with a line about each.

use oxisol_syntax::Block;
use oxisol_value::Type;

use super::{Form, Member};

struct Word {
    name: &'static str,
    /// `None` for an argument.
    labels: Option<&'static [&'static str]>,
    description: &'static str,
}

const fn argument(name: &'static str, description: &'static str) -> Word {
    Word { name, labels: None, description }
}

const fn block(name: &'static str, labels: &'static [&'static str], description: &'static str) -> Word {
    Word { name, labels: Some(labels), description }
}

const COUNT: Word = argument("count", "How many instances to make. Each has its count.index.");
const FOR_EACH: Word = argument("for_each", "A map or a set of strings, with one instance for each element.");
const DEPENDS_ON: Word =
    argument("depends_on", "Resources and modules to wait for, beside those that are referred to.");
const PROVIDER: Word = argument("provider", "The provider configuration to use, such as aws.east.");
const LIFECYCLE: Word = block("lifecycle", &[], "Rules for how the object is changed, replaced and destroyed.");
const PRECONDITION: Word = block("precondition", &[], "A condition that is checked before the block is evaluated.");
const DATA: Word = block("data", &["type", "name"], "Reads something that is managed elsewhere.");
const CONNECTION: Word = block("connection", &[], "How provisioners reach the machine.");
const PROVISIONER: Word = block("provisioner", &["type"], "A command to run, or a file to copy.");
const DESCRIPTION: Word = argument("description", "What it is for.");
const SENSITIVE: Word = argument("sensitive", "Hides the value in plans and other output.");
const EPHEMERAL: Word = argument("ephemeral", "Keeps the value out of plans and states.");
const DEPRECATED: Word = argument("deprecated", "A warning for those who still use it.");
const TYPE: Word = argument("type", "The type that the value is converted to.");
const DYNAMIC: Word = block("dynamic", &["type"], "One nested block for each element of a collection.");

const FILE: &[Word] = &[
    block("resource", &["type", "name"], "An object to create and manage."),
    DATA,
    block("module", &["name"], "Calls another module."),
    block("variable", &["name"], "An input of this module."),
    block("output", &["name"], "A result of this module."),
    block("locals", &[], "Names for values within this module."),
    block("provider", &["name"], "Configures a provider."),
    block("terraform", &[], "The required providers and versions, and the backend."),
    block("moved", &[], "Keeps the objects of a resource or a module under a new address."),
    block("import", &[], "Brings an existing object under management."),
    block("removed", &[], "Stops managing a resource or a module."),
    block("check", &["name"], "Conditions that only warn."),
    block("ephemeral", &["type", "name"], "Something that is opened for one run, and never stored."),
    block("action", &["type", "name"], "An operation that a resource's lifecycle can trigger."),
];

const VARIABLE: &[Word] = &[
    TYPE,
    argument("default", "The value when nothing sets the variable."),
    DESCRIPTION,
    SENSITIVE,
    EPHEMERAL,
    DEPRECATED,
    argument("nullable", "With false, the default takes the place of a null."),
    argument("const", "The value must be known before the plan."),
    block("validation", &[], "A condition that the value must meet."),
];

const OUTPUT: &[Word] =
    &[argument("value", "The result."), DESCRIPTION, TYPE, SENSITIVE, EPHEMERAL, DEPRECATED, DEPENDS_ON, PRECONDITION];

const MODULE: &[Word] = &[
    argument("source", "A path that starts with ./ or ../, a registry address, or a URL."),
    argument("version", "The versions to accept from a registry."),
    argument("providers", "The provider configurations to pass, by the module's names for them."),
    COUNT,
    FOR_EACH,
    DEPENDS_ON,
];

const LIFECYCLE_RULES: &[Word] = &[
    argument("create_before_destroy", "Creates the replacement before the old object is destroyed."),
    argument("prevent_destroy", "Refuses any plan that destroys the object."),
    argument("ignore_changes", "Arguments that count only when the object is created, or all."),
    argument("replace_triggered_by", "Resources or attributes whose change replaces the object."),
    PRECONDITION,
    block("postcondition", &[], "A condition on the object, which is self."),
    block("action_trigger", &[], "Runs actions when the object changes."),
];

const DYNAMIC_PARTS: &[Word] = &[
    argument("for_each", "A collection, with one block for each element."),
    argument("iterator", "The name of the element. By default it is the block's type."),
    block("content", &[], "The arguments of each block."),
];

const CONDITION: &[Word] =
    &[argument("condition", "What must be true."), argument("error_message", "What to say when it is not.")];

const SETTINGS: &[Word] = &[
    argument("required_version", "The versions of the engine to accept."),
    block("required_providers", &[], "The source and the versions of each provider."),
    block("backend", &["type"], "Where the state is stored."),
    block("cloud", &[], "A workspace server that stores the state and runs plans."),
];

const IMPORT: &[Word] = &[
    argument("to", "The instance that the object becomes."),
    argument("id", "The object's ID."),
    argument("identity", "The attributes that identify the object, in place of id."),
    FOR_EACH,
    PROVIDER,
];

const MOVED: &[Word] = &[argument("from", "The old address."), argument("to", "The new address.")];
const REMOVED: &[Word] = &[argument("from", "The address to stop managing."), LIFECYCLE, PROVISIONER, CONNECTION];
const REMOVAL: &[Word] = &[argument("destroy", "With false, the objects are kept, and only forgotten.")];
const CHECK: &[Word] = &[DATA, block("assert", &[], "A condition that gives a warning.")];
const ACTION: &[Word] = &[block("config", &[], "The action's arguments."), COUNT, FOR_EACH, PROVIDER];
const PROVIDER_NAME: &[Word] = &[argument("alias", "The name of a further configuration of the same provider.")];

/// The words for the innermost of `blocks`, or for a configuration file.
pub(super) fn members(blocks: &[&Block]) -> Vec<Member> {
    let kinds: Vec<&str> = blocks.iter().map(|block| block.kind.as_str()).collect();
    let words: &[Word] = match kinds[..] {
        [] => FILE,
        ["resource"] => &[COUNT, FOR_EACH, DEPENDS_ON, PROVIDER, LIFECYCLE, PROVISIONER, CONNECTION],
        ["data" | "ephemeral"] => &[COUNT, FOR_EACH, DEPENDS_ON, PROVIDER, LIFECYCLE],
        ["action"] => ACTION,
        ["variable"] => VARIABLE,
        ["output"] => OUTPUT,
        ["module"] => MODULE,
        ["provider"] => PROVIDER_NAME,
        ["terraform"] => SETTINGS,
        ["import"] => IMPORT,
        ["moved"] => MOVED,
        ["removed"] => REMOVED,
        ["removed", "lifecycle"] => REMOVAL,
        ["check"] => CHECK,
        ["check", "data"] => &[DEPENDS_ON, PROVIDER],
        [_, "lifecycle"] => LIFECYCLE_RULES,
        [.., "dynamic"] => DYNAMIC_PARTS,
        ["variable", "validation"] | ["check", "assert"] | [.., "precondition" | "postcondition"] => CONDITION,
        _ => &[],
    };
    words.iter().map(member).collect()
}

pub(super) fn dynamic_block() -> Member {
    member(&DYNAMIC)
}

fn member(word: &Word) -> Member {
    Member {
        name: word.name.into(),
        form: word.labels.map_or(Form::Argument(Type::Dynamic), Form::Block),
        description: word.description.into(),
        is_required: false,
        is_secret: false,
        is_deprecated: false,
    }
}
