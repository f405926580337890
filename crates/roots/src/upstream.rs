//! The outputs of the roots that have been planned or applied, for those that read them.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use oxisol_context::Context;
use oxisol_formats::PlannedOutputs;
use oxisol_project::{OtherRoots, Outputs, ProjectContext};
use oxisol_value::Value;

use crate::RootSet;
use crate::address::{StateAddress, Writers};

pub(crate) struct Upstream {
    names: Vec<String>,
    needs: Vec<Vec<usize>>,
    reads_stored: Vec<Vec<String>>,
    writers: Writers,
    /// By root.
    published: Vec<OnceLock<Published>>,
}

struct Published {
    outputs: PlannedOutputs,
    /// Whether an output is unknown, of this root or of one that it needs.
    has_unknowns: bool,
}

/// What one root sees of the others.
struct View {
    upstream: Arc<Upstream>,
    reader: usize,
    context: Context,
}

impl Upstream {
    pub(crate) fn new(set: &RootSet, writers: Writers) -> Arc<Self> {
        Arc::new(Self {
            names: set.roots().iter().map(|root| root.name.clone()).collect(),
            needs: set.needs.clone(),
            reads_stored: set.roots().iter().map(|root| root.reads_stored.clone()).collect(),
            writers,
            published: set.roots().iter().map(|_| OnceLock::new()).collect(),
        })
    }

    pub(crate) fn publish(&self, position: usize, outputs: PlannedOutputs) {
        let has_unknowns = outputs.has_unknowns() || self.has_unknowns_for(position);
        self.published[position].get_or_init(|| Published { outputs, has_unknowns });
    }

    pub(crate) fn has_unknowns_for(&self, reader: usize) -> bool {
        self.needs[reader].iter().filter_map(|needed| self.published[*needed].get()).any(|it| it.has_unknowns)
    }

    /// The root's context, in which its reads of other roots' states are answered from here.
    pub(crate) fn attach(self: &Arc<Self>, reader: usize, context: &ProjectContext) -> ProjectContext {
        let view = View { upstream: self.clone(), reader, context: Context::clone(context) };
        context.clone().with_other_roots(Arc::new(view))
    }

    fn comes_after(&self, reader: usize, writer: usize) -> bool {
        let mut seen = HashSet::new();
        let mut pending = vec![reader];
        while let Some(position) = pending.pop() {
            if self.needs[position].contains(&writer) {
                return true;
            }
            pending.extend(self.needs[position].iter().filter(|needed| seen.insert(**needed)));
        }
        false
    }
}

impl View {
    /// `None` for a state that is to be read as it is stored.
    fn find(&self, state: Option<StateAddress>) -> Result<Option<&Published>, String> {
        let Upstream { names, reads_stored, writers, published, .. } = &*self.upstream;
        let writer = match state.map(|state| writers.of(&state)).unwrap_or_default()[..] {
            [] => return Ok(None),
            [writer] if writer == self.reader || reads_stored[self.reader].contains(&names[writer]) => return Ok(None),
            [writer] => writer,
            [one, other, ..] => {
                let [one, other] = [one, other].map(|position| &names[position]);
                return Err(format!(
                    "It could be the state of the root {one} or of {other}, whose backends are alike."
                ));
            }
        };
        // The stored outputs would do for now, but the plan would then miss what the other root's plan changes.
        if !self.upstream.comes_after(self.reader, writer) {
            return Err(format!(
                "It is the state of the root {0}, which could not be seen before the plan. Add depends_on = [\"{0}\"] \
                 to a block root \"{1}\" in oxisol.hcl.",
                names[writer], names[self.reader]
            ));
        }
        Ok(published[writer].get())
    }
}

impl OtherRoots for View {
    fn remote_state(&self, backend: &str, config: &Value, workspace: &str) -> Result<Option<Outputs>, String> {
        let published = self.find(StateAddress::of(&self.context, backend, config, workspace))?;
        Ok(published.map(|published| published.outputs.values.clone()))
    }

    fn tfe_outputs(&self, config: &Value) -> Result<Option<Outputs>, String> {
        let published = self.find(StateAddress::of_tfe_outputs(config))?;
        Ok(published.filter(|it| !it.outputs.is_stored).map(|it| it.outputs.values.clone()))
    }
}
