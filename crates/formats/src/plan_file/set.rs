//! The saved plans of several root modules in one file: a line that names the format, the roots, and a checksum.

use std::collections::BTreeSet;

use bytes::Bytes;
use oxisol_syntax::Diagnostic;

use super::wire::{Reader, Wire, Writer, wire_struct};
use super::{UNREADABLE, checked_body, with_checksum};
use crate::Result;

/// How every version starts.
pub const SET_MAGIC: &str = "oxisol plan set ";
const HEADER: &str = "oxisol plan set 1\n";

pub struct SavedSet {
    /// Each comes after those that it needs.
    pub roots: Vec<SavedRoot>,
    /// The plans were made with `-refresh=false`.
    pub skips_refresh: bool,
    /// The plans were made with `-allow-deferral`.
    pub allows_deferral: bool,
}

pub struct SavedRoot {
    pub name: String,
    /// From the folder in which the plan was made.
    pub folder: String,
    pub workspace: Option<String>,
    pub data_folder: Option<String>,
    pub variable_files: Vec<String>,
    /// The names that its root module declares.
    pub variables: BTreeSet<String>,
    /// Positions in [`SavedSet::roots`].
    pub needs: Vec<usize>,
    /// The names of the roots whose stored outputs it takes.
    pub reads_stored: Vec<String>,
    /// A saved plan as its own file would hold it, so encrypted if its configuration asks for that. `None` if the root
    /// was not planned.
    pub plan: Option<Bytes>,
}

wire_struct!(SavedSet { roots, skips_refresh, allows_deferral });
wire_struct!(SavedRoot { name, folder, workspace, data_folder, variable_files, variables, needs, reads_stored, plan });

impl SavedSet {
    pub fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::new(HEADER.into());
        self.write(&mut writer);
        with_checksum(writer.bytes)
    }

    /// `bytes` start with [`SET_MAGIC`]. `origin` names them in an error.
    pub fn decode(bytes: &Bytes, origin: &str) -> Result<Self> {
        let refuse = |why: &str| {
            Diagnostic::error(UNREADABLE, format!("{origin} {why}."))
                .hint("make the plan again with `oxisol plan -recursive -out=FILE`")
        };
        if !bytes.starts_with(HEADER.as_bytes()) {
            return Err(refuse("was saved by a release of Oxisol with another plan format"));
        }
        let set = checked_body(bytes, HEADER).and_then(|body| Self::read(&mut Reader::new(body)));
        set.filter(Self::is_in_order).ok_or_else(|| refuse("is damaged or cut short"))
    }

    fn is_in_order(&self) -> bool {
        self.roots.iter().enumerate().all(|(position, root)| root.needs.iter().all(|needed| *needed < position))
    }
}
