//! A workspace's state versions and its lock.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use bytes::Bytes;
use oxisol_net::digest::md5;
use oxisol_tfe::Workspace;
use oxisol_tfe::wire::{NewStateVersion, OutputAttributes};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Cloud;
use crate::remote::check_holder;
use crate::{LockError, LockInfo, Result, StateStore};

/// Each snapshot stays in the workspace's history.
const SNAPSHOT_PAUSE: Duration = Duration::from_secs(20);

pub(super) struct Store {
    cloud: Cloud,
    name: String,
    workspace: Option<Workspace>,
    is_locked: bool,
    /// The lineage and serial of the state that was last read or written.
    current: Option<(String, i64)>,
}

/// What the server is told about a state. An encrypted one shows only its lineage and serial.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    lineage: String,
    serial: i64,
    outputs: Option<Box<RawValue>>,
}

impl Header {
    fn of(state: &[u8]) -> Self {
        serde_json::from_slice(state).unwrap_or_default()
    }
}

impl Store {
    pub(super) fn new(cloud: Cloud, name: &str) -> Self {
        Self { cloud, name: name.into(), workspace: None, is_locked: false, current: None }
    }

    fn workspace(&mut self) -> Result<&Workspace> {
        let workspace = match self.workspace.take() {
            Some(workspace) => workspace,
            None => self.cloud.workspace(&self.name)?,
        };
        Ok(self.workspace.insert(workspace))
    }

    fn upload(&mut self, bytes: &Bytes) -> Result<()> {
        let Header { lineage, serial, outputs } = Header::of(bytes);
        // Only `state push` and a migration, which have checked or asked, write what does not follow the stored state.
        let force = self.current.as_ref().is_some_and(|(stored, last)| *stored != lineage || serial <= *last);
        let version = NewStateVersion {
            serial,
            md5: hex::encode(md5(bytes)),
            lineage: Some(lineage.clone()),
            force: Some(force),
            state: Some(BASE64.encode(bytes)),
            json_state: None,
            json_state_outputs: outputs.map(|outputs| BASE64.encode(outputs.get())),
        };
        self.workspace()?.upload_state(version, bytes)?;
        self.current = Some((lineage, serial));
        Ok(())
    }

    /// Asks the server again, since the lock may have changed since the workspace was looked up.
    fn current_holder(&self) -> Result<Option<LockInfo>> {
        Ok(holder_of(&self.cloud.workspace(&self.name)?))
    }
}

/// A lock of Oxisol's has its id in its reason. Any lock also goes by the workspace's name, as in Terraform.
fn holder_of(workspace: &Workspace) -> Option<LockInfo> {
    let lock = workspace.current_lock()?;
    let id = match lock.reason.strip_suffix(')').and_then(|rest| rest.rsplit_once("(lock ")) {
        Some((_, id)) => id.to_owned(),
        None => workspace.slug(),
    };
    let who = lock.holder.unwrap_or("someone").into();
    Some(LockInfo { id, operation: lock.reason.into(), who, ..LockInfo::default() })
}

/// A state that holds only these outputs.
pub(super) fn state_of_outputs(outputs: Vec<OutputAttributes>) -> Bytes {
    #[derive(Serialize)]
    struct State {
        version: u32,
        serial: u32,
        lineage: &'static str,
        outputs: BTreeMap<String, Output>,
        resources: [(); 0],
    }

    #[derive(Serialize)]
    struct Output {
        value: Option<Box<RawValue>>,
        #[serde(rename = "type")]
        detailed_type: serde_json::Value,
        sensitive: bool,
    }

    let mut state = State { version: 4, serial: 0, lineage: "", outputs: BTreeMap::new(), resources: [] };
    for OutputAttributes { name, value, detailed_type, sensitive, .. } in outputs {
        state.outputs.insert(name, Output { value, detailed_type, sensitive });
    }
    serde_json::to_vec(&state).expect("its maps have only text as keys").into()
}

impl StateStore for Store {
    fn location(&self) -> String {
        self.cloud.location(&self.name)
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        let state = self.workspace()?.download_state()?;
        self.current = state.as_deref().map(Header::of).map(|header| (header.lineage, header.serial));
        Ok(state)
    }

    fn write(&mut self, bytes: Bytes) -> Result<()> {
        if self.is_locked {
            return self.upload(&bytes);
        }
        // The server takes a state only from the lock's holder, even with -lock=false.
        self.lock(&LockInfo::new("write", self.location())).map_err(|error| match error {
            LockError::Held(holder) => crate::lock::held_error(self, holder.as_deref(), false),
            LockError::Failed(error) => error,
        })?;
        let uploaded = self.upload(&bytes);
        let unlocked = self.unlock();
        uploaded.and(unlocked)
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), LockError> {
        let reason = format!("{} by {} (lock {})", info.operation, info.who, info.id);
        if !self.workspace()?.lock(reason)? {
            // The holder may be this very request, repeated after its answer was lost.
            info.check_is(self.current_holder()?.map(Box::new))?;
        }
        self.is_locked = true;
        Ok(())
    }

    fn unlock(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_locked) {
            return Ok(());
        }
        let Err(error) = self.workspace()?.unlock() else { return Ok(()) };
        // The refusal may be of a repeat, whose first answer was lost.
        if self.current_holder()?.is_some() { Err(error) } else { Ok(()) }
    }

    fn adopt_lock(&mut self, id: &str, holder: Option<&LockInfo>) -> Result<()> {
        if holder.is_none() || id != self.workspace()?.slug() {
            check_holder(holder, id)?;
        }
        // The server takes a state from the user who holds the lock, whichever process sends it.
        self.is_locked = true;
        Ok(())
    }

    fn force_unlock(&mut self, id: &str) -> Result<()> {
        let workspace = self.workspace()?;
        let holder = holder_of(workspace);
        if holder.is_none() || id != workspace.slug() {
            check_holder(holder.as_ref(), id)?;
        }
        workspace.force_unlock()
    }

    fn snapshot_pause(&self) -> Duration {
        SNAPSHOT_PAUSE
    }
}
