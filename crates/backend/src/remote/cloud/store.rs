//! A workspace's state versions and its lock.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use bytes::Bytes;
use oxisol_net::digest::md5;
use oxisol_net::urls::escape;
use oxisol_syntax::Diagnostic;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::{Cloud, Workspace};
use crate::remote::check_holder;
use crate::{LockError, LockInfo, Result, StateStore};

pub(super) const READ_STATES: &str = "can-read-state-versions";
/// Each snapshot stays in the workspace's history.
const SNAPSHOT_PAUSE: Duration = Duration::from_secs(20);

pub(super) struct Store {
    cloud: Cloud,
    name: String,
    workspace: Option<Workspace>,
    is_locked: bool,
    /// The lineage and serial of the state that was last read or written.
    current: Option<(String, u64)>,
}

/// What the server is told about a state. An encrypted one shows only its lineage and serial.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    lineage: String,
    serial: u64,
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
        let workspace = self.workspace.take().map_or_else(|| self.cloud.workspace(&self.name), Ok)?;
        Ok(self.workspace.insert(workspace))
    }

    fn upload(&mut self, bytes: &Bytes) -> Result<()> {
        let Header { lineage, serial, outputs } = Header::of(bytes);
        // Only `state push` and a migration, which have checked or asked, write what does not follow the stored state.
        let force = self.current.as_ref().is_some_and(|(stored, last)| *stored != lineage || serial <= *last);
        let mut attributes = json!({
            "lineage": lineage, "serial": serial, "force": force, "md5": hex::encode(md5(bytes)), "state": BASE64.encode(bytes),
        });
        if let Some(outputs) = outputs {
            attributes["json-state-outputs"] = BASE64.encode(outputs.get()).into();
        }
        let body = json!({ "data": { "type": "state-versions", "attributes": attributes } });
        let workspace = self.workspace()?;
        let response = workspace.api.send("POST", &workspace.path("state-versions"), &body)?;
        // The refusal may be of a repeat, whose first answer was lost.
        if let Err(error) = response.success()
            && workspace.download().ok().flatten().as_ref() != Some(bytes)
        {
            return Err(error);
        }
        self.current = Some((lineage, serial));
        Ok(())
    }
}

impl Workspace {
    fn download(&self) -> Result<Option<Bytes>> {
        let Some(version) = self.api.find(&self.path("current-state-version"))? else {
            // A refusal is a 404 too, and must not pass for an empty state.
            if self.forbids(READ_STATES) || self.object.related("current-state-version").is_some() {
                let detail = format!("The token may not read the state of {}.", self.slug());
                return Err(Diagnostic::error("Cannot read the state", detail));
            }
            return Ok(None);
        };
        match version.text("hosted-state-download-url") {
            "" => Err(Diagnostic::error("Cannot read the state", format!("{} has no download.", version.id()))),
            url => Ok(Some(self.api.fetch(url)?.success()?.body)),
        }
    }

    /// A state that holds only the outputs, which take a lesser permission.
    pub(super) fn outputs_as_state(&self) -> Result<Bytes> {
        let refused = || format!("The token may not read the outputs of {}.", self.slug());
        let listed = self.api.list(&self.path("current-state-version-outputs"), &[])?;
        let mut outputs = serde_json::Map::new();
        for mut output in listed.ok_or_else(|| Diagnostic::error("Cannot read the outputs", refused()))? {
            if output.get("sensitive") == true {
                output = self.api.get(&format!("state-version-outputs/{}", escape(output.id())))?;
            }
            let [value, ty, sensitive] = ["value", "detailed-type", "sensitive"].map(|name| output.get(name));
            outputs.insert(
                output.text("name").into(),
                json!({ "value": value, "type": ty, "sensitive": sensitive == true }),
            );
        }
        Ok(json!({ "version": 4, "serial": 0, "lineage": "", "outputs": outputs, "resources": [] }).to_string().into())
    }

    /// A lock of Oxisol's has its id in its reason. Any lock also goes by the workspace's name, as in Terraform.
    fn holder(&self) -> Option<LockInfo> {
        let reason = self.object.text("locked-reason");
        let id = reason.strip_suffix(')').and_then(|rest| rest.rsplit_once("(lock ")).map(|(_, id)| id.to_owned());
        let who =
            self.object.get("locked-by-name").as_str().or(self.object.related("locked-by")).unwrap_or("someone").into();
        let holder = LockInfo { id: id.unwrap_or(self.slug()), operation: reason.into(), who, ..LockInfo::default() };
        Some(holder).filter(|_| self.object.get("locked") == true)
    }

    fn act(&self, action: &str) -> Result<()> {
        self.api.send("POST", &self.path(action), &Json::Null)?.success().map(drop)
    }
}

impl StateStore for Store {
    fn location(&self) -> String {
        self.cloud.location(&self.name)
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        let state = self.workspace()?.download()?;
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
        self.upload(&bytes).and(self.unlock())
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), LockError> {
        let reason = format!("{} by {} (lock {})", info.operation, info.who, info.id);
        let workspace = self.workspace()?;
        let response = workspace.api.send("POST", &workspace.path("actions/lock"), &json!({ "reason": reason }))?;
        match response.status {
            409 => info.check_is(self.cloud.workspace(&self.name)?.holder().map(Box::new))?,
            _ => drop(response.success()?),
        }
        self.is_locked = true;
        Ok(())
    }

    fn unlock(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_locked) {
            return Ok(());
        }
        let released = self.workspace()?.act("actions/unlock");
        released.or_else(|error| self.cloud.workspace(&self.name)?.holder().map_or(Ok(()), |_| Err(error)))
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
        let holder = workspace.holder();
        if holder.is_none() || id != workspace.slug() {
            check_holder(holder.as_ref(), id)?;
        }
        workspace.act("actions/force-unlock")
    }

    fn snapshot_pause(&self) -> Duration {
        SNAPSHOT_PAUSE
    }
}
