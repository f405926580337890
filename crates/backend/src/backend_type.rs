//! The table of the types of backend. Those that need a network are listed in `remote::TYPES`.

use oxisol_context::Context;
use oxisol_model::BlockSchema;
use oxisol_syntax::Diagnostic;
use oxisol_value::Value;

use crate::Result;
use crate::store::Workspaces;

/// What the label of a `backend` block stands for.
pub(crate) struct BackendType {
    pub(crate) name: &'static str,
    /// The arguments of both peers together.
    pub(crate) schema: fn() -> BlockSchema,
    /// Names, separated by spaces. That of a nested argument is `OUTER.INNER`.
    pub(crate) only_terraform: &'static str,
    pub(crate) only_opentofu: &'static str,
    pub(crate) configure: Configure,
}

/// Checks the arguments, and reaches nothing.
type Configure = fn(&Context, &Value) -> Result<Box<dyn Workspaces>>;

fn types() -> impl Iterator<Item = &'static BackendType> {
    #[cfg(feature = "remote")]
    let remote = crate::remote::TYPES;
    #[cfg(not(feature = "remote"))]
    let remote = &[];
    [&crate::local::TYPE].into_iter().chain(remote)
}

/// Backends that a peer has, or had.
pub(crate) const PEER_TYPES: &[&str] = &[
    "artifactory",
    "azure",
    "azurerm",
    "cloud",
    "consul",
    "cos",
    "etcd",
    "etcdv3",
    "gcs",
    "http",
    "inmem",
    "kubernetes",
    "manta",
    "oci",
    "oss",
    "pg",
    "remote",
    "s3",
    "swift",
];

pub(crate) fn find_type(name: &str) -> Result<&'static BackendType> {
    if let Some(found) = types().find(|backend_type| backend_type.name == name) {
        return Ok(found);
    }
    // A `cloud` block is no `backend` block, so it is not offered.
    let supported: Vec<_> = types().map(|backend_type| backend_type.name).filter(|name| *name != "cloud").collect();
    let list = supported.join(", ");
    if PEER_TYPES.contains(&name) {
        let detail = format!("This build of Oxisol does not have the {name:?} backend.");
        let hint = format!("move the state with `terraform init -migrate-state` to one of: {list}");
        return Err(Diagnostic::error("Unsupported backend", detail).hint(hint));
    }
    let error = Diagnostic::error("Unsupported backend type", format!("There is no backend named {name:?}."));
    Err(error.suggest(name, supported).hint(format!("the backends are: {list}")))
}
