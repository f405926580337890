//! Finds the files that a module reads.
//!
//! The file functions say so themselves, in every branch, whether it is taken or not. Providers and provisioners do not.
//! So an argument also counts if its name suggests a path, as `source_dir` does, or if it is built from `path.module`.

use std::collections::HashSet;
use std::path::Path;

use oxisol_config::Repetition;
use oxisol_context::Context;
use oxisol_lang::Scope;
use oxisol_lang::functions::is_wildcard;
use oxisol_syntax::{Block, Body, Call, Expr, ExprKind, For, Sources, parse_template};
use oxisol_value::{Str, Value};

use super::scope::{RootValues, Round, text_of, value_of};
use crate::address::real_path;
use crate::changed::Input;

/// An argument may name a file if its name has one of these words.
const PATH_WORDS: [&str; 10] =
    ["chart", "context", "dir", "directory", "file", "filename", "path", "program", "script", "source"];

/// An expression that may read a file, with the loops of the blocks around it, the outermost first.
pub(super) struct Mention {
    loops: Vec<Loop>,
    expr: Expr,
    /// Its own value may be a path.
    may_be_path: bool,
}

#[derive(Clone)]
enum Loop {
    Instances(Repetition),
    /// The iterator and the collection of a `dynamic` block.
    Dynamic(Str, Expr),
}

pub(super) fn mentions(bodies: &[Body]) -> Vec<Mention> {
    let mut found = Vec::new();
    for body in bodies {
        let Some(content) = body.as_native() else {
            // JSON does not show its blocks, so each `each` and `count` there is unknown.
            let reading = body.attributes().0.into_iter().filter(|attribute| calls_file_function(&attribute.expr));
            found.extend(reading.map(|it| Mention { loops: Vec::new(), expr: it.expr, may_be_path: false }));
            continue;
        };
        for block in &content.blocks {
            let repetition = match (argument(block, "for_each"), argument(block, "count")) {
                _ if block.kind == "locals" => Repetition::Single,
                (Some(collection), _) => Repetition::ForEach(collection.clone()),
                (_, Some(count)) => Repetition::Count(count.clone()),
                _ => Repetition::Single,
            };
            let has_arguments = matches!(block.kind.as_str(), "resource" | "data" | "ephemeral" | "action" | "module");
            in_block(block, &[], &[Loop::Instances(repetition)], has_arguments, &mut found);
        }
    }
    found
}

/// The arguments that make a block's loop stand outside it, in `outer`.
fn in_block(block: &Block, outer: &[Loop], inner: &[Loop], may_name_paths: bool, found: &mut Vec<Mention>) {
    let Some(content) = block.body.as_native() else { return };
    for attribute in &content.attributes {
        let name = attribute.name.as_str();
        let is_module_source = block.kind == "module" && name == "source";
        let is_named_so = name.split('_').any(|word| PATH_WORDS.contains(&word.trim_end_matches('s')));
        let is_in_module = matches!(attribute.expr.kind, ExprKind::Template(_)) && refers_to_path(&attribute.expr);
        let may_be_path = may_name_paths && !is_module_source && (is_named_so || is_in_module);
        if may_be_path || calls_file_function(&attribute.expr) {
            let loops = if matches!(name, "for_each" | "count") { outer } else { inner };
            found.push(Mention { loops: loops.to_vec(), expr: attribute.expr.clone(), may_be_path });
        }
    }
    for nested in &content.blocks {
        let mut loops = inner.to_vec();
        if nested.kind == "dynamic"
            && let Some(collection) = argument(nested, "for_each")
        {
            let iterator = argument(nested, "iterator").and_then(Expr::as_keyword);
            loops.push(Loop::Dynamic(iterator.unwrap_or(nested.effective_kind().clone()), collection.clone()));
        }
        in_block(nested, inner, &loops, may_name_paths, found);
    }
}

fn argument<'a>(block: &'a Block, name: &str) -> Option<&'a Expr> {
    Some(&block.body.as_native()?.get(name)?.expr)
}

fn any_part(expr: &Expr, matches: impl Fn(&ExprKind) -> bool) -> bool {
    let mut is_found = false;
    expr.walk(&mut |part| is_found |= matches(&part.kind));
    is_found
}

fn refers_to_path(expr: &Expr) -> bool {
    any_part(expr, |kind| matches!(kind, ExprKind::Traversal(traversal) if traversal.root == "path"))
}

fn calls_file_function(expr: &Expr) -> bool {
    any_part(expr, |kind| matches!(kind, ExprKind::Call(call) if file_function(call).is_some()))
}

/// The name of a function whose first argument is a path that it reads.
fn file_function(call: &Call) -> Option<&str> {
    let name = call.name.strip_prefix("core::").unwrap_or(&call.name);
    if name.starts_with("file") || name == "templatefile" { Some(name) } else { None }
}

/// Collects what one root reads.
pub(super) struct Finder<'a> {
    /// Relative paths start at the root's folder, in every module.
    pub(super) context: &'a Context,
    pub(super) values: &'a RootValues,
    pub(super) inputs: &'a mut HashSet<Input>,
}

impl Finder<'_> {
    pub(super) fn follow(&mut self, mention: &Mention, scope: &dyn Scope) {
        self.in_loops(mention, &mention.loops, scope);
    }

    fn in_loops(&mut self, mention: &Mention, loops: &[Loop], scope: &dyn Scope) {
        let Some((outermost, inner)) = loops.split_first() else {
            if mention.may_be_path {
                self.add_likely_paths(&value_of(&mention.expr, scope).unmarked_deep());
            }
            return self.in_expression(&mention.expr, scope);
        };
        let rounds = match outermost {
            Loop::Instances(repetition) => self.values.instances(repetition, scope),
            Loop::Dynamic(iterator, collection) => self.values.iterations(iterator, collection, scope),
        };
        for round in rounds {
            self.in_loops(mention, inner, &round);
        }
    }

    fn in_expression(&mut self, expr: &Expr, scope: &dyn Scope) {
        let mut pending = vec![expr];
        while let Some(expr) = pending.pop() {
            match &expr.kind {
                ExprKind::For(comprehension) | ExprKind::TemplateFor(comprehension) => {
                    pending.push(&comprehension.collection);
                    self.in_comprehension(comprehension, scope);
                    continue;
                }
                ExprKind::Call(call) if let Some(name) = file_function(call) => self.add_read(name, call, scope),
                _ => {}
            }
            expr.for_each_child(|child| pending.push(child));
        }
    }

    fn in_comprehension(&mut self, comprehension: &For, scope: &dyn Scope) {
        let reading: Vec<_> = comprehension.scoped().filter(|part| calls_file_function(part)).collect();
        if reading.is_empty() {
            return;
        }
        for (key, value) in self.values.elements(&comprehension.collection, scope) {
            let mut names = vec![(comprehension.value_variable.clone(), value)];
            names.extend(comprehension.key_variable.clone().map(|name| (name, key)));
            let round = Round::new(scope, names);
            for part in &reading {
                self.in_expression(part, &round);
            }
        }
    }

    fn add_read(&mut self, function: &str, call: &Call, scope: &dyn Scope) {
        let argument = |position: usize| call.arguments.get(position).map(|expr| value_of(expr, scope).unmarked_deep());
        // The branch that reads an optional file is not taken.
        if argument(0).is_some_and(|path| path.is_null() || path.as_str() == Some("")) && function != "fileset" {
            return;
        }
        let text = |position: usize| text_of(call.arguments.get(position)?, scope);
        match (function, text(0)) {
            ("fileset", Some(folder)) if let Some(pattern) = text(1) => self.add_pattern(&folder, &pattern),
            ("templatefile", Some(path)) if reads_more(&self.context.resolve(&path)) => self.add(Input::Unknown),
            ("fileset", _) | (_, None) => self.add(Input::Unknown),
            (_, Some(path)) => self.add_path(&path),
        }
    }

    fn add_pattern(&mut self, folder: &str, pattern: &str) {
        let names: Vec<_> = pattern.split('/').collect();
        let (fixed, rest) = names.split_at(names.iter().take_while(|name| !is_wildcard(name)).count());
        let start = Path::new(folder).join(fixed.join("/").trim_start_matches('/'));
        if rest.is_empty() {
            self.add_path(start);
        } else {
            self.add(Input::Pattern(real_path(&self.context.resolve(start)), rest.join("/")));
        }
    }

    /// An argument such as an IAM `path` of `/` must not make every file an input.
    fn add_likely_paths(&mut self, value: &Value) {
        let texts = value.elements().unwrap_or(std::slice::from_ref(value)).iter().filter_map(Value::as_str);
        for text in texts.filter(|text| !text.contains('\n') && !text.trim_matches('/').is_empty()) {
            if !self.context.folder().starts_with(text) || self.context.folder() == Path::new(text) {
                self.add_path(text);
            }
        }
    }

    /// A path through a link is an input both as it is written and where it leads.
    pub(super) fn add_path(&mut self, path: impl AsRef<Path>) {
        let path = self.context.resolve(path);
        if let (Some(folder), Some(name)) = (path.parent(), path.file_name()) {
            self.add(Input::Path(real_path(folder).join(name)));
        }
        self.add(Input::Path(real_path(&path)));
    }

    fn add(&mut self, input: Input) {
        self.inputs.insert(input);
    }
}

/// Whether a template calls a file function itself.
fn reads_more(template: &Path) -> bool {
    let Ok(text) = std::fs::read_to_string(template) else { return false };
    parse_template(&Sources::new().insert("", text)).is_ok_and(|expr| calls_file_function(&expr))
}
