//! Checks what a provider says came of a create, an update or a delete.

use oxisol_model::{AppliedObject, Reply};
use oxisol_value::Marks;

use crate::objects;
use crate::resource::{Live, Subject};
use crate::schedule::Outcome;

/// The two are independent: an operation can fail and still leave an object, which the state must then keep.
pub(super) struct ApplyResult {
    /// The object that now exists, if the provider gave one.
    pub object: Option<Live>,
    pub outcome: Outcome,
}

impl Subject<'_> {
    /// `planned` is null for a delete. Only the first fault is reported, as the others usually follow from it.
    pub(super) fn result_of_apply(&self, reply: Reply<AppliedObject>, planned: &Live) -> ApplyResult {
        let mut outcome = self.problems(reply.problems);
        let applied = reply.value.filter(|applied| !applied.object.value.is_null());
        let Some(AppliedObject { object, is_legacy }) = applied else {
            if outcome.is_ok() && !planned.value.is_null() {
                outcome = self.inconsistent_result(["The object is absent after the apply.".to_owned()]);
            }
            return ApplyResult { object: None, outcome };
        };

        // From here on the object exists. Whatever is wrong with it is mended as far as storing it requires.
        let schema = &self.ty.schema.block;
        let mut value = object.value;
        if !value.is_wholly_known() {
            value = value.unknown_as_null();
            if outcome.is_ok() {
                outcome = self.provider_fault("invalid object", ["It still holds unknown values.".to_owned()]);
            }
        }
        if is_legacy {
            value = objects::normalize_legacy(schema, &value);
        }
        let sensitive = planned.value.marked_paths(Marks::SENSITIVE);
        let mut storable = self.storable(&value, &sensitive);
        if let Err(failed) = storable {
            outcome = Err(failed);
            storable = self.storable(&objects::without_write_only(schema, value), &sensitive);
        }
        let Ok(value) = storable else {
            return ApplyResult { object: None, outcome };
        };

        if outcome.is_ok() && planned.value.is_null() {
            outcome = self.inconsistent_result(["The object still exists after its delete.".to_owned()]);
        } else if outcome.is_ok() && !is_legacy {
            // Providers on the legacy SDK cannot keep to their plans, and Terraform tolerates that.
            let faults = objects::check_compatible(schema, &planned.value, &value);
            if !faults.is_empty() {
                outcome = self.inconsistent_result(faults);
            }
        }
        ApplyResult { object: Some(Live { value, private: object.private, identity: object.identity }), outcome }
    }

    fn inconsistent_result(&self, faults: impl IntoIterator<Item = String>) -> Outcome {
        self.provider_fault("inconsistent result after apply", faults)
    }
}
