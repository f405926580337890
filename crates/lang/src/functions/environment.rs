//! What functions need from outside the configuration.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use oxisol_context::Context;
use oxisol_value::{Str, Value};
use sha2::{Digest, Sha256};

use super::error::{FunctionError, Result};
use super::files;
use super::positions::Positions;

/// Shared by all the calls of one phase. The default suits `validate`.
#[derive(Debug, Default)]
pub struct Environment {
    pub(super) runs_impure: bool,
    pub(super) plan_timestamp: Option<Str>,
    pub(super) positions: Positions,
    file_results: Mutex<BTreeMap<String, String>>,
}

impl Environment {
    /// `timestamp`, `uuid`, `bcrypt` and `plantimestamp` are unknown.
    pub fn for_validate() -> Self {
        Self::default()
    }

    /// `timestamp`, `uuid` and `bcrypt` are unknown. The timestamp is as from [`super::current_timestamp`].
    pub fn for_plan(plan_timestamp: &str) -> Self {
        Self { plan_timestamp: Some(plan_timestamp.into()), ..Self::default() }
    }

    /// Every function runs, as it also does in the console. `file_results` are those of the plan.
    pub fn for_apply(plan_timestamp: &str, file_results: BTreeMap<String, String>) -> Self {
        Self { runs_impure: true, file_results: Mutex::new(file_results), ..Self::for_plan(plan_timestamp) }
    }

    /// A digest of each call that read the file system, and one of its result, for the plan to keep.
    pub fn file_results(&self) -> BTreeMap<String, String> {
        self.lock_file_results().clone()
    }

    /// Reads the text of a template, holding it to what it was in the plan. The path is argument 0 in errors, and is
    /// quoted there if it has no marks. The text has none.
    pub(crate) fn read_template(&self, context: &Context, path: &Value) -> Result<String> {
        let name = path.as_str().unwrap_or_default();
        let read = files::read_text(context, name).and_then(|text| {
            self.hold_to_first_result("templatefile", [name], text.as_bytes())?;
            Ok(text)
        });
        read.map_err(|error| error.settle(path.marks().is_empty()))
    }

    /// Records the result of a call whose first argument is a path, or fails if the same call once gave another.
    pub(super) fn hold_to_first_result<'a>(
        &self,
        function: &'a str,
        arguments: impl IntoIterator<Item = &'a str>,
        result: &[u8],
    ) -> Result<()> {
        let call: Vec<&str> = std::iter::once(function).chain(arguments).collect();
        let [key, result] = [call.join("\0").as_bytes(), result].map(|bytes| hex::encode(Sha256::digest(bytes)));
        if *self.lock_file_results().entry(key).or_insert_with(|| result.clone()) == result {
            return Ok(());
        }
        let message = |subject: &str| {
            format!(
                "{subject} has changed since it was first read for this plan; plan again, and read files that a run \
                 writes with a data source instead"
            )
        };
        let path = call.get(1).copied().unwrap_or_default();
        Err(FunctionError::at(0, message("the file")).or_revealing(message(&format!("{path:?}"))))
    }

    fn lock_file_results(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.file_results.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
