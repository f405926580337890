//! The log of a run on a server, for people. Its lines are plain text, or the messages of a `-json` stream.

use std::io::{self, Write};

use oxisol_value::Type;
use serde_json::Value as Json;

use crate::Style;
use crate::json::read::{entries, items, text, ty, value};
use crate::redactor::Redactor;
use crate::text::{Color, Text};

/// Colours are kept where `style` has them. Nothing else can drive the terminal.
pub fn write_log_lines(out: &mut dyn Write, lines: &[String], style: Style) -> io::Result<()> {
    let mut text = Text::new(&Redactor::of_text_without_secrets(style));
    for line in lines {
        text.logged_line(line);
    }
    text.flush(out)
}

pub fn write_log_message(out: &mut dyn Write, message: &Json, style: Style) -> io::Result<()> {
    let mut log = Text::new(&Redactor::of_text_without_secrets(style));
    match text(&message["type"]).as_str() {
        "diagnostic" => log.logged_diagnostic(&message["diagnostic"]),
        "outputs" => log.logged_outputs(&message["outputs"]),
        "change_summary" => {
            log.push("\n");
            log.painted(Color::Bold, |log| log.untrusted(&text(&message["@message"])));
            log.push("\n");
        }
        _ => {
            for line in text(&message["@message"]).lines() {
                log.command_output(line);
            }
        }
    }
    log.flush(out)
}

impl Text {
    pub(crate) fn logged_line(&mut self, line: &str) {
        let mut parts = line.split("\x1b[");
        self.untrusted(parts.next().unwrap_or_default());
        for part in parts {
            let rest = part.trim_start_matches(|character: char| character.is_ascii_digit() || character == ';');
            if self.redactor().style().color && rest.starts_with('m') {
                write!(self, "\x1b[{}m", &part[..part.len() - rest.len()]);
            }
            self.untrusted(rest.strip_prefix(|last: char| last.is_ascii_alphabetic()).unwrap_or(rest));
        }
        self.push("\n");
    }

    fn logged_diagnostic(&mut self, diagnostic: &Json) {
        let is_warning = diagnostic["severity"] == "warning";
        if is_warning {
            self.paint(Color::BoldYellow, "\nWarning: ");
        } else {
            self.paint(Color::BoldRed, "\nError: ");
        }
        self.untrusted_line(&text(&diagnostic["summary"]));
        let range = &diagnostic["range"];
        let snippet = &diagnostic["snippet"];
        let mut lines = Vec::new();
        lines.extend(diagnostic["address"].as_str().map(|address| format!("with {address},")));
        lines.extend(range["filename"].as_str().map(|file| format!("on {file} line {}:", range["start"]["line"])));
        let first = snippet["start_line"].as_u64().unwrap_or(1);
        lines.extend(text(&snippet["code"]).lines().zip(first..).map(|(line, number)| format!("{number:>4}: {line}")));
        lines.extend(
            items(&snippet["values"]).map(|one| format!("    {} {}", text(&one["traversal"]), text(&one["statement"]))),
        );
        if !lines.is_empty() {
            self.push("\n");
            for line in lines.iter() {
                self.untrusted_line(&format!("  {line}"));
            }
        }
        self.push("\n");
        for line in text(&diagnostic["detail"]).lines() {
            self.untrusted_line(line);
        }
    }

    fn logged_outputs(&mut self, outputs: &Json) {
        if entries(outputs).next().is_some() {
            self.paint(Color::Bold, "\nOutputs:\n\n");
        }
        for (name, output) in entries(outputs) {
            let ty = output.get("type").map_or(Type::Dynamic, ty);
            let shown = if output["sensitive"] == true {
                "<sensitive>".into()
            } else {
                oxisol_lang::format_value(&value(&output["value"], &Json::Null, &Json::Null, &ty))
            };
            for line in format!("{name} = {shown}").lines() {
                self.untrusted_line(line);
            }
        }
    }
}
