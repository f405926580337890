//! Keeps a form that was opened before someone else's change from undoing that change.
//!
//! Each control posts a fingerprint of the value that it first showed. Before the form acts, its page is drawn again,
//! and the controls note what they would show now. So no form has to say which record it edits.

use super::dispatch::Show;
use super::prelude::*;
use crate::access::tokens;

/// With a control's name after it, this names the hidden field that has the control's fingerprint.
const PREFIX: &str = "shown.";

/// A control of the posted form, as its page would show it now.
pub(super) struct Present {
    pub(super) name: String,
    pub(super) label: String,
    pub(super) fingerprint: String,
}

/// The hidden field.
#[derive(Template, Default)]
#[template(ext = "html", source = r#"<input type="hidden" name="{{ PREFIX }}{{ name }}" value="{{ fingerprint }}">"#)]
pub(super) struct Shown {
    name: String,
    fingerprint: String,
}

impl HtmlSafe for Shown {}

/// A browser posts every kind of line break alike.
fn fingerprint(value: &str) -> String {
    tokens::hash(&value.replace("\r\n", "\n").replace('\r', "\n"))[..16].into()
}

impl Visit {
    /// `is_posted` says whether the control's form is the one that this request posts.
    pub(super) fn note_shown(&self, is_posted: bool, name: &str, label: &str, value: &str) -> Shown {
        let fingerprint = fingerprint(value);
        if is_posted {
            self.present.lock().push(Present {
                name: name.into(),
                label: label.into(),
                fingerprint: fingerprint.clone(),
            });
        }
        Shown { name: name.into(), fingerprint }
    }

    /// Whether the field was posted as it was shown.
    pub(super) fn is_untouched(&self, name: &str) -> bool {
        self.posted.get(&format!("{PREFIX}{name}")).is_some_and(|shown| shown == fingerprint(&self.text(name)))
    }
}

/// Refuses the form if one of its fields has changed since it was shown, unless to what the form would set.
pub(super) async fn check(visit: &Visit, show: Show) -> Result<()> {
    let shown: Vec<_> =
        visit.posted.pairs().filter_map(|(name, value)| Some((name.strip_prefix(PREFIX)?, value))).collect();
    if shown.is_empty() {
        return Ok(());
    }
    show(visit).await?;
    let present = std::mem::take(&mut *visit.present.lock());
    // The page no longer has the form, and its action knows best why.
    if present.is_empty() {
        return Ok(());
    }
    let mut changed = Vec::new();
    for Present { name, label, fingerprint: now } in &present {
        let was = shown.iter().find(|(shown_name, _)| shown_name == name).map(|(_, was)| *was);
        if was.is_some_and(|was| was != now) && *now != fingerprint(&visit.text(name)) {
            changed.push(format!("“{label}”"));
        }
    }
    let has_lost_field = shown.iter().any(|(name, _)| present.iter().all(|control| control.name != *name));
    if changed.is_empty() && !has_lost_field {
        return Ok(());
    }
    let what = if changed.is_empty() { "this".into() } else { changed.join(", ") };
    Err(Error::conflict(format!(
        "Someone changed {what} after you opened the page, so nothing was done. The page now shows their change, \
         except in the fields that you changed too. Check it, and try again."
    )))
}
