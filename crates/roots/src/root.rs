//! One root module, with the workspace and the files that it is run with.

use std::collections::BTreeSet;

use oxisol_config::inputs::VariableFlag;
use oxisol_context::Context;
use oxisol_project::ProjectContext;

use crate::Taken;
use crate::address::StateAddress;

pub struct Root {
    /// Its folder, unless `oxisol.hcl` gives it another name.
    pub name: String,
    /// From the folder of the set, with `/` between its parts.
    pub folder: String,
    /// `None` for the one that is selected in the folder.
    pub workspace: Option<String>,
    /// Values for `-backend-config`.
    pub backend_config: Vec<String>,
    pub needs: Vec<Need>,
    pub reason: Taken,
    /// In place of `.terraform`, where roots that share a folder have different backend settings.
    pub(crate) data_folder: Option<String>,
    pub(crate) variable_files: Vec<String>,
    /// The names of the roots whose stored outputs it takes, without waiting for them.
    pub(crate) reads_stored: Vec<String>,
    /// The names of the variables that it declares.
    pub(crate) variables: BTreeSet<String>,
    /// Those of them whose values are not told to discovery.
    pub(crate) unknown_variables: Vec<String>,
    /// `None` where that cannot be told before `init`.
    pub(crate) state: Option<StateAddress>,
}

/// Another root, which comes first.
pub struct Need {
    pub name: String,
    /// The file and line of the read, or of the `depends_on` in `oxisol.hcl`.
    pub place: String,
}

impl Root {
    /// In its folder, with no workspace or files of its own.
    pub(crate) fn new(folder: &str, reason: Taken) -> Self {
        Self {
            name: folder.into(),
            folder: folder.into(),
            workspace: None,
            backend_config: Vec::new(),
            needs: Vec::new(),
            reason,
            data_folder: None,
            variable_files: Vec::new(),
            reads_stored: Vec::new(),
            variables: BTreeSet::new(),
            unknown_variables: Vec::new(),
            state: None,
        }
    }

    /// As if the command had been started in the root's folder. `top` is the context of the set.
    pub(crate) fn context(&self, top: &Context) -> ProjectContext {
        let folder = top.resolve(&self.folder);
        let mut context = top.in_folder(folder.canonicalize().unwrap_or(folder));
        if let Some(workspace) = &self.workspace {
            context = context.with_variable("TF_WORKSPACE", workspace);
        }
        if let Some(data_folder) = &self.data_folder {
            context = context.with_variable("TF_DATA_DIR", data_folder);
        }
        ProjectContext::new(context)
    }

    /// Its own variable files, and then those of the command's flags that concern it.
    pub(crate) fn variable_flags(&self, shared: &[VariableFlag]) -> Vec<VariableFlag> {
        let own = self.variable_files.iter().cloned().map(VariableFlag::File);
        let is_declared = |flag: &&VariableFlag| variable_of(flag).is_none_or(|name| self.variables.contains(name));
        own.chain(shared.iter().filter(is_declared).cloned()).collect()
    }
}

/// The one variable that a flag sets. `None` for a file, and for a malformed flag.
pub(crate) fn variable_of(flag: &VariableFlag) -> Option<&str> {
    match flag {
        VariableFlag::Value(text) => text.split_once('=').map(|(name, _)| name),
        VariableFlag::Expression(name, _) => Some(name),
        VariableFlag::File(_) => None,
    }
}
