//! Writes a block again with a loop over the lists that its arguments were given.

use itertools::Itertools;
use oxisol_syntax::{Attribute, Block, Edit, Expr, Fix, Span, quote};
use oxisol_value::Value;

use super::elements::{Elements, Key, Nested, template};
use super::names::{Names, free_name};
use super::site::{Loop, Site};
use super::tree::{between_braces, head, step_name};
use crate::suggestion::{addition, laid_out};

struct List<'f> {
    expr: &'f Expr,
    /// By instance.
    values: Vec<Value>,
    /// The arguments that were given the list.
    arguments: Vec<&'f Attribute>,
}

/// A block on its way to having a loop over `lists`. The fix is a guess, since one element may have been meant.
pub(super) struct Rewrite<'f> {
    site: &'f Site<'f>,
    block: &'f Block,
    /// Of the block, among those around the site.
    depth: usize,
    names: Names,
    /// To the inside of the block. Of two at one span, the earlier wins.
    edits: Vec<Edit>,
    lists: Vec<List<'f>>,
}

/// One `for` of several that are flattened.
struct Level {
    clause: String,
    /// What it adds to each combination: a name and an expression.
    fields: Vec<(String, String)>,
    /// The fields, or their parts, that make its share of the key.
    key: Vec<String>,
    /// A sentence on that key, if it needs one.
    reason: Option<String>,
}

impl<'f> Rewrite<'f> {
    /// For the block at `depth` among those around `site`.
    pub(super) fn new(site: &'f Site<'f>, depth: usize, masks: Vec<Edit>) -> Self {
        let names = Names::beside(site.top_block());
        Self { site, block: site.blocks[depth], depth, names, edits: masks, lists: Vec::new() }
    }

    /// Arguments that were given the same list get the same element.
    pub(super) fn add_list(&mut self, argument: &'f Attribute, values: Vec<Value>) {
        match self.lists.iter_mut().find(|list| self.site.is_same_text(list.expr, &argument.expr)) {
            Some(list) => list.arguments.push(argument),
            None => self.lists.push(List { expr: &argument.expr, values, arguments: vec![argument] }),
        }
    }

    /// `own_loop` is the loop that the block has already.
    pub(super) fn into_fix(self, own_loop: Option<&Loop<'_>>) -> Option<Fix> {
        // Other errors about a module's variable have the same code.
        if !self.is_in_list(self.site.argument.span) {
            return None;
        }
        if own_loop.is_none() && self.lists.len() == 1 { self.add_loop() } else { self.flatten(own_loop) }
    }

    fn is_in_list(&self, span: Span) -> bool {
        self.lists.iter().flat_map(|list| &list.arguments).any(|argument| argument.span.contains(span))
    }

    /// Gives the arguments of `list` an `element`, or its fitting field, in place of the list.
    fn give_element(&mut self, list: &List<'_>, elements: &Elements, element: &str) {
        for argument in &list.arguments {
            let text = format!("{element}{}", elements.field_for(&argument.name));
            // It goes first, to win over a mask of the same list.
            self.edits.insert(0, Edit::new(argument.expr.span, text));
        }
    }

    /// For a block with one list, and no loop yet.
    fn add_loop(mut self) -> Option<Fix> {
        let list = self.lists.pop()?;
        let elements = Elements::of(&self.site.text(list.expr.span, &self.edits), &list.values, Nested::Flatten);
        let name = self.new_loop_name();
        self.give_element(&list, &elements, &format!("{name}.value"));
        if self.depth > 0 {
            let title = format!("for one \"{}\" block for each element, make it dynamic.", self.block.kind);
            return Some(Fix::guess(title, vec![self.with_for_each(None, &name, &elements.text)]));
        }
        let item = self.names.element_of(list.expr, "item");
        let (for_each, reason) = elements.keyed(&item, &mut self.names);
        let title = format!(
            "for a single value, pick an element with [0] or one(...), or use join(...). For one instance for each \
             element, repeat the block. {reason}"
        );
        Some(Fix::guess(title, vec![self.with_for_each(None, &name, &for_each)]))
    }

    /// One loop over each combination of the block's own loop and its lists.
    fn flatten(mut self, own_loop: Option<&Loop<'_>>) -> Option<Fix> {
        // The labels of its blocks would repeat.
        if self.block.kind == "dynamic" && self.block.body.as_native()?.get("labels").is_some() {
            return None;
        }
        let name = match own_loop {
            Some(own_loop) if !own_loop.is_count() => own_loop.name.to_string(),
            _ => self.new_loop_name(),
        };
        let first_argument = &self.lists.first()?.arguments.first()?.name;

        // The lists move out of the block, where the loop's names differ from those that stay inside.
        let mut edits_in_lists = self.edits.clone();
        let mut levels = Vec::new();
        if let Some(own_loop) = own_loop {
            levels.push(self.outer_level(own_loop, &name, &mut edits_in_lists));
        }
        for list in std::mem::take(&mut self.lists) {
            levels.push(self.list_level(&list, &name, &edits_in_lists));
        }
        let combinations = combinations(&levels);
        if self.depth > 0 {
            let kind = self.block.effective_kind();
            let title = format!("for one \"{kind}\" block for each element of each list, flatten the loops into one.");
            return Some(Fix::guess(title, vec![self.with_for_each(own_loop, &name, &combinations)]));
        }

        let file = self.site.file;
        let wanted = format!("{}_{first_argument}", self.block.labels.last()?.text);
        let local = free_name(&wanted, |name| file.module().locals.contains_key(name));
        let locals = laid_out(&format!("locals {{\n{local} = {combinations}\n}}"), 0);
        let pair = self.names.take(if levels.len() == 2 { "pair" } else { "combination" });
        let key: Vec<_> = levels.iter().flat_map(|level| &level.key).map(|part| format!("{pair}.{part}")).collect();
        let for_each = format!("{{ for {pair} in local.{local} : {} => {pair} }}", template(&key));
        let reasons = levels.iter().filter_map(|level| level.reason.as_deref()).unique();
        let advice = "for one instance for each element of each list, flatten the loops into one.";
        let title = std::iter::once(advice).chain(reasons).join(" ");
        let edits = vec![
            addition(&locals, &file.siblings(), file.source.id, &file.config().sources),
            self.with_for_each(own_loop, &name, &for_each),
        ];
        Some(Fix::guess(title, edits))
    }

    /// Turns a list into a `for`, whose element becomes a field of `NAME.value`.
    fn list_level(&mut self, list: &List<'_>, name: &str, edits_in_lists: &[Edit]) -> Level {
        let elements = Elements::of(&self.site.text(list.expr.span, edits_in_lists), &list.values, Nested::Flatten);
        let item = self.names.element_of(list.expr, "item");
        self.give_element(list, &elements, &format!("{name}.value.{item}"));

        // Nested blocks have no keys.
        let key = if self.depth == 0 { elements.key().0 } else { Key::Itself };
        let reason = if key == Key::Itself { None } else { Some(elements.reason(&key)) };
        let index = if key == Key::Position { Some(self.names.take(&format!("{item}_index"))) } else { None };
        let (clause, value) = elements.clause(&item, index.as_deref());
        let key = key.parts(&item, index.as_deref().unwrap_or_default());
        let mut fields = Vec::new();
        if let Some(index) = index {
            fields.push((index.clone(), index));
        }
        fields.push((item, value));
        Level { clause, fields, key, reason }
    }

    /// Turns the block's loop into a `for`. In the lists, its uses become the variables of that `for`. Elsewhere they
    /// become fields of `NAME.value`.
    fn outer_level(&mut self, own_loop: &Loop<'_>, name: &str, edits_in_lists: &mut Vec<Edit>) -> Level {
        let collection = self.site.text(own_loop.argument.expr.span, &self.edits);
        let (key, value) = self.variables_for(own_loop);
        // The key of a resource or a module is part of the new key, whether the block uses it or not.
        let mut has_key_field = self.depth == 0;
        let mut has_key_variable = self.depth == 0;
        let mut has_value_field = false;
        for usage in self.site.uses(own_loop) {
            let span = head(usage.traversal, 1);
            let is_value = step_name(usage.traversal, 0) == Some("value");
            let variable = if is_value { &value } else { &key };
            has_key_variable |= !is_value;
            if self.is_in_list(span) {
                edits_in_lists.push(Edit::new(span, variable));
                continue;
            }
            has_value_field |= is_value;
            has_key_field |= !is_value;
            // At a destroy there is no `each.value`, but the old key is the first part of the new one.
            let text = match (usage.is_at_destroy, own_loop.is_count()) {
                (true, true) => "tonumber(split(\"/\", each.key)[0])".to_owned(),
                (true, false) => "split(\"/\", each.key)[0]".to_owned(),
                (false, _) => format!("{name}.value.{variable}"),
            };
            self.edits.push(Edit::new(span, text));
        }

        let clause = match (own_loop.is_count(), has_key_variable) {
            (true, _) => format!("for {key} in range({collection})"),
            (false, true) => format!("for {key}, {value} in {collection}"),
            (false, false) => format!("for {value} in {collection}"),
        };
        let mut fields = Vec::new();
        if has_key_field {
            fields.push((key.clone(), key.clone()));
        }
        if has_value_field {
            fields.push((value.clone(), value));
        }
        Level { clause, fields, key: vec![key], reason: None }
    }

    /// Names for a loop's key and value. `count` has no value.
    fn variables_for(&mut self, own_loop: &Loop<'_>) -> (String, String) {
        if own_loop.is_count() {
            return (self.names.take("index"), String::new());
        }
        let value = self.names.element_of(&own_loop.argument.expr, "value");
        let key = if value == "value" { self.names.take("key") } else { self.names.take(&format!("{value}_key")) };
        (key, value)
    }

    fn new_loop_name(&mut self) -> String {
        if self.depth == 0 { "each".to_owned() } else { self.names.take(&self.block.kind) }
    }

    /// The edit that gives the whole block this `for_each`, whose element is called `name`.
    fn with_for_each(mut self, own_loop: Option<&Loop<'_>>, name: &str, for_each: &str) -> Edit {
        let block = self.block;
        let for_each = format!("for_each = {for_each}");
        let text = if let Some(own_loop) = own_loop {
            self.edits.insert(0, Edit::new(own_loop.argument.span, for_each));
            self.site.text(block.span, &self.edits)
        } else {
            let inside = self.site.text(between_braces(block), &self.edits);
            if self.depth == 0 {
                format!("{} {{\n{for_each}\n\n{}\n}}", self.site.text(block.header_span, []), inside.trim())
            } else {
                dynamic_block(block, &for_each, name, inside.trim())
            }
        };
        Edit::new(block.span, laid_out(&text, self.depth))
    }
}

/// The expression for a flat list with one object for each combination.
fn combinations(levels: &[Level]) -> String {
    let fields = levels.iter().flat_map(|level| &level.fields).map(|(name, value)| format!("{name} = {value}"));
    let mut text = format!("{{\n{}\n}}", fields.format("\n"));
    for level in levels.iter().rev() {
        text = format!("[\n{} : {text}\n]", level.clause);
    }
    format!("flatten({text})")
}

/// A `dynamic` block in place of `block`.
pub(super) fn dynamic_block(block: &Block, for_each: &str, iterator: &str, content: &str) -> String {
    let mut text = format!("dynamic \"{}\" {{\n{for_each}\n", block.kind);
    if block.kind != iterator {
        text += &format!("iterator = {iterator}\n");
    }
    // The blocks form a map, so each needs a label of its own.
    if let Some(label) = block.labels.first() {
        let quoted = quote(&format!("{}-", label.text));
        let unclosed = &quoted[..quoted.len() - 1];
        text += &format!("labels = [{unclosed}${{{iterator}.key}}\"]\n");
    }
    text + &format!("content {{\n{content}\n}}\n}}")
}
