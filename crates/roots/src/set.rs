//! The roots that one command works on.

use std::collections::HashMap;

use oxisol_backend::{Backend, StateFlags};
use oxisol_config::inputs::VariableFlag;
use oxisol_context::Context;
use oxisol_project::{Project, ProjectContext};
use oxisol_syntax::Diagnostic;

use crate::{Result, Root};

/// A root is known by its position, which comes after those of the roots that it needs.
pub struct RootSet {
    pub(crate) context: Context,
    roots: Vec<Root>,
    /// By root: the positions of those that it needs and that are in the set.
    pub(crate) needs: Vec<Vec<usize>>,
    variables: Vec<VariableFlag>,
}

impl RootSet {
    /// `variables` are the command's flags, whose files are found from the context's folder.
    pub(crate) fn new(context: &Context, roots: Vec<Root>, variables: &[VariableFlag]) -> Self {
        let variables = from_any_folder(context, variables);
        Self { context: context.clone(), needs: positions_of_needs(&roots), roots, variables }
    }

    pub fn roots(&self) -> &[Root] {
        &self.roots
    }

    /// A new one for each call, with no sources and no warnings yet.
    pub fn context_of(&self, position: usize) -> ProjectContext {
        self.roots[position].context(&self.context)
    }

    pub fn variables_of(&self, position: usize) -> Vec<VariableFlag> {
        self.roots[position].variable_flags(&self.variables)
    }

    /// The root module and its backend. Refuses a root whose server plans and applies.
    pub(crate) fn locate(&self, position: usize, context: &ProjectContext) -> Result<(Project, Backend)> {
        let project = Project::load(context, &self.variables_of(position))?;
        project.require_files()?;
        let backend = project.backend(StateFlags::default())?;
        if backend.runs_remotely(&project.workspace)? {
            let detail = "Its server plans and applies it, and so cannot be given the planned outputs of other roots.";
            let hint = "run it in its own folder and leave it out in oxisol.hcl, or set its execution mode to local";
            return Err(Diagnostic::error("The workspace runs remotely", detail).hint(hint).into());
        }
        Ok((project, backend))
    }
}

/// Makes the paths of variable files absolute.
pub(crate) fn from_any_folder(context: &Context, variables: &[VariableFlag]) -> Vec<VariableFlag> {
    let absolute = |flag: &VariableFlag| match flag {
        VariableFlag::File(path) => VariableFlag::File(context.resolve(path).to_string_lossy().into()),
        other => other.clone(),
    };
    variables.iter().map(absolute).collect()
}

pub(crate) fn positions_of_needs(roots: &[Root]) -> Vec<Vec<usize>> {
    let positions: HashMap<_, _> = roots.iter().enumerate().map(|(position, root)| (&root.name, position)).collect();
    let of_root = |root: &Root| root.needs.iter().filter_map(|need| positions.get(&need.name).copied()).collect();
    roots.iter().map(of_root).collect()
}

/// By position: those that list it.
pub(crate) fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (position, listed) in edges.iter().enumerate() {
        for &other in listed {
            reversed[other].push(position);
        }
    }
    reversed
}
