//! Blocks that say how the state relates to the configuration. Their addresses are relative to their module.

use oxisol_model::{BlockAddress, ModulePath, ResourceName, Target};
use oxisol_syntax::{Expr, Span};
use oxisol_value::Str;

use crate::{InstanceReference, ProviderReference, Provisioner, Settings};

/// Both ends are modules, or both are resources.
#[derive(Clone, Debug)]
pub struct Moved {
    pub from: Target,
    pub to: Target,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Removed {
    /// The calls that lead to what is removed. With no `resource`, the last of them is itself removed.
    pub module: ModulePath,
    pub resource: Option<ResourceName>,
    /// Where it is not given, Terraform destroys and OpenTofu forgets.
    pub destroy: Option<bool>,
    /// All run on destroy.
    pub provisioners: Vec<Provisioner>,
    pub connection: Option<Settings>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Import {
    pub to: ImportTarget,
    pub key: ImportBy,
    pub for_each: Option<Expr>,
    /// As written, or implied by the type. It serves only where the resource has no block.
    pub provider: ProviderReference,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct ImportTarget {
    /// Each module call on the way, with its key.
    pub calls: Vec<(Str, Option<Expr>)>,
    pub instance: InstanceReference,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ImportBy {
    Id(Expr),
    Identity(Expr),
}

impl ImportTarget {
    /// The block that it names, where the import is written in the module at `base`.
    pub fn block(&self, base: &ModulePath) -> BlockAddress {
        let calls = self.calls.iter().map(|(name, _)| name);
        let module = ModulePath(base.0.iter().chain(calls).cloned().collect());
        BlockAddress { module, resource: self.instance.name.clone() }
    }

    /// The expressions of all instance keys.
    pub fn keys(&self) -> impl Iterator<Item = &Expr> {
        self.calls.iter().filter_map(|(_, key)| key.as_ref()).chain(&self.instance.key)
    }
}

impl ImportBy {
    pub fn expr(&self) -> &Expr {
        match self {
            Self::Id(expr) | Self::Identity(expr) => expr,
        }
    }
}
