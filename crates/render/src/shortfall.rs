//! What an apply that failed has done, and what it has left undone.

use std::collections::BTreeMap;

use oxisol_model::{ApplyStep, InstanceAddress, Shortfall, StepKind};

use crate::Style;
use crate::redactor::Redactor;
use crate::text::{Color, Text};

/// Under one heading.
const MOST_LINES: usize = 20;
/// A block with more instances than this under one heading gets one line for all of them.
const MOST_INSTANCES: usize = 3;

/// Starts with an empty line. It is empty if the apply had no steps.
pub fn shortfall_text(shortfall: &Shortfall, style: Style) -> String {
    let Shortfall { done, failed, not_started, missing, tainted, secrets } = shortfall;
    if done.is_empty() && failed.is_empty() && not_started.is_empty() {
        return String::new();
    }
    let mut text = Text::new(&Redactor::of_secrets(secrets, style));
    let totals = format!("{} done, {} failed, {} not started", done.len(), failed.len(), not_started.len());
    text.push("\n");
    text.paint(Color::Bold, &format!("The apply did not finish: {totals}."));
    text.push("\n");
    text.list("Done", Color::Green, step_lines(done));
    text.list("Failed", Color::Red, step_lines(failed));
    text.list("Not started", Color::Yellow, step_lines(not_started));
    text.list("Tainted, so the next apply replaces", Color::Yellow, address_lines(tainted.iter()));
    text.list("Destroyed, and not created again", Color::BoldRed, address_lines(missing.iter()));
    text.take()
}

fn step_lines(steps: &[ApplyStep]) -> Vec<String> {
    let mut by_kind: BTreeMap<StepKind, Vec<&InstanceAddress>> = BTreeMap::new();
    for step in steps {
        by_kind.entry(step.kind).or_default().push(&step.address);
    }
    let mut lines = Vec::new();
    for (kind, addresses) in by_kind {
        lines.extend(address_lines(addresses.into_iter()).into_iter().map(|line| format!("{} {line}", verb(kind))));
    }
    lines
}

fn address_lines<'a>(addresses: impl Iterator<Item = &'a InstanceAddress>) -> Vec<String> {
    let mut by_block: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for address in addresses {
        by_block.entry(address.resource.block()).or_default().push(address);
    }
    let mut lines = Vec::new();
    for (block, instances) in by_block {
        if instances.len() > MOST_INSTANCES {
            lines.push(format!("{} instances of {block}, such as {}", instances.len(), instances[0]));
        } else {
            lines.extend(instances.iter().map(ToString::to_string));
        }
    }
    lines
}

fn verb(kind: StepKind) -> &'static str {
    match kind {
        StepKind::Import => "import",
        StepKind::Destroy => "destroy",
        StepKind::Forget => "forget",
        StepKind::Create => "create",
        StepKind::Update => "update",
        StepKind::Read => "read",
        StepKind::Check => "check",
        StepKind::Invoke => "invoke",
    }
}

impl Text {
    fn list(&mut self, heading: &str, color: Color, lines: Vec<String>) {
        if lines.is_empty() {
            return;
        }
        self.push("\n");
        self.paint(color, heading);
        self.push(":\n");
        for line in lines.iter().take(MOST_LINES) {
            self.untrusted_line(&format!("  {line}"));
        }
        if lines.len() > MOST_LINES {
            writeln!(self, "  and {} more", lines.len() - MOST_LINES);
        }
    }
}
