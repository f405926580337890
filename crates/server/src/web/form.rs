//! Forms and their controls. One that was refused comes back with the reason, and with what was typed.

use std::borrow::Borrow;
use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;

use super::prelude::*;
use super::stale::Shown;

/// As text, what stands first inside it: its proof, and why it was refused.
#[derive(Template)]
#[template(path = "parts/form.html")]
pub(super) struct Form<'a> {
    visit: &'a Visit,
    pub(super) url: String,
    is_posted: bool,
    pub(super) is_refused: bool,
}

/// A form that is one button.
#[derive(Template)]
#[template(path = "parts/button.html")]
pub(super) struct Button {
    url: String,
    proof: String,
    label: String,
    class: &'static str,
    subject: String,
    question: String,
    premise: Option<Shown>,
}

#[derive(Template, Default)]
#[template(path = "parts/control.html")]
pub(super) struct Control {
    id: usize,
    kind: &'static str,
    name: String,
    label: String,
    value: String,
    hint: String,
    completion: &'static str,
    is_required: bool,
    choices: Vec<Choice>,
    shown: Shown,
}

/// A value and its label.
pub(super) type Choice = (String, String);

impl HtmlSafe for Form<'_> {}
impl HtmlSafe for Button {}
impl HtmlSafe for Control {}

impl Visit {
    /// `action` is one of this page's, unless it is a whole path.
    pub(super) fn form(&self, action: impl Display) -> Form<'_> {
        let action = action.to_string();
        let name = action.strip_prefix(&format!("{}/actions/", self.path)).unwrap_or(&action);
        let is_posted = self.action.as_deref() == Some(name);
        let is_refused = is_posted && self.refusal.is_some();
        let is_own = !action.starts_with('/');
        let url = if is_own { self.with_query(&format!("{}/actions/{action}", self.path)) } else { action };
        Form { visit: self, url, is_posted, is_refused }
    }

    pub(super) fn button(&self, action: impl Display, label: impl Display) -> Button {
        Button {
            url: self.form(action).url,
            proof: self.proof(),
            label: label.to_string(),
            class: "",
            subject: String::new(),
            question: String::new(),
            premise: None,
        }
    }

    /// A button that acts only while `subject`, such as "the lock", is still as `premise` describes it.
    pub(super) fn button_given(&self, action: &str, label: &str, subject: &str, premise: impl Display) -> Button {
        let shown = self.note_shown(self.form(action).is_posted, "premise", subject, &format!("is {premise}"));
        Button { premise: Some(shown), ..self.button(action, label) }
    }

    /// Gives it once: to its form, or else to the top of the page.
    pub(super) fn take_refusal(&self) -> Option<&str> {
        let refusal = self.refusal.as_ref()?;
        let was_shown = self.is_refusal_shown.swap(true, Relaxed);
        if was_shown { None } else { Some(&refusal.detail) }
    }
}

impl Form<'_> {
    fn control(&self, kind: &'static str, name: &str, label: impl Display, value: impl Display) -> Control {
        let label = label.to_string();
        let mut value = value.to_string();
        let shown = self.visit.note_shown(self.is_posted, name, &label, &value);
        // A field that was left alone shows what it holds now, which someone else may have changed.
        if self.is_refused && !self.visit.is_untouched(name) {
            value = self.visit.text(name);
        }
        let id = self.visit.controls.fetch_add(1, Relaxed);
        Control { id, kind, name: name.into(), label, value, shown, completion: "off", ..Control::default() }
    }

    pub(super) fn text(&self, name: &str, label: impl Display, value: impl Display) -> Control {
        let control = self.control("text", name, label, value);
        // An input of one line would join the lines.
        if control.value.contains(['\n', '\r']) { Control { kind: "prose", ..control } } else { control }
    }

    /// Text for people, which may have several lines.
    pub(super) fn prose(&self, name: &str, label: impl Display, value: impl Display) -> Control {
        self.control("prose", name, label, value)
    }

    /// What was typed does not come back if the form's `sensitive` box was ticked.
    pub(super) fn area(&self, name: &str, label: impl Display, value: impl Display) -> Control {
        let control = self.control("area", name, label, value);
        if self.is_refused && self.visit.posted.get("sensitive").is_some() { control.secret() } else { control }
    }

    pub(super) fn select(&self, name: &str, label: impl Display, value: impl Display) -> Control {
        self.control("select", name, label, value)
    }

    pub(super) fn checkbox(&self, name: &str, label: impl Display, is_on: impl Borrow<bool>) -> Control {
        self.control("checkbox", name, label, if *is_on.borrow() { "on" } else { "" })
    }

    pub(super) fn password(&self, name: &str, label: impl Display) -> Control {
        self.control("password", name, label, "").required().secret()
    }
}

impl Control {
    pub(super) fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// What was typed never comes back, so it must be typed again.
    pub(super) fn secret(self) -> Self {
        Self { is_required: self.is_required || !self.value.is_empty(), value: String::new(), ..self }
    }

    pub(super) fn hint(self, hint: impl Display) -> Self {
        Self { hint: hint.to_string(), ..self }
    }

    /// What a password manager may put there.
    pub(super) fn completed_as(self, completion: &'static str) -> Self {
        Self { completion, ..self }
    }

    pub(super) fn choice(mut self, value: &str, label: &str) -> Self {
        self.choices.push((value.into(), label.into()));
        self
    }

    pub(super) fn choices(mut self, choices: &[Choice]) -> Self {
        self.choices.extend_from_slice(choices);
        self
    }
}

impl Button {
    pub(super) fn styled(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    /// Tells it from the same button in other rows, for those who cannot see the row.
    pub(super) fn about(self, subject: impl Display) -> Self {
        Self { subject: subject.to_string(), ..self }
    }

    pub(super) fn asking(self, question: impl Display) -> Self {
        Self { question: question.to_string(), ..self }
    }
}
