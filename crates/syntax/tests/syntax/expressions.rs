use oxisol_syntax::{ExprKind, is_identifier, parse_json_expression, parse_template, parse_traversal, quote};

use crate::{expression, show, source};

#[test]
fn trees() {
    for (text, tree) in [
        ("1 + 2 * 3 - 4", "(- (+ 1 (* 2 3)) 4)"),
        ("a || b && !c == d < e", "(|| a (&& b (== (Not c) (< d e))))"),
        ("-a.b * 2", "(* (Negate a.b) 2)"),
        ("a ? b ? 1 : 2 : c ? 3 : 4", "(if a (if b 1 2) (if c 3 4))"),
        ("a-1 - größe", "(- a-1 größe)"),
        ("12345678901234567890123 + 1.5e2", "(+ 12345678901234567890123 150)"),
        (r#"a.b["c"][0].1.d"#, r#"a.b["c"][0][1].d"#),
        ("a[b].c[0]", "(.c[0] (index a b))"),
        ("a[*].b[0][*].c", "(splat a (splat (.b[0] item) (.c item)))"),
        ("a.*.b.0[1]", "([1] (splat a (.b[0] item)))"),
        ("provider::p::f(\na, # note\nb...)", "(provider::p::f... a b)"),
        ("[1,\n2,]", "(tuple 1 2)"),
        ("{a = 1, (b) : 2\n\n\"c\" = 3 # note\nnull = 4}", r#"(object key:a 1 b 2 "c" 3 key:null 4)"#),
        ("[for v in c : v if v]", "(for:_,v c v v)"),
        ("{\nfor k, v in c :\nv => k...\n}", "(for...:k,v c v k)"),
        (r#""\t\u00e9\U0001F600\"\\""#, r#""\té😀\"\\""#),
        (r#""$${a} %%{b} $$ $$${c}""#, r#""$${a} %%{b} $$ $$${c}""#),
        (r#""a ${~ b ~} c""#, r#"(join "a" b "c")"#),
        (r#""${a~} ""#, r#"(join a "")"#),
        (r#""${{a = "${b}"}}""#, "(object key:a b)"),
        (r#""%{if a}${b}%{else}c%{endif}""#, r#"(join (if a (join b) "c"))"#),
        (r#""%{for k, v in c}${v},%{endfor}""#, r#"(join (for:k,v c (join v ",")))"#),
        ("<<E\n a\\n\n  E\n", r#"" a\\n\n""#),
        ("<<E\nE\n", r#""""#),
        ("<<E\r\na\r\nE\r\n", r#""a\r\n""#),
        ("<<E\n${a}E\nE\n", r#"(join a "E\n")"#),
        ("<<-E\n    a\n\n      \n  b\n  E\n", r#""  a\n\n      \nb\n""#),
        ("<<-E\n  a\n${b}\n  E\n", r#"(join "  a\n" b "\n")"#),
        ("<<-E\n  %{if a~}\n  b\n  %{endif~}\n  E\n", r#"(join "" (if a "  b\n" "") "")"#),
        ("<<E\na\n  ${~b}\nE\n", r#"(join "a\n" b "\n")"#),
        ("<<E\n$ \n${~b}\nE\n", r#"(join "$ " b "\n")"#),
    ] {
        assert_eq!(show(&expression(text)), tree, "{text}");
    }
}

#[test]
fn a_template_file_unwraps_one_interpolation_and_has_no_backslash_escapes() {
    assert!(matches!(parse_template(&source("${a}")).unwrap().kind, ExprKind::Interpolation(_)));
    assert_eq!(show(&parse_template(&source("\"\\d${a~}\n b")).unwrap()), r#"(join "\"\\d" a " b")"#);
}

#[test]
fn a_bare_key_with_dots_is_ambiguous() {
    let object = expression("{a = 1, a.b = 2}");
    let keys = object.as_map().unwrap().iter().map(|item| item.key.as_traversal().unwrap().as_key().is_ok());
    assert_eq!(keys.collect::<Vec<_>>(), [true, false]);
}

#[test]
fn addresses() {
    let parse = |text| parse_traversal(&source(text)).map(|traversal| traversal.to_string()).ok();
    assert_eq!(parse(r#"module.a["x\"y"].b.c[ 0 ]"#).unwrap(), r#"module.a["x\"y"].b.c[0]"#);
    for text in ["", "a.", "a.0", "a[b]", "a[*]", "a[\"${b}\"]", "a b", "a[0"] {
        assert_eq!(parse(text), None, "{text}");
    }
}

#[test]
fn json_has_three_readings() {
    let json = |text| parse_json_expression(&source(text)).unwrap();
    let value = json(r#"{"${k}": ["${a}", "${", 0.1, null, "\ud800"]}"#);
    assert_eq!(show(&value), "(object k (tuple a <Missing expression> 0.1 null \"\u{fffd}\"))");
    assert_eq!(show(&value.literal_reading()), "(object \"$${k}\" (tuple \"$${a}\" \"$${\" 0.1 null \"\u{fffd}\"))");
    assert_eq!(
        show(&json(r#"{"a": 1, "a": 2}"#).literal_reading()),
        r#"(object "a" 1 <Duplicate object attribute> 2)"#
    );
    assert_eq!(json(r#""a.b[\"c\"]""#).as_traversal().unwrap().to_string(), r#"a.b["c"]"#);
    assert_eq!(json(r#""all""#).as_keyword().unwrap(), "all");
    assert!(expression(r#""all""#).as_keyword().is_none());
    assert!(expression("(a)").as_traversal().is_none());
}

#[test]
fn spans_inside_json_strings_are_those_of_the_file() {
    let file = source("[\n\"x ${var.a}\", \"\\n${var.b}\"]");
    let expr = parse_json_expression(&file).unwrap();
    let mut texts = Vec::new();
    expr.walk(&mut |part| {
        if let ExprKind::Traversal(traversal) = &part.kind {
            texts.push(file.slice(traversal.span()));
        }
    });
    assert_eq!(texts, ["var.a", "\\n${var.b}"]);
}

#[test]
fn names_and_quoting() {
    assert_eq!(["a-b", "_1", "é", "", "1a", "a.b"].map(is_identifier), [true, true, true, false, false, false]);
    assert_eq!(quote("a \"${b}\" %{c} $d\n\u{1}\u{a0}é"), r#""a \"$${b}\" %%{c} $d\n\u0001\u00a0é""#);
}
