use oxisol_syntax::{MAX_DEPTH, MAX_NESTING, Position, Sources, did_you_mean, parse_file, parse_json_file};

use crate::source;

fn errors(text: &str, json: bool) -> Vec<String> {
    let file = source(text);
    let (_, diagnostics) = if json { parse_json_file(&file) } else { parse_file(&file) };
    let line = |span: Option<oxisol_syntax::Span>| file.line_number(span.unwrap().start);
    diagnostics.iter().map(|it| format!("{} {it} {}", line(it.span), it.hint.as_deref().unwrap_or_default())).collect()
}

fn assert_one_error(text: &str, json: bool, line: usize, phrase: &str) {
    let found = errors(text, json);
    let fits = matches!(&found[..], [only] if only.starts_with(&format!("{line} ")) && only.contains(phrase));
    assert!(fits, "{:.80}: {found:?}", text);
}

#[test]
fn each_native_slip_is_one_error() {
    for (text, line, phrase) in [
        ("a {\n  b = true &&\n    false\n}\n", 2, "parentheses"),
        ("a { b = 1, c = 2 }\n", 1, "one argument"),
        ("a = [\n1\n2\n]\n", 3, "a comma"),
        ("a \"b\"\n{\n}\n", 1, "same line"),
        ("a {\n  b = \"one\ntwo\"\n}\nc {}\n", 2, "heredoc"),
        ("\na {\n  b = 1\n", 2, "Unclosed configuration block"),
        ("a {\n}\n}\n", 3, "closes nothing"),
        ("a {\nb = ,\nc {\n}\nd {\n}\n}\n", 2, "a value"),
        ("a = 1\na = 1\n", 2, "Attribute redefined"),
        ("a = 1,\n", 1, "remove the comma"),
        ("a = \"\\d\"\n", 1, "for a backslash"),
        ("a = \"\\ud800\"\n", 1, "Invalid escape"),
        ("a = 'b'\n", 1, "double quotes"),
        ("a =\u{a0}1\n", 1, "ordinary space"),
        ("a = 1.2.3\n", 1, "in quotes"),
        ("a = data.x.\"${b}\".id\n", 1, "references are static"),
        ("a = data.x.${b}.id\n", 1, "references are static"),
        ("a = b.0.1\n", 1, "[0][1]"),
        ("a = b[0\nc = 1\n", 3, "on line 1"),
        ("a = f(b...\nc = 1\n", 1, "closing parenthesis"),
        ("a = \"${B:-c}\"\n", 1, "$${"),
        ("a = \"%{ endfi }\"\n", 1, "Did you mean \"endif\""),
        ("a = \"%{ if b }%{ endfor }\"\n", 1, "Expected %{ endif }"),
        ("a = <<E\nb\nE", 3, "add a newline"),
        ("a = [for b in c : b => b]\n", 1, "need braces"),
        ("a = {for b in c : b}\n", 1, "KEY => VALUE"),
        ("a \"${b}\" {}\n", 1, "fixed text"),
        ("/* a\n", 1, "Argument or block definition required"),
    ] {
        assert_one_error(text, false, line, phrase);
    }
}

#[test]
fn each_json_slip_is_one_error() {
    for (text, line, phrase) in [
        ("{\n\"a\": 1,\n}", 2, "remove the comma"),
        ("{\n\"a\": 1\n\"b\": \"}\"\n}", 3, "a comma"),
        ("{\n// a\n}", 2, "no comments"),
        ("{\n\"a\": 01}", 2, "a JSON value"),
        ("{\n\"a\": \"\\d\"}", 2, "escape"),
        ("{\n\"a\": 1\n", 1, "no }"),
        ("{}\n{}", 2, "end of the text"),
        ("\u{feff}", 1, "is empty"),
        ("1", 1, "JSON object"),
    ] {
        assert_one_error(text, true, line, phrase);
    }
}

#[test]
fn mistakes_in_separate_blocks_are_all_found() {
    assert_eq!(errors("a {\n  b = ]\n}\nc \"d\" {\n  e = )\n}\n", false).len(), 2);
}

/// Also shows that parsing, walking and dropping the deepest tree fit the 2 MiB stack of a test thread.
#[test]
fn depth_is_limited() {
    let nesting = MAX_NESTING / 2 - 2;
    let chain = MAX_DEPTH / 2 - 2;
    for (before, middle, after, allowed) in [
        ("(", "1", ")", 2 * nesting),
        ("[", "1", "]", 2 * nesting),
        ("f(", "1", ")", 2 * nesting),
        ("{a=", "1", "}", 2 * nesting),
        ("a[", "a", "]", 2 * nesting),
        ("[for a in b:", "1", "]", 2 * nesting),
        ("\"${", "1", "}\"", 2 * nesting),
        ("!", "a", "", 2 * nesting),
        ("a?", "1", ":1", 2 * nesting),
        ("", "a", "[*]", 2 * nesting),
        ("1+", "1", "", 2 * chain),
        ("a==1?1:", "1", "", 2 * chain),
        ("", "a", "[b].c", chain),
    ] {
        let text = |count| format!("a = {}{middle}{}", before.repeat(count), after.repeat(count));
        let (body, diagnostics) = parse_file(&source(&text(allowed)));
        assert!(diagnostics.is_empty(), "{before}{after}: {diagnostics}");
        let mut nodes = 0;
        body.attributes().0[0].expr.walk(&mut |_| nodes += 1);
        assert!(nodes >= allowed, "{before}{after}");
        assert_one_error(&text(20_000), false, 1, "too deeply");
    }
    for text in [
        "a {\n".repeat(20_000),
        format!("a = \"{}\"", "%{if a}".repeat(20_000)),
        // Each level is within both limits, but the tree is not.
        format!("a = {}1{}", "(".repeat(100), format!("{})", "+1".repeat(100)).repeat(100)),
        format!("a = {}1{}", format!("{}(", "a?1:".repeat(100)).repeat(100), ")".repeat(100)),
    ] {
        assert!(errors(&text, false)[0].contains("too deeply"));
    }
    assert_one_error(&"[{\"a\":".repeat(20_000), true, 1, "too deeply");
}

#[test]
fn other_encodings_are_named() {
    let sources = Sources::new();
    for bytes in [&b"\xff\xfea\0"[..], b"\xfe\xff\0a", b"a\0 \0=\0"] {
        assert!(sources.load("a.tf", bytes).unwrap_err().detail.contains("UTF-16"));
    }
    let (_, errors) = parse_file(&sources.load("b.tf", b"# caf\xe9\na = \"caf\xe9\"\n").unwrap());
    assert_eq!(errors[0].code, Some(oxisol_syntax::Code::InvalidEncoding));
    assert_eq!(errors[0].span.unwrap().range(), 15..16);
}

#[test]
fn columns_count_grapheme_clusters() {
    let file = source("\u{feff}ab\r\ne\u{301}x");
    assert_eq!(file.position(4), Position { line: 1, column: 2, byte: 4 });
    assert_eq!(file.position(10), Position { line: 2, column: 2, byte: 10 });
    assert_eq!(file.line(1), Some((3, "ab")));
}

#[test]
fn columns_are_right_far_into_long_lines() {
    let clusters = ["a", "e\u{301}", "🇫🇷", "🇩🇪", "👨‍👩‍👧"];
    let long_line = clusters.concat().repeat(300);
    let file = source(&format!("{long_line}\r\nshort\n{long_line}"));
    for line in [1, 3] {
        let (mut byte, _) = file.line(line).unwrap();
        for (column, cluster) in (1..=1500).zip(clusters.iter().cycle()) {
            assert_eq!(file.position(byte as u32), Position { line, column, byte });
            byte += cluster.len();
        }
    }
}

#[test]
fn suggestions_are_near() {
    let suggest = |name| did_you_mean(name, ["count", "for_each", "id"]);
    assert_eq!(["cuont", "ForEach", "ID", "xy"].map(suggest), [Some("count"), Some("for_each"), Some("id"), None]);
}

#[test]
fn each_code_has_a_kebab_case_name_of_its_own() {
    let mut names = std::collections::BTreeSet::new();
    for code in oxisol_syntax::Code::ALL {
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
        assert!(code.name().split('-').all(is_word), "{code}");
        assert!(names.insert(code.name()), "{code}");
    }
}
