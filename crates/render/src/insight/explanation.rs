//! An explanation, for people.

use std::io::{self, Write};

use oxisol_lang::format_value;
use oxisol_model::{Explanation, Fact, Gaps};
use oxisol_syntax::{Sources, is_identifier};
use oxisol_value::{Value, View, go_quote};

use crate::redactor::Redactor;
use crate::text::{Color, Text};
use crate::{Style, Tree};

const MOST_LISTED: usize = 25;
/// In bytes, after which a value on a line is cut short.
const LONGEST_VALUE: usize = 80;

pub fn write_explanations(
    out: &mut dyn Write,
    explanations: &[Explanation],
    gaps: &Gaps,
    sources: &Sources,
    style: Style,
) -> io::Result<()> {
    for (position, explanation) in explanations.iter().enumerate() {
        let mut printer = Printer { text: Text::new(&Redactor::of_secrets(&explanation.secrets, style)), sources };
        if position > 0 {
            printer.text.push("\n");
        }
        if explanation.subject.kind == Explanation::WHOLE_PLAN {
            printer.whole_plan(explanation.causes.as_deref().unwrap_or_default());
        } else {
            printer.explanation(explanation);
        }
        printer.text.flush(out)?;
    }
    let mut text = Text::new(&Redactor::of_text_without_secrets(style));
    text.gaps(gaps);
    text.flush(out)
}

struct Printer<'a> {
    text: Text,
    sources: &'a Sources,
}

impl Printer<'_> {
    fn whole_plan(&mut self, changes: &[Fact]) {
        if changes.is_empty() {
            self.text.push("The plan has no changes.\n");
        }
        for change in changes {
            let tree = Tree { label: self.line(change), children: self.trees(&change.from) };
            write!(self.text, "{tree}");
        }
    }

    fn explanation(&mut self, explanation: &Explanation) {
        let subject = &explanation.subject;
        self.text.painted(Color::Bold, |text| text.untrusted(&subject.name));
        match (&subject.value, &explanation.schema) {
            (Some(value), Some(schema)) if !value.is_null() => {
                self.text.push(" ");
                self.text.body(&schema.block, value);
            }
            (Some(value), None) => self.whole_value(value, ""),
            _ => self.text.push(" has no value\n"),
        }
        let place = subject.span.map(|span| format!("declared at {}", self.sources.location(span)));
        let notes: Vec<_> = place.as_deref().into_iter().chain(subject.status).collect();
        self.text.painted(Color::Dim, |text| text.untrusted(&format!("({})", notes.join("; "))));
        self.text.push("\n");

        self.title("Loop elements", &explanation.loops);
        for around in &explanation.loops {
            let line = self.line(around);
            writeln!(self.text, "  {line}");
            for (name, value) in around.from.iter().filter_map(|part| Some((&part.name, part.value.as_ref()?))) {
                write!(self.text, "    {name}");
                self.whole_value(value, "    ");
            }
        }
        self.section("Sources, the strongest first", &explanation.sources);
        match explanation.causes.as_deref() {
            Some([]) if explanation.schema.is_some() || subject.kind == "output" => {
                self.text.push("\nThe plan has no change behind it.\n");
            }
            causes => self.section("Causes in the plan", causes.unwrap_or_default()),
        }
        self.section("Depends on", &explanation.dependencies);
        self.section("Depends indirectly on", &explanation.indirect_dependencies);
        self.section("Used by", &explanation.dependents);
        self.section("Used indirectly by", &explanation.indirect_dependents);
    }

    /// Ends a line that has the value's name.
    fn whole_value(&mut self, value: &Value, margin: &str) {
        let value = self.text.redactor().mark(value);
        let (short, is_whole) = brief(&value);
        let whole = if is_whole { short } else { format_value(&value) };
        for (position, line) in whole.split('\n').enumerate() {
            self.text.push(if position == 0 { " = " } else { margin });
            self.text.untrusted_line(line);
        }
    }

    fn title(&mut self, title: &str, facts: &[Fact]) {
        if !facts.is_empty() {
            self.text.push("\n");
            self.text.painted(Color::Bold, |text| write!(text, "{title}:"));
            self.text.push("\n");
        }
    }

    fn section(&mut self, title: &str, facts: &[Fact]) {
        self.title(title, facts);
        for tree in self.trees(facts) {
            for line in tree.to_string().lines() {
                writeln!(self.text, "  {line}");
            }
        }
    }

    fn trees(&self, facts: &[Fact]) -> Vec<Tree> {
        let mut trees = Vec::new();
        for fact in facts.iter().take(MOST_LISTED) {
            trees.push(Tree { label: self.line(fact), children: self.trees(&fact.from) });
        }
        if facts.len() > MOST_LISTED {
            trees.push(Tree::leaf(format!("and {} more, which -json lists", facts.len() - MOST_LISTED)));
        }
        trees
    }

    fn line(&self, fact: &Fact) -> String {
        let mut text = Text::new(self.text.redactor());
        let place = fact.span.map(|span| self.sources.location(span));
        // A file is named by its place.
        let (name, place) = match place {
            Some(place) if fact.kind == "file" => (place, None),
            place => (fact.name.clone(), place),
        };
        text.untrusted(&name);
        if let Some(change) = &fact.change {
            text.fate(change);
        }
        let shown = |value| brief(&self.text.redactor().mark(value)).0;
        match (&fact.before, &fact.value) {
            (Some(before), Some(after)) => text.untrusted(&format!(": {} -> {}", shown(before), shown(after))),
            (_, Some(value)) => text.untrusted(&format!(" = {}", shown(value))),
            _ => {}
        }
        let notes: Vec<_> = place.as_deref().into_iter().chain(fact.status).collect();
        if !notes.is_empty() {
            text.painted(Color::Dim, |text| text.untrusted(&format!("  ({})", notes.join("; "))));
        }
        text.take()
    }
}

/// A value on one line, and whether all of it fitted.
fn brief(value: &Value) -> (String, bool) {
    let mut line = String::new();
    write_brief(&mut line, value);
    if line.len() <= LONGEST_VALUE {
        return (line, true);
    }
    line.truncate(line.floor_char_boundary(LONGEST_VALUE));
    (line + "...", false)
}

fn write_brief(line: &mut String, value: &Value) {
    let (open, close) = match value.view() {
        _ if value.marks().is_sensitive() => return line.push_str("(sensitive value)"),
        View::Null if value.marks().is_empty() => return line.push_str("null"),
        View::String(text) if value.marks().is_empty() => {
            return line.push_str(&go_quote(&text[..text.floor_char_boundary(LONGEST_VALUE + 4)]));
        }
        View::List(_) | View::Set(_) | View::Tuple(_) if value.marks().is_empty() => ("[", "]"),
        View::Map(_) | View::Object(_) if value.marks().is_empty() && value.is_empty() => ("{", "}"),
        View::Map(_) | View::Object(_) if value.marks().is_empty() => ("{ ", " }"),
        _ => return line.push_str(&format_value(value)),
    };
    line.push_str(open);
    for (position, child) in value.children().iter().enumerate() {
        if line.len() > LONGEST_VALUE {
            return;
        }
        line.push_str(if position == 0 { "" } else { ", " });
        if let Some(name) = value.entries().map(|entries| &entries.names()[position]) {
            line.push_str(&if is_identifier(name) { format!("{name} = ") } else { format!("{} = ", go_quote(name)) });
        }
        write_brief(line, child);
    }
    line.push_str(close);
}
