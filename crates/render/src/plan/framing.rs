//! The lines that open and close a plan. They are Terraform's word for word, because tools such as tfcmt and Atlantis
//! find the parts of a plan by them.

use oxisol_model::{Plan, PlanMode};

use crate::text::{Color, Text};
use crate::{Product, Style};

/// That of Terraform's paragraphs where it does not write to a terminal.
const WIDTH: usize = 77;

/// What follows a plan that has changes. `saved_as` is the file that holds it.
pub fn next_step(saved_as: Option<&str>, style: Style) -> String {
    let Product { name, command } = style.product;
    let advice = match saved_as {
        Some(path) => format!(
            "Saved the plan to: {path}\n\nTo perform exactly these actions, run the following command to apply:\n    \
             {command} apply \"{}\"",
            escaped_for_shell(path)
        ),
        None => wrapped(&format!(
            "Note: You didn't use the -out option to save this plan, so {name} can't guarantee to take exactly these \
             actions if you run \"{command} apply\" now."
        )),
    };
    format!("{}\n\n{}", "─".repeat(WIDTH), advice.trim_end())
}

/// For a place between double quotes.
fn escaped_for_shell(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if matches!(character, '\\' | '"' | '$' | '`') {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

fn wrapped(paragraph: &str) -> String {
    let mut text = String::new();
    let mut column = 0;
    for word in paragraph.split(' ') {
        if column + 1 + word.len() > WIDTH {
            text.push('\n');
            column = 0;
        } else if column > 0 {
            text.push(' ');
            column += 1;
        }
        text.push_str(word);
        column += word.len();
    }
    text + "\n"
}

impl Text {
    pub(super) fn product(&self) -> Product {
        self.redactor().style().product
    }

    pub(super) fn before_drift(&mut self) {
        let Product { name, command } = self.product();
        self.push("\n");
        self.paint(Color::Bold, &format!("Note: Objects have changed outside of {name}"));
        self.push("\n");
        self.paragraph(&format!(
            "{name} detected the following changes made outside of {name} since the last \"{command} apply\" which \
             may have affected this plan:"
        ));
    }

    pub(super) fn before_invocations(&mut self) {
        let name = self.product().name;
        writeln!(self, "\n{name} will invoke the following action(s):");
    }

    fn paragraph(&mut self, paragraph: &str) {
        self.push("\n");
        self.push(&wrapped(paragraph));
    }

    pub(super) fn rule(&mut self) {
        writeln!(self, "\n{}", "─".repeat(WIDTH));
    }

    pub(super) fn after_drift(&mut self, mode: PlanMode) {
        let name = self.product().name;
        self.push("\n");
        if mode == PlanMode::RefreshOnly {
            self.paragraph(&format!(
                "This is a refresh-only plan, so {name} will not take any actions to undo these. If you were expecting \
                 these changes then you can apply this plan to record the updated values in the {name} state without \
                 changing any remote objects."
            ));
        } else {
            self.paragraph(
                "Unless you have made equivalent changes to your configuration, or ignored the relevant attributes \
                 using ignore_changes, the following plan may include actions to undo or respond to these changes.",
            );
        }
    }

    pub(super) fn before_legend(&mut self) {
        let name = self.product().name;
        self.paragraph(&format!(
            "{name} used the selected providers to generate the following execution plan. Resource actions are \
             indicated with the following symbols:"
        ));
    }

    pub(super) fn before_changes(&mut self, plan: &Plan) {
        let name = self.product().name;
        if plan.errored {
            writeln!(self, "\n{name} planned the following actions, but then encountered a problem:");
        } else {
            writeln!(self, "\n{name} will perform the following actions:");
        }
    }

    /// What to say of a plan that touches no resource.
    pub(super) fn conclusion(&mut self, plan: &Plan, changes_outputs: bool, has_drift: bool) {
        let name = self.product().name;
        if plan.errored {
            self.push("\n");
            self.paint(Color::BoldRed, "Planning failed.");
            writeln!(self, " {name} encountered an error while generating this plan.");
        } else if changes_outputs {
            self.paragraph(&format!(
                "You can apply this plan to save these new output values to the {name} state, without changing any \
                 real infrastructure."
            ));
        } else if !plan.deferred.is_empty() {
            self.paragraph("Nothing can be changed in this round.");
        } else if !has_drift {
            self.no_changes(plan.mode, name);
        }
    }

    fn no_changes(&mut self, mode: PlanMode, name: &str) {
        let (verdict, explanation) = match mode {
            PlanMode::Normal => (
                "Your infrastructure matches the configuration.",
                format!(
                    "{name} has compared your real infrastructure against your configuration and found no \
                     differences, so no changes are needed."
                ),
            ),
            PlanMode::RefreshOnly => (
                "Your infrastructure still matches the configuration.",
                format!(
                    "{name} has checked that the real remote objects still match the result of your most recent \
                     changes, and found no differences."
                ),
            ),
            PlanMode::Destroy => (
                "No objects need to be destroyed.",
                format!(
                    "Either you have not created any objects yet or the existing objects were already deleted \
                     outside of {name}."
                ),
            ),
        };
        self.push("\n");
        self.paint(Color::BoldGreen, "No changes.");
        writeln!(self, " {verdict}");
        self.paragraph(&explanation);
    }
}
