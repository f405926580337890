//! Attempts to repeat a nested block without `dynamic`: a `for_each` or a `count` in it, or one argument set twice.

use oxisol_engine::inspect::Evaluation;
use oxisol_lang::free_traversals;
use oxisol_syntax::{Block, Edit, Fix, Source, Span, parse_file};

use super::names::Names;
use super::rewrite::dynamic_block;
use super::site::{Site, member};
use super::tree::{between_braces, head, step_name, visit_arguments};
use crate::suggestion::laid_out;

/// For an unsupported argument, if that is the `for_each` or the `count` of a nested block.
pub(super) fn for_loop_argument(site: &Site<'_>, evaluation: Option<Evaluation<'_>>) -> Option<Fix> {
    let (block, around) = site.blocks.split_last()?;
    let loop_name = match site.argument.name.as_str() {
        "for_each" => "each",
        "count" => "count",
        _ => return None,
    };
    if around.last()?.kind == "dynamic" {
        return None;
    }
    // Only the schema says which arguments hold secrets, and that the block is the provider's.
    let schema = site.schema(evaluation)?;
    member(&schema.block, &around[1..], &block.kind)?;

    let iterator = Names::beside(site.top_block()).take(&block.kind);
    let has_outer_loop = site.loops().iter().any(|outer| outer.name == loop_name);
    let mut edits = site.masks_by(Some(&schema));
    let collection = site.text(site.argument.expr.span, &edits);
    let for_each = if loop_name == "count" { format!("range({collection})") } else { collection };
    edits.push(Edit::new(with_rest_of_line(site.argument.span, &site.file.source), ""));
    visit_arguments(block, &mut |_, argument| {
        for traversal in free_traversals(&argument.expr).into_iter().filter(|traversal| traversal.root == loop_name) {
            let part = match step_name(traversal, 0) {
                // Beside two loops, a key more often tells which outer instance this is.
                Some("key") if !has_outer_loop => "key",
                Some("value" | "index") => "value",
                _ => continue,
            };
            edits.push(Edit::new(head(traversal, 1), format!("{iterator}.{part}")));
        }
    });

    let content = site.text(between_braces(block), &edits);
    let text = dynamic_block(block, &format!("for_each = {for_each}"), &iterator, content.trim());
    let mut title = format!("a nested block is repeated with dynamic, and its element is {iterator}.value.");
    if has_outer_loop {
        title += &format!(" Inside it, {loop_name} still stands for the outer loop: check which of the two you meant.");
    }
    let edits = vec![Edit::new(block.span, laid_out(&text, around.len()))];
    Some(Fix { title, edits, is_guess: has_outer_loop })
}

/// The span, and the white space up to the next item.
fn with_rest_of_line(span: Span, source: &Source) -> Span {
    let after = source.text.get(span.end as usize..).unwrap_or_default();
    let end = span.end as usize + after.len() - after.trim_start().len();
    Span::new(span.file, span.start as usize, end)
}

/// The top-level blocks of a file, as far as it parses.
pub(super) fn blocks_of(source: &Source) -> Vec<Block> {
    parse_file(source).0.as_native().map(|content| content.blocks.clone()).unwrap_or_default()
}

/// For the second argument of one `name`, at `span` among the top-level `blocks`, if it is in a provider's nested block.
///
/// The file does not load, so no schema says which values are secrets. The hint therefore quotes none, and has no edit.
pub(super) fn for_repeated_argument(blocks: &[Block], name: &str, span: Span) -> Option<Fix> {
    let holds_span = |block: &&Block| block.span.contains(span);
    let outermost = blocks.iter().find(holds_span);
    let around = std::iter::successors(outermost, |block| block.body.as_native()?.blocks.iter().find(holds_span));
    let kinds: Vec<&str> = around.map(|block| block.kind.as_str()).collect();
    let kind = match kinds[..] {
        [_, "lifecycle" | "provisioner" | "connection", ..] | [.., "dynamic"] | [.., "dynamic", _] => return None,
        ["resource" | "data" | "ephemeral" | "provider", .., kind] => kind,
        _ => return None,
    };
    let title = format!(
        "remove one of the two. For one \"{kind}\" block for each value, write the block twice, or make it dynamic:\n\n\
         dynamic \"{kind}\" {{\n  for_each = [FIRST_VALUE, SECOND_VALUE]\n  content {{\n    {name} = {kind}.value\n    \
         # The other arguments go here.\n  }}\n}}"
    );
    Some(Fix::guess(title, Vec::new()))
}
