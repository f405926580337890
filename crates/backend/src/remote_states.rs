//! Reads other configurations' outputs, for `terraform_remote_state`.

use std::collections::BTreeMap;

use oxisol_model::{OutputState, RemoteStates};
use oxisol_syntax::Diagnostics;
use oxisol_value::{Str, Value};

use crate::{Backend, BackendSettings, DEFAULT_WORKSPACE, DataFolder, Encryption, FindHost, Result};

pub struct RemoteStateReader {
    data_folder: DataFolder,
    encryption: Encryption,
    find_host: FindHost,
}

impl RemoteStateReader {
    pub fn new(data_folder: &DataFolder, encryption: &Encryption, find_host: FindHost) -> Self {
        let encryption = Encryption { state: encryption.remote_states.clone(), ..Encryption::default() };
        Self { data_folder: data_folder.clone(), encryption, find_host }
    }

    fn read(&self, kind: &str, config: &Value, workspace: &str) -> Result<Option<BTreeMap<Str, OutputState>>> {
        let backend = Backend::new(BackendSettings::new(kind, config)?, &self.data_folder, &self.encryption)?;
        let backend = backend.with_hosts(self.find_host);
        // A `remote` backend that names one workspace needs no `workspace` argument.
        let workspace = match backend.only_workspace() {
            Some(only) if workspace == DEFAULT_WORKSPACE => only,
            _ => workspace,
        };
        Ok(backend.read_outputs(workspace, &mut Diagnostics::new())?.map(|state| state.outputs))
    }
}

impl RemoteStates for RemoteStateReader {
    fn validate(&self, backend: &str, config: &Value) -> Result<(), String> {
        BackendSettings::new(backend, config).map(drop).map_err(|error| error.to_string())
    }

    fn outputs(
        &self,
        backend: &str,
        config: &Value,
        workspace: &str,
    ) -> Result<Option<BTreeMap<Str, OutputState>>, String> {
        self.read(backend, config, workspace).map_err(|error| error.to_string())
    }
}
