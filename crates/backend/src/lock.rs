//! Locks, described as Terraform describes them, so that each engine can name the other as the holder.

use std::time::{Duration, Instant};

use oxisol_model::TERRAFORM_VERSION;
use oxisol_syntax::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::{LockError, Result, StateStore};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct LockInfo {
    #[serde(rename = "ID")]
    pub(crate) id: String,
    pub(crate) operation: String,
    pub(crate) info: String,
    pub(crate) who: String,
    pub(crate) version: String,
    pub(crate) created: String,
    pub(crate) path: String,
}

/// How a command takes the lock.
#[derive(Clone, Copy)]
pub struct Locking<'a> {
    /// Shown to others, such as `OperationTypePlan`, `OperationTypeApply` or `state-mv`.
    pub operation: &'a str,
    pub timeout: Duration,
    /// Called many times a second while someone else holds the lock. Returns false to give up, as on an interrupt.
    pub keep_waiting: &'a dyn Fn() -> bool,
}

impl<'a> Locking<'a> {
    pub fn new(operation: &'a str, timeout: Duration) -> Self {
        Self { operation, timeout, keep_waiting: &|| true }
    }

    pub(crate) fn acquire(&self, store: &mut dyn StateStore) -> Result<LockInfo, LockError> {
        let info = LockInfo::new(self.operation, store.location());
        let started = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            match store.lock(&info) {
                Err(held @ LockError::Held(_)) => {
                    let left = self.timeout.saturating_sub(started.elapsed());
                    if left.is_zero() || !self.wait(pause.min(left)) {
                        return Err(held);
                    }
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                result => return result.map(|()| info),
            }
        }
    }

    fn wait(&self, pause: Duration) -> bool {
        let started = Instant::now();
        while started.elapsed() < pause {
            if !(self.keep_waiting)() {
                return false;
            }
            std::thread::sleep(FIRST_PAUSE.min(pause));
        }
        true
    }
}

impl LockInfo {
    pub(crate) fn new(operation: &str, path: String) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            operation: operation.into(),
            info: String::new(),
            who: format!("{}@{}", oxisol_os::user_name().unwrap_or_default(), oxisol_os::host_name()),
            version: TERRAFORM_VERSION.into(),
            created: jiff::Timestamp::now().to_string(),
            path,
        }
    }

    /// For a store that says the state is locked: the holder may be this very request, whose first answer was lost.
    #[cfg(feature = "remote")]
    pub(crate) fn check_is(&self, holder: Option<Box<Self>>) -> Result<(), LockError> {
        if holder.as_ref().is_some_and(|holder| holder.id == self.id) { Ok(()) } else { Err(LockError::Held(holder)) }
    }

    /// The very text that the peers write: the fields in their order, and with Go's escapes. OpenTofu releases a lock in
    /// DynamoDB only if its own encoding of the lock equals the stored text.
    pub(crate) fn to_json(&self) -> String {
        let mut text = serde_json::to_string(self).unwrap_or_default();
        for character in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
            text = text.replace(character, &format!("\\u{:04x}", u32::from(character)));
        }
        text
    }

    pub(crate) fn from_json(text: &[u8]) -> Option<Box<Self>> {
        serde_json::from_slice::<Box<Self>>(text).ok().filter(|info| !info.id.is_empty())
    }
}

/// `holder_died` says that the lock is that of an apply which left its journal here.
pub(crate) fn held_error(store: &dyn StateStore, holder: Option<&LockInfo>, holder_died: bool) -> Diagnostic {
    let mut detail = format!("Another run holds the lock on {}.", store.location());
    let mut hint = "wait for that run to end, or add -lock-timeout=5m to wait here".to_owned();
    if let Some(LockInfo { id, operation, who, version, created, .. }) = holder {
        let fields =
            [("ID:", id), ("Operation:", operation), ("Who:", who), ("Version:", version), ("Created:", created)];
        for (name, text) in fields {
            if !text.is_empty() {
                detail += &format!("\n  {name:10} {text}");
            }
        }
        if holder_died {
            hint = format!("that run was started in this folder and is gone; run `oxisol force-unlock {id}`");
        } else if store.local_path().is_none() {
            hint += &format!("; if you are sure that it is gone, run `oxisol force-unlock {id}`");
        }
    }
    Diagnostic::error("Error acquiring the state lock", detail).hint(hint)
}
