//! Messages about the parts of an object that break a rule of the provider protocol.

use std::fmt::Display;

use oxisol_lang::describe;
use oxisol_value::{Path, Step, Value};

#[derive(Default)]
pub(super) struct Violations {
    pub(super) messages: Vec<String>,
    path: Path,
    /// The length of the path at which a secret starts. Nothing below it may be shown, not even a key.
    secret_from: Option<usize>,
    /// Only whether there is a violation matters.
    is_probe: bool,
}

impl Violations {
    /// Whether `check` finds nothing.
    pub(super) fn none_in(check: impl FnOnce(&mut Violations)) -> bool {
        let mut probe = Violations { is_probe: true, ..Violations::default() };
        check(&mut probe);
        probe.messages.is_empty()
    }

    pub(super) fn within(&mut self, step: Step, is_secret: bool, check: impl FnOnce(&mut Self)) {
        if self.is_probe && !self.messages.is_empty() {
            return;
        }
        self.path.push(step);
        self.hiding(is_secret, check);
        self.path.pop();
    }

    pub(super) fn hiding(&mut self, is_secret: bool, check: impl FnOnce(&mut Self)) {
        let outer = self.secret_from;
        self.secret_from = outer.or(is_secret.then_some(self.path.len()));
        check(self);
        self.secret_from = outer;
    }

    /// Adds a message that shows no value.
    pub(super) fn add(&mut self, message: impl Display) {
        if self.is_probe {
            return self.messages.push(String::new());
        }
        let shown: Path = self.path.iter().take(self.secret_from.unwrap_or(usize::MAX)).cloned().collect();
        let message = match shown.to_string().strip_prefix('.') {
            Some(place) => format!("{place}: {message}"),
            None => format!("the object: {message}"),
        };
        if self.messages.last() != Some(&message) {
            self.messages.push(message);
        }
    }

    /// Adds a message that compares two values, such as `was planned as 1, but is now 2`.
    pub(super) fn contrast(&mut self, first: &str, left: &Value, second: &str, right: &Value) {
        if self.is_probe || self.secret_from.is_some() {
            self.add(format_args!("{first} one value, but {second} another (both are hidden)"));
        } else {
            self.add(format_args!("{first} {}, but {second} {}", describe(left), describe(right)));
        }
    }
}
