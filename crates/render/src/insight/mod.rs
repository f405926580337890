//! What `preview` and `explain` print. Unlike Terraform's documents, their JSON hides secrets too.

mod explanation;
mod json;
mod preview;

use itertools::Itertools;
use oxisol_model::{BlockSchema, Gaps};
use oxisol_value::{Marks, Value};

pub use self::explanation::write_explanations;
pub use self::json::{write_explanations_json, write_preview_json};
pub use self::preview::write_preview;
use crate::diff::{Differ, Look};
use crate::text::{Color, Text};

impl Text {
    /// A block's body, as a plan shows one that is new.
    fn body(&mut self, schema: &BlockSchema, value: &Value) {
        let value = value.with_marks_at(&value.marked_paths(Marks::EPHEMERAL), Marks::SENSITIVE);
        let diff = Differ::new(self.redactor()).resource(schema, [const { &Value::NULL }, &value], &[], None);
        self.diff(&diff, Look::plain(0));
        self.push("\n");
    }

    fn gaps(&mut self, Gaps { variables, providers, modules }: &Gaps) {
        let notes = [
            ("Not set, so unknown", variables.iter().map(|name| format!("var.{name}")).join(", ")),
            ("Not installed, so their contents are unknown", modules.join(", ")),
            ("Not installed, so their arguments are not checked", providers.iter().map(|it| it.short()).join(", ")),
        ];
        for (position, (what, names)) in notes.iter().filter(|(_, names)| !names.is_empty()).enumerate() {
            self.push(if position == 0 { "\n" } else { "" });
            self.paint(Color::Yellow, what);
            self.untrusted_line(&format!(": {names}"));
        }
    }
}
