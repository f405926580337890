//! Installs modules as the configuration is loaded.

use std::collections::BTreeMap;
use std::path::Path;

use oxisol_config::{Config, FoundModule, ModuleFinder, ModuleRequest};
use oxisol_value::Str;

use super::manifest::{InstalledModules, Record};
use super::source::{ModuleSource, clean, is_local};
use crate::Result;

pub struct ModuleInstaller {
    installed: InstalledModules,
    /// What the new manifest holds.
    records: BTreeMap<Str, Record>,
}

impl ModuleInstaller {
    pub fn new(data_folder: &Path) -> Self {
        Self { installed: InstalledModules::new(data_folder), records: BTreeMap::new() }
    }

    /// Notes the local modules of a loaded tree, which the peers look up in the manifest too. `key` and `source` are
    /// those of the tree's root, and empty for the project's own.
    pub fn add_tree(&mut self, key: &str, source: &str, config: &Config) {
        for node in &config.modules {
            let source = if node.parent.is_none() { source } else { &node.source };
            let names = [key].into_iter().filter(|key| !key.is_empty()).chain(node.path.0.iter().map(Str::as_str));
            let key: Str = names.collect::<Vec<_>>().join(".").into();
            let source = match clean(source) {
                _ if source.is_empty() => String::new(),
                _ if !is_local(source) => continue,
                path if path == ".." => "../".into(),
                path if path.starts_with("../") => path,
                path => format!("./{path}"),
            };
            self.records.insert(key.clone(), Record { key, source, version: None, directory: node.directory.clone() });
        }
    }

    /// Writes the manifest.
    pub fn finish(self) -> Result<()> {
        if self.records.len() > 1 { self.installed.write(self.records.into_values()) } else { Ok(()) }
    }
}

impl ModuleFinder for ModuleInstaller {
    fn find(&mut self, request: &ModuleRequest<'_>) -> Result<FoundModule> {
        let record = self.installed.record(&ModuleSource::parse(request.source)?, request)?;
        self.records.insert(request.key(), record.clone());
        Ok(record.found())
    }
}
