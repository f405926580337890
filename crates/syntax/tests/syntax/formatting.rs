use oxisol_syntax::{format, write_value};
use oxisol_value::Value;

use crate::source;

#[test]
fn layouts() {
    for (text, expected) in [
        ("", ""),
        ("\u{feff}a{\r\n\tb=1 # c\r\ndd=22 // e\r\n}  ", "a {\r\n  b  = 1  # c\r\n  dd = 22 // e\r\n}  "),
        ("a=1\nbbb={\nc=1\n}\né=1\n\n  \nee=1 /*x*/ \n", "a = 1\nbbb = {\n  c = 1\n}\né = 1\n\n\nee = 1 /*x*/\n"),
        ("a=f([{\nb=1\n},{\n}\n])\n", "a = f([{\n  b = 1\n  }, {\n  }\n])\n"),
        ("a=<<E\n ${ b } \n  E\nbb=1\n", "a  = <<E\n ${b} \n  E\nbb = 1\n"),
        ("a=[ -1,b -1,1-1,! c,d [ 0 ] . e,p :: f (g ...)]", "a = [-1, b - 1, 1 - 1, !c, d[0].e, p::f(g...)]"),
        ("a={for k in[1]:k=>-1}", "a = { for k in [1] : k => - 1 }"),
        ("a=\"${ b }${{c=1}}%{ if d ~}e%{ endif }\"", "a = \"${b}${ { c = 1 } }%{if d~}e%{endif}\""),
        ("a /*x*/ b \"\\u0041\" \"c$\" {}", "a \"b\" \"A\" \"c$\" {}"),
        ("a=\"${b}\"\nc=[\"${d}\"]\ne=\"${f}g\"", "a = b\nc = [\"${d}\"]\ne = \"${f}g\""),
        ("a=\"${\nb\n?1\n:2\n}\"", "a = (b\n  ? 1\n: 2)"),
        (
            "variable a {\ntype=\"list\"\nb {\ntype=map\n}\n}",
            "variable \"a\" {\n  type = list(string)\n  b {\n    type = map\n  }\n}",
        ),
        ("variable \"a\" { type = set }", "variable \"a\" { type = set(any) }"),
        // Terraform unwraps these into text that does not parse.
        ("a=\"${(b)\n+(c)}\"", "a = ((b)\n+ (c))"),
        ("a=\"${b # c\n}\"", "a = (b # c\n)"),
    ] {
        assert_eq!(String::from_utf8(format(&source(text)).unwrap()).unwrap(), expected, "{text}");
    }
}

#[test]
fn bytes_that_are_not_utf8_survive_beside_private_use_characters_and_dropped_comments() {
    let file = |code: &[u8]| ["# \u{f00a9}?\n".as_bytes(), code].concat();
    let source = oxisol_syntax::Sources::new().load("a.tf", &file(b"a /*\xe9*/ b {} #\xa9\xe2\x80\n")).unwrap();
    assert_eq!(format(&source).unwrap(), file(b"a \"b\" {} #\xa9\xe2\x80\n"));
}

#[test]
fn a_file_with_an_error_is_not_formatted() {
    assert!(format(&source("a {\nb =\n")).unwrap_err().has_errors());
}

#[test]
fn values_are_written_aligned() {
    let inner = Value::object([("for", Value::NULL)]);
    let value = Value::object([("a b", true.into()), ("c", Value::empty_object()), ("d", Value::tuple(vec![inner]))]);
    assert_eq!(write_value(&value), "{\n  \"a b\" = true\n  c     = {}\n  d = [{\n    \"for\" = null\n  }]\n}");
}
