//! Previews and explanations, for programs.

use std::io::{self, Write};

use oxisol_model::{BlockName, BlockSchema, ExpandedBlock, Explanation, Fact, Gaps, Nested, Nesting, Preview};
use oxisol_syntax::{Sources, Span};
use oxisol_value::{Marks, Value};

use crate::Style;
use crate::json::{Json, reason_name};
use crate::progress::change_name;
use crate::redactor::Redactor;

const FORMAT_VERSION: &str = "1.0";

pub fn write_preview_json(out: &mut dyn Write, preview: &Preview, sources: &Sources) -> io::Result<()> {
    let redactor = Redactor::of_secrets(&preview.secrets, Style::default());
    let mut json = Json::default();
    json.object(|json| {
        json.key("format_version").string(FORMAT_VERSION);
        json.gaps(&preview.gaps);
        let mut written = Ok(());
        json.key("blocks").array(&preview.blocks, |json, block| {
            if written.is_ok() {
                written = json.object(|json| json.expanded_block(block, sources, &redactor, out));
            }
        });
        written
    })?;
    json.finish(out)
}

pub fn write_explanations_json(
    out: &mut dyn Write,
    explanations: &[Explanation],
    gaps: &Gaps,
    sources: &Sources,
) -> io::Result<()> {
    let mut json = Json::default();
    json.object(|json| {
        json.key("format_version").string(FORMAT_VERSION);
        json.gaps(gaps);
        json.key("explanations").array(explanations, |json, it| json.object(|json| json.explanation(it, sources)));
    });
    json.finish(out)
}

impl Json {
    fn gaps(&mut self, Gaps { variables, providers, modules }: &Gaps) {
        self.key("unset_variables").array(variables, |json, name| json.string(name));
        self.key("missing_providers").array(providers, Self::display);
        self.key("missing_modules").array(modules, Self::display);
    }

    fn expanded_block(
        &mut self,
        block: &ExpandedBlock,
        sources: &Sources,
        redactor: &Redactor,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let address = block.address();
        self.key("address").string(&address);
        self.key("kind").string(match &block.name {
            BlockName::Resource(name) => name.mode.keyword(),
            BlockName::Call(_) => "module",
        });
        self.place(block.span, sources);
        self.text("repetition", block.repetition.unwrap_or_default());
        self.key("instances_known").bool(block.count.is_some());
        if block.count.is_none() {
            self.key("unknown_references").array(&block.unknown_references, Self::display);
        }
        let arguments = |value| set_arguments(&block.schema.block, value);
        if let Some(template) = &block.template {
            self.masked("arguments", &arguments(template), redactor);
        }
        let mut written = Ok(());
        self.key("instances").array(&block.instances, |json, (key, value)| {
            json.object(|json| {
                json.key("address").display(format_args!("{address}{key}"));
                json.key("key").instance_key(key);
                json.masked("arguments", &arguments(value), redactor);
            });
            if written.is_ok() {
                written = json.spill(out);
            }
        });
        written
    }

    fn explanation(&mut self, explanation: &Explanation, sources: &Sources) {
        let redactor = &Redactor::of_secrets(&explanation.secrets, Style::default());
        self.fact(&explanation.subject, sources, redactor);
        for (name, facts) in [
            ("loops", Some(&explanation.loops)),
            ("sources", Some(&explanation.sources)),
            ("causes", explanation.causes.as_ref()),
            ("depends_on", Some(&explanation.dependencies)),
            ("depends_indirectly_on", Some(&explanation.indirect_dependencies)),
            ("used_by", Some(&explanation.dependents)),
            ("used_indirectly_by", Some(&explanation.indirect_dependents)),
        ] {
            if let Some(facts) = facts {
                self.facts(name, facts, sources, redactor);
            }
        }
    }

    fn facts(&mut self, name: &str, facts: &[Fact], sources: &Sources, redactor: &Redactor) {
        self.key(name).array(facts, |json, fact| json.object(|json| json.fact(fact, sources, redactor)));
    }

    fn fact(&mut self, fact: &Fact, sources: &Sources, redactor: &Redactor) {
        self.key("kind").string(fact.kind);
        self.key("name").string(&redactor.finish(fact.name.clone()));
        if let Some(span) = fact.span {
            self.place(span, sources);
        }
        self.text("status", fact.status.unwrap_or_default());
        if let Some(change) = &fact.change {
            self.key("action").string(change_name(change));
            self.text("reason", change.reason.map_or("", reason_name));
        }
        if let Some(before) = &fact.before {
            self.masked("before", before, redactor);
        }
        if let Some(value) = &fact.value {
            self.masked("value", value, redactor);
        }
        if !fact.from.is_empty() {
            self.facts("from", &fact.from, sources, redactor);
        }
    }

    fn place(&mut self, span: Span, sources: &Sources) {
        if let Some(source) = sources.get(span.file) {
            self.key("file").string(&source.name);
            self.key("line").number(source.line_number(span.start));
        }
    }

    /// The value, and where it has such parts, which of them are unknown and which are hidden.
    fn masked(&mut self, name: &str, value: &Value, redactor: &Redactor) {
        let value = without_secrets(&redactor.mark(value));
        self.key(name).value(&value);
        if !value.is_wholly_known() {
            self.key(&format!("{name}_unknown")).unknown_mask(&value);
        }
        if !value.deep_marks().is_empty() {
            self.key(&format!("{name}_sensitive")).sensitive_mask(&value);
        }
    }
}

/// Each marked part becomes a null, which shows neither its keys nor its length.
fn without_secrets(value: &Value) -> Value {
    let children = || value.children().iter().map(without_secrets).collect();
    match value.entries() {
        _ if value.deep_marks().is_empty() => value.clone(),
        _ if !value.marks().is_empty() => Value::NULL.with_marks(Marks::SENSITIVE),
        Some(entries) => Value::object_from_names(entries.names().clone(), children()),
        None => Value::tuple(children()),
    }
}

/// Leaves out the arguments and the types of block that a body does not set.
fn set_arguments(schema: &BlockSchema, body: &Value) -> Value {
    if !body.marks().is_empty() || body.entries().is_none() {
        return body.clone();
    }
    let mut set = Vec::new();
    for (member, value) in schema.members().iter().zip(body.children()) {
        if value.is_null() {
            continue;
        }
        match &member.nested {
            Some(nested) if member.is_block && value.is_known() && value.marks().is_empty() => {
                let blocks = set_arguments_of_blocks(nested, value);
                // A single block is there even if it sets nothing.
                if !blocks.is_empty() || nested.nesting == Nesting::Single {
                    set.push((&member.name, blocks));
                }
            }
            _ => set.push((&member.name, value.clone())),
        }
    }
    Value::object(set)
}

fn set_arguments_of_blocks(nested: &Nested, blocks: &Value) -> Value {
    let each = blocks.children().iter().map(|block| set_arguments(&nested.block, block));
    match blocks.entries() {
        Some(entries) if nested.nesting == Nesting::Map => {
            Value::object_from_names(entries.names().clone(), each.collect())
        }
        Some(_) => set_arguments(&nested.block, blocks),
        None => Value::tuple(each.collect()),
    }
}
