//! A preview, for people.

use std::io::{self, Write};

use itertools::Itertools;
use oxisol_model::{BlockName, ExpandedBlock, Preview};
use oxisol_syntax::Sources;

use crate::Style;
use crate::redactor::Redactor;
use crate::text::{Color, Text, plural};

pub fn write_preview(out: &mut dyn Write, preview: &Preview, sources: &Sources, style: Style) -> io::Result<()> {
    let mut text = Text::new(&Redactor::of_secrets(&preview.secrets, style));
    let mut resources = 0;
    let mut modules = 0;
    let mut unknown = 0;
    // A public module switches most of its blocks off, and a line for each would bury the others.
    let is_folded = |block: &&ExpandedBlock| block.count == Some(0) && preview.blocks.len() > 1;
    let (folded, shown): (Vec<_>, Vec<_>) = preview.blocks.iter().partition(is_folded);
    for block in shown {
        let address = block.address();
        if let Some(keyword) = block.repetition {
            let heading = format!("# {address} ({}): {keyword} {}", sources.location(block.span), outcome(block));
            text.painted(if block.count.is_some() { Color::Cyan } else { Color::Yellow }, |it| it.untrusted(&heading));
            text.push("\n\n");
        }
        let mut instances: Vec<_> =
            block.instances.iter().map(|(key, arguments)| (key.to_string(), arguments)).collect();
        if let Some(template) = &block.template {
            let any_key = if block.repetition == Some("enabled") { "" } else { "[?]" };
            instances.push((any_key.to_owned(), template));
        }
        for (key, arguments) in instances {
            text.painted(Color::Bold, |text| write!(text, "{address}{key} "));
            text.body(&block.schema.block, arguments);
            text.push("\n");
            text.spill(out)?;
        }
        match block.name {
            BlockName::Call(_) => modules += block.instances.len(),
            BlockName::Resource(_) => resources += block.instances.len(),
        }
        unknown += usize::from(block.count.is_none());
    }
    if !folded.is_empty() {
        text.painted(Color::Cyan, |text| text.untrusted(&without_instances(&folded)));
        text.push("\n\n");
    }
    text.painted(Color::Bold, |text| {
        write!(text, "Preview: {resources} resource instance{}", plural(resources));
        if modules > 0 {
            write!(text, ", {modules} module instance{}", plural(modules));
        }
        if unknown > 0 {
            write!(text, ", {unknown} block{} with unknown instances", plural(unknown));
        }
        text.push(".");
    });
    text.push("\n");
    text.gaps(&preview.gaps);
    text.flush(out)
}

fn without_instances(blocks: &[&ExpandedBlock]) -> String {
    const MOST_NAMED: usize = 3;
    let named = blocks.iter().take(MOST_NAMED).map(|block| block.address()).join(", ");
    match blocks.len().saturating_sub(MOST_NAMED) {
        0 => format!("# No instances: {named}"),
        others => format!("# No instances: {named} and {others} more, which -json lists"),
    }
}

fn outcome(block: &ExpandedBlock) -> String {
    match block.count {
        Some(0) => "gives no instances".into(),
        Some(count) => format!("gives {count} instance{}", plural(count)),
        None if block.unknown_references.is_empty() => "is unknown, and so are the instances".into(),
        None => format!("is unknown, because of {}", block.unknown_references.join(", ")),
    }
}
