//! Text that someone is still typing.

use oxisol_syntax::{Cursor, Span, parse_draft};

use crate::{show, show_body, source};

/// The tree, in which an unknown value shows as `null`, and the line of each error.
fn draft(text: &str) -> (String, Vec<usize>) {
    let source = source(text);
    let (body, errors) = parse_draft(&source);
    (show_body(&body), errors.iter().map(|error| source.line_number(error.span.unwrap().start)).collect())
}

#[test]
fn a_mistake_costs_only_its_own_argument() {
    let broken =
        ["", "var.", "f(x,", "[1,", "\"open", "\"${var.", "{", "1 +", "<<EOT", "/* note", "x y", "{\n    k = .\n  }"];
    for value in broken {
        for ending in ["\n", "\r\n"] {
            let text = format!("a {{\n  before = 1\n  typed = {value}\n  after = 2\n}}\nb {{\n  c = 3\n}}\n");
            let (tree, errors) = draft(&text.replace('\n', ending));
            assert_eq!(tree, "a{before=1 typed=null after=2} b{c=3}", "{value}");
            assert_eq!(errors, [3 + usize::from(value.contains('\n'))], "{value}");
        }
    }
}

#[test]
fn each_mistake_is_reported_at_any_depth() {
    let text = "a {\n  x = .\n  b {\n    word\n    y = 1\n  }\n  z = (\n}\nresource \"half\nc { d = }\n";
    assert_eq!(draft(text), ("a{x=null z=null b{y=1}} c{d=null}".into(), vec![2, 4, 7, 9, 10]));
}

#[test]
fn an_unclosed_block_ends_with_its_indentation() {
    assert_eq!(draft("a {\n  x = 1\n\nb {\n  y = 2\n}\n"), ("a{x=1} b{y=2}".into(), vec![1]));
    assert_eq!(draft("a {\n  b {\n    x = 1\n  y = 2\n}\nc {}\n"), ("a{y=2 b{x=1}} c{}".into(), vec![2]));
}

#[test]
fn the_lines_of_a_heredoc_end_nothing() {
    let text = "a {\n  x = .\n  y = <<EOT\n{\n}\nEOT\n  z = 1\n}\n";
    assert_eq!(draft(text), ("a{x=null y=\"{\\n}\\n\" z=1}".into(), vec![2]));
}

fn cursor(before: &str) -> Cursor {
    let source = source(before);
    Cursor::after(&source, Span::new(source.id, 0, before.len())).unwrap()
}

#[test]
fn a_cursor_knows_what_comes_before_its_dot() {
    let cases = [
        ("1 + each.value.", "each.value"),
        ("\"x-${a.b[0].na", "a.b[0]"),
        ("f(1, a.b[k].", "(index a.b k)"),
        ("[for x in values(m)[0].", "([0] (values m))"),
        ("a.b[*].", "(splat a.b item)"),
        ("c ? provider::p::f(1).", "(provider::p::f 1)"),
    ];
    for (before, receiver) in cases {
        assert_eq!(show(&cursor(before).receiver.unwrap()), receiver);
    }
    assert!(cursor("\"var.").is_in_text);
    assert!(cursor("[ # var.").is_in_text);
}

#[test]
fn a_cursor_knows_its_loops_its_call_and_its_key() {
    let variables = |before| cursor(before).loops.iter().map(|it| it.value_variable.to_string()).collect::<Vec<_>>();
    assert_eq!(variables("[for a in x : {\n for k, b in a.list : k => "), ["a", "b"]);
    assert_eq!(variables("[for a in [for done in x : done] : [for b in a."), ["a"]);
    assert_eq!(variables("\"%{ for a in x }%{ endfor }%{ for b in x ~}${"), ["b"]);
    assert_eq!(cursor("f(1, g(2), [3, 4], \"a, ").call, Some(("f".into(), 3)));
    assert_eq!(cursor("{\n a = 1\n b = [{ c = 2, ").key_path, Some(vec![Some("b".into()), None]));
    assert_eq!(cursor("{ a = ").key_path, None);
}
