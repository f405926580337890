//! Between a set and its saved form.

use bytes::Bytes;
use oxisol_config::inputs::VariableFlag;
use oxisol_context::Context;
use oxisol_formats::{SavedRoot, SavedSet};

use crate::{Need, Root, RootSet, Taken};

impl RootSet {
    /// `plans` are by root, each as `Loaded::seal_plan` made it.
    pub fn to_saved_roots(&self, plans: impl IntoIterator<Item = Option<Bytes>>) -> Vec<SavedRoot> {
        let mut saved = Vec::new();
        for ((root, needs), plan) in self.roots().iter().zip(&self.needs).zip(plans) {
            saved.push(SavedRoot {
                name: root.name.clone(),
                folder: root.folder.clone(),
                workspace: root.workspace.clone(),
                data_folder: root.data_folder.clone(),
                variable_files: root.variable_files.clone(),
                variables: root.variables.clone(),
                reads_stored: root.reads_stored.clone(),
                needs: needs.clone(),
                plan,
            });
        }
        saved
    }

    /// The roots as they were when the plan was made, in the context's folder.
    pub fn from_saved(context: &Context, saved: &SavedSet, variables: &[VariableFlag]) -> Self {
        let mut roots = Vec::new();
        for root in &saved.roots {
            let need = |position: &usize| Need { name: saved.roots[*position].name.clone(), place: String::new() };
            roots.push(Root {
                name: root.name.clone(),
                workspace: root.workspace.clone(),
                needs: root.needs.iter().map(need).collect(),
                data_folder: root.data_folder.clone(),
                variable_files: root.variable_files.clone(),
                variables: root.variables.clone(),
                reads_stored: root.reads_stored.clone(),
                ..Root::new(&root.folder, Taken::InSavedPlan)
            });
        }
        Self::new(context, roots, variables)
    }
}
