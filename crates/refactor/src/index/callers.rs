//! Finds signs that a module has callers outside the loaded configuration. No edit reaches those, nor their states.

use oxisol_config::{Files, ModuleId, PartialModule, is_local, join_path};
use oxisol_syntax::Sources;

use super::Index;

impl Index<'_> {
    /// A sentence that says who else calls a module, or may well do so.
    pub(crate) fn other_callers(&self, files: &dyn Files, module: ModuleId) -> Option<String> {
        let folder = &self.config.modules[module].directory;
        if matches!(folder.split('/').next(), Some(".." | "")) {
            return Some(format!("{folder} is outside this root module, so other configurations may call it too."));
        }
        // Whoever calls a module also calls those inside it.
        let callers = self.modules_in_folder_of(module).flat_map(|module| self.config.ancestry(module));
        let reaching: Vec<_> = callers.map(|module| &self.config.modules[module].directory).collect();
        let caller = self.nested_roots.iter().find(|root| {
            let calls = PartialModule::load(files, &Sources::new(), root).module.calls;
            let sources = calls.values().filter_map(|call| call.source.as_string());
            sources.filter(|source| is_local(source)).any(|source| reaching.contains(&&join_path(root, source)))
        })?;
        Some(format!("The configuration in {caller} uses this module too."))
    }
}
