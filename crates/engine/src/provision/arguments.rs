//! The provisioners that exist, and the arguments that each takes.

use std::sync::LazyLock;

use oxisol_config::Provisioner;
use oxisol_model::{BlockSchema, Member};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ProvisionerType {
    LocalExec,
    RemoteExec,
    File,
}

static LOCAL_EXEC: LazyLock<BlockSchema> = LazyLock::new(|| {
    BlockSchema::new(vec![
        Member::attribute("command", Type::String).required(),
        Member::attribute("environment", Type::map(Type::String)).optional(),
        Member::attribute("interpreter", Type::list(Type::String)).optional(),
        Member::attribute("quiet", Type::Bool).optional(),
        Member::attribute("working_dir", Type::String).optional(),
    ])
});

static REMOTE_EXEC: LazyLock<BlockSchema> = LazyLock::new(|| {
    BlockSchema::new(vec![
        Member::attribute("inline", Type::list(Type::String)).optional(),
        Member::attribute("script", Type::String).optional(),
        Member::attribute("scripts", Type::list(Type::String)).optional(),
    ])
});

static FILE: LazyLock<BlockSchema> = LazyLock::new(|| {
    BlockSchema::new(vec![
        Member::attribute("content", Type::String).optional(),
        Member::attribute("destination", Type::String).required(),
        Member::attribute("source", Type::String).optional(),
    ])
});

impl ProvisionerType {
    /// A configuration that names any other type does not load.
    pub(super) fn of(config: &Provisioner) -> Self {
        match config.kind.as_str() {
            "file" => Self::File,
            "remote-exec" => Self::RemoteExec,
            _ => Self::LocalExec,
        }
    }

    pub(super) fn schema(self) -> &'static BlockSchema {
        match self {
            Self::LocalExec => &LOCAL_EXEC,
            Self::RemoteExec => &REMOTE_EXEC,
            Self::File => &FILE,
        }
    }

    /// Checks what the schema cannot say. An unknown argument may turn out to be set or null.
    pub(super) fn check(self, arguments: &Value) -> Result<(), Diagnostic> {
        let choices: &[&str] = match self {
            Self::LocalExec => return Ok(()),
            Self::RemoteExec => &["inline", "script", "scripts"],
            Self::File => &["source", "content"],
        };
        let set: Vec<_> = choices.iter().filter_map(|name| arguments.get(name)).filter(|it| !it.is_null()).collect();
        if set.is_empty() || set.iter().filter(|value| value.is_known()).count() > 1 {
            let detail = format!("Exactly one of these arguments must be set: {}.", choices.join(", "));
            let summary = match self {
                Self::File if set.is_empty() => "Must provide one of 'source' or 'content'",
                Self::File => "Cannot set both 'source' and 'content'",
                _ => "Invalid provisioner arguments",
            };
            return Err(Diagnostic::error(summary, detail));
        }
        Ok(())
    }
}
