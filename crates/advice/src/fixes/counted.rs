//! From `count = length(LIST)` to a `for_each` over the list, whose keys do not shift when an element comes or goes.

use oxisol_config::{ModuleId, Subject};
use oxisol_engine::inspect::{Evaluation, ReferenceRole, ResolvedReference};
use oxisol_lang::free_traversals;
use oxisol_model::{InstanceKey, ModuleInstance};
use oxisol_syntax::{Edit, Expr, ExprKind, Span};

use super::elements::{Elements, Key, Nested, template};
use super::names::Names;
use super::site::{File, Loop, Site};
use super::tree::{head, visit_arguments};
use crate::suggestion::laid_out;

pub(crate) struct KeyedByElement {
    /// To the block, and to each reference to it.
    pub edits: Vec<Edit>,
    /// For each instance of the block's module: the key that each index becomes.
    pub keys: Vec<(ModuleInstance, Vec<String>)>,
}

/// For the resource or module call whose `count` is at that span. `None` where the edits cannot be made safely.
pub(crate) fn key_by_element(evaluation: Evaluation<'_>, module: ModuleId, count: Span) -> Option<KeyedByElement> {
    let config = evaluation.config();
    let file = File::read(evaluation.graph(), count.file)?;
    // Another call of the same folder, or an `import` block in a module above, would still use the indexes.
    let may_be_imported =
        config.ancestry(module).any(|id| id != module && !config.modules[id].module.imports.is_empty());
    if file.modules != [module] || !config.is_own(module) || may_be_imported {
        return None;
    }
    let site = file.site(count)?;
    let own_loop = Loop::of(site.top_block(), 0)?;
    let list = own_loop.counted()?;
    let masks = site.masks(evaluation);
    let text = site.text(list.span, &masks);

    let mut values = Vec::new();
    for scope in evaluation.scopes(module) {
        values.push(scope.evaluate(list).ok().filter(|value| value.elements().is_some())?);
    }
    let elements = Elements::of(&text, &values, Nested::Keep);
    let (key, all_keys) = elements.key();
    if key == Key::Position {
        return None;
    }

    let mut names = Names::beside(site.top_block());
    let item = names.element_of(list, "item");
    let (for_each, _) = elements.keyed(&item, &mut names);
    let ordered = if elements.is_set { format!("tolist({text})") } else { text.clone() };
    let mut edits = vec![with_for_each(&site, &own_loop, &for_each, &ordered, masks)?];

    // What refers to the block still gets a list, in the same order.
    let address = match site.resource_name() {
        Some(name) => name.to_string(),
        None => format!("module.{}", site.label_of("module")?),
    };
    let as_list = format!("[for {item} in {text} : {address}[{}]]", template(&key.parts(&item, "")));
    for source in file.siblings() {
        let other = File::read(file.graph, source.id).filter(|other| !other.is_json())?;
        edits.extend(uses_of_block(&site, &address, &other)?.into_iter().map(|span| Edit::new(span, &as_list)));
    }

    let mut all_keys = all_keys.into_iter();
    let mut keys = Vec::new();
    for (scope, list) in evaluation.scopes(module).zip(&values) {
        keys.push((scope.address().clone(), all_keys.by_ref().take(list.len()).collect()));
    }
    Some(KeyedByElement { edits, keys })
}

/// The block with `for_each` in place of `count`. `ordered` is the counted list, as one that has indexes.
fn with_for_each<'f>(
    site: &Site<'f>,
    count: &Loop<'f>,
    for_each: &str,
    ordered: &str,
    mut edits: Vec<Edit>,
) -> Option<Edit> {
    let block = site.top_block();
    let list = count.counted()?;
    edits.push(Edit::new(count.argument.span, format!("for_each = {for_each}")));
    for index in site.uses(count) {
        if index.is_at_destroy {
            return None;
        }
        edits.push(Edit::new(head(index.traversal, 1), format!("index({ordered}, each.value)")));
    }
    // These enclose a `count.index`, and so win over the edit of that.
    visit_arguments(block, &mut |_, argument| {
        argument.expr.walk(&mut |expr| {
            if is_own_element(site, expr, list) {
                edits.push(Edit::new(expr.span, "each.value"));
            }
        });
    });
    Some(Edit::new(block.span, laid_out(&site.text(block.span, &edits), 0)))
}

/// `LIST[count.index]` or `element(LIST, count.index)`.
fn is_own_element(site: &Site<'_>, expr: &Expr, list: &Expr) -> bool {
    let (collection, index) = match &expr.kind {
        ExprKind::Index(index) => (&index.collection, &index.key),
        ExprKind::Call(call) if call.name == "element" && call.arguments.len() == 2 => {
            (&call.arguments[0], &call.arguments[1])
        }
        _ => return false,
    };
    site.is_same_text(collection, list) && site.text(index.span, []) == "count.index"
}

/// Where `file` uses the value of the block around `own`, which has `address`. `None` if it names the block where only
/// an address may stand, so that no `for` expression can take its place.
fn uses_of_block(own: &Site<'_>, address: &str, file: &File<'_>) -> Option<Vec<Span>> {
    let mut uses = Vec::new();
    for site in file.blocks.iter().flat_map(|block| file.sites_in(block)) {
        for traversal in free_traversals(&site.argument.expr) {
            // The addresses in these blocks are not references.
            if matches!(&*site.top_block().kind, "moved" | "import" | "removed")
                && file.source.slice(head(traversal, 1)) == address
            {
                return None;
            }
            let Some(reference) = file.resolved(traversal) else { continue };
            let Some(steps) = steps_to_block(own, reference) else { continue };
            match reference.role {
                ReferenceRole::DependsOn if traversal.steps.len() == steps => {}
                ReferenceRole::DependsOn | ReferenceRole::ReplaceTriggeredBy => return None,
                _ if own.top_block().span.contains(reference.span) => return None,
                ReferenceRole::Argument | ReferenceRole::Other => uses.push(head(traversal, steps)),
            }
        }
    }
    Some(uses)
}

/// How many steps of a reference name the block around `own`, without a key. `None` if it refers to something else.
fn steps_to_block(own: &Site<'_>, reference: &ResolvedReference) -> Option<usize> {
    match &reference.subject {
        Subject::Resource { name, key } if own.resource_name().as_ref() == Some(name) => {
            Some(reference.steps - usize::from(*key != InstanceKey::None))
        }
        Subject::Module { call, .. } if own.label_of("module") == Some(call) => Some(1),
        _ => None,
    }
}
