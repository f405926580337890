//! The one place where views for people hide secrets.
//!
//! A view cannot leave it out. Its only buffer is a [`Text`](crate::text::Text) and its only way to print a value's
//! diff is a [`Differ`](crate::diff::Differ), and each is made from a [`Redactor`]. There are two layers:
//!
//! - The differ conceals each value that is marked or holds a secret, in the way that Terraform shows a sensitive one.
//! - The buffer searches all text as it leaves, which catches a secret in an instance's key, a block's label, an
//!   import's id, or whatever else a view prints without a differ.

use oxisol_model::{Plan, ProviderCatalog, Secrets, State, UnreadStates};
use oxisol_value::Value;

use crate::Style;

/// The secrets of the thing that a view shows. Each constructor is for one kind of thing.
#[derive(Clone)]
pub(crate) struct Redactor {
    /// Empty under `-show-sensitive`.
    secrets: Secrets,
    style: Style,
}

impl Redactor {
    pub(crate) fn of_plan(plan: &Plan, catalog: &dyn ProviderCatalog, style: Style) -> Self {
        let secrets = Secrets::default();
        if !style.show_sensitive {
            secrets.add_plan(plan, catalog);
        }
        Self { secrets, style }
    }

    pub(crate) fn of_state(state: &State, catalog: &dyn ProviderCatalog, unread: UnreadStates, style: Style) -> Self {
        let secrets = Secrets::default();
        if !style.show_sensitive {
            secrets.add_state(state, catalog, unread);
        }
        Self { secrets, style }
    }

    /// For what comes with its secrets, as an engine's progress and explanations do.
    pub(crate) fn of_secrets(secrets: &Secrets, style: Style) -> Self {
        let secrets = if style.show_sensitive { Secrets::default() } else { secrets.clone() };
        Self { secrets, style }
    }

    /// Only for text that holds no values, or whose maker has hidden them, as the engine does in each diagnostic.
    pub(crate) fn of_text_without_secrets(style: Style) -> Self {
        Self { secrets: Secrets::default(), style }
    }

    pub(crate) fn style(&self) -> Style {
        self.style
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// For a value that is printed without a differ: with a mark on each part that holds a secret.
    pub(crate) fn mark(&self, value: &Value) -> Value {
        self.secrets.mark(value)
    }

    /// For text that is ready to be printed.
    pub(crate) fn finish(&self, mut text: String) -> String {
        self.secrets.hide_unmistakable(&mut text);
        text
    }
}
