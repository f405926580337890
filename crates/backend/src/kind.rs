//! The table of the kinds of backend. Those that need a network are listed in `remote::KINDS`.

use oxisol_model::BlockSchema;
use oxisol_syntax::Diagnostic;
use oxisol_value::Value;

use crate::Result;
use crate::store::Workspaces;

/// One kind of backend.
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    /// The arguments of both peers together.
    pub(crate) schema: fn() -> BlockSchema,
    /// Names, separated by spaces. That of a nested argument is `OUTER.INNER`.
    pub(crate) only_terraform: &'static str,
    pub(crate) only_opentofu: &'static str,
    pub(crate) configure: fn(&Value) -> Result<Box<dyn Workspaces>>,
}

fn kinds() -> impl Iterator<Item = &'static Kind> {
    #[cfg(feature = "remote")]
    let remote = crate::remote::KINDS;
    #[cfg(not(feature = "remote"))]
    let remote = &[];
    [&crate::local::KIND].into_iter().chain(remote)
}

/// Backends that a peer has, or had.
pub(crate) const OTHER_KINDS: &[&str] = &[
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

pub(crate) fn find_kind(name: &str) -> Result<&'static Kind> {
    kinds().find(|kind| kind.name == name).ok_or_else(|| {
        let supported = || kinds().map(|kind| kind.name).filter(|name| *name != "cloud");
        let list = supported().collect::<Vec<_>>().join(", ");
        if OTHER_KINDS.contains(&name) {
            Diagnostic::error(
                "Unsupported backend",
                format!("This build of Oxisol does not have the {name:?} backend."),
            )
            .hint(format!("move the state with `terraform init -migrate-state` to one of: {list}"))
        } else {
            Diagnostic::error("Unknown backend", format!("There is no backend named {name:?}."))
                .suggest(name, supported())
                .hint(format!("the backends are: {list}"))
        }
    })
}
