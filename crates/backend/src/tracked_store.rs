//! A store, with what is known to be in it.

use bytes::Bytes;
use oxisol_formats::state_file;
use oxisol_model::{State, TERRAFORM_VERSION};
use oxisol_value::Str;
use serde::{Deserialize, Serialize};

use crate::encryption::{Cipher, Opened};
use crate::{Result, StateStore};

pub(crate) struct TrackedStore {
    pub(crate) store: Box<dyn StateStore>,
    pub(crate) cipher: Cipher,
    /// As last read or written. `None` where the store holds no state.
    pub(crate) stored: Option<Snapshot>,
    /// The stored state was opened by a fallback, and is due to be encrypted as the configuration now says.
    pub(crate) needs_reencryption: bool,
    /// The serial of a write that failed, and that the store may hold all the same.
    doubtful_serial: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) state: State,
    /// Not encrypted.
    pub(crate) text: Bytes,
}

/// Tells one stored state from another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub(crate) lineage: String,
    pub(crate) serial: u64,
    checksum: u32,
}

pub(crate) fn new_lineage() -> Str {
    uuid::Uuid::new_v4().to_string().into()
}

impl Fingerprint {
    /// Ends the name of a journal that this state makes needless.
    pub(crate) fn suffix(&self) -> String {
        format!("-{}-{:08x}{}", self.serial, self.checksum, crate::journal::SUFFIX)
    }
}

impl Snapshot {
    pub(crate) fn new(mut state: State) -> Result<Self> {
        state.terraform_version = TERRAFORM_VERSION.into();
        Ok(Self { text: state_file::encode(&state)?.into(), state })
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        let Self { state, text } = self;
        Fingerprint { lineage: state.lineage.to_string(), serial: state.serial, checksum: crc32fast::hash(text) }
    }
}

impl TrackedStore {
    pub(crate) fn new(store: Box<dyn StateStore>, cipher: Cipher) -> Self {
        Self { store, cipher, stored: None, needs_reencryption: false, doubtful_serial: None }
    }

    pub(crate) fn load(&mut self) -> Result<()> {
        self.set_stored(None);
        let Some(stored) = self.store.read().map_err(|error| error.during("Failed to load state"))? else {
            return Ok(());
        };
        let location = self.store.location();
        let Opened { plain, needs_reencryption } = self.cipher.open(stored, &location)?;
        self.stored = Some(Snapshot { state: state_file::decode(&plain, &location)?, text: plain });
        self.needs_reencryption = needs_reencryption;
        Ok(())
    }

    pub(crate) fn state(&self) -> State {
        self.stored.as_ref().map(|stored| stored.state.clone()).unwrap_or_default()
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        self.stored.as_ref().map(Snapshot::fingerprint).unwrap_or_default()
    }

    /// Gives `state` the lineage and serial that it would be stored with. Says whether its content is new.
    pub(crate) fn stamp(&self, state: &mut State) -> bool {
        let stored = self.stored.as_ref().map(|stored| &stored.state);
        let is_new = self.needs_reencryption
            || self.doubtful_serial.is_some()
            || stored.is_none_or(|stored| !state_file::same_content(stored, state));
        if let Some(stored) = stored.filter(|stored| !stored.lineage.is_empty()) {
            state.lineage = stored.lineage.clone();
        } else if state.lineage.is_empty() && is_new {
            state.lineage = new_lineage();
        }
        let last = self.doubtful_serial.or(stored.map(|stored| stored.serial)).unwrap_or(0);
        state.serial = last.saturating_add(is_new.into());
        is_new
    }

    /// What to write so that the store holds `state`; `None` where it does already.
    pub(crate) fn prepare(&self, mut state: State) -> Result<Option<Snapshot>> {
        if self.stamp(&mut state) {
            return Snapshot::new(state).map(Some);
        }
        // Some servers refuse a serial that they have seen.
        let Some(path) = self.store.local_path() else { return Ok(None) };
        // As in Terraform, a file in an older layout is brought up to date, and `-state-out` is always written.
        let snapshot = Snapshot::new(state)?;
        let is_current = path.to_string() == self.store.location()
            && self.stored.as_ref().is_some_and(|stored| state_file::same_layout(&stored.text, &snapshot.text));
        Ok(if is_current { None } else { Some(snapshot) })
    }

    pub(crate) fn commit(&mut self, snapshot: Snapshot) -> Result<()> {
        if self.needs_reencryption
            && self.store.local_path().is_some()
            && let Some(old) = &self.stored
        {
            // The backup would otherwise keep the secrets in the clear, or under the retired key.
            self.store.back_up_as(&self.cipher.seal(old.text.clone())?)?;
        }
        let sealed = self.cipher.seal(snapshot.text.clone())?;
        self.doubtful_serial = Some(snapshot.state.serial);
        self.store.write(sealed)?;
        self.set_stored(Some(snapshot));
        Ok(())
    }

    fn set_stored(&mut self, stored: Option<Snapshot>) {
        self.stored = stored;
        self.needs_reencryption = false;
        self.doubtful_serial = None;
    }
}
