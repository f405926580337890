use insta::assert_snapshot;
use oxisol_render::{Style, json, write_compact_warnings, write_diagnostics};
use oxisol_syntax::{Diagnostic, Sources, Span};

use crate::written;

const TEXT: &str = "locals {}\r\nresource \"a\" \"b\" {\r\n\t名前 = var.size + 1\r\n}\r\n";

fn span_of(sources: &Sources, name: &str, text: &str, part: &str) -> Span {
    let start = text.find(part).unwrap();
    Span::new(sources.add(name, text), start, start + part.len())
}

fn shown(diagnostics: &[Diagnostic], sources: &Sources) -> String {
    written(|out| write_diagnostics(out, diagnostics, sources, Style::default()))
}

fn sample(sources: &Sources) -> Diagnostic {
    let error = Diagnostic::error("Invalid operand", "A number is needed.").value("var.size", "is \"big\"");
    error.at(span_of(sources, "main.tf", TEXT, "var.size")).address("a.b[0]").hint("use a number")
}

#[test]
fn repeats_across_instances_are_counted() {
    let sources = Sources::new();
    let error = sample(&sources);
    let errors: Vec<_> = (0..100).map(|index| error.clone().address(format!("a.b[{index}]"))).collect();
    assert_snapshot!(shown(&errors, &sources), @r#"

    Error: Invalid operand

      with a.b[0],
      on main.tf line 3, in resource "a" "b":
       3:     名前 = var.size + 1
                     ^^^^^^^^
        │ var.size is "big"

    A number is needed.

    (and 99 more like this, 100 in all, with a.b[1], a.b[2], a.b[3] and others)

    hint: use a number
    "#);
}

#[test]
fn different_faults_in_one_place_are_all_shown() {
    let sources = Sources::new();
    let span = span_of(&sources, "main.tf", TEXT, "locals");
    let errors = ["x is missing.", "y is missing."].map(|detail| Diagnostic::error("Missing", detail).at(span));
    assert!(shown(&errors, &sources).ends_with("\nx is missing.\n\ny is missing.\n"));
}

#[test]
fn control_characters_and_long_lines_are_tamed() {
    let sources = Sources::new();
    let text = format!("{0}\x1b]0;here\x07{0}", "é".repeat(100_000));
    let error = Diagnostic::error("a\x1b[2J", "b\u{9b}2J\rc").at(span_of(&sources, "\x1b.tfvars", &text, "here"));
    let output = shown(&[error.hint("\x08").value("\x1b", "\u{202e}").address("\x1b")], &sources);
    assert!(!output.contains(|character: char| character.is_control() && character != '\n'), "{output:?}");
    assert!(output.len() < 1000 && output.contains("␛]0;here␇"), "{output}");
}

#[test]
fn a_variable_from_the_command_line_is_not_quoted() {
    let sources = Sources::new();
    let errors = [Diagnostic::error("Bad", "").at(sources.insert_value("key", "{hunter2").whole())];
    assert!(!shown(&errors, &sources).contains("hunter2"));
    assert!(!written(|out| json::write_validation(out, &errors, &sources)).contains("hunter2"));
}

#[test]
fn compact_warnings_give_summaries_and_places() {
    let sources = Sources::new();
    let warning = Diagnostic::warning("Deprecated", "Long.").at(span_of(&sources, "main.tf", TEXT, "var.size"));
    let warnings = [warning.clone(), Diagnostic::warning("Other", ""), warning];
    let output = written(|out| write_compact_warnings(out, &warnings, &sources, Style::default()));
    assert!(
        output.starts_with("\nWarnings:\n\n- Deprecated\n  on main.tf line 3 (and 1 more)\n- Other\n\n"),
        "{output}"
    );
}

#[test]
fn validation_has_terraforms_json_form() {
    let sources = Sources::new();
    assert_snapshot!(written(|out| json::write_validation(out, &[sample(&sources)], &sources)), @r#"
    {
      "format_version": "1.0",
      "valid": false,
      "error_count": 1,
      "warning_count": 0,
      "diagnostics": [
        {
          "severity": "error",
          "summary": "Invalid operand",
          "detail": "A number is needed.\n\nhint: use a number",
          "address": "a.b[0]",
          "range": {
            "filename": "main.tf",
            "start": {
              "line": 3,
              "column": 7,
              "byte": 41
            },
            "end": {
              "line": 3,
              "column": 15,
              "byte": 49
            }
          },
          "snippet": {
            "context": "resource \"a\" \"b\"",
            "code": "\t名前 = var.size + 1",
            "start_line": 3,
            "highlight_start_offset": 10,
            "highlight_end_offset": 18,
            "values": [
              {
                "traversal": "var.size",
                "statement": "is \"big\""
              }
            ]
          }
        }
      ]
    }
    "#);
}

#[test]
fn each_error_in_a_very_long_line_quotes_only_its_surroundings() {
    let sources = Sources::new();
    let item = r#""é":"${var.x}","#;
    let file = sources.add("main.tf.json", item.repeat(2000));
    let error = |number: usize| {
        let start = number * item.len() + item.find("var").unwrap();
        Diagnostic::error("Bad", "").at(Span::new(file, start, start + "var.x".len()))
    };
    let errors: Vec<_> = (0..2000).map(error).collect();
    assert!(shown(&errors, &sources).len() < 2000 * 1000);

    let document = written(|out| json::write_validation(out, &errors, &sources));
    let document: serde_json::Value = serde_json::from_str(&document).unwrap();
    assert_eq!(document["diagnostics"].as_array().unwrap().len(), 2000);
    for diagnostic in document["diagnostics"].as_array().unwrap() {
        let snippet = &diagnostic["snippet"];
        let code = snippet["code"].as_str().unwrap();
        let offset = |name: &str| snippet[name].as_u64().unwrap() as usize;
        assert!(code.len() < 400, "{code}");
        assert_eq!(&code[offset("highlight_start_offset")..offset("highlight_end_offset")], "var.x");
    }
}
