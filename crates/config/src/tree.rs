//! The tree of modules.

use std::collections::BTreeMap;
use std::sync::Arc;

use oxisol_model::{BlockAddress, Dialect, ModulePath};
use oxisol_syntax::Sources;
use oxisol_value::Str;

use crate::{Module, ModuleCall, ProviderName, ResolvedProvider, Resource, Snapshot, is_local};

/// A position in [`Config::modules`].
pub type ModuleId = usize;

pub const ROOT: ModuleId = 0;

#[derive(Clone, Debug)]
pub struct Config {
    /// The root comes first, and each parent before its children.
    pub modules: Vec<ModuleNode>,
    pub sources: Arc<Sources>,
    pub dialect: Dialect,
    pub snapshot: Snapshot,
    /// It was loaded in spite of any errors, as [`crate::Files::are_drafts`] describes.
    pub is_draft: bool,
}

/// One place in the tree. Places that call the same folder share their `module`.
#[derive(Clone, Debug)]
pub struct ModuleNode {
    pub path: ModulePath,
    pub parent: Option<ModuleId>,
    /// The name of the parent's `module` block. Empty for the root.
    pub call_name: Str,
    pub children: BTreeMap<Str, ModuleId>,
    /// The value of `path.module`.
    pub directory: Str,
    /// The value of the call's `source`. Empty for the root.
    pub source: Str,
    /// The value of the call's `version`.
    pub version_constraint: Option<Str>,
    /// The installed version of a registry module.
    pub version: Option<Str>,
    pub module: Arc<Module>,
    /// What serves each provider name that the module uses or requires.
    pub providers: BTreeMap<ProviderName, ResolvedProvider>,
}

/// Where a module that is not local is installed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FoundModule {
    /// As `path.module` gives it.
    pub directory: Str,
    pub version: Option<Str>,
}

impl Config {
    pub fn root(&self) -> &ModuleNode {
        &self.modules[ROOT]
    }

    pub fn find(&self, path: &ModulePath) -> Option<ModuleId> {
        self.descend(ROOT, path.0.iter())
    }

    /// The module that the calls `names` lead to, starting in `from`.
    pub fn descend<'a>(&self, from: ModuleId, names: impl IntoIterator<Item = &'a Str>) -> Option<ModuleId> {
        names.into_iter().try_fold(from, |id, name| self.modules[id].children.get(name).copied())
    }

    pub fn node(&self, path: &ModulePath) -> Option<&ModuleNode> {
        self.find(path).map(|id| &self.modules[id])
    }

    /// The `module` block that leads to a module. `None` for the root.
    pub fn call(&self, id: ModuleId) -> Option<&ModuleCall> {
        let node = &self.modules[id];
        self.modules[node.parent?].module.calls.get(&node.call_name)
    }

    pub fn resource(&self, address: &BlockAddress) -> Option<&Resource> {
        self.node(&address.module)?.module.resources.get(&address.resource)
    }

    /// Whether the module's files are the project's own, and not installed ones.
    pub fn is_own(&self, id: ModuleId) -> bool {
        self.ancestry(id).all(|id| id == ROOT || is_local(&self.modules[id].source))
    }

    /// `id`, its parent, and so on up to the root.
    pub fn ancestry(&self, id: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(id), |id| self.modules[*id].parent)
    }
}
