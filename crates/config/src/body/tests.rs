use std::sync::Arc;

use oxisol_lang::{Binding, ConstantScope, Environment, Runtime, Usage};
use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_syntax::{Diagnostics, Sources, parse_file, parse_json_file};
use oxisol_value::{Marks, Path, Type, Value};

use super::BoundBody;

fn text(name: &str) -> Member {
    Member::attribute(name, Type::String).optional()
}

fn nested(nesting: Nesting, members: Vec<Member>) -> Nested {
    Nested { nesting, block: BlockSchema::new(members), min_items: 0, max_items: 0 }
}

/// Small schemas, so that expected values stay short.
fn schema(kind: &str) -> BlockSchema {
    let block = |nesting| Member::block("b", nested(nesting, vec![text("x")]));
    let rules = || Member::attribute("b", Type::set(Type::object([("x", Type::String)]))).optional();
    let attribute = |name| Member::nested_attribute(name, nested(Nesting::List, vec![text("x"), text("y").required()]));
    BlockSchema::new(match kind {
        "plain" => vec![Member::attribute("id", Type::String).computed(), text("name").required()],
        "single" => vec![block(Nesting::Single)],
        "group" => vec![block(Nesting::Group)],
        "list" => vec![block(Nesting::List)],
        "set" => vec![block(Nesting::Set)],
        "map" => vec![block(Nesting::Map)],
        "pair" => vec![Member::block("b", Nested { min_items: 1, max_items: 2, ..nested(Nesting::List, vec![]) })],
        "any" => {
            vec![Member::block("b", nested(Nesting::List, vec![Member::attribute("x", Type::Dynamic).optional()]))]
        }
        "deep" => vec![Member::block("a", nested(Nesting::List, vec![block(Nesting::List), text("y")]))],
        "legacy" => vec![rules()],
        "modern" => {
            vec![rules(), attribute("n").optional(), Member::block("c", nested(Nesting::List, vec![text("x")]))]
        }
        _ => vec![attribute("n").optional()],
    })
}

struct Case {
    sources: Arc<Sources>,
    bound: Result<BoundBody, Diagnostics>,
}

impl Case {
    /// In `body`, `;` stands for a new line.
    fn new(kind: &str, body: &str) -> Case {
        let sources = Arc::new(Sources::new());
        let source = sources.insert("main.tf", body.replace(';', "\n"));
        let (body, errors) = if body.starts_with('{') { parse_json_file(&source) } else { parse_file(&source) };
        assert_eq!(errors.to_string(), "");
        Case { bound: BoundBody::bind(&body, &schema(kind)), sources }
    }

    fn evaluate(&self) -> Result<Value, Diagnostics> {
        let runtime = Runtime::new(&oxisol_context::Context::new("/"), Environment::default(), self.sources.clone());
        let secret = Value::tuple(vec!["hush".into()]).with_marks(Marks::SENSITIVE);
        let scope = ConstantScope::with_functions(&runtime);
        let scope = Binding { parent: &scope, name: "later", value: Value::unknown(Type::list(Type::String)) };
        self.bound.clone()?.evaluate(&Binding { parent: &scope, name: "secret", value: secret })
    }
}

fn dynamic(for_each: &str, rest: &str) -> String {
    format!("dynamic \"b\" {{;for_each = {for_each};{rest};}};")
}

#[test]
fn values() {
    let each = |for_each| dynamic(for_each, "content { x = b.value }");
    let cases = [
        ("plain", "name = 1;id = null".into(), r#"{"id": null(string), "name": "1"}"#),
        ("single", String::new(), r#"{"b": null(object({x = string}))}"#),
        ("single", each("[1]"), r#"{"b": {"x": "1"}}"#),
        ("single", each("later"), r#"{"b": {"x": unknown(string)}}"#),
        ("group", each("[]"), r#"{"b": {"x": null(string)}}"#),
        ("list", String::new(), r#"{"b": list[]}"#),
        (
            "list",
            format!("b {{ x = 0 }};{}b {{ x = 3 }}", each("[1]")),
            r#"{"b": list[{"x": "0"}, {"x": "1"}, {"x": "3"}]}"#,
        ),
        ("list", format!("b {{}};{}", each("later")), r#"{"b": unknown(list(object({x = string})))}"#),
        ("list", dynamic("{ k = 1 }", "iterator = it;content { x = it.key }"), r#"{"b": list[{"x": "k"}]}"#),
        ("list", each("secret"), r#"{"b": list[{"x": (sensitive)}]}"#),
        ("set", each("[2, 1, 2]"), r#"{"b": set[{"x": "1"}, {"x": "2"}]}"#),
        (
            "map",
            format!("b \"k\" {{}};{}", dynamic("[7]", "labels = [b.value];content {}")),
            r#"{"b": map{"7": {"x": null(string)}, "k": {"x": null(string)}}}"#,
        ),
        ("any", each("[1, true]"), r#"{"b": [{"x": 1}, {"x": true}]}"#),
        ("pair", dynamic("later", "content {}"), r#"{"b": unknown(list(object({})))}"#),
        (
            "deep",
            format!("dynamic \"a\" {{;for_each = [[1]];content {{;{}}};}}", each("a.value")),
            r#"{"a": list[{"b": list[{"x": "1"}], "y": null(string)}]}"#,
        ),
        ("legacy", "b { x = 1 }".into(), r#"{"b": set[{"x": "1"}]}"#),
        ("legacy", "b = []".into(), r#"{"b": set[]}"#),
        ("legacy", each("[]"), r#"{"b": null(set(object({x = string})))}"#),
        ("legacy", each("later"), r#"{"b": set[{"x": unknown(string)}]}"#),
        ("legacy", r#"{"b": [{"x": 1}]}"#.into(), r#"{"b": set[{"x": "1"}]}"#),
        ("nested", "n = [{ y = 1 }]".into(), r#"{"n": list[{"x": null(string), "y": "1"}]}"#),
        (
            "list",
            r#"{"b": {"x": 0}, "dynamic": {"b": {"for_each": [1], "iterator": "i", "content": {"x": "${i.value}"}}}}"#
                .into(),
            r#"{"b": list[{"x": "0"}, {"x": "1"}]}"#,
        ),
    ];
    for (kind, body, expected) in cases {
        let value = Case::new(kind, &body).evaluate().unwrap_or_else(|error| panic!("{body}: {error}"));
        assert_eq!(format!("{value:?}"), expected, "{body}");
        assert!(value.ty().conforms_to(schema(kind).ty()), "{body}");
    }
}

#[test]
fn a_sensitive_for_each_marks_whole_blocks_beside_nested_attributes() {
    let value = Case::new("modern", "dynamic \"c\" {;for_each = secret;content {};}").evaluate().unwrap();
    assert_eq!(value.marked_paths(Marks::SENSITIVE), [Path::new().attribute("c").index(0)]);
}

#[test]
fn errors() {
    let empty = |for_each| dynamic(for_each, "content {}");
    let cases = [
        ("plain", String::new(), "Missing required argument", 1),
        ("plain", ";nmae = 1".into(), "Unsupported argument", 2),
        ("plain", "name = 1;id = 2".into(), "Invalid Configuration for Read-Only Attribute", 2),
        ("plain", "name = {}".into(), "Incorrect attribute value type", 1),
        ("plain", format!("name = 1;{}", empty("[]")), "Unsupported block type", 2),
        ("single", "b {};b {}".into(), "Too many b blocks", 2),
        ("single", empty("[1, 2]"), "Too many b blocks", 1),
        ("pair", String::new(), "Insufficient b blocks", 1),
        ("pair", empty("[]"), "Insufficient b blocks", 1),
        ("pair", "b {};b {};b {}".into(), "Too many b blocks", 3),
        ("map", "b \"k\" {};b \"k\" {}".into(), "Duplicate b block", 2),
        ("map", empty("[]"), "Missing required argument", 1),
        ("map", dynamic("[null]", "labels = [b.value];content {}"), "Invalid dynamic block label", 3),
        ("list", empty("null"), "Invalid dynamic for_each value", 2),
        ("list", empty("true"), "Invalid dynamic for_each value", 2),
        ("list", dynamic("[]", ""), "Missing dynamic content block", 1),
        ("list", dynamic("[]", "x = 1;y = 2"), "Unsupported argument", 3),
        ("list", dynamic("[1]", "content { z = 1 }"), "Unsupported argument", 3),
        ("list", dynamic("[]", "iterator = \"i\";content {}"), "Invalid dynamic iterator name", 3),
        ("list", dynamic("[1, 2]", "content { x = b.value.x }"), "Unsupported attribute", 3),
        ("list", dynamic("secret", "content { x = b.value + 1 }"), "Invalid operand", 3),
        ("legacy", "b = [];b {}".into(), "Unsupported block type", 2),
        ("modern", "b {}".into(), "Unsupported block type", 1),
        ("nested", "n = [{ x = 1 }]".into(), "Incorrect attribute value type", 1),
    ];
    for (kind, body, summary, line) in cases {
        let case = Case::new(kind, &body);
        let errors = case.evaluate().expect_err(&body);
        let found: Vec<_> = errors.iter().map(|it| (&*it.summary, case.sources.location(it.span.unwrap()))).collect();
        assert_eq!(found, [(summary, format!("main.tf:{line}"))], "{body}");
        assert!(!format!("{errors:?}").contains("hush"), "{body}");
    }
}

#[test]
fn references_and_places() {
    let inner = dynamic("a.value", "content { x = provider::p::f(b.value, a.key, v.three) }");
    let case =
        Case::new("deep", &format!("a {{ y = v.one }};dynamic \"a\" {{;for_each = a.two;content {{;{inner}}};}}"));
    let bound = case.bound.unwrap();
    let a = Path::new().attribute("a");
    let cases = [
        (Path::new(), "v.one a.two p::f v.three", None),
        (a.index(0), "v.one", Some("a")),
        (a.index(0).attribute("y"), "v.one", Some("v.one")),
        (a.index(5).attribute("y"), "a.two", Some("dynamic \"a\"")),
        (
            a.index(5).attribute("b").index(1).attribute("x"),
            "a.two p::f v.three",
            Some("provider::p::f(b.value, a.key, v.three)"),
        ),
        (Path::new().attribute("other"), "", None),
    ];
    for (path, references, place) in cases {
        let mut found = Vec::new();
        bound.visit_at(&path, &mut |usage| {
            found.push(match usage {
                Usage::Traversal(traversal) => traversal.to_string(),
                Usage::ProviderFunction { provider, function, .. } => format!("{provider}::{function}"),
            });
        });
        assert_eq!(found.join(" "), references, "{path}");
        assert_eq!(bound.span_of(&path).map(|span| case.sources.text(span)).as_deref(), place, "{path}");
    }
}

#[test]
fn errors_about_labels_hide_a_sensitive_for_each() {
    for (label, summary) in [("b.value", "Duplicate b block"), ("b.value + 1", "Invalid operand")] {
        let body = dynamic("concat(secret, secret)", &format!("labels = [{label}];content {{}}"));
        let errors = Case::new("map", &body).evaluate().unwrap_err();
        assert_eq!(errors[0].summary, summary);
        assert!(!format!("{errors:?}").contains("hush"), "{errors:?}");
    }
}
