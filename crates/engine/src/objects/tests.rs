use oxisol_lang::{Binding, ConstantScope, evaluate};
use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_syntax::{Sources, StepKind, parse_expression, parse_traversal};
use oxisol_value::{Marks, Path, Step, Type, Value, convert};

use super::*;

fn text(name: &str) -> Member {
    Member::attribute(name, Type::String)
}

fn nested(nesting: Nesting, members: Vec<Member>) -> Nested {
    Nested { nesting, block: BlockSchema::new(members), min_items: 0, max_items: 0 }
}

/// The same attributes at the top, and in each kind of nested block and attribute.
fn schema() -> BlockSchema {
    let leaves = || vec![text("a").optional(), text("c").computed(), text("oc").optional().computed()];
    let with = |more: Vec<Member>| leaves().into_iter().chain(more).collect::<Vec<_>>();
    let secret = || Member { sensitive: true, ..text("secret").optional() };
    let write_only = || Member { write_only: true, ..text("wo").optional() };
    BlockSchema::new(with(vec![
        secret(),
        write_only(),
        Member::attribute("any", Type::Dynamic).optional(),
        Member::attribute("tags", Type::map(Type::String)).optional(),
        Member::attribute("names", Type::set(Type::String)).optional(),
        Member::block("single", nested(Nesting::Single, leaves())),
        Member::block("list", nested(Nesting::List, with(vec![secret(), write_only()]))),
        Member::block("set", nested(Nesting::Set, with(vec![Member::block("list", nested(Nesting::List, leaves()))]))),
        Member::block("map", nested(Nesting::Map, leaves())),
        Member::block("vault", nested(Nesting::Set, vec![secret()])),
        Member::nested_attribute("object", nested(Nesting::Single, leaves())).optional().computed(),
        Member::nested_attribute("objects", nested(Nesting::Set, leaves())).optional(),
    ]))
}

/// Fills in what `given` leaves out.
fn complete(schema: &BlockSchema, given: &Value) -> Value {
    if given.depth() == 0 {
        return given.clone();
    }
    let values = schema.members().iter().map(|member| {
        let Some(value) = given.get(&member.name) else { return member.empty_value() };
        let value = match &member.nested {
            Some(nested) => map_objects(nested, value, |_, object| complete(&nested.block, object)),
            None => value.clone(),
        };
        convert(&value, &member.ty).unwrap()
    });
    Value::object_of_type(schema.ty(), values.collect())
}

/// `U` is unknown, `P` an unknown that starts with `p-` and `S` a sensitive string.
fn value(attributes: &str) -> Value {
    if attributes == "null" {
        return Value::null(schema().ty().clone());
    }
    let scope = Binding { parent: &ConstantScope::WITHOUT_FUNCTIONS, name: "U", value: Value::dynamic() };
    let scope = Binding { parent: &scope, name: "P", value: Value::unknown(Type::String).not_null().with_prefix("p-") };
    let scope = Binding { parent: &scope, name: "S", value: Value::from("hush").with_marks(Marks::SENSITIVE) };
    let expr = parse_expression(&Sources::new().insert("", format!("{{{}}}", attributes.replace('\'', "\"")))).unwrap();
    complete(&schema(), &evaluate(&expr, &scope).unwrap())
}

#[test]
fn proposals() {
    let cases = [
        ("null", "a=1", "a=1"),
        ("a=1, c=2, oc=3", "", "c=2, oc=3"),
        ("oc=3", "oc=U", "oc=U"),
        ("single={a=1, c=2}", "single={}", "single={c=2}"),
        ("single={c=2}", "", ""),
        ("list=[{c=1}]", "list=[{a=1}, {a=2}]", "list=[{a=1, c=1}, {a=2}]"),
        ("list=[{c=1}]", "list=U", "list=U"),
        ("map={j={c=1}, k={c=2}}", "map={k={}, l={}}", "map={k={c=2}, l={}}"),
        ("set=[{a=1, c=1}, {a=2, c=2}]", "set=[{a=2}, {a=3}]", "set=[{a=2, c=2}, {a=3}]"),
        ("set=[{a=1, c=1, oc=1}]", "set=[{a=1, oc=2}]", "set=[{a=1, oc=2}]"),
        ("set=[{c=1, list=[{a=1, c=2}]}]", "set=[{list=[{a=1}]}]", "set=[{c=1, list=[{a=1, c=2}]}]"),
        ("set=[{c=1, list=[{a=1}]}]", "set=[{list=[{a=2}]}]", "set=[{list=[{a=2}]}]"),
        ("set=[{c=1}]", "set=[{list=[{a=2}]}]", "set=[{c=1, list=[{a=2}]}]"),
        ("set=[{a=1, c=1}]", "set=[{a=U}]", "set=[{a=U}]"),
        ("object={c=1}", "", "object={c=1}"),
        ("object={a=1, c=1}", "", ""),
        ("object={a=1, c=1}", "object={a=2}", "object={a=2, c=1}"),
        ("objects=[{a=1, c=1}]", "objects=[{a=1}]", "objects=[{a=1, c=1}]"),
    ];
    for (prior, config, expected) in cases {
        assert_eq!(proposed_new(&schema(), &value(prior), &value(config)), value(expected), "{prior} | {config}");
    }
}

#[test]
fn data_before_it_is_read() {
    let planned = planned_data(&schema(), &value("a=1, oc=2, list=[{}], set=[{a=1}]"));
    assert_eq!(planned, value("a=1, c=U, oc=2, object=U, list=[{c=U, oc=U}], set=[{a=1}]"));
}

#[test]
fn large_sets_are_paired() {
    let of = |item: &str| {
        value(&format!("set=[{}]", (0..500).map(|n| item.replace('N', &n.to_string())).collect::<String>()))
    };
    let prior = of("{c='cN', list=[{a=N, c=1}]},");
    assert_eq!(proposed_new(&schema(), &prior, &of("{list=[{a=N}]},")), prior);
    assert_eq!(check_compatible(&schema(), &of("{c=U, list=[{a=N, c=U}]},"), &prior), [""; 0]);
    assert_eq!(check_compatible(&schema(), &of("{c=U, list=U},"), &prior), [""; 0]);
    assert_eq!(check_compatible(&schema(), &of("{c=U, list=[{a='xN', c=U}]},"), &prior).len(), 1);
}

fn assert_places(messages: &[String], expected: &str, case: &str) {
    let places: Vec<_> = messages.iter().filter_map(|message| message.split(':').next()).collect();
    assert_eq!(places.join(" "), expected, "{case}");
    assert!(!messages.concat().contains("hush"), "{case}");
}

#[test]
fn plans() {
    let cases = [
        ("null", "a=1", "a=1, c=U, oc=2", ""),
        ("null", "a=P", "a=U", ""),
        ("a=0", "a=1", "a=0", ""),
        ("a=0", "", "a=0", "a"),
        ("null", "a=1, oc=1", "a=2, oc=U", "a oc"),
        ("null", "a=U", "a=1", "a"),
        ("null", "", "null", "the object"),
        ("null", "secret='hush'", "secret=1", "secret"),
        ("null", "a=S", "a=1", "a"),
        ("null", "wo='hush'", "", ""),
        ("null", "wo='hush'", "wo='hush'", "wo"),
        ("null", "list=[{a=1}]", "list=[{a=1, c=U}]", ""),
        ("null", "list=[{a=1}]", "list=[{a=2}]", "list[0].a"),
        ("null", "list=[{}]", "", "list"),
        ("null", "", "list=null", "list"),
        ("null", "list=U", "list=[{}]", "list"),
        ("null", "", "single={}", "single"),
        ("null", "map={k={}}", "map={l={}}", "map[\"k\"]"),
        ("null", "set=[{a=1}]", "set=[{a=2}]", ""),
        ("null", "set=[{a=1}]", "set=[U]", "set"),
        ("null", "object={a=1}", "object={a=2, c=U}", "object.a"),
        ("null", "objects=[{a=1}, {a=2}]", "objects=[{a=1, c=U}, {a=2, c=U}]", ""),
        ("null", "objects=[{a=1}, {a=2}]", "objects=[{a=1}]", "objects"),
    ];
    for (prior, config, planned, expected) in cases {
        let messages = check_plan(&schema(), &value(prior), &value(config), &value(planned));
        assert_places(&messages, expected, &format!("{config} | {planned}"));
    }
}

#[test]
fn results() {
    let cases = [
        ("a=U, c=P, any=U", "a=null, c='p-1', any=[1]", ""),
        ("a=S", "a='hush'", ""),
        ("a=1, c=P, oc=1", "a=2, c='q', oc=U", "a c oc"),
        ("", "a=1", "a"),
        ("", "null", "the object"),
        ("any=1", "any='1'", "any"),
        ("a=S", "a=1", "a"),
        ("secret='hush'", "secret=1", "secret"),
        ("list=[{secret='hush'}]", "list=[{secret=1}]", "list[0].secret"),
        ("tags={j=1, k=U}", "tags={k=1, l=1}", "tags[\"j\"] tags[\"l\"]"),
        ("names=[1, U, U]", "names=[1, 2]", ""),
        ("names=[1, U]", "names=[2, 3]", "names"),
        ("names=[U]", "names=[2, 3]", "names"),
        ("list=U, set=U", "list=[{}, {}], set=[{}]", ""),
        ("list=[{}]", "list=[{}, {}]", "list"),
        ("set=[{a=1, c=U}, {a=U, c=U}]", "set=[{a=1, c=2}]", ""),
        ("set=[{a=1, c=U}]", "set=[{a=2, c=2}]", "set"),
        ("single={}", "", "single"),
    ];
    for (planned, actual, expected) in cases {
        assert_places(
            &check_compatible(&schema(), &value(planned), &value(actual)),
            expected,
            &format!("{planned} | {actual}"),
        );
    }
    let messages = check_compatible(&schema(), &value("a=1"), &value("a=2"));
    assert_eq!(messages, ["a: was planned as \"1\", but is now \"2\""]);
}

#[test]
fn legacy_blocks() {
    let cases = [
        ("list=null, set=[{list=null}], single=null, map=null", "set=[{}], map=null"),
        ("single=U, set=U", "single={a=U, c=U, oc=U}, set=[{a=U, c=U, oc=U, list=[{a=U, c=U, oc=U}]}]"),
        ("null", "null"),
    ];
    for (given, expected) in cases {
        assert_eq!(normalize_legacy(&schema(), &value(given)), value(expected), "{given}");
    }
    assert_eq!(schema().empty_value(), value(""));
}

#[test]
fn sensitive_and_write_only_attributes() {
    let names = |paths: Vec<Path>| paths.iter().map(Path::to_string).collect::<Vec<_>>().join(" ");
    let marked = |given| names(schema().mark_sensitive(&value(given)).marked_paths(Marks::SENSITIVE));
    assert_eq!(marked("a=S, list=[{}], vault=[{}]"), ".a .list[0].secret .secret .vault");
    assert_eq!(marked("list=U"), ".secret");
    assert_eq!(marked("null"), "");

    let given = value("a=S, wo=S, list=[{}, {wo=U}]");
    assert_eq!(names(write_only_paths(&schema(), &given)), ".list[1].wo .wo");
    assert_eq!(without_write_only(&schema(), given), value("a=S, list=[{}, {}]"));
}

#[test]
fn ignored_changes() {
    let cases = [
        ("a", "a=1, oc=1", "a=U, oc=2", "a=1, oc=2"),
        ("list[0].a", "list=[{a=1}]", "list=[{a=2}, {a=3}]", "list=[{a=1}, {a=3}]"),
        ("list[1].a", "list=[{a=1}]", "list=[{a=2}, {a=3}]", "list=[{a=2}, {a=3}]"),
        ("tags['j'] tags['k'] tags['l']", "tags={j=1, k=1}", "tags={k=2, l=2, m=2}", "tags={j=1, k=1, m=2}"),
        ("tags['j']", "tags={j=1}", "", "tags={j=1}"),
        ("tags['j']", "tags={k=1}", "", ""),
        ("tags['j']", "", "tags={j=1}", "tags={}"),
        ("tags", "tags={j=1}", "tags={k=1}", "tags={j=1}"),
        ("tags", "tags={j=1}", "tags=U", "tags=U"),
        ("tags.j", "tags={j=1}", "tags={j=2}", "tags={j=2}"),
        ("any['j']", "any={j=1, k=1}", "any={j=2, k=2}", "any={j=1, k=1}"),
        ("any['j'].k", "any={j={k=1}}", "any={j={k=2}}", "any={j={k=2}}"),
        ("any.j", "any={j=1}", "any=U", "any=U"),
        ("names[0]", "names=[1]", "names=[2]", "names=[2]"),
    ];
    for (written, prior, config, expected) in cases {
        let path = |text: &str| {
            let traversal =
                parse_traversal(&Sources::new().insert("", format!("_.{}", text.replace('\'', "\"")))).unwrap();
            let steps = traversal.steps.into_iter().map(|step| match step.kind {
                StepKind::Attribute(name) => Step::Attribute(name),
                StepKind::Index(key) => Step::Index(key),
            });
            steps.collect()
        };
        let paths: Vec<Path> = written.split(' ').map(path).collect();
        assert_eq!(ignore_changes(&value(prior), &value(config), &paths), value(expected), "{written} | {config}");
    }
    let prior = value("a=1, c=1, oc=1, set=[{a=1, c=1}], object={c=1}");
    assert_eq!(ignore_all_changes(&schema(), &prior), value("a=1, oc=1, set=[{a=1}], object={}"));
}
