//! From `count = length(LIST)` to a `for_each` over the list, whose keys do not shift when an element comes or goes.

use oxisol_config::fix::{Edit, Fix, is_within, laid_out, visit_arguments};
use oxisol_config::{ModuleId, ROOT};
use oxisol_lang::{evaluate, free_traversals};
use oxisol_model::ModuleInstance;
use oxisol_syntax::{Expr, ExprKind, Span};

use super::elements::{Elements, Key, template};
use super::names::Names;
use super::site::{File, Loop, Site, head};
use crate::walk::Walk;

/// By instance of the block's module: the key that each index becomes.
type Keys = Vec<(ModuleInstance, Vec<String>)>;

/// Adds to `fix` the edits to the resource or module call whose `count` is at that span, and to each reference to it.
/// `None` where they cannot be made safely.
pub(crate) fn key_by_element(walk: &Walk<'_>, module: ModuleId, count: Span, mut fix: Fix) -> Option<(Fix, Keys)> {
    let config = walk.engine.config;
    let file = File::read(config, count.file)?;
    let may_be_imported = module != ROOT && !config.root().module.imports.is_empty();
    if file.modules != [module] || !config.is_own(module) || may_be_imported {
        return None;
    }
    let site = file.site(count)?;
    let own = Loop::of(site.blocks[0], 0)?;
    let (list, mut edits) = (own.counted()?, site.masks(walk));
    let text = site.text(list.span, &edits);
    let values = walk.places(module).map(|place| evaluate(list, &place).ok().filter(|it| it.elements().is_some()));
    let values: Vec<_> = values.collect::<Option<_>>()?;
    let elements = Elements::of(&text, &values, false);
    let (key, keys) = Some(elements.key()).filter(|(key, _)| *key != Key::Position)?;

    let mut names = Names::beside(site.blocks[0]);
    let item = names.element_of(list, "item");
    edits.push(Edit::new(own.argument.span, format!("for_each = {}", elements.keyed(&item, &mut names).0)));
    let ordered = if elements.is_set { format!("tolist({text})") } else { text.clone() };
    for it in site.uses(&own) {
        edits.push(Edit::new(head(it.traversal, 1), format!("index({ordered}, each.value)")));
        if it.is_at_destroy {
            return None;
        }
    }
    visit_arguments(site.blocks[0], &mut |_, argument| {
        argument.expr.walk(&mut |expr| {
            edits.extend(is_own_element(&site, expr, list).then(|| Edit::new(expr.span, "each.value")));
        });
    });
    let (span, labels) = (site.blocks[0].span, &site.blocks[0].labels);
    fix = fix.editing(&file.source, [Edit::new(span, laid_out(&site.text(span, &edits), 0))]);

    // What refers to the block still gets a list, in the same order.
    let name = site.resource_name().map_or_else(|| format!("module.{}", labels[0].text), |name| name.to_string());
    let as_list = format!("[for {item} in {text} : {name}[{}]]", template(&key.parts(&item, "")));
    for source in file.siblings() {
        let other = File::read(config, source.id).filter(|other| !other.is_json())?;
        let references = references(&other, &name, span)?;
        fix = fix.editing(&source, references.into_iter().map(|span| Edit::new(span, &as_list)));
    }
    let mut keys = keys.into_iter();
    let places = walk.places(module).zip(&values);
    Some((
        fix,
        places.map(|(place, list)| (place.address().clone(), keys.by_ref().take(list.len()).collect())).collect(),
    ))
}

/// Where the value of the block `name`, which lies at `own`, is used. `None` if an instance of it is named as an address.
fn references(file: &File<'_>, name: &str, own: Span) -> Option<Vec<Span>> {
    let mut found = Vec::new();
    for site in file.blocks.iter().flat_map(|block| file.sites_in(block)) {
        let takes_addresses = matches!(&*site.blocks[0].kind, "moved" | "import" | "removed")
            || matches!(&*site.argument.name, "depends_on" | "replace_triggered_by");
        for traversal in free_traversals(&site.argument.expr) {
            let span = head(traversal, 1);
            if file.source.slice(span) != name || site.argument.name == "depends_on" && traversal.steps.len() == 1 {
                continue;
            }
            if takes_addresses || is_within(span, own) {
                return None;
            }
            found.push(span);
        }
    }
    Some(found)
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
