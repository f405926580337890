//! Keeps an apply's counts on the disk as it goes, for the case that it is killed before it can summarise them.

use std::cell::Cell;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use oxisol_model::{Event, Plan, Progress, Secrets};
use oxisol_render::Totals;
use oxisol_syntax::Diagnostic;

use super::{counts, failure};
use crate::Observer;

/// Passes on all that the apply of a saved plan reports.
pub(super) struct Tally<'a> {
    observer: &'a dyn Observer,
    totals: Cell<Totals>,
    file: File,
}

impl<'a> Tally<'a> {
    pub(super) fn new(observer: &'a dyn Observer, path: &Path) -> Result<Self, Diagnostic> {
        let tally = Self { observer, totals: Cell::default(), file: File::create(path).map_err(failure(path))? };
        tally.write();
        Ok(tally)
    }

    /// The text never gets shorter, so one write in place replaces it, and needs no new room on the disk.
    fn write(&self) {
        let text = serde_json::to_vec(&counts(self.totals.get())).unwrap_or_default();
        let mut file = &self.file;
        // The counts are not worth stopping an apply for.
        let _ = file.rewind().and_then(|()| file.write_all(&text));
    }
}

impl Observer for Tally<'_> {
    fn progress(&self) -> &dyn Progress {
        self
    }

    fn applying(&self, plan: &Plan) {
        self.observer.applying(plan);
    }
}

impl Progress for Tally<'_> {
    fn report(&self, event: Event<'_>) {
        let mut totals = self.totals.get();
        totals.count(event);
        let before = self.totals.replace(totals);
        if counts(before) != counts(totals) {
            self.write();
        }
        self.observer.progress().report(event);
    }

    fn hide(&self, secrets: &Secrets) {
        self.observer.progress().hide(secrets);
    }
}
