//! Writes a block again with a loop over the lists that its arguments were given.

use itertools::Itertools;
use oxisol_config::fix::{Edit, Fix, free_name, is_within, laid_out};
use oxisol_syntax::{Attribute, Block, Expr, Span};
use oxisol_value::Value;

use super::elements::{Elements, Key, template};
use super::names::Names;
use super::site::{Loop, Site, head, step_name};

struct List<'f> {
    expr: &'f Expr,
    /// By instance.
    values: Vec<Value>,
    /// Those that were given it.
    arguments: Vec<&'f Attribute>,
}

/// A block on its way to having a loop over `lists`.
pub(super) struct Rewrite<'f> {
    site: &'f Site<'f>,
    block: &'f Block,
    depth: usize,
    names: Names,
    edits: Vec<Edit>,
    lists: Vec<List<'f>>,
}

/// One `for` of several that are flattened.
struct Level {
    clause: String,
    /// What it adds to each combination, by name.
    fields: Vec<(String, String)>,
    /// The fields, or their parts, that make its share of the key.
    key: Vec<String>,
}

impl<'f> Rewrite<'f> {
    /// For the block at `depth` among those around `site`.
    pub(super) fn new(site: &'f Site<'f>, depth: usize, edits: Vec<Edit>) -> Self {
        Self { site, block: site.blocks[depth], depth, names: Names::beside(site.blocks[0]), edits, lists: Vec::new() }
    }

    /// Arguments that were given the same list get the same element.
    pub(super) fn add_list(&mut self, argument: &'f Attribute, values: Vec<Value>) {
        match self.lists.iter_mut().find(|list| self.site.is_same_text(list.expr, &argument.expr)) {
            Some(list) => list.arguments.push(argument),
            None => self.lists.push(List { expr: &argument.expr, values, arguments: vec![argument] }),
        }
    }

    /// `own` is the loop that the block has already.
    pub(super) fn into_fix(self, own: Option<Loop<'_>>) -> Option<Fix> {
        // Other errors about a module's variable have the same summary.
        self.lists.iter().flat_map(|list| &list.arguments).find(|it| it.span == self.site.argument.span)?;
        if own.is_none() && self.lists.len() == 1 { self.add_loop() } else { self.flatten(own) }
    }

    /// Puts `element` in place of `list`.
    fn give(list: &List<'_>, elements: &Elements, element: &str) -> Vec<Edit> {
        let edit = |it: &&Attribute| Edit::new(it.expr.span, format!("{element}{}", elements.field_for(&it.name)));
        list.arguments.iter().map(edit).collect()
    }

    /// For a block that has no loop yet.
    fn add_loop(mut self) -> Option<Fix> {
        let list = self.lists.pop()?;
        let elements = Elements::of(&self.site.text(list.expr.span, &self.edits), &list.values, true);
        let name = self.loop_name();
        self.edits.splice(..0, Self::give(&list, &elements, &format!("{name}.value")));
        if self.depth > 0 {
            let advice = format!("for one \"{}\" block for each element, make it dynamic.", self.block.kind);
            return Some(self.finish(Fix::new(advice), None, &name, &elements.text));
        }
        let item = self.names.element_of(list.expr, "item");
        let (for_each, reason) = elements.keyed(&item, &mut self.names);
        let advice = format!(
            "for a single value, pick an element with [0] or one(...), or use join(...). For one instance for each \
             element, repeat the block. {reason}"
        );
        Some(self.finish(Fix::new(advice), None, &name, &for_each))
    }

    /// One loop over each combination of the block's own loop and its lists.
    fn flatten(mut self, own: Option<Loop<'_>>) -> Option<Fix> {
        let kind = self.block.effective_kind();
        // Its labels would repeat.
        if self.block.kind == "dynamic" && self.block.body.as_native()?.get("labels").is_some() {
            return None;
        }
        let name =
            own.as_ref().filter(|own| !own.is_count()).map_or_else(|| self.loop_name(), |it| it.name.to_string());
        let mut in_lists = self.edits.clone();
        let mut levels: Vec<Level> = own.iter().map(|own| self.outer_level(own, &name, &mut in_lists)).collect();
        let (mut reasons, first) = (Vec::new(), &self.lists.first()?.arguments.first()?.name);
        for list in std::mem::take(&mut self.lists) {
            let elements = Elements::of(&self.site.text(list.expr.span, &in_lists), &list.values, true);
            let item = self.names.element_of(list.expr, "item");
            // Nested blocks have no keys.
            let key = if self.depth == 0 { elements.key().0 } else { Key::Itself };
            reasons.extend((key != Key::Itself).then(|| elements.reason(&key)));
            let index = (key == Key::Position).then(|| self.names.take(&format!("{item}_index")));
            let (clause, value) = elements.clause(&item, index.as_deref());
            self.edits.splice(..0, Self::give(&list, &elements, &format!("{name}.value.{item}")));
            let key = key.parts(&item, index.as_deref().unwrap_or_default());
            let fields = index.into_iter().map(|index| (index.clone(), index)).chain([(item, value)]).collect();
            levels.push(Level { clause, fields, key });
        }
        let fields = levels.iter().flat_map(|level| &level.fields).map(|(name, value)| format!("{name} = {value}"));
        let mut combinations = format!("{{\n{}\n}}", { fields }.join("\n"));
        for level in levels.iter().rev() {
            combinations = format!("[\n{} : {combinations}\n]", level.clause);
        }
        let combinations = format!("flatten({combinations})");
        if self.depth > 0 {
            let advice = format!("for one \"{kind}\" block for each element of each list, flatten the loops into one.");
            return Some(self.finish(Fix::new(advice), own.as_ref(), &name, &combinations));
        }
        let wanted = format!("{}_{first}", self.block.labels.last()?.text);
        let local = free_name(&wanted, |name| self.site.file.module().locals.contains_key(name));
        let pair = self.names.take(if levels.len() == 2 { "pair" } else { "combination" });
        let key: Vec<_> = levels.iter().flat_map(|level| &level.key).map(|part| format!("{pair}.{part}")).collect();
        let for_each = format!("{{ for {pair} in local.{local} : {} => {pair} }}", template(&key));
        let advice = "for one instance for each element of each list, flatten the loops into one.".to_owned();
        let fix = Fix::new([advice].into_iter().chain(reasons).unique().join(" "));
        let fix = fix.adding(&format!("locals {{\n{local} = {combinations}\n}}"));
        Some(self.finish(fix, own.as_ref(), &name, &for_each))
    }

    /// Turns the block's loop into a `for`. Its uses become that one's variables in the lists, and elsewhere fields.
    fn outer_level(&mut self, own: &Loop<'_>, name: &str, in_lists: &mut Vec<Edit>) -> Level {
        let collection = self.site.text(own.argument.expr.span, &self.edits);
        let value = if own.is_count() { String::new() } else { self.names.element_of(&own.argument.expr, "value") };
        let key = match value.as_str() {
            "" => self.names.take("index"),
            "value" => self.names.take("key"),
            value => self.names.take(&format!("{value}_key")),
        };
        let (mut needs_key, mut needs_value, mut names_key) = (self.depth == 0, false, self.depth == 0);
        for it in self.site.uses(own) {
            let (span, is_value) = (head(it.traversal, 1), step_name(it.traversal, 0) == Some("value"));
            let variable = if is_value { &value } else { &key };
            names_key |= !is_value;
            if self.lists.iter().flat_map(|list| &list.arguments).any(|argument| is_within(span, argument.span)) {
                in_lists.push(Edit::new(span, variable));
                continue;
            }
            *(if is_value { &mut needs_value } else { &mut needs_key }) = true;
            let text = match (it.is_at_destroy, own.is_count()) {
                (true, true) => "tonumber(split(\"/\", each.key)[0])".to_owned(),
                (true, false) => "split(\"/\", each.key)[0]".to_owned(),
                (false, _) => format!("{name}.value.{variable}"),
            };
            self.edits.push(Edit::new(span, text));
        }
        let clause = match (own.is_count(), names_key) {
            (true, _) => format!("for {key} in range({collection})"),
            (false, true) => format!("for {key}, {value} in {collection}"),
            (false, false) => format!("for {value} in {collection}"),
        };
        let fields = [needs_key.then_some(&key), needs_value.then_some(&value)].into_iter().flatten();
        Level { clause, fields: fields.map(|name| (name.clone(), name.clone())).collect(), key: vec![key] }
    }

    fn loop_name(&mut self) -> String {
        if self.depth == 0 { "each".to_owned() } else { self.names.take(&self.block.kind) }
    }

    /// Adds the block as it is with `for_each`, whose element is called `name`.
    fn finish(mut self, fix: Fix, own: Option<&Loop<'_>>, name: &str, for_each: &str) -> Fix {
        let (block, for_each) = (self.block, format!("for_each = {for_each}"));
        let text = if let Some(own) = own {
            self.edits.insert(0, Edit::new(own.argument.span, for_each));
            self.site.text(block.span, &self.edits)
        } else {
            let inside = Span { start: block.body.span.start + 1, end: block.body.span.end - 1, ..block.span };
            let inside = self.site.text(inside, &self.edits);
            let (inside, kind) = (inside.trim(), &block.kind);
            let iterator = if kind == name { String::new() } else { format!("iterator = {name}\n") };
            let label = block.labels.first().map(|label| oxisol_syntax::quote(&format!("{}-", label.text)));
            let labels = label.map(|it| format!("labels = [{}${{{name}.key}}\"]\n", &it[..it.len() - 1]));
            let labels = labels.unwrap_or_default();
            match self.depth {
                0 => format!("{} {{\n{for_each}\n\n{inside}\n}}", self.site.text(block.header_span, [])),
                _ => format!("dynamic \"{kind}\" {{\n{for_each}\n{iterator}{labels}content {{\n{inside}\n}}\n}}"),
            }
        };
        fix.editing(&self.site.file.source, [Edit::new(block.span, laid_out(&text, self.depth))])
    }
}
